#pragma once

#include <optional>
#include <string>

#include "app/cli/input/arguments.h"

namespace tb::cli {

struct TraceArguments : Arguments {
  std::string second;  // the trace that a diff compares with the first
  std::optional<std::size_t> top;
  std::string step;
  std::string range;
  std::string from;
  std::string to;
  std::string at;
  std::string table;
  bool csv = false;
  std::string output;
};

}  // namespace tb::cli
