// Any bytes as a chunk of the collector's spool, which a recorded program may have overwritten.
#include <cstring>

#include "core/document/json.h"
#include "profiling/collector/offline/chrome_trace.h"
#include "profiling/collector/spool_format.h"
#include "tests/fuzz/fuzz_target.h"

void tb::fuzz::tryInput(std::string_view input) {
  using namespace collector;
  const FileHeader header{kSpoolMagic, 1, GpuState::Finished, {}, kNever, {"program"}};
  std::string content(kHeaderBytes, '\0');
  std::memcpy(content.data(), &header, sizeof header);
  content.append(input);
  if (input.size() % 2 == 0) content.resize(kHeaderBytes + kChunkBytes);  // or else it is cut
  std::string trace;
  writeChromeTrace(scratchFile("1.spool", content).parent_path(), [&](std::string_view text) { trace += text; });
  require(parseJson(trace).has_value(), "a trace is strict JSON");
}
