#include "core/model/command.h"

#include <rapidcheck.h>

#include "core/results/history.h"
#include "core/results/result_format.h"
#include "core/search/ablations.h"
#include "core/search/space.h"
#include "core/settings/study/study_edits.h"
#include "core/targets/export.h"
#include "tests/support/checks.h"

namespace tb {
namespace {

Study studyOf(const std::string& text, const fs::path& folder = "/") {
  return readStudy(text, folder, Capabilities::builtIn());
}

std::string blockerOf(const std::string& text) {
  return studyOf(text).blocker.value_or(Diagnostic()).code;
}

}  // namespace

class CommandTest : public QObject {
  Q_OBJECT

 private slots:
  void anyWordsSurviveTheirText() {
    QVERIFY(rc::check([] {
      const auto word = rc::gen::container<std::string>(rc::gen::elementOf(std::string("a '\"\\$&;~/=\n[,")));
      Words words = *rc::gen::container<Words>(word);
      words.insert(words.begin(), "python");
      const ModelSource source = ModelSource::of({words, "/it's a && folder"});
      RC_ASSERT(ModelSource::resolve(source.absoluteName(), "/") == source);
      RC_ASSERT(studyOf(newStudyText(source, "/", false)).model == source);
    }));
  }

  void aCommandIsReadAsPeopleWriteIt() {
    const Words wanted{"python", "train.py", "--lr", "1e-3", "--tag", "010", "--amp", "no"};
    for (const char* written :
         {"[python, train.py, --lr, 1e-3, --tag, 010, --amp, no]",
          "python  train.py --lr 1e-3 --tag '010' --amp \"no\"", "[python train.py --lr 1e-3 --tag 010 --amp no]",
          "|\n  python train.py \\\n    --lr 1e-3 --tag 010 --amp no\n"})
      QCOMPARE(studyOf(std::string("command: ") + written).model.value_or(ModelSource()).words, wanted);
    const Command typed = Command::parse("cd /tmp && A=1 torchrun -m jobs.train", "/");
    QCOMPARE(typed.words, (Words{"env", "A=1", "torchrun", "-m", "jobs.train"}));
    CHECK_TEXT(typed.folder.string() + " " + typed.shortName(), "/tmp jobs.train");
    for (const char* written : {"python a.py | tee log", "python a.py $ARGS", "python 'a.py", "[]", "[python, {a: b}]"})
      CHECK_TEXT(blockerOf(std::string("command: ") + written), "bad_command");
    CHECK_TEXT(blockerOf("command: [python]\nmodel: a/b"), "bad_command");
    CHECK_TEXT(blockerOf("model: cd / && python a.py"), "bad_command");
  }

  void aStudyThatIsSavedElsewhereRunsInTheSameFolder() {
    const std::string text = "command: [python, train.py]\n";
    const Study study = studyOf(text, "/usr");
    QVERIFY(studyOf(applyEdits(text, prepareForSaving(study, "/usr/lib")), "/usr/lib").model == study.model);
  }

  void aResultStoresNoCredential() {
    const std::string hash = "0123456789abcdef0123456789abcdef01234567";
    const std::string harmless = "python a.py --max-token 4096 --pad_token '<|endoftext|>' --revision " + hash;
    const Command command =
        Command::parse(harmless + " --hub-token plain-words --db=sql://me:pw@host wandb.api_key=" + hash, "/");
    CHECK_TEXT(command.masked().text(), harmless + " --hub-token '•••' '--db=sql://•••@host' 'wandb.api_key=•••'");
    QVERIFY(command.secrets() == (Words{"plain-words", "me:pw", hash}));
    CHECK_TEXT(errorCode([&] { command.masked().requireWhole(); }), "masked_command");

    const Study study = studyOf(newStudyText(ModelSource::of(command), "/", false));
    RunResult result;
    result.model = ModelSource::of(command).stored().absoluteName();
    QVERIFY(modelOrWorkloadChanges(result, study).empty());
  }

  void keysThatCannotActAreRefused() {
    CHECK_TEXT(blockerOf("command: [python]\nworkload: {batch_size: 8}"), "not_for_this_model");
    CHECK_TEXT(blockerOf("model: a/b\nworkload: {step: net}"), "not_for_this_model");
    CHECK_TEXT(studyOf("command: [python]\ncandidates: {a: {runtime: aoti}}").diagnostics.at(0).code,
               "not_for_commands");
    CHECK_TEXT(studyOf("model: a/b\ncandidates: {a: {data: {workers: 2}}}").diagnostics.at(0).code,
               "only_for_commands");
    QVERIFY(studyOf("command: [python]\ncandidates: {a: {compile: {fullgraph: true}}}").diagnostics.empty());
  }

  void whatTurnsASettingOffReachesTheResultAndTheExport() {
    const Study study =
        studyOf("command: [python, a.py]\ncandidates: {script: {}, off: {precision: {autocast: null}}}");
    const Settings& off = study.candidates.at(1).settings;
    QVERIFY(off != study.candidates.at(0).settings);
    QVERIFY(ablationsOf(off, {}).at(0).settings == Settings());
    CHECK_TEXT(labelOf(off, searchSpace(study, {}, Capabilities::builtIn(), false)), "no-autocast");

    RunResult result;
    result.model = study.model.value_or(ModelSource()).absoluteName();
    result.baseline = "off";
    result.conditions.set(keys::workload::task, "training");  // as it was found
    result.candidates.emplace_back().name = "off";
    result.candidates.back().settings = off;
    result = resultFromValue(toValue(result));
    QVERIFY(modelOrWorkloadChanges(result, study).empty());
    QVERIFY(studyOf(studyTextOf(result, {result.candidates.data()})).candidates.at(0).settings == off);

    // The file's own false would turn the script's compiling off, which was not measured.
    const Export made =
        exportInto(chooseForScript(off, {}), ownTarget(), "compile: {enabled: false}\n", {Capabilities::builtIn()});
    QVERIFY(made.file.root.findPath({"precision", "autocast"}) != nullptr);
    QVERIFY(made.file.root.findPath({"compile", "enabled"}) == nullptr);
  }
};

}  // namespace tb

QTEST_GUILESS_MAIN(tb::CommandTest)
#include "command_test.moc"
