#include "core/search/repair.h"

#include <map>

namespace tb {
namespace {

Words together(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// The search for the modules in which to undo one group of settings. Each check starts a process, so it takes few.
class Narrowing {
 public:
  Narrowing(const ModuleTree& modules, std::function<bool(const Words&)> passes)
      : modules_(modules), passes_(std::move(passes)) {}

  /// Empty if nothing helps.
  Words run(const Words& suspects) {
    Words found = !suspects.empty() && suffices(suspects) ? suspects : modules_.partsOf("");
    if (found.empty() || !suffices(found)) return {};
    found = needed({}, found, false);
    for (std::size_t at = 0; at < found.size();) {
      Words others = found;
      others.erase(others.begin() + static_cast<std::ptrdiff_t>(at));
      const Words parts = modules_.partsOf(found[at]);
      if (parts.empty() || !suffices(together(others, parts))) {
        ++at;  // its own code is at fault
      } else {
        found = together(others, needed(others, parts, false));
      }
    }
    return found;
  }

 private:
  bool suffices(Words patterns) {
    std::ranges::sort(patterns);
    const auto [known, isNew] = known_.try_emplace(patterns);
    if (isNew) known->second = passes_(patterns);
    return known->second;
  }

  /// The fewest of `patterns` that suffice beside `given`, by halving (Junker's QuickXplain). All of them must.
  Words needed(const Words& given, const Words& patterns, bool givenGrew) {
    if (givenGrew && suffices(given)) return {};
    if (patterns.size() == 1) return patterns;
    const auto middle = patterns.begin() + std::ssize(patterns) / 2;
    const Words first(patterns.begin(), middle);
    const Words ofSecond = needed(together(given, first), {middle, patterns.end()}, true);
    return together(needed(together(given, ofSecond), first, !ofSecond.empty()), ofSecond);
  }

  const ModuleTree& modules_;
  std::function<bool(const Words&)> passes_;
  std::map<Words, bool> known_;
};

Words suspectsOf(const CandidateResult& failed) {
  Words patterns;
  for (const auto& [pattern, entry] : failed.mainFinding()->remedy[keys::modules].entries()) {
    if (failed.settings[keys::modules][pattern] != entry) patterns.push_back(pattern);
  }
  return patterns;
}

Settings withBaselineExecution(Settings settings, const Settings& baseline) {
  for (const Field& field : settingsFields()) {
    if (field.section() == "compile" || field.key == keys::generation::compile_prefill)
      settings.copyAt(field.key, baseline);
  }
  return settings;
}

}  // namespace

std::optional<Settings> findRepair(const CandidateResult& failed, const Settings& baseline, const ModuleTree& modules,
                                   const std::function<bool(const Settings&)>& passes) {
  Settings repaired = failed.settings;
  const Value::Map execution = settingsToUndo(repaired, baseline, Cause::Execution);
  Value::Map numbers = settingsToUndo(repaired, baseline, Cause::Numbers);
  // Rounding is mended first and without compiling, which would make each check far slower.
  const Settings quick = execution.empty() ? repaired : withBaselineExecution(repaired, baseline);
  if (!numbers.empty() && (execution.empty() || !passes(quick))) {
    const Words patterns = Narrowing(modules, [&](const Words& some) {
                             return passes(leavingOut(quick, some, numbers));
                           }).run(suspectsOf(failed));
    if (patterns.empty()) return std::nullopt;
    for (std::size_t at = numbers.size(); at-- > 0 && numbers.size() > 1;) {
      Value::Map fewer = numbers;
      fewer.erase(fewer.begin() + static_cast<std::ptrdiff_t>(at));
      if (passes(leavingOut(quick, patterns, fewer))) numbers = fewer;
    }
    repaired = leavingOut(repaired, patterns, numbers);
    if (execution.empty() || passes(repaired)) return repaired;
  }
  const Words patterns =
      Narrowing(modules, [&](const Words& some) { return passes(leavingOut(repaired, some, execution)); }).run({});
  return patterns.empty() ? std::nullopt : std::optional(leavingOut(repaired, patterns, execution));
}

}  // namespace tb
