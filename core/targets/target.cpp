#include "core/targets/target.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/targets/tunebench/tunebench_target.h"

namespace tb {

const std::vector<Target>& targets() {
  static const std::vector<Target> kTargets{tunebenchTarget()};
  return kTargets;
}

const Target& findTarget(std::string_view name) {
  Words names;
  for (const Target& target : targets()) {
    if (target.name == lowered(name)) return target;
    names.push_back(target.name);
  }
  throw Error(Error::Kind::Usage, "unknown_target", fmt::format("This version has no target called {}.", name),
              fmt::format("Use {}.", listed(names, "or")));
}

}  // namespace tb
