#include "core/base/sha256.h"

#include <array>

#include <fmt/core.h>
#include <nettle/sha2.h>

namespace tb {

std::string sha256(std::string_view bytes) {
  sha256_ctx state{};
  std::array<std::uint8_t, SHA256_DIGEST_SIZE> digest{};
  sha256_init(&state);
  sha256_update(&state, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
  sha256_digest(&state, digest.size(), digest.data());
  std::string hex;
  for (const std::uint8_t byte : digest) hex += fmt::format("{:02x}", byte);
  return hex;
}

}  // namespace tb
