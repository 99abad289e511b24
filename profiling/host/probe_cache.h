#pragma once

#include <optional>
#include <string>

#include "core/document/value.h"

namespace tb {

/// The last probe of this interpreter on this host with these GPUs visible, unless its packages have changed since.
std::optional<Value> loadProbe(const std::string& python);
/// Failing to is no error: probing again only takes time.
void storeProbe(const std::string& python, const Value& probe);

}  // namespace tb
