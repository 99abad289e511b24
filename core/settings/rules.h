#pragma once

#include <optional>

#include "core/document/diagnostic.h"
#include "core/settings/capabilities.h"
#include "core/settings/field_values.h"
#include "core/settings/outlook.h"

namespace tb {

/// What the settings will run on. A rule that needs something unknown stays silent.
struct RuleContext {
  const Capabilities& capabilities;
  std::optional<bool> onGpu = {};
  std::optional<bool> training = {};
  std::optional<Gpu> gpu = {};
  ModelFacts model = {};
  std::optional<std::int64_t> devices = {};
  std::int64_t hosts = 1;
  std::string target = {};     // the framework whose defaults apply
  bool exportedModel = false;  // a .pt or .pt2 file
  std::string modelFile = {};  // the model's Python, which may register a backend of its own

  /// Takes whatever the outlook knows in place of what was assumed.
  void adopt(const Outlook& outlook);
};

/// Reads a settings mapping that lies at `where` under `root`, and reports all that is wrong or doubtful in it.
Settings readSettings(const Value& root, const Path& where, const RuleContext& context, Diagnostics& diagnostics);

/// What the GPU or the model will not take in settings that were read from elsewhere. Paths are our own keys.
Diagnostics hardwareFindings(const Settings& settings, const RuleContext& context);

/// The settings as a job of the context's target would run them. `written` tells which of them the user chose.
Settings underTarget(Settings settings, const Value& written, const RuleContext& context);

/// Settings as this program wrote them.
Settings readCanonicalSettings(const Value& mapping);

/// Whether the compiler is asked to replay CUDA graphs.
bool compilesCudaGraphs(const Settings& settings, const Capabilities& capabilities);

/// Why this version cannot run with the field's value.
std::string unsupportedMessage(const Field& field, const Value& value);

}  // namespace tb
