#include "core/hardware/gpus.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/document/scalar.h"

namespace tb {

namespace {

/// A GPU variant's peak TFLOP/s, without sparsity; 0 for a precision that it lacks, or whose figure is unknown.
struct Peaks {
  std::string_view device;  // a part of the name that the driver gives
  double half;
  double tf32;
  double float32;
};

struct KnownGpu {
  const char* name;
  int capability;
  std::int64_t gigabytes;
  std::vector<Peaks> variants = {};
};

const std::vector<KnownGpu>& gpuTable() {
  static const std::vector<KnownGpu> kTable{
      {"P100", 60, 16},
      {"V100", 70, 32, {{"V100-SXM2", 125, 0, 15.7}}},
      {"T4", 75, 16, {{"Tesla T4", 65, 0, 8.1}}},
      {"A100", 80, 80, {{"A100", 312, 156, 19.5}}},
      {"A100 40GB", 80, 40},
      {"A10", 86, 24},
      {"RTX 3090", 86, 24},
      {"L4", 89, 24},
      {"L40S", 89, 48, {{"L40S", 362, 183, 91.6}}},
      {"RTX 4090", 89, 24},
      {"H100", 90, 80, {{"H100 PCIe", 756, 378, 51}, {"H100 NVL", 835, 417, 60}, {"H100 80GB HBM3", 989, 495, 67}}},
      {"H200", 90, 141, {{"H200 NVL", 835, 417, 60}, {"NVIDIA H200", 989, 495, 67}}},
      {"GH200", 90, 96},
      {"B200", 100, 180, {{"NVIDIA B200", 2250, 1100, 0}}},
      {"GB200", 100, 186},
      {"B300", 103, 270},
      {"RTX 5090", 120, 32},
  };
  return kTable;
}

}  // namespace

const std::vector<Gpu>& knownGpus() {
  static const std::vector<Gpu> kGpus = [] {
    std::vector<Gpu> gpus;
    for (const KnownGpu& one : gpuTable()) gpus.push_back({one.name, one.capability, one.gigabytes * 1'000'000'000});
    return gpus;
  }();
  return kGpus;
}

std::optional<double> peakFlops(std::string_view deviceName, std::string_view dtype) {
  if (contains(deviceName, "MIG") || contains(deviceName, "A1000")) return std::nullopt;
  for (const KnownGpu& gpu : gpuTable()) {
    for (const Peaks& peak : gpu.variants) {
      if (!contains(deviceName, peak.device)) continue;
      const double tera = dtype.ends_with("float16") ? peak.half
                          : dtype == "tf32"          ? peak.tf32
                          : dtype == "float32"       ? peak.float32
                                                     : 0;
      return tera > 0 ? std::optional(tera * 1e12) : std::nullopt;
    }
  }
  return std::nullopt;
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
