#include "core/hardware/peaks.h"

#include "core/base/text.h"

namespace tb {
namespace {

/// A GPU variant's peaks in TFLOP/s, without sparsity, and in GB/s; 0 for what it lacks, or is unknown.
struct Peaks {
  std::string_view device;  // a part of the name that the driver gives; with "$", its end
  double float32;
  double tf32;
  double half;
  double float8;
  double bandwidth;
};

// The first that matches counts.
constexpr Peaks kPeaks[] = {
    {"V100-SXM2", 15.7, 0, 125, 0, 900},
    {"V100-PCIE", 14, 0, 112, 0, 900},
    {"Tesla T4", 8.1, 0, 65, 0, 320},
    {"NVIDIA A10$", 31.2, 62.5, 125, 0, 600},
    {"A100-SXM4-40GB", 19.5, 156, 312, 0, 1555},
    {"A100-PCIE-40GB", 19.5, 156, 312, 0, 1555},
    {"A100-PG509-200", 19.5, 156, 312, 0, 1555},  // a board with 40 GB
    {"A100-SXM4-80GB", 19.5, 156, 312, 0, 2039},
    {"A100 80GB PCIe", 19.5, 156, 312, 0, 1935},
    {"A100", 19.5, 156, 312, 0, 0},
    {"NVIDIA L4$", 30.3, 60, 121, 242, 300},
    {"L40S", 91.6, 183, 362, 733, 864},
    {"H100 PCIe", 51.2, 378, 756, 1513, 2000},
    {"H100 NVL", 60, 417, 835, 0, 0},
    {"H100 80GB HBM3", 66.9, 494.7, 989.4, 1979, 3350},
    {"H200 NVL", 60, 417, 835, 0, 0},
    {"NVIDIA H200", 66.9, 494.7, 989.4, 1979, 4800},
    {"NVIDIA B200", 75, 1125, 2250, 4500, 7700},
    {"RTX 3090$", 35.6, 35.6, 71.2, 0, 936},
    {"RTX 4090$", 82.6, 82.6, 165.2, 330.3, 1008},
    {"RTX 5090$", 104.8, 104.8, 209.5, 419, 1792},
    {"MI300X", 163.4, 653.7, 1307.4, 2614.9, 5300},
};

Peaks peaksOfDevice(std::string_view name) {
  if (contains(name, "MIG") || contains(name, "A1000")) return {};
  const std::string ended = std::string(name) + "$";
  const auto* found = std::ranges::find_if(kPeaks, [&](const Peaks& one) { return contains(ended, one.device); });
  return found != std::end(kPeaks) ? *found : Peaks{};
}

}  // namespace

std::optional<double> peakFlops(std::string_view deviceName, std::string_view dtype) {
  const Peaks peaks = peaksOfDevice(deviceName);
  const double tera = dtype.ends_with("float16")    ? peaks.half
                      : dtype.starts_with("float8") ? peaks.float8
                      : dtype == "tf32"             ? peaks.tf32
                      : dtype == "float32"          ? peaks.float32
                                                    : 0;
  return tera > 0 ? std::optional(tera * 1e12) : std::nullopt;
}

std::optional<double> peakBandwidth(std::string_view deviceName) {
  const double giga = peaksOfDevice(deviceName).bandwidth;
  return giga > 0 ? std::optional(giga * 1e9) : std::nullopt;
}

}  // namespace tb
