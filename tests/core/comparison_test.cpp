#include "core/tuning/comparison.h"

#include "core/results/result_format.h"
#include "core/tuning/wording.h"
#include "tests/support/checks.h"
#include "tests/support/scripted_runner.h"

namespace tb {
namespace {

/// Compares a (the baseline), b and c, which the runner knows as 1, 2 and 3.
struct Bench {
  Bench() { runner.scripts = {{1, {.stepMs = 10}}, {2, {.stepMs = 5}}, {3, {.stepMs = 8}}}; }

  RunResult run() {
    const Study study = readStudy(
        "model: m\ncandidates: {a: {compile: {recompile_limit: 1}}, b: {compile: {recompile_limit: 2}}, c: {compile: "
        "{recompile_limit: 3}" +
            moreOfC + "}}\nmeasure: {" + measure + "}",
        "/", Capabilities::builtIn());
    return compare(study, runner, {Capabilities::builtIn(), onGpu}, {}, ResultFolder::create(scratch.path()), {});
  }
  void setSizes(std::int64_t bytes) {
    for (auto& entry : runner.scripts) entry.second.bytes = bytes;
  }

  Scratch scratch;
  ScriptedRunner runner;
  bool onGpu = false;
  std::string moreOfC;
  std::string measure;
};

std::string codesOf(const CandidateResult& candidate) {
  Words codes;
  for (const Finding& finding : candidate.findings) codes.push_back(finding.code);
  return join(codes, " ");
}

TraceFacts gpuTrace(const char* tracer, std::int64_t kernels, std::int64_t graphLaunches = 0) {
  return {{}, {}, graphLaunches, kernels, tracer, {11, 12, 40}};
}

}  // namespace

class ComparisonTest : public QObject {
  Q_OBJECT

 private slots:
  void preparesAllThenInterleavesThenTracesAndConfirmsAfresh() {
    Bench bench;
    const RunResult result = bench.run();
    QVERIFY(result.winner == "b");
    std::string kinds;
    std::set<std::vector<std::int64_t>> orders;
    std::vector<std::int64_t> round;
    for (const auto& [kind, id] : bench.runner.calls) {
      if (kind != 't' || !kinds.ends_with('t')) kinds += kind;
      if (kinds == "pppt") round.push_back(id);
      if (round.size() < 3) continue;
      QCOMPARE(std::set(round.begin(), round.end()).size(), 3U);
      orders.insert(std::exchange(round, {}));
    }
    CHECK_TEXT(kinds, "ppptprprprpppt");
    QVERIFY(orders.size() > 1);
    QCOMPARE(bench.runner.alive, 0);
  }

  void gradientsHaveALimitOfTheirOwn() {
    const auto statusUnder = [](const char* measure, double outputError, double gradientError) {
      Bench bench;
      bench.measure = measure;
      bench.runner.scripts[2].outputError = outputError;
      bench.runner.scripts[2].gradientError = gradientError;
      return bench.run().find("b")->status;
    };
    QVERIFY(statusUnder("", 0, 0.01) == Status::Wrong);
    QVERIFY(statusUnder("gradient_tolerance: 0.02", 0, 0.01) == Status::Ok);
    QVERIFY(statusUnder("gradient_tolerance: 0.02", 0.01, 0.01) == Status::Wrong);
    QVERIFY(statusUnder("tolerance: 0.1, gradient_tolerance: 0.001", 0, 0.01) == Status::Wrong);
  }

  void tracesAgainWithTheProfilerIfTheCollectorFailsOrSeesNothing_data() {
    QTest::addColumn<int>("kernels");
    QTest::addColumn<QString>("tracer");
    QTest::addColumn<QString>("codes");
    QTest::newRow("works") << 5 << "collector" << "";
    QTest::newRow("sees nothing") << 0 << "torch.profiler" << "tracer_fallback";
    QTest::newRow("cannot attach") << -1 << "torch.profiler" << "tracer_fallback";
  }
  void tracesAgainWithTheProfilerIfTheCollectorFailsOrSeesNothing() {
    QFETCH(int, kernels);
    Bench bench;
    bench.onGpu = true;
    bench.runner.traces[Purpose::Profiling] = gpuTrace("torch.profiler", 5);
    if (kernels >= 0) bench.runner.traces[Purpose::Tracing] = gpuTrace("collector", kernels);
    const CandidateResult baseline = bench.run().candidates.front();
    QTEST(QString::fromStdString(baseline.tracer), "tracer");
    QTEST(QString::fromStdString(codesOf(baseline)), "codes");
    QCOMPARE(baseline.traceOverhead.value_or(0), 0.2);
  }

  void graphsThatNeverReplayedCannotWin() {
    for (const int launches : {0, 3}) {
      Bench bench;
      bench.onGpu = true;
      bench.moreOfC = ", cuda_graph: {impl: full_iteration}";
      bench.runner.scripts[3].stepMs = 1;
      bench.runner.traces[Purpose::Tracing] = gpuTrace("collector", 5, launches);
      bench.runner.hazards = {{"host_sync", {"reading a value", "model.py", 7}}};
      const RunResult result = bench.run();
      CHECK_TEXT(result.winner.value_or(""), launches == 0 ? "b" : "c");
      CHECK_TEXT(codesOf(result.candidates[2]),
                 launches == 0 ? "setting_not_applied capture_hazard" : "capture_hazard");
      const auto& started = bench.runner.started;
      QVERIFY(started[0].newInputs && !started[1].newInputs && started[2].newInputs);
    }
  }

  void aDisturbedGpuIsMarkedAndStored() {
    for (const auto& [throttling, others, disturbed] :
         {std::tuple("power_cap", 0, false), {"thermal", 0, true}, {"power_cap", 1, true}}) {
      Bench bench;
      bench.onGpu = true;
      bench.runner.health = {9.5, 0.25, 1200, 1980, Words{throttling}, others};
      const RunResult stored = resultFromValue(toValue(bench.run()));
      QVERIFY(stored.candidates[1].health == bench.runner.health);
      QCOMPARE(contains(join(headline(stored).notes, " "), "disturbed"), disturbed);
      CHECK_TEXT(ResultCells(stored).energy(stored.candidates[1]), "250.0 mJ");
    }
  }

  void fallsBackAsMemoryShrinks_data() {
    QTest::addColumn<int>("bytes");
    QTest::addColumn<QString>("schedule");
    QTest::addColumn<int>("mostAlive");
    QTest::newRow("all fit") << 300 << "interleaved" << 3;
    QTest::newRow("two fit") << 400 << "pairs" << 2;
    QTest::newRow("one fits") << 600 << "blocks" << 1;
  }
  void fallsBackAsMemoryShrinks() {
    QFETCH(int, bytes);
    for (const bool reportsMemory : {false, true}) {
      Bench bench;
      bench.setSizes(bytes);
      bench.runner.reportsMemory = reportsMemory;
      const RunResult result = bench.run();
      QVERIFY(result.winner == "b" && result.find("c")->speedup == 1.25);
      QTEST(QString::fromStdString(result.find("c")->schedule), "schedule");
      QTEST(bench.runner.mostAlive, "mostAlive");
      if (reportsMemory) QCOMPARE(bench.runner.refusals, 0);  // no need to run out in order to find out
    }
  }

  void aCandidateThatNeverFitsFailsAlone() {
    Bench bench;
    bench.runner.scripts[2].bytes = 2000;
    const RunResult result = bench.run();
    CHECK_TEXT(result.find("b")->findings.front().code, "out_of_memory");
    QVERIFY(result.winner == "c");
  }

  void aCrashWhileTimingLosesOnlyThatCandidate() {
    Bench bench;
    bench.runner.scripts[2].crashAtTurn = 12;
    const RunResult result = bench.run();
    QVERIFY(result.find("b")->status == Status::Crash && !result.find("b")->medianMs);
    QVERIFY(result.winner == "c");
  }

  void wrongOutputsAreNotTimed() {
    Bench bench;
    bench.runner.scripts[2].outputError = 0.5;
    const RunResult result = bench.run();
    QVERIFY(result.find("b")->status == Status::Wrong && result.find("b")->samplesMs.empty());
    QVERIFY(result.winner == "c");
  }

  void withoutItsBaselineTheRunFails() {
    Bench bench;
    bench.runner.scripts[1].crashAtTurn = 15;
    const RunResult result = bench.run();
    QVERIFY(!result.succeeded() && !result.winner && result.find("b")->status == Status::Cancelled);
  }

  void aBaselineThatOurNoiseBreaksIsStillMeasured() {
    Bench bench;
    bench.runner.scripts[1].noiseBreaksIt = true;
    bench.runner.scripts[3].outputError = 0.5;
    const RunResult result = bench.run();
    QVERIFY(result.winner == "b");
    CHECK_TEXT(codesOf(*result.find("c")), "output_mismatch spread_unknown");
  }

  void stoppingKeepsWhatWasTimedEnough() {
    for (const auto& [turn, status] : {std::pair(7, Status::Cancelled), std::pair(40, Status::Ok)}) {
      Bench bench;
      bench.runner.cancelAtTurn = turn;
      bench.run();
      const RunResult saved = ResultFolder(bench.scratch.path()).load();
      QVERIFY(saved.find("b")->status == status && !saved.winner);
      QCOMPARE(saved.find("b")->medianMs.has_value(), status == Status::Ok);
      QCOMPARE(bench.runner.alive, 0);
    }
  }

  void aResultReadsBackWholeAndIsNeverOverwritten() {
    Bench bench;
    bench.runner.scripts[3].outputError = 1;
    const RunResult first = bench.run();
    bench.runner.scripts[2].stepMs = 20;
    QVERIFY(bench.run().winner == "a");
    QCOMPARE(toValue(ResultFolder(bench.scratch.path() / "earlier" / "1").load()), toValue(first));
  }

  void aResultFolderGuardsItself() {
    const Scratch scratch;
    const fs::path outside = scratch.write("study.yaml", "mine");
    CHECK_TEXT(errorCode([&] { ResultFolder::create(scratch.path()); }), "folder_in_use");
    const ResultFolder folder = ResultFolder::create(scratch.path() / "run");
    QVERIFY(!folder.member("../study.yaml") && !folder.member(outside.string()));
    CHECK_TEXT(ResultFolder::logName(26, "../a b"), "logs/AA----a-b.log");
    CHECK_TEXT(errorCode([] { resultFromValue(yaml("{format: tunebench-result, version: 2}")); }),
               "unsupported_version");
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::ComparisonTest)
#include "comparison_test.moc"
