#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/trace/store/event_sink.h"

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
  std::string_view address;
  bool fromGraph = false;
};

/// Interprets Chrome events, as any Kineto version writes them, into an EventSink. Not thread-safe.
class ChromeEventReader {
 public:
  /// Adds an event. False if it lacks a required field.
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

/// Parses decimal microseconds exactly, which a double cannot for Unix times. Empty unless it is a number in range.
std::optional<Nanoseconds> microsecondsToNanoseconds(std::string_view decimal);

}  // namespace tb
