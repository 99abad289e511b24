#pragma once

#include <span>

#include "core/trace/import/reading.h"

namespace tb {

struct PickleValue {
  enum class Kind : std::uint8_t { Other, Integer, Text, Container };

  Kind kind = Kind::Other;
  std::int64_t value = 0;  // the integer, a StringId, or the container's number, counted from 0
};

/// Takes a pickle's containers as they are filled, innermost first, and keeps what it needs of them.
class PickleVisitor {
 public:
  virtual ~PickleVisitor() = default;
  /// Items of a list or tuple. A long one comes in several parts.
  virtual void addItems(std::size_t container, std::span<const PickleValue> items) = 0;
  /// A dict's keys and values, in turn.
  virtual void addEntries(std::size_t container, std::span<const PickleValue> entries) = 0;

  StringPool strings;
};

/// Whether a file's first bytes are those of a pickle of protocol 2 or later.
bool beginsAsPickle(std::string_view head);

/// Reads a pickle of plain data. One that names a class or a function is refused, so nothing can run. Throws Error or
/// Cancelled.
void readPickle(const ReadRequest& reading, PickleVisitor& visitor);

}  // namespace tb
