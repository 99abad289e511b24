#pragma once

#include <cstddef>
#include <cstdint>

namespace tb {

/// What kind of work a slice does. It sets the colour.
enum class WorkClass : std::uint8_t {
  Matmul,
  Attention,
  Convolution,
  Fused,
  Elementwise,
  Norm,
  Reduction,  // with softmax, pooling, losses, scans and sorts
  Movement,   // kernels that cast, transpose, concatenate, gather or scatter
  Optimizer,
  Other,
  Unknown,  // a graph that was recorded without its kernels
  Copy,
  Collective,
  Cpu
};
inline constexpr std::size_t kWorkClasses = static_cast<std::size_t>(WorkClass::Cpu) + 1;

/// Whether it is eager work that does little for each byte, which a compiler would fuse.
inline bool isUnfused(WorkClass work) {
  return WorkClass::Elementwise <= work && work <= WorkClass::Movement;
}

/// Whether it is made of matrix products, as attention and convolutions are too.
inline bool isProduct(WorkClass work) {
  return work <= WorkClass::Convolution;
}

}  // namespace tb
