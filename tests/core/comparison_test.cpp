#include "core/measure/schedule/comparison.h"

#include <random>

#include "core/measure/schedule/time_left.h"
#include "core/measure/verdict/wording.h"
#include "core/results/result_format.h"
#include "core/workflows/recheck.h"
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
    return compare(study, runner, {Capabilities::builtIn(), onGpu}, {}, ResultFolder::create(scratch.path()), observer);
  }
  void addNoise(double spread) {
    runner.noise = [random = std::mt19937(1), noise = std::lognormal_distribution(0.0, spread)]() mutable {
      return noise(random);
    };
  }
  void setSizes(std::int64_t bytes) {
    for (auto& entry : runner.scripts) entry.second.bytes = bytes;
  }

  Scratch scratch;
  ScriptedRunner runner;
  bool onGpu = false;
  std::string moreOfC;
  std::string measure;
  RunObserver observer;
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
    bench.onGpu = true;
    bench.runner.traces[Purpose::Tracing] = gpuTrace("collector", 1);
    const RunResult result = bench.run();
    QVERIFY(result.winner == "b");
    std::string kinds;
    std::set<std::vector<std::int64_t>> orders;
    std::vector<std::int64_t> round;
    int turns = 0;
    for (const auto& [kind, id] : bench.runner.calls) {
      if (kind != 't' || !kinds.ends_with('t')) kinds += kind;
      if (kinds == "pppt" && std::exchange(turns, turns + 1) < 3 * kMinRounds) round.push_back(id);
      if (round.size() < 3) continue;
      QCOMPARE(std::set(round.begin(), round.end()).size(), 3U);
      orders.insert(std::exchange(round, {}));
    }
    const std::string prepareAndTime = "pppt";    // all three, before any is timed
    const std::string traceEach = "prprpr";       // each in a process of its own
    const std::string& confirm = prepareAndTime;  // the leader, the baseline and its twin
    CHECK_TEXT(kinds, prepareAndTime + traceEach + confirm);
    QVERIFY(orders.size() > 1);
    QCOMPARE(bench.runner.alive, 0);
  }

  void onACpuTheTimedProcessesGiveTheTraces() {
    Bench bench;
    bench.runner.traces[Purpose::Checking] = gpuTrace("torch.profiler", 0);
    for (const CandidateResult& one : bench.run().candidates) QVERIFY(!one.trace.empty() && one.findings.empty());
    QCOMPARE(bench.runner.loadsOf(3), 1);
  }

  void timingEndsForThoseFarBehindAndForAClearLeader() {
    Bench bench;
    bench.addNoise(0.03);
    const RunResult result = bench.run();
    QVERIFY(result.winner == "b" && result.find("c")->verdict == Verdict::Faster);
    QCOMPARE(std::ssize(result.find("c")->samplesMs), kMinRounds);
    QCOMPARE(std::ssize(result.find("b")->samplesMs), kRoundsBeforeSettling);
    QVERIFY(result.find("b")->stepsSeen >= kStepsToWatch);
  }

  void oneThatIsFarSlowerTakesThreeRoundsUnlessTheBaselineHidesACost() {
    for (const bool hides : {false, true}) {
      Bench bench;
      bench.runner.scripts = {{1, {.stepMs = 100}}, {2, {.stepMs = 350}}, {3, {.stepMs = 2000}}};
      if (hides) bench.runner.scripts[1].costAt = [](int step) { return step % 40 == 0 ? 200 : 1; };
      const RunResult result = bench.run();
      const CandidateResult& b = *result.find("b");
      QCOMPARE(b.samplesMs.size() == 3 && b.verdict == Verdict::Slower, !hides);
      QCOMPARE(*b.speedup > 1 && !result.openQuestion.empty(), hides);
    }
  }

  void aCloseRaceIsTimedOn() {
    Bench bench;
    bench.addNoise(0.03);
    bench.runner.scripts[3].stepMs = 5.2;
    const RunResult result = bench.run();
    QVERIFY(result.winner == "b" && std::ssize(result.find("c")->samplesMs) > 2L * kRoundsBeforeSettling);
  }

  void oneThatWasDroppedForALeaderThatFellIsTimedInFull() {
    for (const bool crashes : {true, false}) {
      Bench bench;
      bench.addNoise(0.03);
      bench.runner.scripts = {{1, {.stepMs = 100}}, {2, {.stepMs = 50}}, {3, {.stepMs = 95}}};
      // Either way, b's fault shows only after the first ten rounds.
      if (!crashes) bench.runner.scripts[2].costAt = [](int step) { return step % 45 == 0 ? 70 : 1; };
      if (crashes) bench.runner.scripts[2].crashAtTurn = 15;
      const RunResult result = bench.run();
      QVERIFY(result.winner == "c" && std::ssize(result.find("c")->samplesMs) >= kRoundsBeforeSettling);
    }
  }

  void aSlowerRivalIsNotDroppedBeforeTheBaselinesRecurringCostShows() {
    Bench bench;
    bench.addNoise(0.03);
    bench.runner.scripts = {{1, {.stepMs = 100}}, {2, {.stepMs = 130}}, {3, {.stepMs = 400}}};
    bench.runner.scripts[1].costAt = [](int step) { return step % 25 == 0 ? 40 : 1; };
    CHECK_TEXT(bench.run().winner.value_or(""), "b");
  }

  void theTimeLeftIsGivenOnceTheRunIsSizedAndFalls() {
    Bench bench;
    std::map<std::string, double> firstIn;
    bench.observer.onProgress = [&](const Progress& now) { firstIn.emplace(now.phase, now.left.seconds); };
    bench.measure = "budget_s: 10";
    bench.run();
    QVERIFY(firstIn["measuring"] >= 15 && firstIn["measuring"] < 20);
    QCOMPARE(firstIn["confirming"], 5);
    CHECK_TEXT(describeTimeLeft({90}, 10), "up to 1:20 left");
    CHECK_TEXT(describeTimeLeft({90, true}, 600), "up to 1:30 left, besides compiling");
    CHECK_TEXT(describeTimeLeft({90}, 91), "");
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
    for (const auto& [throttling, busy, disturbed] :
         {std::tuple("power_cap", 0, false), {"thermal", 0, true}, {"power_cap", 1, true}}) {
      Bench bench;
      bench.onGpu = true;
      bench.runner.health = {9.5, 0.25, 1200, 1980, Words{throttling}, 1, busy};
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

  void aStepBeyondTheLimitsWinsOnlyIfEveryModuleIsWithinThem() {
    const auto outcome = [](double outputError, std::optional<double> moduleError, const char* measure = "") {
      Bench bench;
      bench.measure = measure;
      bench.runner.scripts[2] = {
          .stepMs = 5, .outputError = outputError, .gradientError = 1.5, .moduleError = moduleError};
      const RunResult result = bench.run();
      const CandidateResult& b = *result.find("b");
      if (result.winner == "b" && (b.outputError > 1e-4 || b.gradientError > 1e-3 || b.gradientTolerance != 1e-3))
        return std::string("widened");
      return outcomeText(result, b) + ": " + codesOf(b);
    };
    CHECK_TEXT(outcome(2e-4, 1e-5), "winner: matches_by_module");
    CHECK_TEXT(outcome(0, 1e-2), "wrong gradients: gradient_mismatch");
    CHECK_TEXT(outcome(0, {}), "wrong gradients: gradient_mismatch modules_unchecked");
    CHECK_TEXT(outcome(1e-2, 1e-5), "wrong outputs: output_mismatch");
    CHECK_TEXT(outcome(2e-4, 1e-5, "tolerance: 1e-4"), "wrong outputs: output_mismatch");
    CHECK_TEXT(outcome(0, 1e-5, "gradient_tolerance: 1e-3"), "wrong gradients: gradient_mismatch");
  }

  void float32KeepsItsLimitOnAGpuUnlessTf32Ran() {
    for (const bool usesTf32 : {false, true}) {
      Bench bench;
      bench.onGpu = true;
      bench.runner.scripts[2] = {.stepMs = 5, .outputError = 1e-3, .usesTf32 = usesTf32};
      CHECK_TEXT(bench.run().winner.value_or(""), usesTf32 ? "b" : "c");
    }
  }

  void anUncheckedCandidateIsTimedButWinsOnlyIfAskedTo() {
    Bench bench;
    bench.runner.scripts[2].hidesOutputs = true;
    const RunResult result = bench.run();
    QVERIFY(result.winner == "c" && result.find("b")->speedup == 2 && !result.find("b")->onParetoFront);
    CHECK_TEXT(outcomeText(result, *result.find("b")), "unchecked");
    CHECK_TEXT(objectionTo("b", result, result)->code, "unchecked");
    bench.measure = "accept_unchecked: true";
    QVERIFY(bench.run().winner == "b");
  }

  void aLeadThatCannotBeConfirmedPassesToTheNextInLine() {
    Bench bench;
    bench.runner.scriptFor = [&](const TrialSpec& spec) {
      ScriptedRunner::Script script = bench.runner.scripts[spec.settings.get(keys::compile::recompile_limit)];
      if (script.stepMs == 5 && spec.purpose == Purpose::Timing) script.crashAtTurn = 0;
      return script;
    };
    const RunResult result = bench.run();
    QVERIFY(result.winner == "c" && result.find("c")->confirmation);
    CHECK_TEXT(outcomeText(result, *result.find("b")), "unconfirmed");
  }

  void aCostThatRecursCountsWhateverItsPeriodAndTheStep() {
    for (const double stepMs : {2., 6., 100., 400.}) {
      for (const int period : {2, 8, 11, 32, 50}) {
        Bench bench;
        bench.runner.scripts = {{1, {.stepMs = stepMs / 0.6}}, {2, {.stepMs = stepMs}}, {3, {.stepMs = stepMs * 2}}};
        // Quick on all other steps, and 0.8 times as fast over a job.
        bench.runner.scripts[2].costAt = [period](int step) { return step % period == 0 ? 1 + period * 1.083 : 1; };
        const RunResult result = bench.run();
        CHECK_TEXT(result.winner.value_or(""), "a");
        QCOMPARE_LT(std::abs(*result.find("b")->speedup - 0.8), 0.06);
        QCOMPARE_LT(std::abs(*result.find("b")->meanMs / stepMs - 2.083), 0.15);
      }
    }
  }

  void aWinnersSpeedupAndRatesAreThoseOfTheTotalTime() {
    Bench bench;
    bench.runner.scripts[2].costAt = [](int step) { return step % 8 == 0 ? 3 : 1; };
    const RunResult result = bench.run();
    const CandidateResult& b = *result.find("b");
    QVERIFY(result.winner == "b" && b.medianMs == 5 && b.stepsSeen >= kStepsToWatch);
    QVERIFY(std::abs(*b.speedup - 1.6) < 0.02 && std::abs(*b.throughput - 640) < 8);
  }

  void aLeaderThatKeepsSlowingDoesNotWinAndOneThatLevelsOffDoes() {
    for (const int lastSlowerStep : {1'000'000, 100}) {
      Bench bench;
      bench.runner.scripts[2].costAt = [=](int step) { return 1 + 3e-4 * std::min(step, lastSlowerStep); };
      const RunResult result = bench.run();
      CHECK_TEXT(outcomeText(result, *result.find("b")), lastSlowerStep == 100 ? "winner" : "slows down");
    }
  }

  void aLeaderThatSlowsInOnlyOneOfItsProcessesWins() {
    for (const int unlucky : {1, 2, 3}) {
      Bench bench;
      int process = 0;
      bench.runner.scripts[2].costAt = [&](int step) {
        process += step == 1 ? 1 : 0;
        return process == unlucky ? 1 + 3e-4 * step : 1;
      };
      bench.runner.scripts[3].stepMs = 20;
      const RunResult result = bench.run();
      CHECK_TEXT(outcomeText(result, *result.find("b")), "winner");
    }
  }

  void aLeaderThatWasSeenBrieflySaysForHowLong() {
    Bench bench;
    bench.measure = "budget_s: 1e-9";
    bench.runner.scripts = {{1, {.stepMs = 1000}}, {2, {.stepMs = 500}}, {3, {.stepMs = 800}}};
    QVERIFY(contains(join(headline(bench.run()).notes, " "), "b was observed for only 10 steps"));
  }

  void disturbedRoundsAreTakenAgain() {
    Bench bench;
    int turns = 0;
    bench.runner.delayShare = [&] { return ++turns % 40 < 12 ? 0.5 : 0; };
    const RunResult result = bench.run();
    QVERIFY(result.winner == "b" && !result.find("b")->wasDisturbed());
    QCOMPARE(std::ranges::max(result.find("b")->samplesMs), 5);
  }

  void onABusyMachineOnlyAClearLeadWinsAndNothingIsCalledATie() {
    for (const double stepMs : {5., 9.5, 10.}) {
      Bench bench;
      bench.runner.scripts[2].stepMs = stepMs;
      bench.runner.scripts[3].stepMs = 20;
      bench.runner.delayShare = [] { return 0.5; };
      const RunResult result = resultFromValue(toValue(bench.run()));
      QVERIFY(result.succeeded() && result.find("b")->wasDisturbed());
      CHECK_TEXT(headline(result).title,
                 stepMs == 5 ? "b is 2.00× as fast as a" : "Keep a for now: the result is inconclusive");
      CHECK_TEXT(result.winner.value_or(""), stepMs == 5 ? "b" : "a");
    }
  }

  void anIntervalThatAllowsARealGainLeavesTheQuestionOpen() {
    Bench bench;
    bench.measure = "budget_s: 1e-9";
    bench.runner.scripts = {{1, {.stepMs = 1000}}, {2, {.stepMs = 1000}}, {3, {.stepMs = 2000}}};
    bench.runner.scripts[2].costAt = [](int step) { return step % 2 == 0 ? 0.8 : 1.2; };
    const RunResult result = bench.run();
    QVERIFY(result.winner == "a");
    CHECK_TEXT(result.openQuestion, "The times are too noisy: b may still be 1.25× as fast.");
  }

  void aCheckHoldsTheChoiceToItsStoredFiguresOnTheSameKindOfDevice() {
    Bench bench;
    RunResult stored = bench.run();
    bench.runner.scripts[2] = {.stepMs = 6, .bytes = 2};
    const RunResult again = bench.run();
    QVERIFY(!objectionTo("b", stored, again) &&
            !objectionTo("b", stored, again, {.slowdown = 0.25, .memoryGrowth = 1}));
    CHECK_TEXT(objectionTo("b", stored, again, {.slowdown = 0.1})->code, "slower");
    CHECK_TEXT(objectionTo("b", stored, again, {.memoryGrowth = 0.5})->code, "more_memory");
    stored.environment.set(env::device_name, "another");
    QVERIFY(!objectionTo("b", stored, again, {.slowdown = 0.1}));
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
