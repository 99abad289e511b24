#include "core/machines/machine.h"

namespace tb {

std::optional<SearchRequest> SearchRequest::fromValue(const Value& value) {
  const auto budget = value["budget_s"].number();
  if (!budget) return std::nullopt;
  return SearchRequest{*budget, value["exhaustive"].isTrue(), value["job_text"].text(), 0, value["repair"].text()};
}

Value SearchRequest::toValue() const {
  return Value::map(
      {{"budget_s", budgetSeconds}, {"exhaustive", exhaustive}, {"job_text", jobText}, {"repair", repair}});
}

}  // namespace tb
