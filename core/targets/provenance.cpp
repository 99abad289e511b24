#include "core/targets/provenance.h"

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/measure/verdict/eligibility.h"
#include "core/measure/verdict/wording.h"
#include "core/results/history.h"
#include "core/settings/schema/target_defaults.h"
#include "core/targets/target.h"

namespace tb {
namespace {

Words versionsOf(const RunResult& result) {
  constexpr std::string_view kSuffix = "_version";
  Words versions;
  for (const auto& [key, value] : result.environment.toValue().entries()) {
    if (!key.ends_with(kSuffix) || value.text().empty()) continue;
    versions.push_back(key.substr(0, key.size() - kSuffix.size()) + " " + value.text());
  }
  return versions;
}

/// The keys whose values the target's jobs force, and the run did not have.
Words defaultsNotMeasured(const Settings& settings, const RunResult& result, const std::string& target) {
  Words keys;
  for (const TargetDefault& one : targetDefaults(target, settings, result.conditions.training(), false)) {
    if (one.forced && settings.valueAt(one.key) != one.value) keys.emplace_back(one.key);
  }
  return keys;
}

}  // namespace

Words Provenance::allLines() const {
  Words all = lines;
  if (!caution.empty()) all.push_back("Note: " + caution);
  return all;
}

Provenance provenanceOf(const std::string& name, const Settings& settings, const RunResult* result,
                        const std::string& target) {
  Provenance provenance{{fmt::format("Candidate \"{}\", exported by tunebench.", name)}, ""};
  const CandidateResult* measured = result != nullptr ? result->find(name) : nullptr;
  if (measured == nullptr) {
    provenance.caution = "These settings have not been measured.";
    return provenance;
  }
  if (measured->settings != settings) {
    provenance.caution = "These settings have changed since they were measured.";
    return provenance;
  }
  if (modelHasChanged(*result)) {
    provenance.caution = "The model's files have changed since this was measured.";
  } else if (const Finding* finding = measured->mainFinding()) {
    provenance.caution = finding->message;
  } else if (!result->succeeded()) {
    provenance.caution =
        result->state == RunResult::State::Running ? "The run has not finished." : "The run did not reach a verdict.";
  } else if (const Words lacking = standInKeys(unmodelledIn(result->conditions)); !lacking.empty()) {
    provenance.caution = fmt::format("This was measured on a stand-in, without the job's {}.", listed(lacking, "and"));
  } else if (const auto lack = whyUnverified(*result, *measured)) {
    provenance.caution = fmt::format("This candidate is not known to be correct: {}.", *lack);
  } else if (const auto bar = whyIneligible(*result, *measured)) {
    provenance.caution = fmt::format("This candidate could not win: {}.", *bar);
  } else if (measured->verdict == Verdict::Slower) {
    provenance.caution = fmt::format("These settings were slower than {}.", result->baseline);
  } else if (const Words differing = defaultsNotMeasured(settings, *result, target); !differing.empty()) {
    provenance.caution = fmt::format(
        "This was measured without {}'s own {}. For figures that hold for the job, run "
        "again with measure.target: {}.",
        target, listed(differing, "and"), target);
  }
  if (measured->medianMs) {
    provenance.measured = true;
    provenance.lines.push_back(fmt::format("Measured on {}.", result->describe()));
    provenance.lines.push_back(fmt::format("Versions: {}.", join(versionsOf(*result), ", ")));
    if (result->environment.get(env::device) == "cpu" && !result->isCommand() && !target.empty() &&
        !findTarget(target).holdsAllocatorSteady)
      provenance.lines.emplace_back("For that speed on a CPU, set MALLOC_MMAP_MAX_=0 MALLOC_TRIM_THRESHOLD_=-1.");
    std::string figures = formatMilliseconds(*measured->stepMs()) + " a step";
    if (measured->speedup && measured->name != result->baseline)
      figures += fmt::format(", {} the speed of \"{}\"", speedupText(*measured), result->baseline);
    if (measured->speedupInterval) figures += fmt::format(" (95% interval {})", intervalText(*measured));
    provenance.lines.push_back(figures + ".");
  }
  return provenance;
}

}  // namespace tb
