#pragma once

#include "core/hardware/capabilities.h"

namespace tb {

/// A JSON Schema (draft 7) of settings files and studies in their canonical spelling, for editors to complete from.
Value jsonSchema(const Capabilities& capabilities);

}  // namespace tb
