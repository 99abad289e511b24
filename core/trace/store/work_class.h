#pragma once

#include <cstddef>
#include <cstdint>

namespace tb {

/// What kind of work a slice does. It sets the colour.
enum class WorkClass : std::uint8_t { Matmul, Attention, Convolution, Fused, Other, Copy, Collective, Cpu };
inline constexpr std::size_t kWorkClasses = static_cast<std::size_t>(WorkClass::Cpu) + 1;

}  // namespace tb
