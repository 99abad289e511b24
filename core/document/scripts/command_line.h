#pragma once

#include <string>
#include <string_view>

#include "core/document/edit.h"

namespace tb {

/// Whether the text is a command line or a launch script, rather than YAML or JSON.
bool looksLikeCommandLine(std::string_view text);

/// Parses a command line into a mapping, in which dotted names nest and a later setting replaces an earlier one.
/// `--a` is true, `--a x` a string, and `--a x y` a list of strings; the value in `a=x` is read as YAML.
/// Variables that the script assigns are put in.
Value parseCommandLine(std::string_view text);

/// Applies an edit to a command line, changing only the words concerned. A new setting goes beside one with a similar
/// name, or else at the end of the longest run of settings. Throws Error.
std::string editCommandLine(std::string text, const Edit& edit, Dialect dialect);

}  // namespace tb
