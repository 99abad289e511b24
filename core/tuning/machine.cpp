#include "core/tuning/machine.h"

namespace tb {

std::optional<SearchRequest> SearchRequest::fromValue(const Value& value) {
  const auto budget = value["budget_s"].number();
  return budget ? std::optional(SearchRequest{*budget, value["exhaustive"].isTrue()}) : std::nullopt;
}

Value SearchRequest::toValue() const {
  return Value::map({{"budget_s", budgetSeconds}, {"exhaustive", exhaustive}});
}

}  // namespace tb
