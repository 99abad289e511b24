#pragma once

#include <cstddef>
#include <functional>

namespace tb {

/// The number of threads to use for parallel work.
std::size_t coreCount();

/// Calls `work` with 0 to count - 1, starting them in that order, on up to coreCount() threads including this one.
/// After an exception no more are started, and the first is thrown again here.
void inParallel(std::size_t count, const std::function<void(std::size_t)>& work);

}  // namespace tb
