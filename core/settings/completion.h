#pragma once

#include <string>
#include <string_view>

#include "core/settings/capabilities.h"

namespace tb {

struct Completions {
  std::string typed;  // the start of a word, at the end of the text
  Words words;        // those that start with it, and then those that contain it
};

/// What may be meant by the last word of an unfinished YAML or JSON text: an Inductor option, a mode or a backend, and
/// in our own files any key or choice. Nothing for under two letters, or for a word that is complete.
Completions completionsAfter(std::string_view text, const Capabilities& capabilities, bool ours);

}  // namespace tb
