#pragma once

#include <optional>
#include <string>

#include "core/settings/graph_capture.h"
#include "core/targets/plan.h"

namespace tb::megatron {

// The rules speak of TransformerConfig's fields by their names. A Place turns those into what one file calls them.

inline constexpr const char* kImpl = "cuda_graph_impl";
inline constexpr const char* kModules = "cuda_graph_modules";
inline constexpr const char* kOldModules = "cuda_graph_scope";
inline constexpr const char* kScope = "inference_cuda_graph_scope";
inline constexpr const char* kWarmup = "cuda_graph_warmup_steps";
inline constexpr const char* kOldLocal = "enable_cuda_graph";
inline constexpr const char* kOldExternal = "external_cuda_graph";
inline constexpr const char* kNoNanCheck = "no_check_for_nan_in_loss_and_grad";

/// One set of Megatron's settings in a file.
struct Place {
  enum class Kind { Config, Bridge, ModelArgs, Flags };

  Kind kind = Kind::Config;
  Path section;

  /// A MODEL_ARGS file has a second one for its resumed run.
  static std::vector<Place> allIn(const Value& root, Dialect dialect);

  bool isFlags() const { return kind == Kind::ModelArgs || kind == Kind::Flags; }
  Path pathOf(std::string_view field) const;
  /// The edit of the file for an edit of a field. A flag that is false or an empty list is removed.
  Edit translate(const Edit& ofField) const;
};

/// The fields that the flags stand for, with any that only the command line has. Reports what parsing refuses.
/// `complete` is cleared if a flag's value is an unset variable.
Value readFlags(const Place& place, const JobView& job, bool& complete, Reading& reading);
/// What validate_args refuses before the config is built, once the capture is known.
std::optional<Diagnostic> checkCommandLine(const GraphCapture& capture, const Value& fields, const JobView& job);
/// What it refuses beyond the vectors' rules, mostly with several ranks.
Diagnostics checkFurther(const GraphCapture& capture, const Value& fields, const JobView& job);

struct Spelling {
  GraphCapture capture;
  std::optional<Diagnostic> refusal;
  Diagnostics outdated;  // spellings that are deprecated, or that are errors because the release lacks them
};

/// Resolves the old spellings into today's, as Megatron does.
Spelling readSpelling(const Value& fields, bool fromFlags, bool before018);
/// The edits of fields that make them spell this capture as the release wants it.
std::vector<Edit> respell(const Value& fields, const GraphCapture& capture, bool fromFlags, bool before018);

}  // namespace tb::megatron
