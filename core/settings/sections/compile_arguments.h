#pragma once

#include <optional>
#include <string_view>

#include "core/document/diagnostic.h"
#include "core/hardware/capabilities.h"

namespace tb {

// Checks of torch.compile's arguments, shared by all file formats. Each diagnostic is an error at `path`.

std::optional<Diagnostic> checkBackendName(const Value& backend, const Path& path, const Capabilities& capabilities);
std::optional<Diagnostic> checkModeName(const Value& mode, const Path& path, const Words& modes);
/// Checks the names and types of Inductor options. `path` is that of the options mapping.
Diagnostics checkOptions(const Value& options, const Path& path, const Capabilities& capabilities);
/// The error for giving both `mode` and `options` under `section`. Its fix expands the mode into options.
Diagnostic modeWithOptions(const Value& mode, const Value& options, const Path& section,
                           const Capabilities& capabilities);

/// Whether the backend is known to accept a mode and options, but ignore them.
bool ignoresInductorSettings(std::string_view backend);

/// A fix that writes null for a string such as "None", which was probably meant as null. Empty for other values.
std::optional<Fix> respellAsNull(const Value& value, const Path& path);

}  // namespace tb
