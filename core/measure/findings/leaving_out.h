#pragma once

#include "core/model/module_tree.h"
#include "core/results/result.h"

namespace tb {

/// The settings that change a module's numbers, and those that change how it is run.
enum class Cause { Numbers, Execution };

/// The baseline's value, by dotted key, of each such setting in which the two differ.
Value::Map settingsToUndo(const Settings& settings, const Settings& baseline, Cause cause);

/// The settings with an entry for each pattern, which undoes these.
Settings leavingOut(Settings settings, const Words& patterns, const Value::Map& undone);

/// Gives a mismatch the remedy of leaving out the suspects, if they come to a few patterns.
void suggestLeavingOut(Finding& mismatch, const Words& suspects, const ModuleTree& modules, const Settings& settings,
                       const Settings& baseline);

/// Whether the candidate failed in a way that leaving some modules out could mend, and no plainer remedy is known.
bool mayBeRepaired(const CandidateResult& candidate, const Settings& baseline);

Finding noteNoRepair(bool ranOutOfTime);

}  // namespace tb
