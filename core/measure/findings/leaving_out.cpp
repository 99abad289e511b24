#include "core/measure/findings/leaving_out.h"

#include <fmt/core.h>

#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

constexpr std::size_t kMaxSuspects = 8;
constexpr std::string_view kNoRepairCode = "no_repair";

bool failedTheCheck(const CandidateResult& candidate, const Finding& cause) {
  // Weights that turn to NaN after many steps have passed the check, which is all that a repair can repeat.
  const bool passed = candidate.outputError && (candidate.gradientError || !candidate.gradientTolerance);
  return cause.code == "output_mismatch" || cause.code == "gradient_mismatch" ||
         (cause.code == "non_finite" && !passed);
}

}  // namespace

Value::Map settingsToUndo(const Settings& settings, const Settings& baseline, Cause cause) {
  const Words keys = cause == Cause::Numbers ? Words{keys::precision::autocast, keys::precision::weights,
                                                     keys::precision::quantization, keys::attention::backends}
                                             : Words{keys::compile::enabled};
  Value::Map undone;
  for (const std::string& key : keys) {
    if (settings.valueAt(key) != baseline.valueAt(key)) undone.emplace_back(key, baseline.valueAt(key));
  }
  const auto isOtherwise = [&](const Field& field) {
    return field.section() == "compile" && settings.valueAt(field.key) != baseline.valueAt(field.key);
  };
  if (cause == Cause::Execution && undone.empty() && settings.compiles() &&
      std::ranges::any_of(settingsFields(), isOtherwise))
    undone.emplace_back(keys::compile::enabled, false);
  if (cause == Cause::Execution && !settings.compiles()) undone.clear();
  return undone;
}

Settings leavingOut(Settings settings, const Words& patterns, const Value::Map& undone) {
  for (const std::string& pattern : patterns) settings = withEntry(std::move(settings), pattern, undone);
  if (!patterns.empty() && Value(undone).find(keys::compile::enabled) != nullptr)
    settings.copyAt(keys::compile::fullgraph, Settings());  // a module that is left out breaks the graph
  return settings;
}

void suggestLeavingOut(Finding& mismatch, const Words& suspects, const ModuleTree& modules, const Settings& settings,
                       const Settings& baseline) {
  Words patterns;
  for (const std::string& path : suspects) {
    const std::string pattern = modules.patternFor(path);
    if (!pattern.empty() && !contains(patterns, pattern)) patterns.push_back(pattern);
  }
  const Value::Map undone = settingsToUndo(settings, baseline, Cause::Numbers);
  if (patterns.empty() || patterns.size() > kMaxSuspects || undone.empty()) return;
  const Settings mended = leavingOut(settings, patterns, undone);
  if (mended == settings) return;
  mismatch.remedy.set(keys::modules, mended[keys::modules]);
  mismatch.fix = fmt::format("Leave out {} with an entry in modules. `tunebench tune` does that by itself.",
                             listed(patterns, "and"));
}

bool mayBeRepaired(const CandidateResult& candidate, const Settings& baseline) {
  const Finding* cause = candidate.mainFinding();
  if (cause == nullptr || cause->weight != Finding::Weight::Failure || candidate.settings.isChanged(keys::runtime) ||
      candidate.has(kNoRepairCode) || (!cause->remedy.isNull() && cause->remedy[keys::modules].isNull()))
    return false;
  const bool compiles = !settingsToUndo(candidate.settings, baseline, Cause::Execution).empty();
  const bool rounds = !settingsToUndo(candidate.settings, baseline, Cause::Numbers).empty();
  if (candidate.status == Status::Wrong) return failedTheCheck(candidate, *cause) && (compiles || rounds);
  if (cause->code == "model_error" || cause->code == "script_failed") return compiles || rounds;
  return compiles && (cause->code == "compile_failed" || cause->code == "crash");
}

Finding noteNoRepair(bool ranOutOfTime) {
  return {
      Finding::Weight::Note, std::string(kNoRepairCode),
      ranOutOfTime ? "The time ran out before any modules to leave out were found."
                   : "Leaving modules out does not mend it, so the cause may be in the model's own forward.",
      ranOutOfTime ? "Give `tunebench tune --repair` a larger budget." : "Move that code into a module of its own."};
}

}  // namespace tb
