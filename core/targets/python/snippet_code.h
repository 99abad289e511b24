#pragma once

#include <string>

#include "core/settings/field_values.h"

namespace tb {

/// Python that defines configure(model) and make_step(compute_loss, optimizer), to the effect of tunebench.apply and
/// tunebench.wrap_step. Values are written as literals; the names under torch_config must be Python names.
std::string snippetCode(const Settings& settings);

}  // namespace tb
