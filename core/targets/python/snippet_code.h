#pragma once

#include <string>

#include "core/settings/schema/field_values.h"

namespace tb {

/// Python that defines configure(), make_optimizer() and make_step(), assembled from the source of the tunebench
/// package's transforms. Values are written as literals.
std::string snippetCode(const Settings& settings);

}  // namespace tb
