#include "core/model/module_tree.h"

#include <span>

#include <fnmatch.h>

namespace tb {
namespace {

using Names = std::span<const std::string>;

/// Each wildcard stays within one name, except that ** stands for any number of them.
bool matches(Names pattern, Names path) {
  // matched[n]: the parts so far match the first n names. A table, so that many ** cannot take exponential time.
  std::vector<bool> matched(path.size() + 1);
  matched[0] = true;
  for (const std::string& part : pattern) {
    if (part == "**") {
      for (std::size_t n = 1; n <= path.size(); ++n) matched[n] = matched[n] || matched[n - 1];
      continue;
    }
    for (std::size_t n = path.size(); n > 0; --n)
      matched[n] = matched[n - 1] && fnmatch(part.c_str(), path[n - 1].c_str(), FNM_NOESCAPE) == 0;
    matched[0] = false;
  }
  return matched.back();
}

std::string below(const std::string& parent, const std::string& name) {
  return parent.empty() ? name : parent + "." + name;
}

/// Whether the children of the module at `index` are numbered, and all of one type.
bool isStack(const std::vector<ModuleInfo>& modules, std::size_t index) {
  int count = 0;
  for (std::size_t next = index + 1; next < modules.size() && modules[next].depth > modules[index].depth; ++next) {
    const ModuleInfo& child = modules[next];
    if (child.depth != modules[index].depth + 1) continue;
    if (child.type != modules[index + 1].type || child.name.find_first_not_of("0123456789") != std::string::npos)
      return false;
    ++count;
  }
  return count > 1;
}

}  // namespace

ModuleTree::ModuleTree(const ModelInfo& info) : isScript_(!info.script.isNull()) {
  const Value::List& models = info.script["models"].items();
  std::vector<std::pair<std::size_t, bool>> open;  // each ancestor's index, and whether it is a stack
  for (std::size_t index = 0; index < info.modules.size(); ++index) {
    const ModuleInfo& module = info.modules[index];
    open.resize(std::min(open.size(), static_cast<std::size_t>(std::max(0, module.depth))));
    Node node{.isList = module.type == "ModuleList" || module.type == "ModuleDict"};
    if (!open.empty()) {
      const auto [parent, isInStack] = open.back();
      node.path = below(nodes_[parent].path, module.name);
      node.pattern = below(nodes_[parent].pattern, isInStack ? "*" : literalPattern(module.name));
      node.parent = static_cast<std::ptrdiff_t>(parent);
    } else if (models.size() == 1) {
      node.path = models.front()["name"].text();
      node.pattern = literalPattern(node.path);
    }
    names_.push_back(node.path.empty() ? Words() : split(node.path, '.'));
    nodes_.push_back(std::move(node));
    open.emplace_back(index, isStack(info.modules, index));
  }
}

std::vector<std::size_t> ModuleTree::matching(std::string_view pattern) const {
  Words parts = split(trimmed(pattern), '.');
  std::vector<std::size_t> found;
  for (int attempt = 0; attempt < (isScript_ ? 1 : 2) && found.empty(); ++attempt) {
    for (std::size_t index = 0; index < nodes_.size(); ++index) {
      if (!names_[index].empty() && matches(parts, names_[index])) found.push_back(index);
    }
    parts.insert(parts.begin(), "**");
  }
  return found;
}

std::string ModuleTree::patternFor(std::string_view path) const {
  const auto found = std::ranges::find(nodes_, path, &Node::path);
  return found != nodes_.end() ? found->pattern : "";
}

Words ModuleTree::partsOf(std::string_view pattern) const {
  if (nodes_.empty()) return {};
  if (pattern.empty() && !nodes_.front().path.empty()) return {nodes_.front().pattern};
  std::vector<bool> isOpen(nodes_.size());
  for (const std::size_t index : pattern.empty() ? std::vector<std::size_t>{0} : matching(pattern))
    isOpen[index] = true;
  Words parts;
  for (std::size_t index = 1; index < nodes_.size(); ++index) {
    const Node& node = nodes_[index];
    if (node.parent < 0 || !isOpen[static_cast<std::size_t>(node.parent)]) continue;
    if (node.isList) {
      isOpen[index] = true;
    } else if (!contains(parts, node.pattern)) {
      parts.push_back(node.pattern);
    }
  }
  return parts;
}

std::string ModuleTree::guess(std::string_view pattern) const {
  const std::string last = split(trimmed(pattern), '.').back();
  Words patterns, lastNames;
  for (const Node& node : nodes_) {
    if (node.path.empty() || contains(patterns, node.pattern)) continue;
    patterns.push_back(node.pattern);
    lastNames.push_back(split(node.pattern, '.').back());
  }
  if (auto whole = closest(pattern, patterns)) return *whole;
  const auto name =
      std::ranges::find(lastNames, contains(lastNames, last) ? last : closest(last, lastNames).value_or(""));
  return name != lastNames.end() && *name != "*" ? patterns[static_cast<std::size_t>(name - lastNames.begin())] : "";
}

std::string literalPattern(std::string_view path) {
  std::string pattern;
  for (const char c : path) pattern += contains("*?[", {&c, 1}) ? std::string{'[', c, ']'} : std::string(1, c);
  return pattern;
}

}  // namespace tb
