#pragma once

#include "core/tables/table.h"
#include "core/trace/analysis/scope.h"

namespace tb {

/// The class of a module that torch.profiler names "nn.Module: Linear_3". Empty for one that is named by its path.
std::string_view moduleTypeOf(const Trace& trace, const Label& label);

Table moduleTypeTable(const Trace& trace, const Scope& scope);
/// Each module under the one that called it, the longest first.
Table moduleTreeTable(const Trace& trace, const Scope& scope);
/// Operators by name and input shapes.
Table shapeTable(const Trace& trace, const Scope& scope);
/// The Python functions outside torch. Each one's self time includes that of torch's frames within it.
Table functionTable(const Trace& trace, const Scope& scope);

}  // namespace tb
