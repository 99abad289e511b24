#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/hardware/capabilities.h"

namespace tb {

/// One row of `tunebench doctor`: a component of the machine, whether it works, and the remedy if not.
struct Check {
  enum class State { Ok, Missing, Broken };  // Missing is optional: the rest works without it

  std::string name;
  State state = State::Ok;
  std::string detail;
  std::string remedy = {};
};

std::vector<Check> checklist(const std::string& python, const Capabilities& capabilities);
/// The checklist of a machine that could not be probed: one Broken row with the cause.
std::vector<Check> checklist(const Error& failure);

}  // namespace tb
