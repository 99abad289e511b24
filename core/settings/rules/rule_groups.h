#pragma once

#include "core/settings/rules/rules.h"

namespace tb {

// The groups of rules that readSettings() runs, each in a file of its own.

void checkBackends(RuleReport& report);
void checkCompile(RuleReport& report);
void checkExecution(RuleReport& report);
void checkGeneration(RuleReport& report);
void checkHardware(RuleReport& report);
void checkScript(RuleReport& report);
void checkUpdate(RuleReport& report);
/// All of those.
void checkAll(RuleReport& report);

/// Reads each entry under `modules` in `mapping`, and replaces it in `settings` by its canonical form.
void readModuleEntries(const Value& mapping, const Path& where, Settings& settings, Diagnostics& diagnostics);
/// Runs all rules on what is in force under each entry. Call it after checkAll(), whose findings it does not repeat.
void checkModuleEntries(RuleReport& report);

/// The key that makes torch.compile use CUDA graphs in these settings, and the fix that turns them off.
std::pair<std::string, Fix> withoutCompiledGraphs(const Settings& settings);

}  // namespace tb
