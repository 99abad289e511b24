#pragma once

#include <string>
#include <string_view>

namespace tb {

/// The SHA-256 digest, in hexadecimal.
std::string sha256(std::string_view bytes);

}  // namespace tb
