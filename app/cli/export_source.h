#pragma once

#include <optional>
#include <string>

#include "app/cli/config_commands.h"
#include "core/targets/export.h"

namespace tb::cli {

/// The settings that export's argument stands for.
struct ExportSource {
  Chosen chosen;
  std::optional<std::string> candidate;
  std::string model;  // empty if it is not known

  /// Prints the source's diagnostics to standard error, and throws Error unless its settings are valid.
  static ExportSource load(const ConfigArguments& arguments, const Target& target, const JobContext& context);
};

}  // namespace tb::cli
