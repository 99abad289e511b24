#pragma once

#include <optional>

#include "app/cli/arguments.h"

namespace tb::cli {

struct TraceArguments : Arguments {
  std::optional<std::size_t> top;
};

int traceSummary(const TraceArguments& arguments);

}  // namespace tb::cli
