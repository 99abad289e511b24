#pragma once

#include <string>
#include <string_view>

#include "core/trace/trace.h"

namespace tb {

/// What kind of work a slice does. It sets the colour.
enum class WorkClass { Matmul, Attention, Convolution, Fused, Other, Copy, Collective, Cpu };

/// Goes by the name, so it is a good guess rather than a fact.
WorkClass classify(SliceKind kind, std::string_view name);
std::string_view nameOf(WorkClass work);

/// A name without C++ return types, namespaces, template arguments and parameters, or Inductor's hashes.
std::string shortName(SliceKind kind, std::string_view name);

}  // namespace tb
