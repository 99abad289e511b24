#include "core/results/search_record.h"

namespace tb {

SearchRecord SearchRecord::fromValue(const Value& value) {
  SearchRecord record{value["exhaustive"].isTrue(), value["finished"].isTrue(), value["spent_s"].number().value_or(0)};
  for (const Value& point : value["sweep"].items()) {
    record.sweep.push_back({point["batch_size"].integer().value_or(0), point["median_ms"].number().value_or(0),
                            point["throughput"].number().value_or(0), point["peak_memory_bytes"].integer(),
                            point["first_token_ms"].number(), point["token_ms"].number(),
                            point["tokens_per_s"].number()});
  }
  record.sweepEnd = value["sweep_end"].text();
  record.bestBatchSize = value["best_batch_size"].integer();
  record.wasRepair = value["repair"].isTrue();
  return record;
}

Value SearchRecord::toValue() const {
  Value::List points;
  for (const BatchPoint& point : sweep) {
    points.push_back(Value::map({{"batch_size", point.batchSize},
                                 {"median_ms", point.medianMs},
                                 {"throughput", point.throughput},
                                 {"peak_memory_bytes", point.peakMemoryBytes},
                                 {"first_token_ms", point.firstTokenMs},
                                 {"token_ms", point.tokenMs},
                                 {"tokens_per_s", point.tokensPerSecond}}));
  }
  return Value::map({{"exhaustive", exhaustive},
                     {"repair", wasRepair},
                     {"finished", finished},
                     {"spent_s", spentSeconds},
                     {"sweep", points},
                     {"sweep_end", sweepEnd.empty() ? Value() : Value(sweepEnd)},
                     {"best_batch_size", bestBatchSize}});
}

}  // namespace tb
