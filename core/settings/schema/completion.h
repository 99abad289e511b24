#pragma once

#include <string>
#include <string_view>

#include "core/hardware/capabilities.h"

namespace tb {

struct Completions {
  std::string typed;  // the partial word at the end of the text
  Words words;        // prefix matches first, then substring matches
};

/// Completes the last word of an unfinished YAML or JSON text: an Inductor option, a mode or a backend, and in our own
/// files (`ours`) any key or choice. Offers nothing for under two letters, or for a word that is complete.
Completions completionsAfter(std::string_view text, const Capabilities& capabilities, bool ours);

}  // namespace tb
