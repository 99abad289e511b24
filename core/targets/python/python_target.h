#pragma once

#include "core/document/parse.h"
#include "core/targets/target.h"

namespace tb {

/// A Python module that applies the settings with torch alone.
Target pythonTarget();

/// Whether the text has the line in which a snippet records its settings.
bool isSnippet(std::string_view text);
/// The settings of that line.
Document parseSnippet(std::string_view text);
/// The module, for settings that the target supports.
std::string snippetFor(const Settings& settings);

}  // namespace tb
