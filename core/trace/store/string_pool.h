#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace tb {

/// A string's id in a StringPool. The default value is the empty string.
enum class StringId : std::uint32_t {};

/// Stores each distinct string once. References stay valid when the pool grows or is moved.
class StringPool {
 public:
  StringPool();
  StringPool(StringPool&&) = default;  // NOLINT(performance-noexcept-move-constructor): moving a deque allocates
  StringPool& operator=(StringPool&&) = default;

  StringId intern(std::string_view text);
  const std::string& operator[](StringId id) const { return strings_[static_cast<std::size_t>(id)]; }
  std::size_t size() const { return strings_.size(); }

 private:
  /// A slot of an open-addressing table. Readers intern twice for every event, and std::unordered_map is slower.
  struct Slot {
    const std::string* text = nullptr;
    std::uint32_t hash = 0;
    StringId id{};
  };

  void grow();

  std::deque<std::string> strings_;
  std::vector<Slot> slots_;  // a power of two, at most half full
};

}  // namespace tb
