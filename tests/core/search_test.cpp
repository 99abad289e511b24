#include "core/search/search.h"

#include <random>

#include "core/base/units.h"
#include "core/measure/schedule/comparison.h"
#include "core/measure/verdict/goal.h"
#include "core/measure/verdict/wording.h"
#include "core/results/result_format.h"
#include "core/search/trace_leads.h"
#include "core/workflows/recheck.h"
#include "core/workflows/resumption.h"
#include "tests/support/checks.h"
#include "tests/support/scripted_runner.h"

namespace tb {
namespace {

using Script = ScriptedRunner::Script;

/// A made-up machine on which bfloat16 and compiling help, and math attention and TorchScript do not.
Script landscape(const TrialSpec& spec) {
  const Settings& settings = spec.settings;
  const auto batch = static_cast<double>(spec.batchSize.value_or(4));
  Script script{.stepMs = 6 + std::max(batch, batch * 1.375 - 6),
                .bytes = static_cast<std::int64_t>(25 * batch)};  // level from 16 on
  if (settings.isChanged(keys::precision::autocast)) script.stepMs *= 0.8;
  if (settings.isChanged(keys::precision::weights)) script.stepMs *= 0.9, script.bytes /= 2;
  if (settings.isChanged(keys::attention::backends)) script.stepMs *= 1.2;
  if (settings.get(keys::runtime) == "torchscript") script.stepMs *= 1.05;
  if (settings.compiles()) script.stepMs *= settings.isChanged(keys::compile::scope) ? 0.9 : 0.7;
  if (settings.compiles()) script.compileSeconds = settings.isChanged(keys::compile::scope) ? 2 : 60;
  return script;
}

struct Bench {
  Bench() {
    runner.scriptFor = landscape;
    runner.capacity = 100'000;
    fresh.model = "m";
  }

  RunResult tune() {
    const Study study = readStudy(studyText, "/", Capabilities::builtIn());
    const auto earlier = resultToResume({studyText, "/", scratch.path(), false, {}, request}, fresh, study);
    const ResultFolder folder = earlier ? ResultFolder(scratch.path()) : ResultFolder::create(scratch.path());
    return search(study, request, runner, {Capabilities::builtIn()}, earlier.value_or(fresh), folder, observer);
  }

  /// A baseline and rivals that the runner knows as 1, 2…
  RunResult compareWith(int rivals) {
    std::string text = "model: m\ncandidates:\n";
    for (int id = 1; id <= rivals + 1; ++id)
      text += "  c" + std::to_string(id) + ": {compile: {recompile_limit: " + std::to_string(id) + "}}\n";
    return compare(readStudy(text, "/", Capabilities::builtIn()), runner, {}, fresh,
                   ResultFolder::create(scratch.path()), {});
  }

  Scratch scratch;
  ScriptedRunner runner;
  SearchRequest request;
  RunObserver observer;
  RunResult fresh;
  std::string studyText = "model: m";
};

/// Whole comparisons on a machine that drifts and stalls, and on which each process has a speed of its own.
double shareWon(int rivals, double trueSpeedup, int trials) {
  std::mt19937 random(1);
  std::normal_distribution<double> jitter(0, 0.02), luck(0, 0.01), wander(0, 0.005);
  std::bernoulli_distribution stalls(0.05);
  int won = 0;
  for (int trial = 0; trial < trials; ++trial) {
    Bench bench;
    double drift = 0;
    bench.runner.noise = [&] {
      return std::exp((drift += wander(random)) + jitter(random)) * (stalls(random) ? 3 : 1);
    };
    bench.runner.scriptFor = [&](const TrialSpec& spec) {
      return Script{.stepMs = 100 * std::exp(luck(random)) /
                              (spec.settings[keys::compile::recompile_limit] == Value(2) ? trueSpeedup : 1)};
    };
    won += bench.compareWith(rivals).winner != "c1" ? 1 : 0;
  }
  qInfo("%d of %d won", won, trials);
  return static_cast<double>(won) / trials;
}

}  // namespace

class SearchTest : public QObject {
  Q_OBJECT

 private slots:
  void initTestCase() {
    if (isFolder("/dev/shm")) qputenv("TMPDIR", "/dev/shm");  // thousands of results are saved, each with an fsync
  }

  void noiseRarelyWinsAndARealGapUsuallyDoes() {
#ifdef __SANITIZE_ADDRESS__
    QSKIP("It takes ten minutes here, and the other tests run the same code.");
#endif
    QCOMPARE_LE(shareWon(2, 1, 3000), 0.01);
    QCOMPARE_GE(shareWon(1, 1.05, 3000), 0.9);
  }

  void aLeadThatWasLuckBecomesATie() {
    Bench bench;
    bench.runner.scriptFor = [](const TrialSpec& spec) {
      const std::int64_t id = spec.settings.get(keys::compile::recompile_limit);
      return Script{.stepMs = id == 2 && spec.purpose == Purpose::Checking ? 5. : id == 3 ? 9. : 10.};
    };
    const RunResult result = bench.compareWith(2);
    QVERIFY(result.winner == "c3" && result.find("c3")->confirmation && result.noiseFloor->ratio == 1);
    QVERIFY(result.find("c2")->verdict == Verdict::Tie && result.find("c2")->has(kLostLeadCode));
    CHECK_TEXT(objectionTo("c2", result, result)->code, "lost_lead");
    QVERIFY(!objectionTo("c3", result, result));
  }

  void findsTheExhaustiveSearchsBestWithAThirdOfItsCompiling() {
    std::vector<double> compiling;
    for (const bool exhaustive : {false, true}) {
      Bench bench;
      bench.request.exhaustive = exhaustive;
      const RunResult result = bench.tune();
      CHECK_TEXT(result.winner.value_or(""), "compiled-bf16");
      QVERIFY(result.search->finished && !result.find("compiled-bf16")->wasOnlyScreened());
      QCOMPARE(toValue(ResultFolder(bench.scratch.path()).load()), toValue(result));
      compiling.push_back(0);
      for (const CandidateResult& one : result.candidates) compiling.back() += one.compileSeconds.value_or(0);
    }
    QVERIFY(3 * compiling[0] <= compiling[1]);
  }

  void aSettingThatGainsNothingInTheEndIsDropped() {
    Bench bench;
    bench.runner.scriptFor = [](const TrialSpec& spec) {
      Script script = landscape(spec);
      // It helps eager code, and compiled code only by a process's luck.
      if (spec.settings.isChanged(keys::attention::backends))
        script.stepMs *= (spec.settings.compiles() ? 0.985 : 0.9) / 1.2;
      return script;
    };
    const RunResult result = bench.tune();
    QVERIFY(result.find("compiled-math-bf16") != nullptr);
    CHECK_TEXT(result.winner.value_or(""), "compiled-bf16");
  }

  void passengersOfTheStudysOwnCandidateAreDroppedAndItsCompilingWaits() {
    Bench bench;
    bench.studyText += R"(
candidates:
  eager: {}
  mine: {compile: {enabled: true, fullgraph: true, dynamic: false}, precision: {autocast: bfloat16}})";
    const RunResult result = bench.tune();
    QCOMPARE(result.find(result.winner.value_or(""))->settings.changedFields().size(), 2U);
    QVERIFY(result.find("bf16") < result.find("mine") && result.find("bf16-weights") < result.find("mine"));
  }

  void theNextBestGetsAFinalIfTheFinalistsFall() {
    Bench bench;
    bench.runner.scriptFor = [](const TrialSpec& spec) {
      Script script = landscape(spec);
      if (spec.settings.compiles()) script.costAt = [](int step) { return step > 200 ? 10 : 1; };
      if (spec.settings.compiles() && spec.purpose == Purpose::Timing) script.costAt = [](int) { return 10; };
      return script;
    };
    CHECK_TEXT(bench.tune().winner.value_or(""), "bf16");
  }

  void aResumedSearchStillKnowsItsJobFileAndRefusesAnotherModel() {
    Bench bench;
    bench.runner.cancelAtTurn = 90;
    bench.tune();
    const ResultFolder folder(bench.scratch.path());
    writeFile(folder.jobFile(), "bf16: true");
    CHECK_TEXT(resumeRequest(folder).search->jobText, "bf16: true");
    bench.runner.fingerprint = "edited";
    QVERIFY_THROWS_EXCEPTION(ModelChanged, bench.tune());
  }

  void doesNotCompileLayersOfWhatIsOneGraph() {
    Bench bench;
    bench.runner.scriptFor = [](const TrialSpec& spec) {
      Script script = landscape(spec);
      if (spec.settings.compiles()) script.evidence.graphs = 1;
      return script;
    };
    CHECK_TEXT(bench.tune().winner.value_or(""), "compiled-bf16");
    for (const TrialSpec& spec : bench.runner.started) QVERIFY(!spec.settings.isChanged(keys::compile::scope));
  }

  void staysWithinWhatTheTargetCanExpress() {
    Bench bench;
    bench.studyText += "\nmeasure: {target: torch}";  // the arguments of torch.compile, and nothing else
    CHECK_TEXT(bench.tune().winner.value_or(""), "compiled");
    for (const TrialSpec& spec : bench.runner.started) {
      for (const Field* field : spec.settings.changedFields()) CHECK_TEXT(field->section(), "compile");
    }
  }

  void staysWithinWhatTheJobFileCanTake() {
    for (const std::string strategy : {"fsdp2", "ddp"}) {
      Bench bench;
      bench.studyText += "\nworkload: {task: training}\nmeasure: {target: automodel}";
      const std::string job = "recipe: TrainBiEncoderRecipe\ndistributed: {strategy: " + strategy + "}\n";
      bench.request = *SearchRequest::fromValue(SearchRequest{.jobText = job}.toValue());
      CHECK_TEXT(bench.tune().winner.value_or(""), strategy == "ddp" ? "compiled-bf16" : "compiled-layers-bf16");
    }
  }

  void eachObjectiveHasItsOwnWinner() {
    const std::pair<Objective, const char*> cases[] = {
        {{Goal::Memory}, "bf16-weights"},
        {{.goal = Goal::Latency, .mostMemoryBytes = 60}, "compiled-bf16-weights"},
        {{.goal = Goal::TotalTime, .steps = 100}, "bf16"},
        {{.goal = Goal::TotalTime, .steps = 10'000}, "compiled-layers-bf16"},
        {{.goal = Goal::TotalTime, .steps = 1'000'000}, "compiled-bf16"},
        {{.goal = Goal::Latency, .mostLatencyMs = 1}, "nobody"}};
    for (const auto& [objective, winner] : cases) {
      Bench bench;
      bench.fresh.objective = objective;
      CHECK_TEXT(bench.tune().winner.value_or("nobody"), winner);
    }
  }

  void theParetoFrontHasTheFastestAndTheSmallest() {
    Bench bench;
    const RunResult result = bench.tune();
    QVERIFY(result.find("compiled-bf16")->onParetoFront && result.find("compiled-bf16-weights")->onParetoFront);
    QVERIFY(!result.find("eager")->onParetoFront);
  }

  void sweepsBatchSizesUntilSomethingStopsIt() {
    const std::tuple<Objective, std::int64_t, int, const char*> cases[] = {
        {{Goal::Throughput}, 100'000, 16, "saturated"},
        {{Goal::Throughput}, 350, 8, "memory"},
        {{.goal = Goal::Throughput, .mostLatencyMs = 8}, 100'000, 8, "limit"},
        {{.goal = Goal::Throughput, .mostMemoryBytes = 30}, 100'000, 1, "limit"}};
    for (const auto& [objective, capacity, batch, end] : cases) {
      Bench bench;
      bench.fresh.objective = objective;
      bench.runner.capacity = capacity;
      const SearchRecord search = *bench.tune().search;
      QCOMPARE(search.bestBatchSize.value_or(0), batch);
      CHECK_TEXT(search.sweepEnd, end);
    }
  }

  void followsAFindingToItsRemedyAndNoOther() {
    for (const char* guard : {"tensor 'x' size mismatch at index 1", "self.name == 'a'"}) {
      Bench bench;
      bench.runner.scriptFor = [&](const TrialSpec& spec) {
        Script script = landscape(spec);
        if (spec.settings.compiles() && !spec.settings[keys::compile::dynamic].isTrue())
          script.evidence.recompileLimit = {.message = guard, .details = guard};
        return script;
      };
      CHECK_TEXT(bench.tune().winner.value_or(""), contains(guard, "size") ? "compiled-bf16-mended" : "bf16");
    }
  }

  void anInterruptedSearchResumesWithoutLookingAgain() {
    Bench bench;
    bench.runner.cancelAtTurn = 90;
    const RunResult stopped = bench.tune();
    QVERIFY(!stopped.winner && stopped.find("math-bf16")->status == Status::Ok);
    bench.runner.started.clear();
    QVERIFY(bench.tune().winner == "compiled-bf16");
    for (const TrialSpec& spec : bench.runner.started) QVERIFY(!spec.settings.isChanged(keys::attention::backends));
    QVERIFY(!isFolder(bench.scratch.path() / "earlier"));

    bench.tune();  // it had finished, so this is a new one
    QVERIFY(isFolder(bench.scratch.path() / "earlier" / "1"));
  }

  void theFrontCanBePlottedWhileTheBaselineIsMeasuredAfresh() {
    Bench bench;
    int plotted = 0;
    int withoutTime = 0;
    bench.observer.onResult = [&](const RunResult& now) {
      for (const CandidateResult* one : paretoFront(now)) ++(comparableStepMs(now, *one) ? plotted : withoutTime);
    };
    bench.runner.cancelAtTurn = 90;
    bench.tune();
    bench.tune();
    QCOMPARE_GT(plotted, 0);
    QCOMPARE(withoutTime, 0);
  }

  void aBudgetThatRunsOutStillGivesAVerdict() {
    Bench bench;
    bench.request.budgetSeconds = 1e-9;
    const RunResult result = bench.tune();
    QVERIFY(result.winner == "eager" && !result.search->finished);
    CHECK_TEXT(headline(result).title, "The time ran out before any alternative to eager was tried");
    QVERIFY(contains(join(headline(result).notes, " "), "tune again"));
  }

  void eitherTimeOfATokenCanBeTheObjectiveOrALimit() {
    const auto winnerFor = [](Objective objective) {
      Bench bench;
      bench.studyText = "model: m\nworkload: {task: generation}";
      bench.fresh.objective = objective;
      bench.runner.applied = Applied(yaml("{traits: [generation, static cache]}"));
      bench.runner.scriptFor = [](const TrialSpec& spec) {
        const Settings& settings = spec.settings;
        const bool isStatic = settings.isChanged(keys::generation::cache);
        const bool isHalf = settings.isChanged(keys::precision::weights);
        const double first = (isStatic ? 60 : 40) * (isHalf ? 0.5 : 1);
        const double later = (isStatic && settings.compiles() ? 2 : 10) * (isHalf ? 1.2 : 1);
        return Script{.stepMs = first + 10 * later, .firstTokenMs = first};
      };
      const RunResult result = resultFromValue(toValue(bench.tune()));
      const CandidateResult& winner = *result.find(result.winner.value());
      return std::tuple(winner.name, winner.firstToken.ms.value(), std::round(*winner.speedup * 10) / 10);
    };
    using Won = std::tuple<std::string, double, double>;
    QVERIFY(winnerFor({Goal::Token}) == Won("static-compiled", 60, 5));
    QVERIFY(winnerFor({Goal::FirstToken}) == Won("bf16-weights", 20, 2));
    QVERIFY(winnerFor({.goal = Goal::Token, .mostFirstTokenMs = 45}) == Won("static-compiled-bf16-weights", 30, 4.2));
    QVERIFY(winnerFor({.goal = Goal::FirstToken, .mostTokenMs = 5}) == Won("static-compiled-bf16-weights", 30, 1.3));
  }

  void theBaselinesFindingsOrderTheAxesAndBecomeSettings() {
    const std::vector<Axis> space{{"precision", {}, 1}, {"attention", {}, 1}, {"optimizer", {}, 1}, {"other", {}, 1}};
    Words order;
    for (const Axis* axis : byPromise(space, {{"unfused_optimizer", "", "", 9}, {"attention_below_peak", "", "", 2}}))
      order.push_back(axis->name);
    QCOMPARE(order, (Words{"optimizer", "attention", "precision", "other"}));

    const Settings tuned = withFindingsSetting({}, "compile.mode: max-autotune");
    QVERIFY(tuned.compiles() && tuned.get(keys::compile::mode) == "max-autotune");
    QCOMPARE(withFindingsSetting({}, "attention.backends: [cudnn, flash]")[keys::attention::backends].texts(),
             (Words{"cudnn", "flash"}));
    QVERIFY(withFindingsSetting({}, "") == Settings());
  }

  void quantitiesNeedKnownUnits() {
    QVERIFY(parseSeconds("1h30m") == 5400 && parseSeconds("90") == 90 && parseSeconds("20 ms") == 0.02);
    QVERIFY(parseBytes("24GiB") == 24 * 0x1p30 && parseBytes("0.5gb") == 5e8);
    for (const char* bad : {"", "0", "-1s", "ten", "1x", "nan", "inf", "1e99"}) QVERIFY2(!parseSeconds(bad), bad);
    QVERIFY(!parseBytes("24"));
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::SearchTest)
#include "search_test.moc"
