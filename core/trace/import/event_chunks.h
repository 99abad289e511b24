#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "core/trace/import/byte_stream.h"

namespace tb {

/// Some whole events of a Chrome trace, with the commas between them.
struct EventChunk {
  /// Padding: the bytes that may be written before the text, and read or written after it.
  static constexpr std::size_t kBefore = 1;
  static constexpr std::size_t kAfter = 128;

  std::string buffer;
  std::size_t size = 0;
  std::uint64_t number = 0;
  bool isLast = false;  // it has the last event and all that follows the array

  char* data() { return buffer.data() + kBefore; }
  std::string_view text() const { return std::string_view(buffer).substr(kBefore, size); }
};

/// Cuts a Chrome trace into chunks that can be parsed independently, so that the file is never in memory whole and all
/// cores can work on it. It does not scan the text: it looks back from the end of each block for the start of an event.
class EventChunks {
 public:
  static constexpr std::size_t kMaxEventBytes = std::size_t{64} << 20;

  EventChunks(ByteStream& stream, std::size_t chunkBytes);

  /// Reads up to the array of events; false if there is none.
  bool findArray();
  /// Reads the next chunk, reusing its buffer. False after the last.
  bool next(EventChunk& chunk);

  const std::string& header() const { return header_; }
  bool isBareArray() const { return bareArray_; }
  /// Whether the last chunk ends at kMaxEventBytes rather than at the end of the file.
  bool gaveUp() const { return gaveUp_; }

 private:
  ByteStream& stream_;
  std::size_t chunkBytes_;
  std::string header_;
  std::string carried_;  // the start of the next chunk, already read
  std::uint64_t count_ = 0;
  bool bareArray_ = false;
  bool ended_ = false;
  bool gaveUp_ = false;
};

}  // namespace tb
