#pragma once

#include <optional>

#include "core/settings/sections/rule_report.h"

namespace tb {

/// Reads and validates the settings mapping at `where` under `root`, adding its errors and warnings to `diagnostics`.
Settings readSettings(const Value& root, const Path& where, const RuleContext& context, Diagnostics& diagnostics);

/// Runs only the GPU and model rules, for settings read from another format. The paths are our own keys.
Diagnostics hardwareFindings(const Settings& settings, const RuleContext& context);

/// Applies the target framework's defaults and forced values. `written` tells which settings the user chose.
Settings withTargetDefaults(Settings settings, const Value& written, const RuleContext& context);

/// Reads settings that tunebench itself wrote, without validation or respelling.
Settings readCanonicalSettings(const Value& mapping);

/// Marks each setting that the mapping gives its default value as spelled out.
void spellOutDefaults(const Value& mapping, Settings& settings);

/// Whether the settings make torch.compile use CUDA graphs, through its backend, mode or options.
bool compilesCudaGraphs(const Settings& settings, const Capabilities& capabilities);

/// The message for a value that this version cannot run with.
std::string unsupportedMessage(const Field& field, const Value& value);

}  // namespace tb
