#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>

namespace tb {

/// Maps zeroed memory from the system, in huge pages where it allows them. Throws std::bad_alloc.
std::shared_ptr<void> mapPages(std::size_t bytes);

/// A fixed array of zeros that costs nothing until it is written, so that threads can fill their parts of it at once.
/// Huge pages keep a search through millions of slices out of the page tables.
template <typename T>
  requires std::is_trivial_v<T>
class Column {
 public:
  Column() = default;
  explicit Column(std::size_t size) : pages_(mapPages(size * sizeof(T))), size_(size) {}

  std::size_t size() const { return size_; }
  T* data() { return static_cast<T*>(pages_.get()); }
  const T* data() const { return static_cast<const T*>(pages_.get()); }
  T& operator[](std::size_t index) { return data()[index]; }
  const T& operator[](std::size_t index) const { return data()[index]; }

 private:
  std::shared_ptr<void> pages_;
  std::size_t size_ = 0;
};

}  // namespace tb
