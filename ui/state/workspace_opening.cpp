// The part of Workspace that turns each kind of file into something to show. Each function reads all that can fail
// before it replaces anything.

#include "core/base/installation.h"
#include "core/document/parse.h"
#include "core/document/yaml.h"
#include "core/targets/job_study.h"
#include "core/workflows/file_kind.h"
#include "ui/base/strings.h"
#include "ui/state/drafts.h"
#include "ui/state/workspace.h"

namespace tb::ui {
namespace {

/// Rebuilds a study's text from a result.json that has been separated from its folder.
std::string studyTextOf(const RunResult& result) {
  Study study;
  study.root.set("model", result.model);
  if (result.isCommand()) study.model = ModelSource::resolve(result.model, "/");
  study.conditions = result.conditions;
  study.baseline = result.baseline;
  for (const CandidateResult& candidate : result.candidates)
    study.candidates.push_back({candidate.name, candidate.settings});
  return toYaml(study.toValue());
}

}  // namespace

bool Workspace::open(const std::string& argument) {
  return attempt([&] {
    Page page = Page::Timeline;
    switch (kindOfFile(argument)) {
      case FileKind::Model: page = openModel(argument); break;
      case FileKind::Document: page = openDocument(fs::absolute(argument)); break;
      case FileKind::Result: page = openResult(argument); break;
      case FileKind::Trace:
        traces.show({}, false);  // the file may have changed since it was last read
        openedTrace_ = fs::absolute(argument);
        chooseTraces();
    }
    emit opened(
        qs(isFile(argument) || isFolder(argument) ? fs::absolute(argument).lexically_normal().string() : argument));
    emit pageWanted(page);
  });
}

bool Workspace::openCommand(const std::string& typed, const fs::path& folder) {
  std::string name;
  return attempt([&] { name = Command::parse(typed, folder).textWithFolder(); }) && open(name);
}

void Workspace::openExample() {
  attempt([&] {
    // As a study without a file, so that saving cannot change the installation.
    const fs::path folder = sharedFolder() / "examples";
    openStudy(TextFile::read(folder / "tiny_gpt.yaml"), {}, folder);
    model.load(study());
    emit opened({});
    emit pageWanted(Page::Model);
  });
}

std::optional<Draft> Workspace::draft() const {
  if (!document.isModified() && !job.isModified()) return std::nullopt;
  return Draft{job.isModified() ? job.name() : name(),
               document.folder(),
               {document.path(), document.typedText()},
               {job.path(), job.typedText()}};
}

bool Workspace::restore(const Draft& draft) {
  return attempt([&] {
    const auto onDisk = [](const fs::path& path) { return isFile(path) ? TextFile::read(path) : TextFile(); };
    TextFile jobFile = onDisk(draft.job.path);
    openStudy(onDisk(draft.study.path), draft.study.path, draft.folder);
    document.replace(draft.study.text);
    if (!draft.job.path.empty()) {
      job.load(std::move(jobFile), draft.job.path, detectTarget(draft.job.text));
      job.replace(draft.job.text);
    }
    emit opened(qs(draft.study.path.string()));
    emit pageWanted(Page::Settings);
  });
}

void Workspace::openStudy(TextFile file, const fs::path& path, const fs::path& folder) {
  openedTrace_.clear();
  studyFromJob_.clear();
  unconfirmed_.reset();
  job.close();
  model.clear();
  run.show({}, {});
  selected_.clear();
  selectedIndex_ = 0;
  document.load(std::move(file), path, folder);
}

Page Workspace::openModel(const std::string& argument) {
  const ModelSource source = ModelSource::resolve(argument, fs::current_path());
  const fs::path folder = source.isCommand() ? fs::path(source.location)
                          : source.isLocal() ? fs::path(source.location).parent_path()
                                             : fs::current_path();
  openStudy({newStudyText(source, folder, !document.capabilities().gpus.empty())}, {}, folder);
  model.load(study());
  return Page::Model;
}

Page Workspace::openDocument(const fs::path& path) {
  TextFile file = TextFile::read(path);
  if (const Target& target = detectTarget(file.text); !target.isOurs()) return openJob(std::move(file), path, target);
  const Document parsed = parseDocument(file.text);
  if (!parsed.root.isMap() || isStudy(parsed.root)) {
    openStudy(std::move(file), path, path.parent_path());
    return Page::Settings;
  }
  // Settings become a candidate of a new study, which still needs a model.
  const std::string name = path.stem() == "eager" ? "imported" : path.stem().string();
  Value settings = parsed.root;
  if (settings["version"] == Value(kSettingsVersion)) settings.erasePath({"version"});
  const Value candidates = Value::map({{"eager", Value::map()}, {name, settings}});
  openStudy(
      {toYaml(Value::map(
          {{"version", kSettingsVersion}, {"model", Value()}, {"baseline", "eager"}, {"candidates", candidates}}))},
      {}, path.parent_path());
  select(name);
  return Page::Settings;
}

Page Workspace::openJob(TextFile file, const fs::path& path, const Target& target) {
  const fs::path folder = path.parent_path();
  const JobContext context{.capabilities = document.capabilities(), .folder = folder, .fileName = path.filename()};
  const std::string text = studyTextFor(readJob(file.text, &target, context));
  openStudy({text}, {}, folder);
  studyFromJob_ = text;
  job.load(std::move(file), path, target);
  return Page::Settings;
}

Page Workspace::openResult(const fs::path& path) {
  const ResultFolder folder(path);
  const RunResult result = folder.load();
  // As a study without a file: the copy in the folder is the record of what was run.
  openStudy(isFile(folder.studyFile()) ? TextFile::read(folder.studyFile()) : TextFile{studyTextOf(result)}, {},
            folder.path());
  if (study().isCommand()) unconfirmed_ = study().model;
  run.show(result, folder.path());
  select(result.winner.value_or(result.baseline));
  return Page::Compare;
}

}  // namespace tb::ui
