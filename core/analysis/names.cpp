#include "core/analysis/names.h"

#include "core/base/text.h"

namespace tb {
namespace {

bool hasAny(std::string_view text, std::initializer_list<std::string_view> parts) {
  return std::any_of(parts.begin(), parts.end(), [&](std::string_view part) { return contains(text, part); });
}

std::string withoutBrackets(std::string_view name) {
  std::string outside;
  int depth = 0;
  for (const char c : name) {
    if (c == '<' || c == '(') ++depth;
    if (depth == 0) outside += c;
    if ((c == '>' || c == ')') && depth > 0) --depth;
  }
  return outside;
}

/// PyTorch's generic kernels say what they do only in a template argument: "CUDAFunctor_add", "silu_kernel".
std::string_view operationIn(std::string_view arguments) {
  constexpr std::string_view kWord = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  for (std::size_t at = arguments.find_first_of(kWord); at != std::string_view::npos;) {
    const std::size_t end = arguments.find_first_not_of(kWord, at);
    const std::string_view word = arguments.substr(at, end - at);
    const bool wrapper = word.starts_with("gpu_") || hasAny(word, {"AUnary", "BUnary", "BinaryFunctor", "ReduceOp"});
    if (!wrapper && hasAny(word, {"Functor", "functor", "_kernel", "Kernel", "Ops", "cutlass_", "_cuda"})) return word;
    at = arguments.find_first_of(kWord, end);
  }
  return {};
}

}  // namespace

WorkClass classify(SliceKind kind, std::string_view name) {
  using enum WorkClass;
  if (kind == SliceKind::Copy || kind == SliceKind::Memset) return Copy;
  if (kind != SliceKind::Kernel && kind != SliceKind::Operator) return Cpu;
  // A library's namespace says nothing of the work: most of fbgemm is not matrix products.
  const std::string text = lowered(contains(name, "fbgemm") ? shortName(kind, name) : std::string(name));
  if (text.starts_with("autograd::")) return Cpu;
  if (text.starts_with("fbgemm::")) return Other;
  if (hasAny(text, {"nccl", "rccl", "c10d::"})) return Collective;
  if (text.starts_with("triton_") && !text.starts_with("triton_tem")) return Fused;
  if (hasAny(text, {"flash", "attention", "fmha", "sdpa", "attn"})) return Attention;
  if (hasAny(text, {"convol", "conv1d", "conv2d", "conv3d", "fprop", "dgrad", "wgrad", "winograd", "scudnn"}))
    return Convolution;
  if (hasAny(text, {"gemm", "gemv", "matmul", "nvjet", "cijk_", "triton_tem", "::mm", "addmm", "bmm", "linear"}))
    return Matmul;
  if (hasAny(text, {"fused", "compiledfxgraph"})) return Fused;
  if (kind == SliceKind::Kernel) return Other;
  if (hasAny(text, {"aten::copy_", "aten::_to_copy", "aten::clone"})) return Copy;
  return text.starts_with("aten::") ? Other : Cpu;
}

std::string_view nameOf(WorkClass work) {
  constexpr std::string_view kNames[] = {"matmul", "attention", "convolution", "fused",
                                         "other",  "copy",      "collective",  "CPU"};
  return kNames[static_cast<int>(work)];
}

std::string shortName(SliceKind kind, std::string_view name) {
  constexpr std::string_view kAutograd = "autograd::engine::evaluate_function: ";
  if (name.starts_with("## Call CompiledFxGraph")) return "compiled graph";
  if (name.starts_with(kAutograd)) return "autograd " + std::string(name.substr(kAutograd.size()));
  if (kind != SliceKind::Kernel) return std::string(name);
  const std::string bare = withoutBrackets(name);
  const std::string_view qualified = trimmed(bare);
  std::string result(qualified.substr(qualified.find_last_of(": ") + 1));
  if (const std::size_t open = name.find('<'); open != std::string_view::npos) {
    const std::string_view operation = operationIn(name.substr(open));
    if (operation.starts_with("cutlass_")) return std::string(operation);
    if (!operation.empty()) result += "<" + std::string(operation) + ">";
  }
  return result.empty() ? std::string(name) : result;
}

}  // namespace tb
