#include <rapidcheck.h>

#include "core/analysis/summary.h"
#include "core/base/text.h"
#include "core/import/chrome_event.h"
#include "core/import/event_splitter.h"
#include "core/import/read_trace.h"
#include "core/trace/level_of_detail.h"
#include "tests/support/checks.h"

// Some JSON here is not in raw strings, because moc loses its way in those that are unbalanced.

namespace tb {
namespace {

Trace traceOf(const std::string& text) {
  return readTrace(Scratch().write("trace.json", text));
}

std::string slice(const std::string& category, const std::string& name, int start, int length,
                  const std::string& more = "") {
  return "{\"ph\": \"X\", \"pid\": 0, \"tid\": 7, \"cat\": \"" + category + R"(", "name": ")" + name +
         "\", \"ts\": " + std::to_string(start) + R"(, "dur": )" + std::to_string(length) + more + "},\n";
}

}  // namespace

class TraceTest : public QObject {
  Q_OBJECT

 private slots:
  void timesAreExact() {
    QVERIFY(microsecondsToNanoseconds("1712195495519689.047") == 1712195495519689047);
    QVERIFY(microsecondsToNanoseconds("-0.0015") == -2);
    QVERIFY(microsecondsToNanoseconds("1.5e3") == 1'500'000);
    QVERIFY(!microsecondsToNanoseconds("1e300") && !microsecondsToNanoseconds("N/A"));
  }

  void eventsSplitAlikeWhereverTheBytesAreCut() {
    const Words events{"{\"a\": \"}\\\"]\\\\\", \"b\": [{}]}", "{}", "{\"c\": {\"d\": \"{\"}}"};
    const std::string text = "{\"x\": [{\"no\": 1}], \"traceEvents\": [" + join(events, ",\n") + "], \"y\": [{}]}";
    for (std::size_t size = 1; size <= text.size(); ++size) {
      Words found;
      EventSplitter splitter([&](std::string_view event) { found.emplace_back(event); });
      for (std::size_t at = 0; at < text.size(); at += size) splitter.feed(std::string_view(text).substr(at, size));
      QVERIFY(found == events && splitter.endedCleanly());
    }
  }

  void aDamagedFileKeepsEveryWholeEvent() {
    const Trace trace = traceOf("{\"traceEvents\": [" + slice("cpu_op", "a", 1, 1) + slice("cpu_op", "b\"c\"", 2, 1) +
                                slice("cpu_op", "d", 3, 1) + "{\"ph\": \"X\", \"na");
    QCOMPARE(trace.size(), 2U);
    QCOMPARE(trace.notices.size(), 2U);
    CHECK_TEXT(errorCode([] { traceOf("{}"); }), "not_a_trace");
  }

  void beginAndEndEventsPairUp() {
    const Trace trace = traceOf(
        R"([{"ph":"E","ts":0},{"ph":"E","ts":5},{"ph":"B","name":"open","ts":1},{"ph":"B","name":"inner","ts":2},)");
    QVERIFY((trace.duration == std::vector<Nanoseconds>{3000, 4000}) && trace.notices.empty());
  }

  void selfTimeLeavesOutNestedOperators() {
    const auto totals = totalsByName(traceOf("[" + slice("cpu_op", "inner", 2, 3) + slice("cpu_op", "outer", 1, 10) +
                                             slice("cpu_op", "inner", 6, 1)),
                                     SliceKind::Operator);
    CHECK_TEXT(totals[0].name, "outer");
    QVERIFY(totals[0].self == 6000 && totals[0].total == 10'000 && totals[1].count == 2);
  }

  void aGraphLaunchLinksToAllItsKernels() {
    const std::string link = R"(, "args": {"correlation": 5})";
    const Trace trace =
        traceOf("[" + slice("cuda_runtime", "cudaGraphLaunch", 1, 1, link) + slice("kernel", "a", 3, 4, link) +
                slice("kernel", "b", 5, 4, link) + slice("kernel", "c", 20, 1));
    QVERIFY((trace.linked(0) == std::vector<SliceIndex>{1, 2}) && (trace.linked(2) == std::vector<SliceIndex>{0}));
    const TraceSummary summary = summarize(trace);
    QVERIFY(summary.kernelTime == 9000 && summary.busy == 7000 && summary.activitiesWithoutLaunch == 1);
  }

  void noSliceOrBusyTimeIsLostAtAnyZoom() {
    QVERIFY(rc::check([](const std::vector<std::pair<std::uint16_t, std::uint8_t>>& slices, std::uint16_t pixel) {
      TraceBuilder builder;
      double busy = 0;
      for (const auto& [start, length] : slices) {
        builder.add({"1", "1", "a", "", "", SliceKind::Kernel, start, length});
        busy += length;
      }
      const Trace trace = std::move(builder).finish();
      std::size_t drawn = 0;
      for (const Track& track : trace.tracks) {
        for (const Lane& lane : track.lanes) {
          for (std::size_t i = 1; i < lane.slices.size(); ++i)
            RC_ASSERT(trace.end(lane.slices[i - 1]) <= trace.start[lane.slices[i]]);
          for (const Mark& mark : marksOf(trace, lane, trace.range, pixel)) {
            drawn += mark.count;
            busy -= static_cast<double>(mark.range.length()) * mark.busyShare;
          }
        }
      }
      RC_ASSERT(drawn == slices.size());
      RC_ASSERT(std::abs(busy) < 0.1);
    }));
  }

  void kernelsGetShortNamesAndClasses() {
    CHECK_TEXT(
        shortName(SliceKind::Kernel,
                  "void at::native::elementwise_kernel<4, at::native::CUDAFunctor_add<float>>(int, Array<char*, 3>)"),
        "elementwise_kernel<CUDAFunctor_add>");
    QVERIFY(classify(SliceKind::Kernel, "ampere_sgemm_128x64_nn") == WorkClass::Matmul);
    QVERIFY(classify(SliceKind::Kernel, "void fbgemm_gpu::permute_kernel<int>(int)") == WorkClass::Other);
  }

  void realRecordingsGiveTheirKnownFigures() {
    if (!isFolder(realTraces())) QSKIP("The recordings from real GPUs are not beside this checkout.");
    const Value all = parseJson(readFile(realTraces() / "expected.json", 1 << 20)).value();
    int checked = 0;
    for (const auto& [name, expected] : all.entries()) {
      if (!name.ends_with(".json.gz")) continue;
      const Trace trace = readTrace(realTraces() / name);
      const Value actual = toValue(trace, summarize(trace), 5);
      for (const char* key :
           {"gpu_kernel_count", "gpu_kernel_time_us", "gpu_busy_us", "gpu_span_us", "gpu_activities_without_launch"}) {
        QCOMPARE(std::llround(*actual[key].number() * 1000), std::llround(*expected[key].number() * 1000));
      }
      QCOMPARE(actual["complete_events_by_category"], expected["complete_events_by_category"]);
      QCOMPARE(actual["gpu_busy_us_by_device"], expected["gpu_busy_us_by_device"]);
      ++checked;
    }
    QVERIFY(checked > 0);
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::TraceTest)
#include "trace_test.moc"
