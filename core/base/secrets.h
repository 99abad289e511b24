#pragma once

#include <string>
#include <string_view>

namespace tb {

inline constexpr std::string_view kMask = "•••";

/// Redacts source code or a stack trace for sharing: whatever looks like a credential becomes "•••".
std::string withoutSecrets(std::string_view text);

}  // namespace tb
