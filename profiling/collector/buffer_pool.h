#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

namespace tb::collector {

/// A thread-safe pool and queue of the buffers that CUPTI fills, for the thread that decodes them. It never calls
/// CUPTI, whose callbacks take its lock.
class BufferPool {
 public:
  static constexpr std::size_t kBufferBytes = std::size_t{4} << 20;
  static constexpr std::size_t kMaxWaiting = 32;

  struct Filled {
    std::uint8_t* buffer;
    std::size_t validBytes;
  };

  /// Returns a zeroed buffer, even at the limit, since older releases of CUPTI crash when refused one.
  std::uint8_t* acquire();
  /// Zeroes a buffer on the caller's thread, then keeps it as a spare or frees it.
  void recycle(std::uint8_t* buffer);

  /// Queues a buffer for decoding. False if the queue is full; the caller then keeps the buffer.
  bool submit(Filled filled);
  std::optional<Filled> take();

  /// Blocks until a buffer is queued or the time is up. False once close() has been called.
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
