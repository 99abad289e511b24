#pragma once

#include <memory>
#include <string>

#include "core/import/chrome_event.h"
#include "core/import/event_chunks.h"

namespace tb {

/// What parsing found beside the events.
struct ParseReport {
  std::size_t repaired = 0;
  std::size_t skipped = 0;
  std::size_t events = 0;
  bool closed = false;  // the array's bracket was seen
  bool cutInEvent = false;
  bool overrun = false;  // events follow the array's end
  std::string tail;      // what follows the bracket
};

/// Parses chunks with simdjson. Where that fails, it mends or skips one event at a time. For one thread.
class ChunkParser {
 public:
  ChunkParser();
  ~ChunkParser();

  void parse(EventChunk& chunk);
  ChromeEventReader& reader();
  const ParseReport& report() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tb
