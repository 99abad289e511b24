#pragma once

#include <string>

#include "core/trace/analysis/launches.h"

namespace tb {

struct Remedy {
  std::string text;
  std::string setting = {};  // "compile.mode: reduce-overhead"; empty if the remedy is not a setting
};

/// Begins a sentence on the time of a class of products, or of fused kernels: "convolutions take".
std::string_view subjectFor(WorkClass work);

/// Words what to try for a trace, leaving out what it shows to be in use, and what its device or framework lacks.
class Remedies {
 public:
  Remedies(const Trace& trace, const Launches& launches);

  bool usesGraphs() const { return usesGraphs_; }
  /// Whether this CPU multiplies faster in bfloat16. Empty unless the run measured that.
  std::optional<bool> gainsFromBfloat16() const { return gainsFromBfloat16_; }

  Remedy forLaunches() const;
  Remedy forRecompiling() const;
  Remedy forFrameworkOverhead() const;
  Remedy forUnfusedWork() const;
  Remedy forTunableKernels() const;
  Remedy forAttention() const;
  /// `usesTf32` is whether they already run on tensor cores.
  Remedy forFloat32Products(bool usesTf32) const;
  Remedy forLayoutConversions() const;
  Remedy forOptimizer() const;

 private:
  /// The remedy, without its setting unless the program is PyTorch's.
  Remedy inTorch(std::string text, std::string setting) const;

  bool usesGraphs_;
  bool onGpu_;
  std::optional<bool> gainsFromBfloat16_;
  bool isTorch_ = false;
  bool wasCompiled_ = false;
  bool wasAutotuned_ = false;
  bool isNvidia_ = true;
  bool hasGraphs_ = true;
  bool isBeforeAmpere_ = false;  // and so without bfloat16, TF32, and flash or cuDNN attention
  bool usesSdpa_ = false;        // and not a library's own attention, which the setting does not reach
  bool usesCudnnAttention_ = false;
  bool usesFlashAttention_ = false;
};

}  // namespace tb
