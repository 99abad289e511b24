#include "core/hardware/gpus.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/scalar.h"

namespace tb {

namespace {

struct KnownGpu {
  const char* name;
  int capability;
  std::int64_t gigabytes;
};

constexpr KnownGpu kGpuTable[] = {{"P100", 60, 16},      {"V100", 70, 32},     {"T4", 75, 16},       {"A100", 80, 80},
                                  {"A100 40GB", 80, 40}, {"A10", 86, 24},      {"RTX 3090", 86, 24}, {"L4", 89, 24},
                                  {"L40S", 89, 48},      {"RTX 4090", 89, 24}, {"H100", 90, 80},     {"H200", 90, 141},
                                  {"GH200", 90, 96},     {"B200", 100, 180},   {"GB200", 100, 186},  {"B300", 103, 270},
                                  {"RTX 5090", 120, 32}};

}  // namespace

const std::vector<Gpu>& knownGpus() {
  static const std::vector<Gpu> kGpus = [] {
    std::vector<Gpu> gpus;
    for (const KnownGpu& one : kGpuTable) gpus.push_back({one.name, one.capability, one.gigabytes * 1'000'000'000});
    return gpus;
  }();
  return kGpus;
}

Gpu findGpu(std::string_view name) {
  const auto compact = [](std::string_view text) {
    std::string word = lowered(text);
    std::erase_if(word, [](char c) { return contains(" -_.", {&c, 1}); });
    return word;
  };
  const std::string wanted = compact(name);
  Words names;
  for (const Gpu& gpu : knownGpus()) {
    if (compact(gpu.name) == wanted) return gpu;
    names.push_back(gpu.name);
  }
  const std::int64_t capability = typeScalar(wanted.substr(wanted.starts_with("sm") ? 2 : 0)).integer().value_or(0);
  if (capability >= 50 && capability < 200) return {"this GPU", static_cast<int>(capability)};
  throw Error(Error::Kind::Usage, "unknown_gpu", fmt::format("{} is not in the list of GPUs.", name),
              fmt::format("Use {}, or a compute capability such as 8.6.", join(names, ", ")));
}

std::string describe(const Gpu& gpu) {
  return fmt::format("{} (compute capability {}.{})", gpu.name, gpu.capability / 10, gpu.capability % 10);
}

}  // namespace tb
