#pragma once

#include <set>
#include <string>

#include "core/document/value.h"

namespace tb {

/// Resolves OmegaConf's references to other keys: `${a.b}`, `${.sibling}`, and either inside a text. Whatever cannot be
/// resolved, such as a resolver, a missing key or a cycle, stays as it is written. `referenced` receives the dotted
/// path of each key that was used.
Value resolveInterpolations(const Value& root, std::set<std::string>& referenced);

}  // namespace tb
