#include "core/workflows/resumption.h"

#include "core/machines/submissions.h"
#include "core/measure/schedule/comparison.h"
#include "tests/support/checks.h"
#include "tests/support/scripted_runner.h"

namespace tb {
namespace {

/// Allocations that compare a (the baseline), b and c, which the runner knows as 1, 2 and 3, one rival at a time.
struct Cluster {
  Cluster() {
    fresh.model = "m";
    fresh.environment = Record(yaml("{device_name: H100, slurm: {job: '1'}}"));
  }

  /// `slowness` is the node's. It is pre-empted once `rival` has had that many turns.
  RunResult allocate(double slowness, std::int64_t rival = 0, int turns = 0) {
    runner = {};
    runner.scripts = {{1, {.stepMs = 10}}, {2, {.stepMs = 8}}, {3, {.stepMs = 5}}};
    runner.noise = [=, this] {
      if (std::ranges::count(runner.calls, std::pair('t', rival)) > turns) throw Cancelled();
      return slowness;
    };
    const Study study = readStudy(
        "model: m\ncandidates: {a: {compile: {recompile_limit: 1}}, b: {compile: {recompile_limit: 2}}, c: {compile: "
        "{recompile_limit: 3}}}",
        "/", Capabilities::builtIn());
    RunRequest request{"", "/", scratch.path()};
    request.resume = true;
    const auto earlier = resultToResume(request, fresh, study);
    const ResultFolder folder = earlier ? ResultFolder(scratch.path()) : ResultFolder::create(scratch.path());
    return compare(study, runner, {Capabilities::builtIn()}, earlier.value_or(fresh), folder, {}, 0);
  }

  Scratch scratch;
  ScriptedRunner runner;
  RunResult fresh;
};

std::string refusalOf(const Placement& placement) {
  return errorCode([&] { placement.check(); });
}

}  // namespace

class ResumptionTest : public QObject {
  Q_OBJECT

  Scratch data_;

 private slots:
  void initTestCase() { qputenv("XDG_DATA_HOME", data_.path().c_str()); }

  void comparesAcrossAllocationsOnlyThroughEachOnesBaseline() {
    Cluster cluster;
    const RunResult first = cluster.allocate(1, 3, 2);
    QCOMPARE(first.find("b")->status, Status::Ok);
    QCOMPARE(first.find("c")->status, Status::Cancelled);

    cluster.fresh.environment.set(env::slurm, yaml("{job: '2'}"));
    const RunResult second = cluster.allocate(3);
    QCOMPARE(std::ranges::count(cluster.runner.calls, std::pair('t', std::int64_t{2})), 0);
    QCOMPARE(*second.find("b")->medianMs, 24);  // 8 ms, on a node that was three times as fast
    QCOMPARE(*second.find("c")->medianMs, 15);
    QCOMPARE(*second.find("b")->speedup, 1.25);
    QVERIFY(second.winner == "c");
    QVERIFY(second.find("b")->has(kTimedEarlierCode) && !second.find("c")->has(kTimedEarlierCode));
    CHECK_TEXT(second.environment[env::slurm]["job"].text(), "2");
  }

  void measuresAgainWhatWasStoppedBetweenItsRounds() {
    Cluster cluster;
    QCOMPARE(cluster.allocate(1, 2, 15).find("b")->status, Status::Ok);
    QCOMPARE(*cluster.allocate(3).find("b")->medianMs, 24);
  }

  void startsAfreshOnAnotherKindOfDevice() {
    Cluster cluster;
    cluster.allocate(1, 3, 2);
    cluster.fresh.environment.set(env::device_name, "A100");
    QCOMPARE(*cluster.allocate(3).find("b")->medianMs, 24);
    QCOMPARE(*ResultFolder(cluster.scratch.path() / "earlier/1").load().find("b")->medianMs, 8);
  }

  void takesAHostOnlyFromTheUser() {
    Cluster cluster;
    cluster.fresh.environment.set(env::host, "theirs");
    cluster.allocate(1, 3, 2);
    const ResultFolder folder(cluster.scratch.path());
    CHECK_TEXT(errorCode([&] { placementForResuming(folder, {}); }), "usage");
    CHECK_TEXT(placementForResuming(folder, {"mine"}).host, "mine");

    Submission submission{folder.path(), {"login", "py", SlurmOptions{"p", "a", "h100:2", "2h", 2, {"--mem=1G"}}}, "n"};
    storeSubmission(submission);
    QVERIFY(placementForResuming(folder, {"mine"}) == submission.placement);
    CHECK_TEXT(errorCode([&] { requireNotAwaited(folder.path() / "."); }), "folder_in_use");
    submission.awaited = false;
    storeSubmission(submission);
    CHECK_TEXT(placementForResuming(folder, {"mine"}).host, "mine");
    CHECK_TEXT(placementForResuming(folder, {}).host, "login");
  }

  void refusesWhatSshOrSbatchCouldTakeForSomethingElse() {
    for (const char* host : {"box", "me@10.0.0.1", "me@corp@gate.example", "ssh://me@box:22", "fe80::1"})
      CHECK_TEXT(refusalOf({host}), "");
    for (const char* host : {"-oProxyCommand=x", "me@-x", "a b", "$(x)", "`x`", "a;b", "a\nb", "a'b", "%d"})
      CHECK_TEXT(refusalOf({host}), "usage");
    CHECK_TEXT(refusalOf({"box", "python\nimport os"}), "usage");

    const auto withOption = [](const char* option) { return refusalOf({"", "", SlurmOptions{.extra = {option}}}); };
    for (const char* option : {"--mem=64G", "--exclusive", "--comment=it's $(x)", "--nodelist=a", "--wait-all-nodes=1"})
      CHECK_TEXT(withOption(option), "");
    for (const char* option : {"script.sh", "-p", "--", "--wrap=x", "--wra=x", "--array=1-9", "--output=x", "--mem 1"})
      CHECK_TEXT(withOption(option), "usage");
    for (const char* gpus : {"x", "-1", "h100:", "a:b:1", "a,b:1"})
      CHECK_TEXT(refusalOf({"", "", SlurmOptions{.gpus = gpus}}), "usage");
  }

  void readsTimesAsSlurmDoes() {
    const std::pair<const char*, double> cases[] = {{"90", 5400},      {"1:30", 90},      {"1:30:00", 5400},
                                                    {"2-12", 216'000}, {"1-0:1", 86'460}, {"1-00:00:01", 86'401},
                                                    {"1h30m", 5400},   {"UNLIMITED", 0},  {"", 0},
                                                    {"0", 0},          {"1:2-3", 0},      {"1:2:3:4", 0}};
    for (const auto& [text, seconds] : cases) QCOMPARE(parseSlurmTime(text).value_or(0), seconds);
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::ResumptionTest)
#include "resumption_test.moc"
