// Any text as an NVTX range's label.
#include "core/document/json.h"
#include "core/trace/nvtx/range_label.h"
#include "tests/fuzz/fuzz_target.h"

void tb::fuzz::tryInput(std::string_view input) {
  const RangeLabel label = parseLabel(input);
  require(input.find(label.name) != std::string_view::npos && label.name.ends_with(label.module()),
          "a name is part of the label");
  // The collector writes them into its trace as they are.
  require(label.sizes.empty() || parseJson(label.sizes).has_value(), "sizes are JSON");
}
