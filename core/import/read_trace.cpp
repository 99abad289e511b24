#include "core/import/read_trace.h"

#include <algorithm>

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/base/text.h"
#include "core/import/byte_stream.h"
#include "core/import/chrome_event.h"
#include "core/import/event_splitter.h"

namespace tb {
namespace {

/// One half of a slice that is written as a "B" and an "E" event.
struct Boundary {
  Nanoseconds time = 0;
  bool opens = false;
  std::string name;
  std::string category;
  SliceKind kind = SliceKind::Other;
};

class ChromeReader {
 public:
  void take(std::string_view text) {
    const auto event = parser_.parse(text);
    if (!event || (contains("XBE", {&event->phase, 1}) && !event->hasTime)) {
      ++malformed_;
      return;
    }
    const SliceInput& slice = event->slice;
    if (event->phase == 'X' && slice.start == 0 && slice.duration == 0 && isGpuActivity(slice.kind)) {
      ++untimed_;  // it would stretch the time axis back to 1970
    } else if (event->phase == 'X') {
      builder_.add(slice);
      lastTime_ = std::max(lastTime_, slice.start + slice.duration);
    } else if (event->phase == 'B' || event->phase == 'E') {
      boundaries_[{std::string(slice.process), std::string(slice.thread)}].push_back(
          {slice.start, event->phase == 'B', std::string(slice.name), std::string(slice.category), slice.kind});
      lastTime_ = std::max(lastTime_, slice.start);
    } else if (event->phase == 'M' && slice.name == "thread_name") {
      builder_.nameThread(slice.process, slice.thread, event->nameArgument);
    }
  }

  Trace finish(bool cutShort) && {
    for (auto& [track, boundaries] : boundaries_) pairUp(track.first, track.second, boundaries);
    if (cutShort) builder_.addNotice("The file is cut short or damaged. Everything before that point is shown.");
    if (malformed_ > 0)
      builder_.addNotice(fmt::format("Skipped {} that could not be parsed.", counted(malformed_, "event")));
    if (untimed_ > 0)
      builder_.addNotice(fmt::format("Skipped {} that the profiler could not time.", counted(untimed_, "GPU event")));
    return std::move(builder_).finish();
  }

 private:
  /// A stray end is ignored, and a slice left open ends with the trace.
  void pairUp(std::string_view process, std::string_view thread, std::vector<Boundary>& boundaries) {
    std::stable_sort(boundaries.begin(), boundaries.end(),
                     [](const Boundary& a, const Boundary& b) { return a.time < b.time; });
    std::vector<const Boundary*> open;
    const auto close = [&](Nanoseconds end) {
      const Boundary& begin = *open.back();
      builder_.add({process, thread, begin.name, begin.category, "", begin.kind, begin.time, end - begin.time});
      open.pop_back();
    };
    for (const Boundary& boundary : boundaries) {
      if (boundary.opens) {
        open.push_back(&boundary);
      } else if (!open.empty()) {
        close(boundary.time);
      }
    }
    while (!open.empty()) close(lastTime_);
  }

  ChromeEventParser parser_;
  TraceBuilder builder_;
  std::map<std::pair<std::string, std::string>, std::vector<Boundary>> boundaries_;
  Nanoseconds lastTime_ = 0;
  std::size_t malformed_ = 0;
  std::size_t untimed_ = 0;
};

}  // namespace

Trace readTrace(const fs::path& path, const std::stop_token& stop, const std::function<void(double)>& onProgress) {
  ByteStream stream(path);
  ChromeReader reader;
  EventSplitter splitter([&](std::string_view event) { reader.take(event); });
  std::string buffer(std::size_t{1} << 18, '\0');
  while (const std::size_t count = stream.read(buffer.data(), buffer.size())) {
    if (stop.stop_requested()) throw Cancelled();
    splitter.feed({buffer.data(), count});
    if (onProgress) onProgress(stream.progress());
  }
  if (!splitter.foundArray()) {
    throw Error(Error::Kind::Invalid, "not_a_trace", fmt::format("{} has no traceEvents array.", path.string()),
                "Give a Chrome trace (JSON, plain or gzipped), such as torch.profiler exports.");
  }
  return std::move(reader).finish(stream.damaged() || !splitter.endedCleanly());
}

}  // namespace tb
