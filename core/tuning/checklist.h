#pragma once

#include <string>
#include <vector>

#include "core/base/error.h"
#include "core/settings/capabilities.h"

namespace tb {

/// One line on what works on a machine.
struct Check {
  enum class State { Ok, Missing, Broken };  // without something Missing, the rest still works

  std::string name;
  State state = State::Ok;
  std::string detail;
  std::string remedy = {};
};

std::vector<Check> checklist(const std::string& python, const Capabilities& capabilities);
/// For a machine that could not be probed.
std::vector<Check> checklist(const Error& failure);

}  // namespace tb
