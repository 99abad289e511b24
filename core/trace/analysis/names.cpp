#include "core/trace/analysis/names.h"

#include <cstdlib>
#include <memory>

#include <cxxabi.h>
#include <fmt/core.h>

#include "core/base/text.h"
#include "core/trace/store/classify.h"

namespace tb {
namespace {

constexpr std::size_t kNone = std::string_view::npos;

/// Drops parameter lists and template arguments. Inside parentheses, "<" and ">" may be comparisons.
std::string withoutBrackets(std::string_view name) {
  std::string outside;
  int round = 0;
  int angled = 0;
  for (const char c : name) {
    if (c == '(') ++round;
    if (c == '<' && round == 0) ++angled;
    if (round == 0 && angled == 0) outside += c;
    if (c == '>' && round == 0 && angled > 0) --angled;
    if (c == ')' && round > 0) --round;
  }
  return outside;
}

/// Finds the operation in a generic PyTorch kernel's template arguments: "CUDAFunctor_add", "silu_kernel".
std::string_view operationIn(std::string_view arguments) {
  constexpr std::string_view kWord = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
  for (std::size_t at = arguments.find_first_of(kWord); at != kNone;) {
    const std::size_t end = arguments.find_first_not_of(kWord, at);
    const std::string_view word = arguments.substr(at, end - at);
    const bool wrapper = word.starts_with("gpu_") || word.ends_with("_traits") || word.ends_with("_t") ||
                         containsAny(word, {"AUnary", "BUnary", "BinaryFunctor", "ReduceOp"});
    if (!wrapper && (word.starts_with("launch_") || containsAny(word, {"Functor", "functor", "_kernel", "Kernel", "Ops",
                                                                       "cutlass_", "_cuda", "FlashAttn"})))
      return word;
    at = arguments.find_first_of(kWord, end);
  }
  return {};
}

std::string shortKernelName(std::string_view given) {
  // Tensile's names list every tuning parameter; the layout and the tile come first.
  if (const std::size_t tile = given.find("_MT"); given.starts_with("Cijk_") && tile != kNone)
    return std::string(given.substr(0, given.find('_', tile + 1)));
  std::string name = demangled(given);
  if (!contains(name, "(") && !contains(name, "::") && !name.starts_with("void ")) return name;
  const std::string bare = withoutBrackets(name);
  const std::string_view qualified = trimmed(bare);
  std::string result(qualified.substr(qualified.find_last_of(": ") + 1));
  if (result.empty()) return name;
  if (const std::size_t open = name.find(result + "<"); open != kNone) {
    const std::string_view operation = operationIn(std::string_view(name).substr(open + result.size()));
    if (operation.starts_with("cutlass_")) return std::string(operation);
    if (!operation.empty()) result += "<" + std::string(operation) + ">";
  }
  return result;
}

/// Shortens "torch/nn/modules/linear.py(125): forward" or "<built-in method append of list object at 0x7f17>".
std::string shortFrameName(std::string_view name) {
  constexpr std::string_view kBuiltIn = "<built-in ";
  if (name.starts_with(kBuiltIn)) {
    const Words words = split(name.substr(kBuiltIn.size(), name.size() - kBuiltIn.size() - 1), ' ');
    if (words.size() > 3 && words[3] != "type" && words[3] != "PyCapsule") return words[3] + "." + words[1];
    if (words.size() > 1) return words[1];
  }
  const std::size_t close = name.rfind("): ");
  const std::size_t open = close == kNone ? kNone : name.rfind('(', close);
  if (open == kNone) return std::string(name);
  const std::string_view path = name.substr(0, open);
  return fmt::format("{} · {}:{}", name.substr(close + 3), path.substr(path.find_last_of("/\\") + 1),
                     name.substr(open + 1, close - open - 1));
}

}  // namespace

std::string demangled(std::string_view name) {
  std::string text(name);
  if (!name.starts_with("_Z")) return text;
  const std::unique_ptr<char, decltype(&std::free)> plain(abi::__cxa_demangle(text.c_str(), nullptr, nullptr, nullptr),
                                                          &std::free);
  return plain ? plain.get() : text;
}

std::optional<std::string_view> productDtype(std::string_view kernel) {
  const WorkClass work = classify(SliceKind::Kernel, kernel);
  const std::string text = lowered(std::string(kernel));
  // The reduction after a split product adds in float32, whatever was multiplied.
  if ((work != WorkClass::Matmul && work != WorkClass::Convolution) || containsAny(text, {"splitk", "split_k_kernel"}))
    return std::nullopt;
  if (text.starts_with("nvjet_")) {  // nvjet_tst_… or nvjet_sm90_tst_…, where the first letter is the input's type
    const Words parts = split(text + "__", '_');
    const std::string& types = parts[parts[1].starts_with("sm") ? 2 : 1];
    return types.starts_with('t')   ? "bfloat16"
           : types.starts_with('h') ? "float16"
           : types.starts_with('q') ? "float8"
                                    : "";
  }
  // The first that matches, since a name also has the types of the sum and of the result.
  if (containsAny(text, {"e4m3", "e5m2"})) return "float8";
  if (containsAny(text, {"_i8i8", "_s8_", "int8", "i16832gemm", "i8816"})) return "int8";
  if (containsAny(text, {"bf16", "bfloat16"})) return "bfloat16";
  if (containsAny(text, {"f16", "fp16", "__half", "c10::half", "hgemm", "_h884", "_h1688", "_h16816"}))
    return "float16";
  if (containsAny(text, {"tf32", "tensorop_s1688"})) return "tf32";
  if (containsAny(text, {"sgemm", "scudnn", "f32f32_f32f32", "<float, float", "<float,float", ", float, float"}))
    return "float32";
  return "";
}

std::string_view attentionBackendOf(std::string_view name) {
  // A replayed graph runs no operators, so kernels count too.
  constexpr std::pair<std::string_view, std::string_view> kOperators[] = {{"flash_attention", "flash"},
                                                                          {"flash_attention_for_cpu", "flash"},
                                                                          {"efficient_attention", "efficient"},
                                                                          {"cudnn_attention", "cudnn"},
                                                                          {"attention_math", "math"}};
  for (const auto& [ending, backend] : kOperators) {
    if (name == "aten::_scaled_dot_product_" + std::string(ending)) return backend;
  }
  if (name.starts_with("cudnn") && containsAny(name, {"sdpa", "fmha"})) return "cudnn";
  if (contains(name, "pytorch_flash::flash_fwd")) return "flash";
  return contains(name, "fmha_cutlassF") ? "efficient" : "";
}

std::string_view nameOf(WorkClass work) {
  constexpr std::string_view kNames[] = {"matmul",  "attention", "convolution",   "fused",     "elementwise",
                                         "norm",    "reduction", "data movement", "optimizer", "other",
                                         "unknown", "copy",      "collective",    "CPU"};
  static_assert(std::size(kNames) == kWorkClasses);
  return kNames[static_cast<int>(work)];
}

std::string shortName(SliceKind kind, std::string_view name) {
  constexpr std::string_view kAutograd = "autograd::engine::evaluate_function: ";
  if (kind == SliceKind::Kernel) return shortKernelName(name);
  if (kind == SliceKind::Python) return shortFrameName(name);
  if (name.starts_with("## Call CompiledFxGraph")) return "compiled graph";
  if (name.starts_with(kAutograd)) return "autograd " + std::string(name.substr(kAutograd.size()));
  if (name.starts_with(kModulePrefix) && name != kModulePrefix) name.remove_prefix(kModulePrefix.size());
  return std::string(name);
}

}  // namespace tb
