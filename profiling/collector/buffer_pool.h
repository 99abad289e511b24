#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

namespace tb::collector {

/// The buffers that CUPTI fills, on their way to the thread that decodes them. For any thread. It never calls CUPTI,
/// whose callbacks take its lock.
class BufferPool {
 public:
  static constexpr std::size_t kBufferBytes = std::size_t{4} << 20;
  static constexpr std::size_t kMostWaiting = 32;

  struct Filled {
    std::uint8_t* buffer;
    std::size_t validBytes;
  };

  /// Zeroed. It gives one even at the limit, since older releases of CUPTI crash when refused.
  std::uint8_t* acquire();
  /// Zeroes it, on the caller's time.
  void recycle(std::uint8_t* buffer);

  /// False if too many wait already; the caller then keeps the buffer.
  bool submit(Filled filled);
  std::optional<Filled> take();

  /// Until a buffer waits or the time is up. False once close() has been called.
  bool wait(std::chrono::milliseconds longest);
  void close();

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<std::uint8_t*> spare_;
  std::deque<Filled> waiting_;
  bool closed_ = false;
};

}  // namespace tb::collector
