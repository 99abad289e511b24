#include "core/sharding/partition_rules.h"

#include <array>

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/sharding/pattern.h"

namespace tb::sharding {
namespace {

using Outcome = Pattern::Outcome;

const Path kRulesPath{"sharding", "rules"};

std::optional<Spec> readSpec(const Value& written) {
  if (!written.isList()) return std::nullopt;
  Spec spec;
  for (const Value& entry : written.items()) {
    spec.push_back(entry.isText() ? Words{entry.text()} : entry.texts());
    const bool names = entry.isText() || (entry.isList() && spec.back().size() == entry.items().size());
    if (!names && !entry.isNull()) return std::nullopt;
  }
  return spec;
}

/// Rewrites a final $ as EasyDeL does, so that the pattern also matches the paths below that name.
std::string widened(const std::string& pattern) {
  const auto endsSo = [&](const char* end) { return pattern.ends_with(end); };
  if (!endsSo("$") || std::ranges::any_of(std::array{"(?:/.*)?$", "/.*$", "/value$", "(?:/value)?$"}, endsSo))
    return pattern;
  return pattern.substr(0, pattern.size() - 1) + "(?:/.*)?$";
}

class Matcher {
 public:
  Matcher(const Rules& rules, const Weights& weights, Diagnostics& diagnostics)
      : rules_(rules), weights_(weights), diagnostics_(diagnostics) {
    for (const Rule& rule : rules) patterns_.emplace_back(widened(rule.pattern));
  }

  std::optional<std::vector<int>> match() {
    std::vector<int> chosen(weights_.size(), kNoRule);
    std::vector<bool> used(rules_.size());
    Words unmatched;
    for (std::size_t index = 0; index < weights_.size(); ++index) {
      const Weight& weight = weights_[index];
      for (std::size_t rule = 0; rule < rules_.size() && !weight.shape.empty() && chosen[index] == kNoRule; ++rule) {
        const std::optional<bool> hit = search(rule, weight.name, Severity::Error);
        if (!hit) return std::nullopt;
        if (!*hit) continue;
        chosen[index] = static_cast<int>(rule);
        used[rule] = true;
      }
      if (chosen[index] == kNoRule && !weight.shape.empty()) unmatched.push_back(weight.name);
    }
    if (!unmatched.empty()) refuseUnmatched(unmatched);
    for (std::size_t rule = 0; rule < rules_.size(); ++rule) {
      if (!used[rule] && (rules_[rule].pattern != ".*" || rule + 1 < rules_.size())) warnAboutUnused(rule, chosen);
    }
    return unmatched.empty() ? std::optional(chosen) : std::nullopt;
  }

 private:
  void report(Severity severity, const char* code, std::size_t rule, const std::string& message) {
    diagnostics_.push_back({severity, code,
                            fmt::format("Rule {} ({}) {}", rule, elided(rules_[rule].pattern, 60), message), kRulesPath,
                            rules_[rule].span});
  }

  /// Whether the rule matches the path. Reports a pattern that is invalid or backtracks too much, and returns nothing.
  std::optional<bool> search(std::size_t rule, const std::string& path, Severity severity) {
    if (const std::string& error = patterns_[rule].error(); !error.empty()) {
      report(severity, "bad_regex", rule, fmt::format("is not a regular expression: {}.", error));
      return std::nullopt;
    }
    const Outcome outcome = patterns_[rule].search(path, budget_);
    if (outcome != Outcome::Runaway) return outcome == Outcome::Hit;
    report(severity, "runaway_regex", rule,
           fmt::format("backtracks too much on {}, and would stall EasyDeL. Avoid a repetition within or beside "
                       "another, as in (.*)* or .*.*.",
                       elided(path, 80)));
    return std::nullopt;
  }

  void refuseUnmatched(const Words& paths) {
    Rules completed = rules_;
    completed.push_back({".*", {}});
    const std::string others = paths.size() > 1 ? " or " + counted(paths.size() - 1, "other parameter") : "";
    diagnostics_.push_back(
        {.code = "no_rule_matches",
         .message = fmt::format("No rule matches {}{}. Your rules replace the defaults, and get no catch-all.",
                                elided(paths.front(), 80), others),
         .path = kRulesPath,
         .fix = Fix{"Add a rule that replicates the rest", {Edit::set(kRulesPath, toValue(completed))}}});
  }

  void warnAboutUnused(std::size_t rule, const std::vector<int>& chosen) {
    for (std::size_t index = 0; index < weights_.size(); ++index) {
      if (chosen[index] == kNoRule || chosen[index] > static_cast<int>(rule)) continue;
      const std::optional<bool> hit = search(rule, weights_[index].name, Severity::Warning);
      if (!hit) return;
      if (!*hit) continue;
      report(Severity::Warning, "rule_shadowed", rule,
             fmt::format("never applies: rule {} takes {} first. The first match wins.", chosen[index],
                         elided(weights_[index].name, 80)));
      return;
    }
    const bool namesTorch = contains(rules_[rule].pattern, "\\.") || contains(rules_[rule].pattern, "weight");
    report(Severity::Warning, "rule_matches_nothing", rule,
           fmt::format("matches no parameter.{}",
                       namesTorch ? " EasyDeL's paths are joined by /, and a weight is called kernel." : ""));
  }

  const Rules& rules_;
  const Weights& weights_;
  Diagnostics& diagnostics_;
  std::vector<Pattern> patterns_;
  Pattern::Budget budget_;
};

}  // namespace

std::optional<Rules> readRules(const Value& written, Diagnostics& diagnostics) {
  const auto refuse = [&](const char* code, const Value& place, std::string message) {
    diagnostics.push_back({Severity::Error, code, std::move(message), kRulesPath, place.source().span});
    return std::nullopt;
  };
  constexpr const char* kExample = "[\"q_proj/kernel\", [[fsdp, sp], tp]]";
  if (!written.isList())
    return refuse("wrong_type", written, fmt::format("The rules must be a list of pairs such as {}.", kExample));
  if (written.items().size() > kMaxRules) {
    return refuse("too_many_rules", written,
                  fmt::format("There are over {} rules. Let one pattern cover several layers, with \\d+.",
                              formatExactCount(kMaxRules)));
  }
  Rules rules;
  for (const Value& pair : written.items()) {
    const bool isPair = pair.items().size() == 2 && pair.items().front().isText();
    const std::optional<Spec> spec = isPair ? readSpec(pair.items().back()) : std::nullopt;
    if (!spec) {
      return refuse("wrong_type", pair,
                    fmt::format("Rule {} must be a pattern and a list with null, an axis or several for each "
                                "dimension, such as {}.",
                                rules.size(), kExample));
    }
    rules.push_back({pair.items().front().text(), *spec, pair.items().front().source().span});
  }
  return rules;
}

Value toValue(const Spec& spec) {
  Value::List entries;
  for (const Words& axes : spec) entries.push_back(axes.empty() ? Value() : axes.size() == 1 ? axes[0] : Value(axes));
  return entries;
}

Value toValue(const Rules& rules) {
  Value::List pairs;
  for (const Rule& rule : rules) pairs.push_back(Value::list({rule.pattern, toValue(rule.spec)}));
  return pairs;
}

std::optional<std::vector<int>> matchRules(const Rules& rules, const Weights& weights, Diagnostics& diagnostics) {
  return Matcher(rules, weights, diagnostics).match();
}

}  // namespace tb::sharding
