#pragma once

#include <optional>

#include "core/document/diagnostic.h"
#include "core/settings/capabilities.h"
#include "core/settings/field_values.h"

namespace tb {

/// What the settings will run on. A rule that needs something unknown stays silent.
struct RuleContext {
  const Capabilities& capabilities;
  std::optional<bool> onGpu = {};
  std::optional<bool> training = {};
};

/// Reads a settings mapping that lies at `where` under `root`, and reports all that is wrong or doubtful in it.
Settings readSettings(const Value& root, const Path& where, const RuleContext& context, Diagnostics& diagnostics);

/// Settings as this program wrote them.
Settings readCanonicalSettings(const Value& mapping);

/// Whether the compiler is asked to replay CUDA graphs.
bool compilesCudaGraphs(const Settings& settings, const Capabilities& capabilities);

/// Why this version cannot run with the field's value.
std::string unsupportedMessage(const Field& field, const Value& value);

}  // namespace tb
