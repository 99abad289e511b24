#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/trace/event_sink.h"

namespace tb {

/// The fields of one event, as text. The views last until the next is parsed.
struct ChromeEvent {
  char phase = 0;
  std::string_view name;
  std::string_view category;
  std::string_view process;
  std::string_view thread;
  std::string_view time;
  std::string_view duration;
  std::string_view id;
  std::string_view arguments;  // see arguments.h
  std::string_view correlation;
  std::string_view sequenceNumber;
  bool fromGraph = false;
};

/// Gives Chrome events their meaning, in the vocabulary of every Kineto version. For one thread.
class ChromeEventReader {
 public:
  /// False if the event lacks something that it needs.
  bool take(const ChromeEvent& event);
  /// Moves everything into the recording.
  void handOver(Recording& recording);

  EventSink& sink() { return sink_; }

 private:
  void takeMetadata(const ChromeEvent& event);
  void takeCounter(const ChromeEvent& event, Nanoseconds time);
  void takeMemory(const ChromeEvent& event, Nanoseconds time);

  EventSink sink_;
  Recording facts_;
};

/// Exact: a double cannot hold microseconds since 1970 with three decimals. Empty for anything but a number in range.
std::optional<Nanoseconds> microsecondsToNanoseconds(std::string_view decimal);

}  // namespace tb
