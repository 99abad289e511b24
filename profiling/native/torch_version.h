#pragma once

#include <string>

namespace tb::native {

/// Returns the torch version that this program was built for. Throws Failure if it loaded another version's libraries:
/// libtorch has no stable ABI, and the loader may not notice.
std::string requireMatchingTorch();

}  // namespace tb::native
