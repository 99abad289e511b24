#pragma once

#include <optional>
#include <string>

#include "core/settings/sections/graph_capture.h"
#include "core/targets/export_plan.h"

namespace tb::megatron {

// The rules use TransformerConfig's field names. A Place maps those to the keys or flags of one file.

inline constexpr const char* kImpl = "cuda_graph_impl";
inline constexpr const char* kModules = "cuda_graph_modules";
inline constexpr const char* kOldModules = "cuda_graph_scope";
inline constexpr const char* kScope = "inference_cuda_graph_scope";
inline constexpr const char* kWarmup = "cuda_graph_warmup_steps";
inline constexpr const char* kOldLocal = "enable_cuda_graph";
inline constexpr const char* kOldExternal = "external_cuda_graph";
inline constexpr const char* kNoNanCheck = "no_check_for_nan_in_loss_and_grad";

/// Where one set of Megatron's settings is in a file, and how its keys are spelled.
struct Place {
  enum class Kind { Config, Bridge, ModelArgs, Flags };

  Kind kind = Kind::Config;
  Path section;

  /// Every such set in the file. A MODEL_ARGS file may have a second one, for its resumed run.
  static std::vector<Place> allIn(const Value& root, Dialect dialect);

  bool isFlags() const { return kind == Kind::ModelArgs || kind == Kind::Flags; }
  Path pathOf(std::string_view field) const;
  /// Translates an edit of a field into an edit of the file. A flag set to false or an empty list is removed.
  Edit translate(const Edit& ofField) const;
};

/// Parses flags into config fields, including those that only the command line has, and reports parse errors.
/// `complete` is cleared if a flag's value is an unset variable.
Value readFlags(const Place& place, const JobView& job, bool& complete, JobReading& reading);
/// The first error that Megatron's validate_args raises for these CUDA graph settings, before the config is built.
std::optional<Diagnostic> checkCommandLine(const GraphCapture& capture, const Value& fields, const JobView& job);
/// Further errors and warnings for CUDA graphs combined with other flags, mostly in distributed training.
Diagnostics checkFurther(const GraphCapture& capture, const Value& fields, const JobView& job);

struct Spelling {
  GraphCapture capture;
  std::optional<Diagnostic> refusal;
  Diagnostics outdated;  // spellings that are deprecated, or that are errors because the release lacks them
};

/// Reads the CUDA graph settings, resolving deprecated spellings as Megatron does.
Spelling readSpelling(const Value& fields, bool fromFlags, bool before018);
/// The field edits that write these CUDA graph settings in the release's own spelling.
std::vector<Edit> respell(const Value& fields, const GraphCapture& capture, bool fromFlags, bool before018);

}  // namespace tb::megatron
