#include <random>

#include <rapidcheck.h>
#include <sqlite3.h>

#include "core/base/text.h"
#include "core/trace/import/chrome_event.h"
#include "core/trace/import/read_trace.h"
#include "core/trace/import/reading.h"
#include "core/trace/store/build_trace.h"
#include "core/trace/store/level_of_detail.h"
#include "core/trace/store/nesting.h"
#include "tests/support/trace_text.h"

// Some JSON here is not in raw strings, because moc loses its way in those that are unbalanced.

namespace tb {
namespace {

using Slices = std::vector<std::pair<std::uint16_t, std::uint8_t>>;  // starts and lengths

Trace built(Recording recording) {
  std::vector<Recording> recordings;
  recordings.push_back(std::move(recording));
  return buildTrace(std::move(recordings));
}

Trace built(const Slices& slices, SliceKind kind) {
  Recording recording;
  EventSink& sink = recording.sinks.emplace_back();
  for (const auto& [start, length] : slices) sink.add({"1", "1", "a", "", "", kind, start, length});
  sink.finish();
  return built(std::move(recording));
}

Trace readInChunks(const fs::path& file, std::size_t bytes) {
  return built(readChromeTrace({.path = file, .threads = 2, .chunkBytes = bytes}));
}

/// Everything that was read, in the store's order.
std::string contentOf(const Trace& trace) {
  Words lines = trace.notices;
  for (SliceIndex one = 0; one < trace.size(); ++one) {
    lines.push_back(trace.name(one) + " " + std::to_string(trace.start[one]) + " " +
                    std::to_string(trace.duration(one)) + " " +
                    replaced(trace.strings[trace.arguments[one]], '\0', ' '));
  }
  return join(lines, "|");
}

/// With what could be taken for the end of an event or of the array.
std::string awkwardEvents() {
  return slice("cpu_op", "a}, {\\\"ph\\\": \\\"X\\\"}]", 1, 9, "\"list\": [{\"x\": 1}, {\"y\": \"]\"}]") +
         slice("cpu_op", "b\\\\", 2, 1) + launched("\\u00e9\\ud83d\\ude00", 3, 5, 2) + slice("cpu_op", "last", 20, 1);
}

std::string wholeFile(std::string events) {
  events.resize(events.size() - 2);
  return "{\"x\": [{\"no\": 1}], \"traceEvents\": [" + events + "], \"traceName\": \"a]b\"}";
}

}  // namespace

class TraceTest : public QObject {
  Q_OBJECT

 private slots:
  void timesAreExact() {
    QVERIFY(microsecondsToNanoseconds("1712195495519689.047") == 1712195495519689047);
    QVERIFY(microsecondsToNanoseconds("-0.0015") == -2);
    QVERIFY(rc::check([](std::uint64_t random, std::uint8_t shift) {
      const auto time = static_cast<Nanoseconds>(random % kLatestTime >> shift % 64);
      RC_ASSERT(
          microsecondsToNanoseconds(std::to_string(time / 1000) + "." + std::to_string(1000 + time % 1000).substr(1))
              .value_or(-1) == time);
    }));
    QVERIFY(!microsecondsToNanoseconds("1234567:9") && !microsecondsToNanoseconds("1.2x4"));
    QVERIFY(microsecondsToNanoseconds("1.5e3") == 1'500'000);
    QVERIFY(!microsecondsToNanoseconds("1e300") && !microsecondsToNanoseconds("N/A"));
  }

  void aFileReadsAlikeWhereverItsChunksEnd() {
    const Scratch scratch;
    const std::string mangled =
        slice("cpu_op", "say \"hi\"", 30, 1) + "{\"ph\": \"X\", : },\n" + slice("cpu_op", "end", 40, 1);
    for (const auto& [events, count] : {std::pair(awkwardEvents(), 5U), std::pair(awkwardEvents() + mangled, 7U)}) {
      const std::string text = wholeFile(events);
      const fs::path file = scratch.write("trace.json", text);
      const Trace whole = readTrace(file);
      QCOMPARE(whole.size(), count);
      QVERIFY(named(whole, "é😀") != kNoSlice && named(whole, "b\\") != kNoSlice);
      for (std::size_t bytes = 1; bytes <= text.size(); bytes += 1 + bytes / 40)
        QCOMPARE(contentOf(readInChunks(file, bytes)), contentOf(whole));
    }
  }

  void aFileCutAnywhereKeepsEveryWholeEventAndSaysSo() {
    const Scratch scratch;
    const std::string text = wholeFile(awkwardEvents());
    const std::size_t arrayEnd = text.rfind("}}]") + 2;
    for (std::size_t size = text.find("traceEvents") + 15; size <= arrayEnd; size += size + 3 < arrayEnd ? 3 : 1) {
      SliceIndex whole = size == arrayEnd ? 1 : 0;
      for (std::size_t end = text.find("}},\n"); end < arrayEnd && end + 2 <= size; end = text.find("}},\n", end + 1))
        ++whole;
      const Trace trace = readInChunks(scratch.write("cut.json", text.substr(0, size)), 64);
      QCOMPARE(trace.size(), whole);
      QVERIFY(contains(trace.notices.at(0), "cut short"));
    }
  }

  void damageCostsOnlyTheEventsThatItTouches() {
    const Scratch scratch;
    std::string events;
    for (int index = 1; index <= 12; ++index) events += slice("cpu_op", "op", index * 10, 5, "\"dims\": [[1, 2], []]");
    const std::string text = wholeFile(events);
    QVERIFY(rc::check([&] {
      std::string damaged = text;
      damaged[*rc::gen::inRange<std::size_t>(text.find("\"ph\""), text.rfind("}}]")).as("place")] =
          *rc::gen::elementOf(std::string("\"\\{}[],:x9 \n\xFF") + '\0');
      const Trace trace = readInChunks(scratch.write("damaged.json", damaged), *rc::gen::element(50U, 400U, 5000U));
      RC_ASSERT(trace.size() >= 10U);
      RC_ASSERT(trace.size() <= 12U);
    }));
  }

  void kinetosKnownMistakesAreRepairedAndCounted() {
    const Trace trace = traceOfText(wholeFile(
        slice("user_annotation", "say \"hi\", twice", 1, 1) +
        slice("python_function", "C:\\Users\\new.py(1): f", 2, 1) + slice("python_function", "bad \xFF\x01", 3, 1) +
        slice("gpu_memcpy", "Memcpy", 4, 0, "\"memory bandwidth (GB/s)\": inf") +
        slice("kernel", "k", 5, 1, "\"occupancy\": N/A") + slice("cpu_op", "fine", 6, 1)));
    QCOMPARE(trace.size(), 6U);
    QVERIFY(named(trace, "say \"hi\", twice") != kNoSlice && named(trace, "C:\\Users\\new.py(1): f") != kNoSlice);
    QCOMPARE(trace.notices, Words{"Repaired the invalid JSON of 5 events."});
    CHECK_TEXT(errorCode([] { traceOfText("{}"); }), "not_a_trace");
  }

  void beginAndEndEventsPairUp() {
    const Trace trace = traceOf(
        R"({"ph":"E","ts":0},{"ph":"E","ts":5},{"ph":"B","name":"open","ts":1},{"ph":"B","name":"inner","ts":2},)");
    QCOMPARE(trace.duration(named(trace, "inner")), 3000);
    QCOMPARE(trace.duration(named(trace, "open")), 4000);
    QVERIFY(trace.size() == 2 && trace.notices.empty());
  }

  void anUntimedKernelDoesNotStretchTheAxis() {
    const Trace trace = traceOf(slice("kernel", "untimed", 0, 3) + slice("kernel", "k", 2'000'000'000, 5));
    QCOMPARE(trace.range.length(), 5000);
    QVERIFY(contains(trace.notices.at(0), "could not time"));
  }

  void aGraphLaunchLinksToAllItsKernelsAndItsOperator() {
    const std::string link = R"("correlation": 5)";
    const Trace trace =
        traceOf(slice("cpu_op", "replay", 1, 4) + slice("cuda_runtime", "cudaGraphLaunch", 2, 1, link) +
                slice("kernel", "a", 3, 4, link) + slice("kernel", "b", 5, 4, link) + slice("kernel", "c", 20, 1));
    const SliceIndex launch = named(trace, "cudaGraphLaunch");
    const std::vector kernels{named(trace, "a"), named(trace, "b")};
    QVERIFY(effectsOf(trace, launch) == kernels && effectsOf(trace, named(trace, "replay")) == kernels);
    QCOMPARE(causeOf(trace, kernels[1]), launch);
    QCOMPARE(causeOf(trace, launch), named(trace, "replay"));
    QCOMPARE(causeOf(trace, named(trace, "c")), kNoSlice);
  }

  void noSliceOrBusyTimeIsLostAtAnyZoom() {
    QVERIFY(rc::check([](const Slices& slices, std::uint16_t pixel, bool onGpu) {
      const Trace trace = built(slices, onGpu ? SliceKind::Kernel : SliceKind::Operator);
      double busy = 0;
      for (const auto& [start, length] : slices) busy += length;
      std::size_t drawn = 0;
      for (const Track& track : trace.tracks) {
        for (const Lane lane : track.lanes) {
          for (SliceIndex one = lane.first + 1; one < lane.last; ++one)
            RC_ASSERT(trace.end(one - 1) <= trace.start[one]);
          for (const Mark& mark : marksOf(trace, lane, trace.range, pixel)) {
            RC_ASSERT(mark.slices.contains(mark.slice));
            drawn += mark.slices.size();
            busy -= static_cast<double>(mark.range.length()) * mark.busyShare;
          }
        }
      }
      RC_ASSERT(drawn == slices.size());
      RC_ASSERT(std::abs(busy) < 0.1);
    }));
  }

  void aCrowdedLaneHasOneMarkForEachColumnInAnyView() {
    std::mt19937 random(1);
    std::string events;
    for (int time = 0, length = 0; time < 40'000; time += length + static_cast<int>(random() % 3)) {
      length = random() % 500 == 0 ? 900 : 1 + static_cast<int>(random() % 4);
      events += slice("kernel", "k", time, length);
    }
    const Trace trace = traceOf(events);
    const Lane lane = trace.tracks.at(0).lanes.at(0);
    for (int trial = 0; trial < 300; ++trial) {
      const auto pixel = static_cast<Nanoseconds>(1 + random() % 400'000);
      const auto begin = static_cast<Nanoseconds>(random() % 44'000'000) - 2'000'000;
      const TimeRange view{begin, begin + 50 * pixel};
      const std::vector<Mark> marks = marksOf(trace, lane, view, pixel);
      auto mark = marks.begin();
      for (const SliceIndex slice : lane.indices()) {
        if (trace.end(slice) < view.begin || trace.start[slice] > view.end) continue;
        const bool joins = mark != marks.begin() && trace.duration(slice) < pixel &&
                           trace.start[slice] / pixel == trace.start[slice - 1] / pixel;
        QVERIFY(joins ? mark[-1].slices.contains(slice) : mark != marks.end() && mark->slices.first == slice);
        if (!joins) ++mark;
      }
      QVERIFY(mark == marks.end());
    }
  }

  void anNsightExportsDeviceAllocationsAddUp() {
    const Scratch scratch;
    const fs::path file = scratch.path() / "report.sqlite";
    sqlite3* database = nullptr;
    QCOMPARE(sqlite3_open(file.c_str(), &database), SQLITE_OK);
    const int status = sqlite3_exec(database, R"(
        CREATE TABLE StringIds(id, value);
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, deviceId, streamId, correlationId, globalPid, graphId);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (10, 90, 0, 7, 4, 0, 2);
        CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS(start, globalPid, deviceId, bytes, memoryOperationType, memKind);
        INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES
          (40, 0, 0, 100, 1, 2), (10, 0, 0, 100, 0, 2), (20, 0, 0, 7000, 0, 1), (30, 0, 0, 50, 0, 2);)",
                                    nullptr, nullptr, nullptr);
    sqlite3_close(database);
    QCOMPARE(status, SQLITE_OK);
    QVERIFY((readTrace(file).counters.at(0).value == std::vector<double>{100, 150, 50}));
  }

  void aCountersPeakSurvivesZoomingOut() {
    std::string events;
    for (int time = 0; time < 1000; ++time)
      events += "{\"ph\": \"C\", \"name\": \"queue\", \"pid\": 1, \"ts\": " + std::to_string(time) +
                ", \"args\": {\"depth\": " + (time == 700 ? "90" : "2") + "}},";
    const Trace trace = traceOf(events);
    CHECK_TEXT(trace.counters.at(0).name, "queue · depth");
    QVERIFY((peaksOf(trace.counters[0], trace.range, 3) == std::vector<double>{2, 2, 90}));
  }

  void launchesAtEndlessDepthAreRefusedAndManyGpusAreNot() {
    std::string deep, wide;
    for (int level = 0; level < 5000; ++level) {
      deep += slice("cpu_op", "op", level * 4, 100'000 - level * 8) + launched("k", level * 4 + 1, level * 4 + 2, 1);
      wide += R"({"ph": "X", "cat": "kernel", "name": "k", "tid": 7, "ts": 0, "dur": 1, "pid": )" +
              std::to_string(level) + "},";
    }
    CHECK_TEXT(errorCode([&] { traceOf(deep); }), "too_large");
    QCOMPARE(traceOf(wide).devices.back().activities.size(), 1U);
  }

  void readingReportsProgressAndStopsWhenAsked() {
    const Scratch scratch;
    std::string events;
    for (int time = 0; time < 20'000; ++time) events += slice("cpu_op", "op", time, 1);
    const fs::path file = scratch.write("trace.json", wholeFile(events));
    std::vector<double> shares;
    readTrace(file, {}, [&](double share) { shares.push_back(share); });
    QVERIFY(shares.size() > 3 && std::ranges::is_sorted(shares) && shares.back() == 1);
    std::stop_source stop;
    QVERIFY_THROWS_EXCEPTION(Cancelled, readTrace(file, stop.get_token(), [&](double) { stop.request_stop(); }));
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::TraceTest)
#include "trace_test.moc"
