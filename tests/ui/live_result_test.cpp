#include "core/report/report.h"
#include "core/search/search.h"
#include "tests/support/scripted_runner.h"
#include "tests/support/window_driver.h"

namespace tb::ui {
namespace {

constexpr const char* kStudy = "model: org/name\ncandidates:\n  eager: {}\n  compiled: {compile: {enabled: true}}\n";

/// One wins, one is wrong, one crashes, and the others are screened out.
ScriptedRunner::Script mixedFortunes(const TrialSpec& spec) {
  const Settings& settings = spec.settings;
  return {.stepMs = settings.compiles() ? 5. : 10. + static_cast<double>(settings.changedFields().size()) * 4,
          .outputError = settings.isChanged(keys::precision::weights) ? 1. : 0.,
          .crashAtTurn = settings.get(keys::runtime) == "torchscript" ? 1 : -1};
}

/// Each state of a search that is stopped and taken up again.
std::vector<RunResult> statesOfASearch(const fs::path& path) {
  std::vector<RunResult> states;
  const RunObserver observer{{}, [&](const RunResult& now) { states.push_back(now); }};
  const Study study = readStudy(kStudy, "/", Capabilities::builtIn());
  const ResultFolder folder = ResultFolder::create(path);
  ScriptedRunner runner;
  runner.scriptFor = mixedFortunes;
  runner.cancelAtTurn = 60;
  RunResult result;
  result.model = "org/name";
  for (int start = 0; start < 2; ++start)
    result = search(study, {}, runner, {Capabilities::builtIn()}, result, folder, observer);
  return states;
}

}  // namespace

class LiveResultTest : public QObject {
  Q_OBJECT

 private slots:
  /// A kill can leave any of them on disk, too.
  void everyStateOfASearchCanBeShownAndReported() {
    WindowDriver driver;
    driver.workspace.open(driver.scratch.write("study.yaml", kStudy).string());
    const fs::path folder = driver.scratch.path() / "result";
    for (const RunResult& state : statesOfASearch(folder)) {
      QVERIFY(contains(htmlReport(state), "eager") && contains(markdownReport(state), "eager"));
      driver.workspace.run.show(state, folder);
      for (const Page page : {Page::Diagnostics, Page::Export, Page::Compare}) {
        emit driver.workspace.pageWanted(page);
        QCoreApplication::processEvents();
      }
    }
    QVERIFY(driver.shows("compiled is 2.00× as fast as eager"));
  }
};

}  // namespace tb::ui

QTEST_MAIN(tb::ui::LiveResultTest)
#include "live_result_test.moc"
