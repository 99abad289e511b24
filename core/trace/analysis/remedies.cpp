#include "core/trace/analysis/remedies.h"

#include "core/base/text.h"
#include "core/trace/analysis/names.h"
#include "core/trace/analysis/noted_facts.h"
#include "core/trace/store/classify.h"

namespace tb {

std::string_view subjectFor(WorkClass work) {
  switch (work) {
    case WorkClass::Matmul: return "matrix products take";
    case WorkClass::Attention: return "attention takes";
    case WorkClass::Convolution: return "convolutions take";
    default: return "fused kernels take";
  }
}

Remedies::Remedies(const Trace& trace, const Launches& launches)
    : usesGraphs_(launches.graphShare() >= 0.5 || launches.wholeGraphs > 0), onGpu_(!trace.devices.empty()) {
  if (const auto narrow = measuredPeak(trace, "bfloat16"), wide = measuredPeak(trace, "float32"); narrow && wide)
    gainsFromBfloat16_ = *narrow > 1.2 * *wide;
  // Old traces do not name their GPU, but cuBLAS names its kernels after it.
  const std::string gpu = onGpu_ ? trace.processes[trace.devices.front().process].name : "";
  const bool isNamed = containsAny(gpu, {"NVIDIA", "Tesla", "Quadro"});
  isBeforeAmpere_ = containsAny(gpu, {"Tesla", "Quadro", "V100", "P100", "RTX 20", "GTX", "TITAN"});
  for (const Label& label : trace.labels) {
    if (label.count == 0 || label.kind == SliceKind::Python) continue;
    const std::string_view name = trace.strings[label.name];
    const std::string& category = trace.strings[label.category];
    const bool compiled = containsAny(name, {"Torch-Compiled Region", "CompiledFunction", "CompiledFxGraph",
                                             "triton_poi_", "triton_red_", "triton_per_", "triton_tem_"});
    wasCompiled_ |= compiled;
    wasAutotuned_ |= name.starts_with("triton_tem");
    isTorch_ |= compiled || label.kind == SliceKind::Operator || containsAny(name, {"ProfilerStep#", "at::native"});
    if (label.kind == SliceKind::ApiCall && name.starts_with("hip")) isNvidia_ = false;
    if (containsAny(category, {"xpu_", "mtia_", "privateuse1_"})) isNvidia_ = hasGraphs_ = false;
    usesSdpa_ |= !attentionBackendOf(name).empty();
    if (label.kind != SliceKind::Kernel) continue;
    isBeforeAmpere_ |= !isNamed && containsAny(name.substr(0, 8), {"volta_", "turing_", "maxwell_"});
    usesCudnnAttention_ |= attentionBackendOf(name) == "cudnn";
    usesFlashAttention_ |= attentionBackendOf(name) == "flash";
  }
}

Remedy Remedies::inTorch(std::string text, std::string setting) const {
  return {std::move(text), isTorch_ ? std::move(setting) : ""};
}

Remedy Remedies::forLaunches() const {
  if (usesGraphs_ || !hasGraphs_) return {"try a larger batch"};
  return inTorch("try CUDA graphs", "compile.mode: reduce-overhead");
}

Remedy Remedies::forRecompiling() const {
  return inTorch("warm up before tracing, or if shapes vary try dynamic ones", "compile.dynamic: true");
}

Remedy Remedies::forFrameworkOverhead() const {
  return wasCompiled_ ? Remedy{"try a larger batch"} : forUnfusedWork();
}

Remedy Remedies::forUnfusedWork() const {
  if (!isTorch_) return {"fuse them, or use a narrower dtype"};
  return wasCompiled_ ? Remedy{"look for graph breaks", "compile.fullgraph: true"}
                      : Remedy{"try compiling", "compile.enabled: true"};
}

Remedy Remedies::forTunableKernels() const {
  if (!isTorch_ || wasAutotuned_) return {"try other sizes, or a narrower dtype"};
  return {"try autotuning", "compile.mode: max-autotune"};
}

Remedy Remedies::forAttention() const {
  if (!usesSdpa_ || !onGpu_ || !isNvidia_ || isBeforeAmpere_ || usesCudnnAttention_)
    return {"try shorter or packed sequences"};
  return {"try another backend",
          usesFlashAttention_ ? "attention.backends: [cudnn]" : "attention.backends: [cudnn, flash]"};
}

Remedy Remedies::forFloat32Products(bool usesTf32) const {
  if (!onGpu_ && gainsFromBfloat16_ == false) return {"this CPU is no faster in bfloat16, so try other sizes"};
  if (!onGpu_) {
    return inTorch(gainsFromBfloat16_ ? "try mixed precision" : "if the CPU has bfloat16, try mixed precision",
                   "precision.autocast: bfloat16");
  }
  if (isBeforeAmpere_) return inTorch("try mixed precision", "precision.autocast: float16");
  return inTorch(usesTf32 || !isNvidia_ ? "try mixed precision" : "try TF32 or mixed precision",
                 "precision.autocast: bfloat16");
}

Remedy Remedies::forLayoutConversions() const {
  return inTorch("keep the channels last", "memory_format: channels_last");
}

Remedy Remedies::forOptimizer() const {
  return inTorch("try its fused implementation", "training.optimizer: fused");
}

}  // namespace tb
