#include "core/tuning/comparison.h"

#include "core/results/result_format.h"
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
        "{recompile_limit: 3}}}",
        "/", Capabilities::builtIn());
    return compare(study, runner, {}, {}, ResultFolder::create(scratch.path()), {});
  }
  void setSizes(std::int64_t bytes) {
    for (auto& entry : runner.scripts) entry.second.bytes = bytes;
  }

  Scratch scratch;
  ScriptedRunner runner;
};

}  // namespace

class ComparisonTest : public QObject {
  Q_OBJECT

 private slots:
  void preparesAllThenInterleavesThenTracesAfresh() {
    Bench bench;
    const RunResult result = bench.run();
    QVERIFY(result.winner == "b");
    std::string kinds;
    std::set<std::vector<std::int64_t>> orders;
    std::vector<std::int64_t> round;
    for (const auto& [kind, id] : bench.runner.calls) {
      if (kind != 't' || !kinds.ends_with('t')) kinds += kind;
      if (kind == 't') round.push_back(id);
      if (round.size() < 3) continue;
      QCOMPARE(std::set(round.begin(), round.end()).size(), 3U);
      orders.insert(std::exchange(round, {}));
    }
    CHECK_TEXT(kinds, "ppptprprpr");
    QVERIFY(orders.size() > 1);
    QCOMPARE(bench.runner.alive, 0);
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
