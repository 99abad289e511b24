#pragma once

#include <string>

#include "app/cli/input/model_arguments.h"
#include "core/settings/study/study.h"

namespace tb::cli {

/// The study that a STUDY|MODEL argument stands for, with the workload options applied.
struct StudyInput {
  enum class Use { Running, Describing, Listing };

  std::string name;
  std::string text;
  std::string jobText;  // empty unless the argument is a job file
  fs::path folder;
  Study study;

  /// Loads the study and prints its diagnostics to standard error. Throws Error unless it is fit for `use`.
  static StudyInput load(const ModelArguments& arguments, const Capabilities& capabilities, Use use = Use::Running);
};

/// The command after `--`, in the working folder. Throws Error.
ModelSource commandOf(const Arguments& arguments);

/// Asks whether to go on after a failure with this code and message. False if consent would not lift it.
bool askToGoOn(std::string_view code, const std::string& reason);
/// Asks before running `foreignCode`, from untrustedCodeIn(). Throws Error unless it is empty or the user trusts it.
void requireConsent(const std::string& foreignCode, bool isTrusted);

}  // namespace tb::cli
