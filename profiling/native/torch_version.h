#pragma once

#include <string>

namespace tb::native {

/// Gives the version that this program was built for. Throws Failure if the libraries that it loaded are of another:
/// libtorch has no stable ABI, and the loader may not notice.
std::string requireMatchingTorch();

}  // namespace tb::native
