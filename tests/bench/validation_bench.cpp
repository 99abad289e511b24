// What one edit costs: reading the study's text again and running every rule on every candidate.

#include <benchmark/benchmark.h>

#include "core/base/installation.h"
#include "core/document/edit.h"
#include "core/document/text_file.h"
#include "core/settings/study/study.h"

namespace tb {
namespace {

void validate(benchmark::State& state, const std::vector<Edit>& edits) {
  const fs::path folder = sharedFolder() / "examples";
  const std::string text = applyEdits(TextFile::read(folder / "tiny_gpt.yaml").text, edits);
  const Capabilities& capabilities = Capabilities::builtIn();
  for ([[maybe_unused]] auto iteration : state) benchmark::DoNotOptimize(readStudy(text, folder, capabilities));
}

const Path kMode{"candidates", "compiled", "compile", "mode"};
// The dearest finding: a suggestion is sought among all of Inductor's options.
const Path kMisspeltOption{"candidates", "compiled", "compile", "options", "coordinate_decent_tuning"};

BENCHMARK_CAPTURE(validate, valid, {Edit::set(kMode, "max-autotune")});
BENCHMARK_CAPTURE(validate, misspelt_option, {Edit::set(kMisspeltOption, true)});

}  // namespace
}  // namespace tb

BENCHMARK_MAIN();
