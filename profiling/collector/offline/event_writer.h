#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "profiling/collector/spool_format.h"

namespace tb::collector {

using TextSink = std::function<void(std::string_view)>;

struct TrackId {
  std::int64_t process = 0;
  std::int64_t thread = 0;
};

/// Writes a Chrome trace, one event at a time. Arguments belong to the event that was begun last.
class EventWriter {
 public:
  explicit EventWriter(const TextSink& sink) : sink_(sink) {}

  void slice(std::string_view category, std::string_view name, TrackId track, Nanoseconds start, Nanoseconds end);
  void metadata(std::string_view kind, TrackId track, std::string_view name);
  /// Writes one end of a flow event, which Perfetto draws as an arrow from a launch to its work.
  void arrow(bool atLaunch, std::int64_t id, TrackId track, Nanoseconds at);

  void number(std::string_view name, std::int64_t value) { json(name, std::to_string(value)); }
  /// These two add a string or raw JSON argument, unless the value is empty.
  void text(std::string_view name, std::string_view value);
  void json(std::string_view name, std::string_view value);

  void finish();

 private:
  void begin(char phase, std::string_view category, std::string_view name, TrackId track);
  void time(std::string_view name, Nanoseconds value);
  void key(std::string_view name);
  void closeEvent();

  const TextSink& sink_;
  std::string out_ = R"({"schemaVersion":1,"tunebench_trace":1,"displayTimeUnit":"ms","traceEvents":[)";
  bool inEvent_ = false;
  bool inArguments_ = false;
};

}  // namespace tb::collector
