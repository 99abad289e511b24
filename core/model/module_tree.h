#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/base/text.h"
#include "core/model/model_info.h"

namespace tb {

/// A model's modules by their paths, and the patterns that name them. In a script, a path starts with the model's name.
/// tunebench/_modules.py matches patterns in the same way.
class ModuleTree {
 public:
  struct Node {
    std::string path = {};
    std::string pattern =
        {};  // with * for the number of each repeated layer, so that it names this module in all of them
    std::ptrdiff_t parent = -1;
    bool isList = false;  // a container that is never called
  };

  ModuleTree() = default;
  explicit ModuleTree(const ModelInfo& info);

  /// One for each of ModelInfo::modules, in that order. The first is the root.
  const std::vector<Node>& nodes() const { return nodes_; }
  bool isScript() const { return isScript_; }

  /// The indices of the nodes whose whole path the pattern matches. If there are none and this is no script, of those
  /// whose path ends with it.
  std::vector<std::size_t> matching(std::string_view pattern) const;
  /// The pattern for the module at this path in every repeated layer; empty if there is no such module.
  std::string patternFor(std::string_view path) const;
  /// Patterns for the modules directly inside those that the pattern matches, or for an empty one, the outermost.
  Words partsOf(std::string_view pattern) const;
  /// A pattern that matches, and that may have been meant; empty if none is near.
  std::string guess(std::string_view pattern) const;

 private:
  std::vector<Node> nodes_;
  std::vector<Words> names_;  // each node's path, split
  bool isScript_ = false;
};

/// The pattern that matches just this path, whatever characters it has.
std::string literalPattern(std::string_view path);

}  // namespace tb
