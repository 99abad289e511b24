#include "core/targets/key_rules.h"

#include "core/document/python_literal.h"

namespace tb {
namespace {

constexpr std::size_t kMaxAccountedKeys = 1000;

bool matchesPattern(std::string_view pattern, std::string_view key) {
  const bool anyStart = pattern.starts_with('*');
  if (anyStart) pattern.remove_prefix(1);
  const bool anyEnd = pattern.ends_with('*');
  if (anyEnd) pattern.remove_suffix(1);
  if (anyStart) return anyEnd ? contains(key, pattern) : key.ends_with(pattern);
  return anyEnd ? key.starts_with(pattern) : key == pattern;
}

bool matchesRule(const KeyRule& rule, std::string_view dotted, std::string_view name) {
  for (std::string_view rest = rule.patterns; !rest.empty();) {
    const std::string_view pattern = rest.substr(0, rest.find(' '));
    if (matchesPattern(pattern, contains(pattern, ".") ? dotted : name)) return true;
    rest.remove_prefix(std::min(pattern.size() + 1, rest.size()));
  }
  return false;
}

struct KeyAccountant {
  const KeyRules& rules;
  const std::set<std::string>& read;
  JobReading& reading;
  bool inScript;
  std::vector<Path> unknown = {};
  std::size_t seen = 0;

  void visit(const Value& mapping, Path& path) {
    for (const auto& [key, value] : mapping.entries()) {
      if (++seen > kMaxAccountedKeys) return reading.standsIn("…", "The file has too many keys to account for.");
      if (inScript && path.empty() && lowered(key) != key) continue;
      path.push_back(key);
      if (const std::string dotted = join(path, "."); !read.contains(dotted)) account(dotted, value, path);
      path.pop_back();
    }
  }

  void account(const std::string& dotted, const Value& value, Path& path) {
    const std::string whole = replaced(dotted, '-', '_');
    std::string name = replaced(path.back(), '-', '_');
    if (name.starts_with("__")) name.erase(0, 2);
    const auto rule = std::ranges::find_if(rules, [&](const KeyRule& one) { return matchesRule(one, whole, name); });
    const auto inside = read.lower_bound(dotted + ".");
    const bool partlyRead = inside != read.end() && inside->starts_with(dotted + ".");
    if (value.isMap() && (partlyRead || rule == rules.end() || rule->patterns == "*")) return visit(value, path);
    if (rule == rules.end()) {
      unknown.push_back(path);
      if (!value.isNull()) reading.leavesOut(dotted, "tunebench does not know this key, and measures without it.");
    } else if (rule->effect != KeyRule::Effect::None && isInUse(value)) {
      rule->effect == KeyRule::Effect::Listed ? reading.leavesOut(dotted, rule->why)
                                              : reading.standsIn(dotted, rule->why);
    }
  }
};

}  // namespace

bool isInUse(const Value& value) {
  if (value.isMap() && value.find("enabled") != nullptr) return isInUse(value["enabled"]);
  return isTruthy(value) && !contains(Words{"false", "no", "none", "null", "0", "0.0"}, lowered(value.text()));
}

std::vector<Path> accountForKeys(const Value& root, Dialect dialect, const KeyRules& rules,
                                 const std::set<std::string>& read, JobReading& reading) {
  KeyAccountant accountant{rules, read, reading, isCommandLine(dialect)};
  Path path;
  accountant.visit(root, path);
  return std::move(accountant.unknown);
}

}  // namespace tb
