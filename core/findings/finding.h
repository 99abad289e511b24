#pragma once

#include "core/base/text.h"
#include "core/document/value.h"

namespace tb {

/// A note or problem from measuring a candidate, with its location in the user's code and how to fix it.
struct Finding {
  /// The severity. Fallback means that the candidate ran, but not as its settings say, so it cannot win.
  enum class Weight { Note, Fallback, Failure };

  Weight weight = Weight::Note;
  std::string code;
  std::string message;
  std::string fix = {};
  std::string file = {};
  std::optional<std::int64_t> line = {};
  std::string details = {};      // the raw message or stack
  Words excerpt = {};            // lines of `file`, as they were during the run
  std::int64_t excerptLine = 0;  // the number of the excerpt's first line
  Value remedy = {};             // the settings that fix it, by dotted key; null if none are known

  /// The location as "model.py:88"; empty if there is no file.
  std::string place() const;
  std::string messageWithPlace() const { return file.empty() ? message : place() + ": " + message; }
};

using Findings = std::vector<Finding>;

// The finding codes that one component reports and another acts on. docs/troubleshooting.md explains them.
inline constexpr std::string_view kDisturbedCode = "disturbed";
inline constexpr std::string_view kLostLeadCode = "lead_not_confirmed";
inline constexpr std::string_view kUnconfirmedCode = "lead_unconfirmed";
inline constexpr std::string_view kSlowsDownCode = "slows_down";
inline constexpr std::string_view kByModuleCode = "matches_by_module";
inline constexpr std::string_view kTimedEarlierCode = "timed_earlier";

}  // namespace tb
