#pragma once

#include "core/document/parse.h"
#include "core/targets/target.h"

namespace tb {

/// The target for a snippet: a Python module that applies the settings with torch alone.
Target pythonTarget();

/// Whether the text has the line in which a snippet records its settings.
bool isSnippet(std::string_view text);
/// Parses the settings in that line.
Document parseSnippet(std::string_view text);
/// The snippet's source. The target must support the settings.
std::string snippetFor(const Settings& settings);

}  // namespace tb
