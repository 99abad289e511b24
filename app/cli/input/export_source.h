#pragma once

#include <optional>
#include <string>

#include "app/cli/input/config_arguments.h"
#include "core/targets/export.h"

namespace tb::cli {

/// The settings that `tunebench export` reads from its argument: a result, a study, settings or a job file.
struct ExportSource {
  ExportRequest chosen;
  std::optional<std::string> candidate;
  std::string model;  // empty if it is not known
  std::optional<RunResult> result = {};

  /// Loads the source and prints its diagnostics to standard error. Throws Error unless its settings are valid.
  static ExportSource load(const ConfigArguments& arguments, const Target& target, const JobContext& context);
  /// Throws Error if the job's model, task or device is not the measured one, unless --force is given.
  void requireSameJob(const ConfigArguments& arguments, const JobReading& job) const;
};

}  // namespace tb::cli
