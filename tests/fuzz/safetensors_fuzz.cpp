// Any text as the header of a safetensors file, and as an index of shards.
#include "core/model/safetensors.h"
#include "tests/fuzz/fuzz_target.h"

void tb::fuzz::tryInput(std::string_view input) {
  constexpr std::int64_t kDataBytes = 64;
  // A fuzzer would seldom keep the length right by itself.
  const std::uint64_t length = input.size();
  std::string content(reinterpret_cast<const char*>(&length), sizeof length);
  content.append(input).append(kDataBytes, '\0');
  mayRefuse([&] {
    const fs::path file = scratchFile("model.safetensors", content);
    for (const StoredTensor& tensor : readSafetensors(file))
      require(tensor.count >= 0 && tensor.bytes >= 0 && tensor.bytes <= kDataBytes, "a tensor lies within its file");
    describeWeights(file);
  });
  mayRefuse([&] { describeWeights(scratchFile("raw.safetensors", input)); });
  mayRefuse([&] { describeWeights(scratchFile("model.safetensors.index.json", input)); });
}
