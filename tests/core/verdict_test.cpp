#include <numeric>
#include <random>

#include "core/measure/findings/fact_sheet.h"
#include "core/measure/findings/output_check.h"
#include "core/measure/verdict/ranking.h"
#include "core/measure/verdict/statistics.h"
#include "core/measure/verdict/wording.h"
#include "core/workflows/export_guard.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

/// The share of simulated comparisons that call the candidate faster, on a machine that drifts and stalls.
double shareCalledFaster(double trueSpeedup) {
  constexpr int kTrials = 1000;
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 0.03);
  std::bernoulli_distribution stalls(0.05);
  int faster = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<double> reference, candidate;
    double drift = 0;
    for (int round = 0; round < 40; ++round) {
      drift += noise(random);
      reference.push_back(std::exp(drift + noise(random)) * (stalls(random) ? 3 : 1));
      candidate.push_back(std::exp(drift + noise(random)) * (stalls(random) ? 3 : 1) / trueSpeedup);
    }
    faster += pairedSpeedup(reference, candidate)->verdict == Verdict::Faster ? 1 : 0;
  }
  return static_cast<double>(faster) / kTrials;
}

/// The first is the baseline, at 10 ms.
RunResult resultOf(const std::vector<std::pair<std::string, double>>& times) {
  RunResult result;
  result.state = RunResult::State::Complete;
  result.baseline = times.front().first;
  for (const auto& [name, ms] : times) {
    CandidateResult& candidate = result.candidates.emplace_back();
    candidate.name = name;
    candidate.status = Status::Ok;
    candidate.samplesMs.assign(10, ms);
    candidate.baselineSamplesMs.assign(10, 10);
  }
  return result;
}

std::string winnerOf(RunResult& result) {
  rank(result);
  return result.winner.value_or("nobody");
}

OutputCheck outputs(std::vector<OutputDistance> distances) {
  return {std::move(distances), {}, false};
}

}  // namespace

class VerdictTest : public QObject {
  Q_OBJECT

 private slots:
  void theIntervalHasTheSignTestsRanks() {
    for (const auto& [count, rank] : {std::pair(6, 1), {10, 2}, {20, 6}, {100, 40}, {2000, 956}}) {
      std::vector<double> values(static_cast<std::size_t>(count));
      std::iota(values.rbegin(), values.rend(), 1);
      QCOMPARE(medianInterval(values)->low, rank);
      QCOMPARE(medianInterval(values)->high, count + 1 - rank);
    }
    QVERIFY(!medianInterval({1, 2, 3, 4, 5}));
  }

  void noiseRarelyWinsAndARealGapUsuallyDoes() {
    QVERIFY(shareCalledFaster(1) <= 0.01);
    QVERIFY(shareCalledFaster(1.05) >= 0.9);
  }

  void theBaselineWinsUnlessBeaten() {
    RunResult result = resultOf({{"eager", 10}, {"twin", 9.9}, {"slow", 12}});
    CHECK_TEXT(winnerOf(result), "eager");
    QVERIFY(result.find("twin")->verdict == Verdict::Tie && result.find("slow")->verdict == Verdict::Slower);
    CHECK_TEXT(headline(result).title, "Keep eager: nothing is measurably faster");
  }

  void amongTiesTheSimplerWins() {
    RunResult result = resultOf({{"eager", 10}, {"fancy", 4.98}, {"plain", 5}, {"middling", 8}});
    result.candidates[1].settings.set(keys::compile::enabled, true);
    result.candidates[2].compileSeconds = 2;
    CHECK_TEXT(winnerOf(result), "plain");
    QVERIFY(result.find("fancy")->tiesWinner && !result.find("middling")->tiesWinner);
    QVERIFY(result.find("plain")->stepsToRepay == 400);
  }

  void neitherAFallbackNorAWrongCandidateWins() {
    RunResult result = resultOf({{"eager", 10}, {"fell", 2}, {"wrong", 1}, {"sound", 8}});
    result.candidates[1].findings.push_back({Finding::Weight::Fallback, "nothing_compiled", ""});
    result.candidates[2].status = Status::Wrong;
    CHECK_TEXT(winnerOf(result), "sound");
    QVERIFY(!result.find("wrong")->speedup);
  }

  void aBaselineThatFellBackDoesNotWin() {
    RunResult result = resultOf({{"base", 10}, {"slow", 12}});
    result.candidates[0].findings.push_back({Finding::Weight::Fallback, "nothing_compiled", ""});
    CHECK_TEXT(winnerOf(result), "nobody");
    result.candidates[1].samplesMs.assign(10, 10);
    CHECK_TEXT(winnerOf(result), "slow");
  }

  void aStoppedRunNamesNoWinner() {
    RunResult result = resultOf({{"eager", 10}, {"fast", 5}});
    result.state = RunResult::State::Stopped;
    CHECK_TEXT(winnerOf(result), "nobody");
    CHECK_TEXT(headline(result).detail, "fast was leading at 2.00×.");
  }

  void theToleranceFollowsTheLowestPrecision() {
    Settings half;
    half.set(keys::precision::autocast, "bfloat16");
    QCOMPARE(defaultTolerances(lowestPrecision({}, {}, {"float32"}, false)).output, 1e-4);
    QCOMPARE(defaultTolerances(lowestPrecision({}, half, {"float32"}, false)).output, 3e-2);
    QCOMPARE(defaultTolerances(lowestPrecision({}, {}, {"float16"}, false)).output, 1e-2);
  }

  void findingsNameTheirOutputAndTheirFile() {
    const Finding wrong = judge(outputs({{.path = "output[0]", .error = 0.5}}), {}, {1e-4, 1e-3}).findings.front();
    QVERIFY(wrong.message.starts_with("The output[0] differs"));
    const auto placeOf = [](const char* file) { return Finding{Finding::Weight::Note, "", "", "", file, 7}.place(); };
    CHECK_TEXT(placeOf("/venv/site-packages/transformers/generation/utils.py"), "transformers/generation/utils.py:7");
    CHECK_TEXT(placeOf("/home/my-packages/utils.py"), "utils.py:7");
  }

  void outputsAreJudgedByTheWorst() {
    const OutputDistance close{.path = "a", .error = 1e-6};
    const OutputDistance far{.path = "b", .error = 0.5};
    const OutputDistance flippedArgmax{.path = "c", .floating = false, .error = 0.5};
    QVERIFY(judge(outputs({close, far}), {}, {1e-4, 1e-3}).wrong);
    QVERIFY(judge(outputs({close, flippedArgmax}), {}, {1e-4, 1e-3}).wrong);
    QVERIFY(judge(outputs({flippedArgmax}), {}, {1e-4, 1e-3}).wrong);
    CHECK_TEXT(judge(outputs({{.path = "a", .finiteAlike = false}}), {}, {1e-4, 1e-3}).findings.front().code,
               "non_finite");
  }

  void modulesAreJudgedInTheOrderOfTheStepAndTheirGainsAddUp() {
    const auto module = [](const char* path, double error, double gain = 0) {
      return OutputDistance{.path = path, .error = error, .ofModule = true, .gain = gain};
    };
    const Tolerances limits = defaultTolerances(Precision::Bfloat16);
    QVERIFY(!judgeModules(outputs({module("a", 0.02, 0.02), module("b", 0.02, -0.02)}), limits).wrong);
    QVERIFY(judgeModules(outputs({module("a", 0.02, 0.02), module("b", 0.02, 0.02)}), limits).wrong);
    CHECK_TEXT(judgeModules(outputs({module("a", 0), module("b", 0.1), module("c", 1)}), limits).faultyModule, "b");
  }

  void aStoredWinnerThatWouldNoLongerWinSaysSo() {
    const std::function<void(CandidateResult&)> flaws[] = {
        [](auto& one) { one.gradientError = 0.42, one.gradientTolerance = 0.496; },
        [](auto& one) { one.outputError = 0.045, one.outputTolerance = 0.064; },
        [](auto& one) { one.findings.push_back({Finding::Weight::Note, "gradients_unchecked", ""}); },
        [](auto& one) { one.findings.push_back({Finding::Weight::Note, "lead_unconfirmed", ""}); }};
    for (const auto& flaw : flaws) {
      RunResult result = resultOf({{"eager", 10}, {"bf16", 5}});
      CandidateResult& bf16 = result.candidates[1];
      bf16.settings.set(keys::precision::autocast, "bfloat16");
      bf16.outputError = 0.01, bf16.outputTolerance = 0.03;
      rank(result);
      CHECK_TEXT(headline(result).title, "bf16 is 2.00× as fast as eager");
      flaw(bf16);
      CHECK_TEXT(headline(result).title, "bf16 would no longer win");
    }
  }

  void timesFromOtherRoundsAreBroughtToTheBaselinesScale() {
    RunResult result = resultOf({{"eager", 10}, {"screened", 15}});
    result.candidates[1].baselineSamplesMs.assign(10, 30);  // the machine was three times as slow then
    result.candidates[1].schedule = kScreening;
    rank(result);
    QVERIFY(result.candidates[1].speedup == 2 && result.candidates[1].medianMs == 5);
    QCOMPARE(result.candidates[1].comparableSamplesMs().front(), 5);
  }

  void aJobThatStatesAnotherModelTaskOrDeviceIsRefused() {
    RunResult result = resultOf({{"eager", 10}});
    result.model = "org/Tiny";
    result.conditions.set(keys::workload::task, "training");
    result.environment.set(env::device, "cuda:1");
    const auto refuses = [&](const char* model, const char* task, const char* device) {
      JobReading job;
      std::tie(job.model, job.task, job.device) = std::tuple(model, task, device);
      return objectionToJob(result, job).has_value();
    };
    for (const char* same : {"", "org/Tiny", "/models/tiny/", "${MODEL}", "/hub/models--org--Tiny/snapshots/ab12"})
      QVERIFY2(!refuses(same, "training", "cuda"), same);
    QVERIFY(refuses("org/Huge", "", "") && refuses("", "inference", "") && refuses("", "", "cpu"));
    QVERIFY(refuses("other/Tiny", "", "") && refuses("/hub/models--other--Tiny/snapshots/ab12", "", ""));
    result.model = "/runs/small/checkpoint-500";
    QVERIFY(refuses("/runs/large/checkpoint-500", "", "") && !refuses("/cluster/small/checkpoint-500", "", ""));
  }

  void intervalsWidenWithTheNumberOfRivals() {
    std::vector<double> values(20);
    std::iota(values.begin(), values.end(), 1);
    QVERIFY(medianInterval(values, 10)->low == 4 && fewestSamples(1) == 6 && fewestSamples(500) == 15);
  }

  void utilisationIsAgainstThePeaksOfTheDtypesThatRanByTheirTime() {
    RunResult result = resultOf({{"eager", 10}, {"bf16", 5}, {"unseen", 5}, {"one-tf32-convolution", 10}});
    result.environment.set(env::device_name, "NVIDIA A100-SXM4-80GB");
    result.flopsPerStep = 0.156e12;
    result.candidates[0].ran.matmulDtypes = {"float32"};
    result.candidates[1].ran.matmulShares = yaml("{bfloat16: 0.7, unknown: 0.3}");
    result.candidates[3].ran.matmulShares = yaml("{float32: 0.999, tf32: 0.001}");
    rank(result);
    QCOMPARE(*result.candidates[0].flopUtilisation, 0.8);
    QCOMPARE(*result.candidates[1].flopUtilisation, 0.1);
    QVERIFY(!result.candidates[2].flopUtilisation);
    QCOMPARE_GT(*result.candidates[3].flopUtilisation, 0.79);
  }

  void anErrorNearItsLimitIsShownApartFromIt() {
    CandidateResult candidate;
    candidate.outputError = 0.0272;
    candidate.outputTolerance = 0.03;
    CHECK_TEXT(furtherFigures(candidate, {}).at(0).found, "0.027, limit 0.03");
  }

  void anOutputThatTheBaselineCannotRepeatExcusesOnlyItself() {
    const OutputDistance noisy{.path = "a", .error = 0.5};
    const CheckResult excused = judge(outputs({noisy}), outputs({noisy}), {1e-4, 1e-3});
    QVERIFY(!excused.wrong && !excused.error);
    QVERIFY(judge(outputs({{.path = "a", .sameShape = false}}), outputs({noisy}), {1e-4, 1e-3}).wrong);
    QVERIFY(judge(outputs({noisy}), outputs({{.path = "a", .error = 0.01}}), {1e-4, 1e-3}).wrong);
    QVERIFY(judge(outputs({noisy, {.path = "b", .error = 0.1}}), outputs({noisy}), {1e-4, 1e-3}).wrong);
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::VerdictTest)
#include "verdict_test.moc"
