#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "core/trace/trace_builder.h"

namespace tb {

struct ChromeEvent {
  char phase = 0;
  SliceInput slice;
  bool hasTime = false;
  std::string_view nameArgument;  // of a metadata event
};

class ChromeEventParser {
 public:
  ChromeEventParser();
  ~ChromeEventParser();

  /// Empty if the text is malformed. It must be padded as EventSplitter pads it. The views last until the next call.
  std::optional<ChromeEvent> parse(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// Exact: a double cannot hold microseconds since 1970 with three decimals. Empty for anything but a number in range.
std::optional<Nanoseconds> microsecondsToNanoseconds(std::string_view decimal);

}  // namespace tb
