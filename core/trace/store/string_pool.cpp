#include "core/trace/store/string_pool.h"

#include <utility>

namespace tb {

StringPool::StringPool() : strings_(1), slots_(64) {}

StringId StringPool::intern(std::string_view text) {
  if (text.empty()) return {};
  const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>()(text));
  const std::size_t mask = slots_.size() - 1;
  std::size_t at = hash & mask;
  for (; slots_[at].text != nullptr; at = (at + 1) & mask) {
    if (slots_[at].hash == hash && *slots_[at].text == text) return slots_[at].id;
  }
  const auto id = static_cast<StringId>(strings_.size());
  slots_[at] = {&strings_.emplace_back(text), hash, id};
  if (strings_.size() * 2 > slots_.size()) grow();
  return id;
}

void StringPool::grow() {
  const std::vector<Slot> old = std::exchange(slots_, std::vector<Slot>(slots_.size() * 2));
  const std::size_t mask = slots_.size() - 1;
  for (const Slot& slot : old) {
    if (slot.text == nullptr) continue;
    std::size_t at = slot.hash & mask;
    while (slots_[at].text != nullptr) at = (at + 1) & mask;
    slots_[at] = slot;
  }
}

}  // namespace tb
