#include <random>
#include <span>

#include <fmt/core.h>

#include "core/measure/schedule/comparison.h"
#include "tests/support/checks.h"
#include "tests/support/scripted_runner.h"

namespace tb {
namespace {

constexpr int kCount = 6;

/// Six candidates, c1 to c6, each faster than the last, on a GPU of 1,000 bytes.
struct Bench {
  explicit Bench(std::int64_t bytes) {
    for (int id = 1; id <= kCount; ++id) runner.scripts[id] = {.stepMs = 140.0 - 20 * id, .bytes = bytes};
    runner.reportsMemory = true;
    runner.parkedBytes = 10;
    runner.traces[Purpose::Tracing] = {{}, {}, 3, 5, "collector"};
    for (const int id : {3, 4}) {
      runner.scripts[id].evidence.graphs = 1;
      runner.scripts[id].compileSeconds = 30;
    }
  }

  RunResult run(RunResult fresh = {}) {
    const std::string graph = "}, cuda_graph: {impl: full_iteration";
    const Words more{"", "", ", enabled: true", ", enabled: true, mode: " + mode, graph, graph};
    std::string text = "model: m\ncandidates:\n";
    for (std::size_t id = 1; id <= kCount; ++id)
      text += fmt::format("  c{0}: {{compile: {{recompile_limit: {0}{1}}}}}\n", id, more[id - 1]);
    RunObserver observer;
    observer.onNotice = [&](const std::string& sentence) {
      notice = sentence;
      callsBeforeNotice = runner.calls.size();
    };
    return compare(readStudy(text, "/", Capabilities::builtIn()), runner, {Capabilities::builtIn(), true},
                   std::move(fresh), ResultFolder::create(scratch.path()), observer);
  }

  auto mostLoads() const {
    std::ptrdiff_t most = 0;
    for (int id = 1; id <= kCount; ++id) most = std::max(most, runner.loadsOf(id));
    return most;
  }

  Scratch scratch;
  ScriptedRunner runner;
  std::string mode = "reduce-overhead";
  std::string notice;
  std::size_t callsBeforeNotice = 0;
};

std::string schedulesOf(const RunResult& result) {
  Words schedules;
  for (const CandidateResult& one : std::span(result.candidates).subspan(1)) schedules.push_back(one.schedule);
  return join(schedules, " ");
}

/// Every rival was measured, and at its true speed.
bool isTrue(const RunResult& result, const ScriptedRunner& runner) {
  for (std::size_t index = 1; index < kCount; ++index) {
    const double speedup = runner.scripts.at(1).stepMs / runner.scripts.at(static_cast<int>(index) + 1).stepMs;
    if (std::abs(result.candidates[index].speedup.value_or(0) - speedup) > 1e-9) return false;
  }
  return result.winner == "c6";
}

}  // namespace

class DeviceSchedulerTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() {
    if (isFolder("/dev/shm")) qputenv("TMPDIR", "/dev/shm");  // each result is saved many times, with an fsync
  }

  void candidatesThatEachFillTheDeviceStayInterleaved() {
    Bench bench(700);
    const RunResult result = bench.run();
    QVERIFY(isTrue(result, bench.runner) && result.find("c6")->confirmation);
    CHECK_TEXT(schedulesOf(result), "interleaved interleaved interleaved interleaved interleaved");
    QCOMPARE_LE(bench.mostLoads(), 3);
    QCOMPARE(bench.runner.refusals, 0);
    QCOMPARE(bench.runner.alive, 0);
  }

  void groupsAreAsLargeAsTheHostHolds_data() {
    QTest::addColumn<int>("hostBytes");
    QTest::addColumn<QString>("schedules");
    QTest::addColumn<QString>("notice");
    QTest::newRow("four") << 2900 << "groups groups groups groups groups" << "4 at a time";
    QTest::newRow("two") << 1500 << "pairs pairs pairs pairs pairs" << "2 at a time";
    QTest::newRow("one") << 1000 << "blocks blocks blocks blocks blocks" << "No two candidates fit in memory together";
  }
  void groupsAreAsLargeAsTheHostHolds() {
    QFETCH(int, hostBytes);
    QFETCH(QString, notice);
    Bench bench(700);
    bench.runner.hostCapacity = hostBytes;
    const RunResult result = bench.run();
    QVERIFY(isTrue(result, bench.runner));
    QTEST(QString::fromStdString(schedulesOf(result)), "schedules");
    QCOMPARE(bench.runner.mostAlive, hostBytes / 700);
    QVERIFY2(contains(bench.notice, notice.toStdString()), bench.notice.c_str());
  }

  void theNeedsAreStatedAfterOneLoad() {
    Bench bench(700);
    bench.run();
    QCOMPARE(bench.callsBeforeNotice, 1U);
    for (const char* part : {"Expect about", "compile 2 candidates", "700 B of the GPU's memory", "parked", "of disk"})
      QVERIFY2(contains(bench.notice, part), bench.notice.c_str());
  }

  void onlyWhatCannotFitAloneIsRefused() {
    Bench bench(700);
    bench.runner.scripts[2].bytes = 1000;
    bench.runner.scripts[3].bytes = 1001;
    const RunResult result = bench.run();
    QVERIFY(result.find("c2")->status == Status::Ok && result.winner == "c6");
    CHECK_TEXT(result.find("c3")->findings.at(0).code, "out_of_memory");
  }

  void sharingIsNeverBlamedOnTheModel_data() {
    QTest::addColumn<bool>("reportsMemory");
    QTest::addColumn<bool>("exclusive");
    QTest::newRow("cuDNN finds no engine") << false << false;
    QTest::newRow("exclusive, and NVML says so") << true << true;
    QTest::newRow("exclusive, without NVML") << false << true;
  }
  void sharingIsNeverBlamedOnTheModel() {
    QFETCH(bool, reportsMemory);
    QFETCH(bool, exclusive);
    Bench bench(exclusive ? 1 : 400);
    bench.runner.refusal = "cuda_error";
    bench.runner.reportsMemory = reportsMemory;
    bench.runner.exclusive = exclusive;
    QVERIFY(isTrue(bench.run(), bench.runner));
    QCOMPARE(bench.runner.refusals == 0, reportsMemory);
  }

  void turnsInWhichTheAllocatorRetriedDoNotCount() {
    Bench bench(160);
    bench.runner.scripts[6].cacheBytes = 300;
    QVERIFY(isTrue(bench.run(), bench.runner));
  }

  void oneThatCannotBeParkedIsStillMeasured() {
    for (const int id : {1, 3}) {
      Bench bench(700);
      bench.runner.scripts[id].failsToPark = true;
      QVERIFY(isTrue(bench.run(), bench.runner));
    }
  }

  void whateverTheSizesEveryCandidateIsMeasuredTruly() {
    std::mt19937 random(1);
    const auto upTo = [&](int most) { return std::uniform_int_distribution(1, most)(random); };
    for (int round = 0; round < 200; ++round) {
      Bench bench(0);
      const int largest = upTo(980);
      for (auto& entry : bench.runner.scripts) {
        entry.second.bytes = 20 + upTo(largest);
        entry.second.failsToPark = upTo(10) == 1;
      }
      bench.runner.jobs = upTo(4);
      bench.runner.reportsMemory = upTo(5) > 1;
      bench.runner.hostCapacity = upTo(6000);
      QVERIFY2(isTrue(bench.run(), bench.runner), std::to_string(round).c_str());
    }
  }

  void candidatesPrepareSideBySideButNeverDuringTimingOrAutotuning() {
    for (const int jobs : {1, 3}) {
      Bench bench(10);
      bench.runner.jobs = jobs;
      bench.mode = "max-autotune";
      QVERIFY(isTrue(bench.run(), bench.runner));
      QCOMPARE(bench.runner.mostPreparing, jobs > 1 ? jobs : 0);
      QCOMPARE(bench.runner.disturbances, 0);
      QCOMPARE_LE(bench.mostLoads(), 4);  // with the baseline's twin
    }
  }

  void limitsAreHeldAgainstTheWholeProcessAndASingleStep() {
    for (const bool memory : {true, false}) {
      Bench bench(100);
      for (auto& entry : bench.runner.scripts) entry.second.latencyMs = entry.second.stepMs;
      bench.runner.scripts[6] = {.stepMs = 20, .bytes = 200, .latencyMs = 60, .contextBytes = 150};
      RunResult fresh;
      if (memory) fresh.objective.mostMemoryBytes = 150;
      if (!memory) fresh.objective.mostLatencyMs = 50;
      const RunResult result = bench.run(fresh);
      const CandidateResult& fastest = *result.find("c6");
      QVERIFY(fastest.peakMemoryBytes == 50 && fastest.heldMemoryBytes == 200 && fastest.latencyMs == 60);
      CHECK_TEXT(result.winner.value_or(""), "c5");
    }
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::DeviceSchedulerTest)
#include "device_scheduler_test.moc"
