#include "profiling/collector/buffer_pool.h"

#include <cstdlib>
#include <cstring>

namespace tb::collector {
namespace {

constexpr std::size_t kMaxSpare = 8;

}  // namespace

std::uint8_t* BufferPool::acquire() {
  {
    const std::lock_guard lock(mutex_);
    if (!spare_.empty()) {
      std::uint8_t* buffer = spare_.back();
      spare_.pop_back();
      return buffer;
    }
  }
  return static_cast<std::uint8_t*>(std::calloc(kBufferBytes, 1));  // aligned beyond the 8 bytes that CUPTI needs
}

void BufferPool::recycle(std::uint8_t* buffer) {
  std::memset(buffer, 0, kBufferBytes);
  const std::lock_guard lock(mutex_);
  if (spare_.size() < kMaxSpare) {
    spare_.push_back(buffer);
  } else {
    std::free(buffer);
  }
}

bool BufferPool::submit(Filled filled) {
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= kMaxWaiting) return false;
  waiting_.push_back(filled);
  changed_.notify_one();
  return true;
}

std::optional<BufferPool::Filled> BufferPool::take() {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) return std::nullopt;
  const Filled first = waiting_.front();
  waiting_.pop_front();
  return first;
}

bool BufferPool::wait(std::chrono::milliseconds longest) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, longest, [this] { return closed_ || !waiting_.empty(); });
  return !closed_;
}

void BufferPool::close() {
  const std::lock_guard lock(mutex_);
  closed_ = true;
  changed_.notify_one();
}

}  // namespace tb::collector
