#pragma once

#include <optional>
#include <string_view>

#include "core/document/diagnostic.h"
#include "core/settings/capabilities.h"

namespace tb {

// What torch.compile makes of its arguments, in whichever file they stand. Each finding is an error at `path`.

std::optional<Diagnostic> checkBackendName(const Value& backend, const Path& path, const Capabilities& capabilities);
std::optional<Diagnostic> checkModeName(const Value& mode, const Path& path, const Words& modes);
/// `path` is that of the mapping.
Diagnostics checkOptions(const Value& options, const Path& path, const Capabilities& capabilities);
/// `section` holds the keys `mode` and `options`. The fix expands the mode.
Diagnostic modeWithOptions(const Value& mode, const Value& options, const Path& section,
                           const Capabilities& capabilities);

/// Whether the backend is known to take a mode and options, and do nothing with them.
bool ignoresInductorSettings(std::string_view backend);

/// A fix for a word that stands for null elsewhere, such as Python's None, but is text where it was written.
std::optional<Fix> respellAsNull(const Value& value, const Path& path);

}  // namespace tb
