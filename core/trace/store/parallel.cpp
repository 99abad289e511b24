#include "core/trace/store/parallel.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace tb {

std::size_t coreCount() {
  // Beyond this, the one thread that reads or inflates the file cannot keep the rest busy.
  constexpr unsigned kMaxUseful = 16;
  static const unsigned kCount = std::clamp(std::thread::hardware_concurrency(), 1U, kMaxUseful);
  return kCount;
}

void inParallel(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::exception_ptr failure;
  const auto drain = [&] {
    try {
      for (std::size_t index = next++; index < count; index = next++) work(index);
    } catch (...) {
      next = count;
      const std::scoped_lock lock(mutex);
      if (!failure) failure = std::current_exception();
    }
  };
  {
    std::vector<std::jthread> threads;
    while (threads.size() + 1 < std::min(count, coreCount())) threads.emplace_back(drain);
    drain();
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tb
