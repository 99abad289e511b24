#include "core/trace/store/classify.h"

#include <map>

#include "core/base/text.h"

namespace tb {
namespace {

constexpr std::string_view kAten = "aten::";

/// Whether `word` is in a list that has a space on both sides of each.
bool isListed(std::string_view list, std::string_view word) {
  return contains(list, " " + std::string(word) + " ");
}

/// "aten::add_" gives "add".
std::string_view stemOfOperator(std::string_view name) {
  name.remove_prefix(kAten.size());
  return name.ends_with('_') && !name.ends_with("__") ? name.substr(0, name.size() - 1) : name;
}

/// The class of an ATen operator that is no product, attention or convolution.
WorkClass classOfAten(std::string_view name) {
  using enum WorkClass;
  const std::string_view stem = stemOfOperator(name);
  if (isListed(" copy _to_copy clone ", stem)) return Copy;
  if (elementwiseOperands(name) || containsAny(stem, {"dropout", "_foreach_non_finite"}) ||
      isListed(" normal uniform bernoulli random arange ", stem))
    return Elementwise;
  if (containsAny(stem, {"batch_norm", "layer_norm", "group_norm", "instance_norm", "rms_norm"})) return Norm;
  if (containsAny(stem, {"softmax", "pool", "_loss", "cross_entropy", "vector_norm", "_foreach_norm"}) ||
      isListed(" sum nansum mean prod max min amax amin aminmax argmax argmin std var var_mean std_mean norm any all "
               "logsumexp cumsum cumprod sort topk ",
               stem))
    return Reduction;
  if (containsAny(stem, {"embedding", "index", "scatter", "gather", "_pad", "_foreach_copy"}) ||
      isListed(" cat _cat stack repeat roll flip masked_select nonzero ", stem))
    return Movement;
  return containsAny(stem, {"_foreach_", "_fused_adam", "_fused_sgd", "_fused_adagrad"}) ? Optimizer : Other;
}

/// The class of a kernel, or of a library's own operator, that is no product, attention or convolution.
WorkClass classByWords(std::string_view text) {
  using enum WorkClass;
  if (containsAny(text, {"nvfuser", "compiledfxgraph", "_fusion"}) || text.starts_with("fusion")) return Fused;
  if (containsAny(text, {"multi_tensor_apply", "adam", "adagrad"})) return Optimizer;
  if (containsAny(text, {"batch_norm", "batchnorm", "layer_norm", "layernorm", "group_norm", "groupnorm", "rms_norm",
                         "rmsnorm", "bn_fw", "bn_bw", "rowwisemoments", "gammabetabackward"}))
    return Norm;
  if (containsAny(text, {"reduce_kernel", "softmax", "_pool", "pooling_", "nll_loss", "cross_entropy", "radixsort",
                         "devicescan", "devicereduce", "topk"}))
    return Reduction;
  if (containsAny(text, {"copy", "transpose", "nchwtonhwc", "nhwctonchw", "gather", "scatter", "index_", "indexselect",
                         "permute", "embedding_backward", "reshape_and_cache"}))
    return Movement;
  if (containsAny(text, {"elementwise", "dropout", "act_and_mul", "rotary"})) return Elementwise;
  return contains(text, "fused") ? Fused : Other;
}

/// `own` is what a kernel's name says.
WorkClass classUnderOperator(WorkClass own, WorkClass ofOperator, bool isAten) {
  using enum WorkClass;
  if (own == Collective || ofOperator == Other || ofOperator == Cpu || ofOperator == Fused) return own;
  // Another library's operator may be a whole layer, which launches kernels of every kind.
  if (!isAten && own != Other) return own;
  if (ofOperator == Collective) return own;  // it packs and unpacks
  return ofOperator == Copy ? Movement : ofOperator;
}

class SliceClassifier {
 public:
  explicit SliceClassifier(Trace& trace) : trace_(trace) {}

  void run() && {
    for (Label& label : trace_.labels) {
      const std::string& name = trace_.strings[label.name];
      label.work = classify(label.kind, name);
      isOptimizerStep_.push_back(name.starts_with("Optimizer.step#"));
      isAten_.push_back(name.starts_with(kAten));
    }
    for (const Track& track : trace_.tracks) {
      if (track.kind == SliceKind::Annotation || track.kind == SliceKind::Operator) markOptimizerSteps(track);
    }
    for (const Device& device : trace_.devices) {
      for (const SliceIndex activity : device.activities) classifyKernel(activity);
    }
  }

 private:
  void setClass(SliceIndex slice, WorkClass work) {
    const LabelId old = trace_.label[slice];
    if (trace_.labels[old].work == work) return;
    const auto [variant, isNew] = variants_.try_emplace({old, work}, static_cast<LabelId>(trace_.labels.size()));
    if (isNew) {
      Label label = trace_.labels[old];
      label.work = work;
      label.count = 0;
      trace_.labels.push_back(label);
      isOptimizerStep_.push_back(false);
      isAten_.push_back(isAten_[old]);
    }
    --trace_.labels[old].count;
    ++trace_.labels[variant->second].count;
    trace_.label[slice] = variant->second;
  }

  void markOptimizerSteps(const Track& ranges) {
    const Track* operators = trace_.sibling(ranges, SliceKind::Operator);
    if (operators == nullptr) return;
    for (const SliceIndex range : ranges.slices.indices()) {
      if (!isOptimizerStep_[trace_.label[range]] || callsClosure(*operators, trace_.rangeOf(range))) continue;
      for (const Lane lane : operators->lanes) {
        for (const SliceIndex slice : trace_.startingIn(lane, trace_.rangeOf(range)).indices()) {
          const WorkClass work = trace_.labelOf(slice).work;
          if (isUnfused(work) || work == WorkClass::Copy) setClass(slice, WorkClass::Optimizer);
        }
      }
    }
  }

  /// Whether a step runs the model too, as Lightning's and L-BFGS's do. A backward pass begins with ones_like.
  bool callsClosure(const Track& operators, TimeRange step) const {
    return std::ranges::any_of(operators.lanes, [&](Lane lane) {
      return std::ranges::any_of(trace_.startingIn(lane, step).indices(), [&](SliceIndex slice) {
        const std::string& name = trace_.name(slice);
        return name == "aten::ones_like" || name.starts_with("autograd::engine");
      });
    });
  }

  void classifyKernel(SliceIndex kernel) {
    const SliceIndex launch = trace_.parent[kernel];
    const SliceIndex operation = launch != kNoSlice ? trace_.parent[launch] : kNoSlice;
    if (operation == kNoSlice || trace_.kind(kernel) != SliceKind::Kernel) return;
    setClass(kernel, classUnderOperator(trace_.labelOf(kernel).work, trace_.labelOf(operation).work,
                                        isAten_[trace_.label[operation]]));
  }

  Trace& trace_;
  std::vector<bool> isOptimizerStep_;  // both by label
  std::vector<bool> isAten_;
  std::map<std::pair<LabelId, WorkClass>, LabelId> variants_;
};

}  // namespace

bool isCommunicationKernel(std::string_view name) {
  if (name.starts_with("void ")) name.remove_prefix(5);
  return name.starts_with("nccl") || name.starts_with("rccl") || name.starts_with("msccl");
}

bool isUsersFrame(std::string_view frame) {
  return contains(frame, ".py(") && !frame.starts_with("torch/") && !contains(frame, "/torch/") &&
         !frame.starts_with("contextlib");
}

std::optional<std::size_t> elementwiseOperands(std::string_view name) {
  constexpr std::string_view kByOperands[] = {
      " abs neg sign sgn exp exp2 expm1 log log2 log10 log1p sqrt rsqrt reciprocal sin cos tan tanh erf sigmoid relu "
      "gelu silu mish elu leaky_relu hardtanh hardswish hardsigmoid softplus threshold floor ceil round trunc "
      "nan_to_num isnan logical_not bitwise_not tril triu fill zero ",
      " add sub rsub mul div floor_divide remainder fmod pow atan2 maximum minimum clamp_min clamp_max eq ne lt le gt "
      "ge logical_and logical_or bitwise_and bitwise_or bitwise_xor masked_fill threshold_backward gelu_backward "
      "silu_backward sigmoid_backward tanh_backward leaky_relu_backward hardtanh_backward hardswish_backward "
      "hardsigmoid_backward softplus_backward native_dropout_backward ",
      " where addcmul addcdiv lerp clamp "};
  if (!name.starts_with(kAten)) return std::nullopt;
  for (std::size_t index = 0; index < std::size(kByOperands); ++index) {
    if (isListed(kByOperands[index], stemOfOperator(name))) return index + 1;
  }
  return std::nullopt;
}

WorkClass classify(SliceKind kind, std::string_view name) {
  using enum WorkClass;
  if (kind == SliceKind::Copy || kind == SliceKind::Memset) return Copy;
  if (kind == SliceKind::Graph) return Unknown;
  if (kind != SliceKind::Kernel && kind != SliceKind::Operator) return Cpu;
  std::string text = lowered(name);
  if (text.starts_with("autograd::")) return Cpu;
  // A library's namespace says nothing of the work: most of fbgemm is not matrix products.
  for (const std::string_view library : {"fbgemm", "flashinfer"}) {
    for (std::size_t at = text.find(library); at != std::string::npos; at = text.find(library, at)) text[at + 2] = '_';
  }
  // Inductor names a kernel after the operators around the ones that it runs.
  if ((text.starts_with("triton_") && !text.starts_with("triton_tem")) || text.starts_with("cpp_fused")) return Fused;
  if (isCommunicationKernel(text) ||
      containsAny(text, {"nccl", "c10d::", "c10d_functional", "gloo:", "all_reduce", "allreduce", "all_gather",
                         "allgather", "reduce_scatter", "all_to_all", "cross_device_reduce"}))
    return Collective;
  if (containsAny(text, {"flash", "attention", "fmha", "sdpa", "attn", "batchprefill", "batchdecode"}) &&
      !contains(text, "reshape_and_cache"))
    return Attention;
  if (containsAny(text, {"convol", "conv1d", "conv2d", "conv3d", "conv_depthwise", "conv_transpose", "fprop", "dgrad",
                         "wgrad", "winograd", "scudnn", "igemm_", "asmconv"}))
    return Convolution;
  if (containsAny(text, {"gemm", "gemv", "matmul", "nvjet", "cijk_", "triton_tem", "addmm", "bmm", "splitkreduce"}) ||
      (kind == SliceKind::Operator &&
       (text.ends_with("_mm") || containsAny(text, {"::mm", "::addmv", "::linear", "::_linear", "_mkl_linear"}))))
    return Matmul;
  if (kind == SliceKind::Kernel) return classByWords(text);
  if (text.starts_with(kAten)) return classOfAten(text);
  if (name.starts_with("fbgemm::")) return Other;
  // Autograd's nodes, such as NativeLayerNormBackward0, only call operators.
  const bool computes = (contains(text, "::") && !contains(text, "autograd")) || contains(text, "compiledfxgraph");
  const WorkClass work = computes ? classByWords(text) : Other;
  return work == Other ? Cpu : work;
}

void classifySlices(Trace& trace) {
  SliceClassifier(trace).run();
}

}  // namespace tb
