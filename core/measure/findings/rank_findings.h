#pragma once

#include "core/results/result.h"

namespace tb {

/// The note for a candidate that matches the baseline only when the batch is sharded the same way.
inline Finding noteOtherParts() {
  return {
      Finding::Weight::Note, "depends_on_batch_split",
      "The model's results depend on how the batch is split among the ranks, as with batch norm or a loss that is "
      "not a plain mean. They match the baseline's on the same split, but this mesh will train slightly differently.",
      "If that matters, use SyncBatchNorm, and divide the loss by a count over all ranks."};
}

}  // namespace tb
