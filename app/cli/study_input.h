#pragma once

#include <string>

#include "app/cli/measuring_commands.h"
#include "core/settings/study.h"

namespace tb::cli {

/// The study that a STUDY|MODEL argument stands for, with the workload options applied.
struct StudyInput {
  enum class Use { Running, Describing };

  std::string name;
  std::string text;
  std::string jobText;  // empty unless the argument is a job file
  fs::path folder;
  Study study;

  /// Prints its diagnostics to standard error, and throws Error unless it is fit for that use.
  static StudyInput load(const ModelArguments& arguments, const Capabilities& capabilities, Use use = Use::Running);
};

/// Asks whether to go on with a model whose code or pickles were refused for this reason.
bool askForTrust(const std::string& reason);

}  // namespace tb::cli
