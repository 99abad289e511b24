#include "profiling/collector/offline/event_writer.h"

#include "profiling/collector/offline/json_text.h"

namespace tb::collector {
namespace {

constexpr std::size_t kBatchBytes = 1 << 20;

}  // namespace

void EventWriter::slice(std::string_view category, std::string_view name, TrackId track, Nanoseconds start,
                        Nanoseconds end) {
  begin('X', category, name, track);
  time("ts", start);
  time("dur", end - start);
}

void EventWriter::metadata(std::string_view kind, TrackId track, std::string_view name) {
  begin('M', "", kind, track);
  text("name", name);
}

void EventWriter::arrow(bool atLaunch, std::int64_t id, TrackId track, Nanoseconds at) {
  begin(atLaunch ? 's' : 'f', "ac2g", "ac2g", track);
  time("ts", at);
  out_.append(",\"id\":").append(std::to_string(id)).append(atLaunch ? "" : R"(,"bp":"e")");
}

void EventWriter::text(std::string_view name, std::string_view value) {
  if (value.empty()) return;
  key(name);
  appendQuoted(out_, value);
}

void EventWriter::json(std::string_view name, std::string_view value) {
  if (value.empty()) return;
  key(name);
  out_ += value;
}

void EventWriter::finish() {
  closeEvent();
  sink_(out_ + "\n]}\n");
}

void EventWriter::begin(char phase, std::string_view category, std::string_view name, TrackId track) {
  closeEvent();
  if (out_.size() > kBatchBytes) {
    sink_(out_);
    out_.clear();
  }
  out_.append(inEvent_ ? ",\n" : "\n").append(R"({"ph":")").append(1, phase).append("\",");
  inEvent_ = true;
  if (!category.empty()) out_.append(R"("cat":")").append(category).append("\",");
  out_ += "\"name\":";
  appendQuoted(out_, name);
  out_.append(",\"pid\":").append(std::to_string(track.process));
  out_.append(",\"tid\":").append(std::to_string(track.thread));
}

/// Writes a time in microseconds, without rounding.
void EventWriter::time(std::string_view name, Nanoseconds value) {
  out_.append(",\"").append(name).append("\":").append(std::to_string(value / 1000));
  out_.append(".").append(std::to_string(1000 + value % 1000), 1);
}

void EventWriter::key(std::string_view name) {
  out_.append(inArguments_ ? ",\"" : R"(,"args":{")").append(name).append("\":");
  inArguments_ = true;
}

void EventWriter::closeEvent() {
  if (inEvent_) out_ += inArguments_ ? "}}" : "}";
  inArguments_ = false;
}

}  // namespace tb::collector
