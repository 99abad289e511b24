#pragma once

#include "core/settings/rules/rules.h"

namespace tb {

// The groups of rules that readSettings() runs, each in a file of its own.

void checkBackends(RuleReport& report);
void checkCompile(RuleReport& report);
void checkExecution(RuleReport& report);
void checkHardware(RuleReport& report);
void checkScript(RuleReport& report);
void checkUpdate(RuleReport& report);

/// The key that makes torch.compile use CUDA graphs in these settings, and the fix that turns them off.
std::pair<std::string, Fix> withoutCompiledGraphs(const Settings& settings);

}  // namespace tb
