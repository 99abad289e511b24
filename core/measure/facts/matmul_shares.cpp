#include "core/measure/facts/matmul_shares.h"

#include "core/trace/analysis/names.h"

namespace tb {

Value matmulShares(const std::map<std::string, double>& kernelUs) {
  std::map<std::string_view, double> byDtype;
  double total = 0;
  for (const auto& [name, microseconds] : kernelUs) {
    const auto dtype = productDtype(name);
    if (!dtype || microseconds <= 0) continue;
    byDtype[dtype->empty() ? kUnknownDtype : *dtype] += microseconds;
    total += microseconds;
  }
  Value shares;
  for (const auto& [dtype, microseconds] : byDtype) shares.set(std::string(dtype), microseconds / total);
  return shares;
}

Words knownDtypes(const Value& shares) {
  Words dtypes;
  for (const auto& entry : shares.entries()) {
    if (entry.first != kUnknownDtype) dtypes.push_back(entry.first);
  }
  return dtypes;
}

}  // namespace tb
