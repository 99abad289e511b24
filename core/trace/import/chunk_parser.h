#pragma once

#include <memory>
#include <string>

#include "core/trace/import/chrome_event.h"
#include "core/trace/import/event_chunks.h"

namespace tb {

/// Counts and anomalies from parsing a trace.
struct ParseReport {
  std::size_t repaired = 0;
  std::size_t skipped = 0;
  std::size_t events = 0;
  bool closed = false;  // the array's closing bracket was seen
  bool cutInEvent = false;
  bool overrun = false;  // events follow the array's end
  std::string tail;      // what follows the bracket
};

/// Parses chunks with simdjson. Where that fails, it repairs or skips one event at a time. Not thread-safe.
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
