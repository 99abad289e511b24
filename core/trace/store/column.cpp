#include "core/trace/store/column.h"

#include <new>

#include <sys/mman.h>

namespace tb {

std::shared_ptr<void> mapPages(std::size_t bytes) {
  if (bytes == 0) return {};
  void* pages = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  ::madvise(pages, bytes, MADV_HUGEPAGE);  // only a hint
  return {pages, [bytes](void* held) { ::munmap(held, bytes); }};
}

}  // namespace tb
