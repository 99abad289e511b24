#pragma once

#include <string>
#include <string_view>

#include "core/document/edit.h"

namespace tb {

/// Whether the text is a command line or a launch script, rather than YAML or JSON.
bool looksLikeCommandLine(std::string_view text);

/// The settings of a command line as a mapping, in which dots nest and a later setting replaces an earlier one.
/// `--a` is true, `--a x` the text, and `--a x y` a list of texts; `a=x` is read as YAML.
Value parseCommandLine(std::string_view text);

/// Changes only the words concerned. A new setting goes beside one of a like name, or else at the end of the longest
/// run of settings. Throws Error.
std::string editCommandLine(std::string text, const Edit& edit, Dialect dialect);

}  // namespace tb
