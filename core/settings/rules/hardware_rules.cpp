// Rules that depend on the GPU or the model. The limits of the attention kernels are those of torch 2.14.

#include <cmath>

#include <fmt/core.h>

#include "core/hardware/gpus.h"
#include "core/settings/rules/rule_groups.h"

namespace tb {
namespace {

constexpr int kAmpere = 80;
constexpr int kNewestKnown = 121;

/// One planned call of scaled_dot_product_attention. Each function returns why its kernel cannot run the call,
/// or an empty string if no obstacle is known.
struct SdpaCall {
  AttentionCall call;
  std::string dtype;  // empty if unknown
  Gpu gpu;
  bool training = false;

  std::string halfOnly() const {
    if (gpu.capability < kAmpere) return fmt::format("it needs compute capability 8.0, and this is {}", describe(gpu));
    return dtype.empty() || dtype.ends_with("float16") ? "" : "it takes float16 or bfloat16, not " + dtype;
  }

  std::string flash() const {
    if (std::string reason = halfOnly(); !reason.empty()) return reason;
    if (call.masked) return "it takes no explicit mask, and the model passes one";
    if (call.headSize > 256) return fmt::format("it takes heads of up to 256, not {}", call.headSize);
    if (call.headSize != call.valueHeadSize) return "it needs queries and values of one head size";
    if (call.causalAcrossLengths) return "it takes is_causal only for queries and keys of one length";
    const bool littleSharedMemory = (gpu.capability >= 86 && gpu.capability <= 89) || gpu.capability >= 120;
    if (training && littleSharedMemory && call.headSize > 192 && (call.headSize <= 224 || call.dropout > 0)) {
      return fmt::format("on {} it cannot train heads of {}{}", describe(gpu), call.headSize,
                         call.headSize > 224 ? " with dropout" : "");
    }
    return "";
  }

  std::string efficient() const {
    if (dtype == "float64") return "it does not take float64";
    if (dtype == "bfloat16" && gpu.capability < kAmpere) return fmt::format("it has no bfloat16 on {}", describe(gpu));
    const bool half = dtype.ends_with("float16");
    const int multiple = gpu.capability >= kAmpere ? (half ? 8 : 4) : (half && gpu.capability >= 70 ? 8 : 1);
    if (call.headSize % multiple == 0 && call.valueHeadSize % multiple == 0) return "";
    return fmt::format("it needs a head size that is a multiple of {}, not {}", multiple,
                       call.headSize % multiple != 0 ? call.headSize : call.valueHeadSize);
  }

  std::string cudnn() const {
    if (std::string reason = halfOnly(); !reason.empty()) return reason;
    const std::int64_t query = call.headSize;
    const std::int64_t value = call.valueHeadSize;
    const int largest = gpu.capability == 90 || gpu.capability / 10 == 10 ? 256 : 128;  // with a recent cuDNN
    if (query % 8 != 0 || value % 8 != 0 || std::max(query, value) > largest) {
      return fmt::format("it takes head sizes that are multiples of 8, up to {}, not {}", largest,
                         query % 8 != 0 || query > largest ? query : value);
    }
    if (training && std::max(query, value) > 128 && !(query == 192 && value == 128) &&
        !(query == 256 && value == 256)) {
      return fmt::format("it cannot train heads of {}", std::max(query, value));
    }
    const double sixteenths = call.dropout * 16;
    if (sixteenths == std::floor(sixteenths)) return "";
    return fmt::format("it takes dropout in steps of 1/16, not {}", call.dropout);
  }

  std::string obstacleTo(std::string_view kernel) const {
    return kernel == "flash" ? flash() : kernel == "efficient" ? efficient() : kernel == "cudnn" ? cudnn() : "";
  }
};

std::string computeDtype(const RuleReport& report) {
  for (const std::string& key : Words{keys::precision::autocast, keys::precision::weights}) {
    if (report.settings.isChangedAt(key)) return report.settings.valueAt(key).text();
  }
  return report.context.model.dtype;
}

/// Reports the allowed kernels that fail before the first usable one. Returns whether there were any.
bool checkKernels(RuleReport& report, Words allowed, const SdpaCall& attempt) {
  Words reasons;
  const auto usable = std::find_if(allowed.begin(), allowed.end(), [&](const std::string& kernel) {
    const std::string obstacle = attempt.obstacleTo(kernel);
    if (!obstacle.empty()) reasons.push_back(fmt::format("{} attention cannot run: {}.", kernel, obstacle));
    return obstacle.empty();
  });
  if (reasons.empty()) return false;
  const bool none = usable == allowed.end();
  const std::string outcome = none ? "No allowed kernel is left, so the call fails." : *usable + " runs instead.";
  SdpaCall inHalf = attempt;
  inHalf.dtype = attempt.gpu.capability >= kAmpere ? "bfloat16" : "float16";
  Fix fix;
  if (inHalf.obstacleTo(allowed.front()).empty()) {
    fix = RuleReport::setting("Autocast to " + inHalf.dtype, keys::precision::autocast, inHalf.dtype);
  } else if (none) {
    allowed.emplace_back(attempt.efficient().empty() ? "efficient" : "math");
    fix = RuleReport::setting(fmt::format("Allow {} too", allowed.back()), keys::attention::backends, allowed);
  } else {
    fix = RuleReport::setting(fmt::format("Put {} first", *usable), keys::attention::backends,
                              Words(usable, allowed.end()));
  }
  report.add(none ? Severity::Error : Severity::Warning, none ? "no_attention_kernel" : "attention_kernel_skipped",
             {keys::attention::backends}, join(reasons, " ") + " " + outcome, std::move(fix));
  return true;
}

void checkAttentionOnGpu(RuleReport& report, const Gpu& gpu) {
  const std::string& implementation = report.settings.get(keys::attention::implementation);
  const bool training = report.context.training == true;
  SdpaCall attempt{{}, computeDtype(report), gpu, training};
  if (implementation == "flash_attention_2" && !attempt.halfOnly().empty()) {
    report.add(Severity::Error, "no_attention_kernel", {keys::attention::implementation},
               fmt::format("flash_attention_2 cannot run: {}.", attempt.halfOnly()),
               RuleReport::setting("Use sdpa", keys::attention::implementation, "sdpa"));
  }
  if (!(implementation.empty() || implementation == "sdpa") || gpu.capability > kNewestKnown) return;
  const std::vector<AttentionCall>& calls = report.context.model.attention;
  for (const AttentionCall& call : calls.empty() ? std::vector<AttentionCall>(1) : calls) {
    attempt.call = call;
    if (!training) attempt.call.dropout = 0;
    if (checkKernels(report, report.settings.get(keys::attention::backends), attempt)) return;
  }
}

void checkAttentionOnCpu(RuleReport& report) {
  Words allowed = report.settings.get(keys::attention::backends);
  if (!contains(allowed, "flash") || contains(allowed, "math")) return;
  for (const AttentionCall& call : report.context.model.attention) {
    const bool drops = report.context.training == true && call.dropout > 0;
    if (!drops && call.headSize == call.valueHeadSize) continue;
    allowed.emplace_back("math");
    report.add(Severity::Warning, "no_attention_kernel", {keys::attention::backends},
               fmt::format("On a CPU, flash attention takes {}, so the call fails.",
                           drops ? "no dropout" : "only queries and values of one head size"),
               RuleReport::setting("Allow math too", keys::attention::backends, allowed));
    return;
  }
}

void checkPrecisionOnGpu(RuleReport& report, const Gpu& gpu) {
  if (gpu.capability >= kAmpere) return;
  for (const std::string& key : Words{keys::precision::autocast, keys::precision::weights}) {
    if (report.settings.valueAt(key).text() != "bfloat16") continue;
    report.add(Severity::Warning, "needs_newer_gpu", {key},
               fmt::format("{} has no bfloat16 units: that takes compute capability 8.0.", describe(gpu)),
               RuleReport::setting("Use float16", key, "float16"));
  }
  if (report.settings[keys::precision::tf32].isTrue()) {
    report.add(Severity::Warning, "needs_newer_gpu", {keys::precision::tf32},
               fmt::format("{} has no TF32: that takes compute capability 8.0.", describe(gpu)),
               RuleReport::removing("Leave TF32 alone", keys::precision::tf32));
  }
}

void checkShapes(RuleReport& report) {
  const Settings& settings = report.settings;
  if (!report.context.model.shapesVary) return;
  if (settings.isChanged(keys::cuda_graph::impl)) {
    report.add(Severity::Warning, "cuda_graphs_with_dynamic_shapes", {keys::cuda_graph::impl},
               "The model's input shapes vary, and a CUDA graph holds for one shape only. Pad the inputs.",
               RuleReport::removing("Do without CUDA graphs", "cuda_graph"));
  } else if (compilesCudaGraphs(settings, report.context.capabilities) && !settings[keys::compile::dynamic].isTrue()) {
    const auto [key, fix] = withoutCompiledGraphs(settings);
    report.add(Severity::Warning, "cuda_graphs_with_dynamic_shapes", {key},
               "The model's input shapes vary, and each new one records another CUDA graph. Pad the inputs.", fix);
  }
}

}  // namespace

void checkHardware(RuleReport& report) {
  if (const auto& gpu = report.context.gpu) {
    checkAttentionOnGpu(report, *gpu);
    checkPrecisionOnGpu(report, *gpu);
  } else if (report.context.onGpu == false) {
    checkAttentionOnCpu(report);
  }
  checkShapes(report);
}

}  // namespace tb
