#include "core/results/relocation.h"

#include "core/base/error.h"
#include "core/results/history.h"
#include "core/settings/sections/module_entries.h"
#include "core/settings/sections/study_files.h"

namespace tb {
namespace {

bool isThere(const fs::path& path) {
  return isFile(path) || isFolder(path);
}

/// Finds a file for a result without madeIn: the longest suffix of its path under the folder's nearest ancestor.
fs::path nearest(const fs::path& file, const fs::path& folder) {
  for (fs::path base = folder.parent_path(); base.has_relative_path(); base = base.parent_path()) {
    for (fs::path start = "/"; const fs::path& part : file.relative_path()) {
      if (fs::path found = base / file.lexically_relative(start); isThere(found)) return found;
      start /= part;
    }
  }
  return file;
}

std::string followed(const std::string& name, const RunResult& result, const fs::path& folder) {
  const std::size_t function = name.rfind(".py:");
  const fs::path file = name.substr(0, function != std::string::npos ? function + 3 : function);
  if (!file.is_absolute()) return name;
  const fs::path moved = result.madeIn.empty() ? nearest(file, folder)
                                               : (folder / file.lexically_relative(result.madeIn)).lexically_normal();
  return isThere(moved) ? moved.string() + name.substr(file.string().size()) : name;
}

/// The Git repository around the working folder, or empty. The home folder does not count: it holds downloads too.
fs::path workingRepository() {
  for (fs::path folder = fs::current_path(); folder.has_relative_path(); folder = folder.parent_path()) {
    if (isThere(folder / ".git")) return folder == absolutePath(environmentVariable("HOME"), {}) ? fs::path() : folder;
  }
  return {};
}

bool namesCode(const std::string& model) {
  try {
    const ModelSource source = ModelSource::resolve(model, ".");
    return source.isCode() || source.kind == ModelSource::Kind::Exported;
  } catch (const Error&) {
    return false;  // nothing can be run then
  }
}

}  // namespace

RunResult withRebasedPaths(RunResult result, const ResultFolder& folder) {
  const fs::path here = absolutePath(folder.path().string(), {});
  if (result.isCommand()) {
    Command command = Command::parse(result.model, "/");
    if (!isFolder(command.folder)) command.folder = followed(command.folder.string(), result, here);
    result.model = ModelSource::of(command).absoluteName();
  }
  result.model = followed(result.model, result, here);
  for (const StudyFile& file : studyFiles(result.conditions))
    result.conditions.setAt(file.key, followed(file.text(), result, here));
  return result;
}

std::string untrustedCodeIn(const RunResult& stored, const RunResult& moved, const ResultFolder& folder) {
  if (moved.isCommand()) return "`" + moved.model + "`";
  if (wasRunHere(stored, folder)) return {};
  Words code;
  if (namesCode(moved.model)) code.push_back(moved.model);
  if (moved.conditions.isChanged(keys::workload::loss)) code.push_back(moved.conditions[keys::workload::loss].text());
  // These settings can name a compiler, and so can run any program.
  for (const std::string& key : Words{keys::torch_config, keys::compile::options}) {
    const auto namesProgram = [&](const CandidateResult& one) {
      return holdsAnywhere(one.settings, [&](const Settings& inForce) {
        return std::ranges::any_of(inForce.valueAt(key).entries(),
                                   [](const auto& entry) { return entry.second.isText() || entry.second.isList(); });
      });
    };
    if (std::ranges::any_of(moved.candidates, namesProgram)) code.push_back(std::string("what its ") + key + " names");
  }
  const fs::path repository = workingRepository();
  const auto isOwn = [&](const std::string& name) {
    return !name.starts_with('/') || absolutePath(name, {}).string().starts_with((repository / "").string());
  };
  if (!repository.empty() && isOwn(folder.path().string())) std::erase_if(code, isOwn);
  return code.empty() ? "" : listed(code, "and");
}

std::string untrustedCodeIn(const ResultFolder& folder, const std::string& studyText) {
  const Study study = readStudy(studyText, folder.path(), Capabilities::builtIn());
  RunResult planned;
  planned.model = study.model ? study.model->absoluteName() : "";
  planned.conditions = study.conditions;
  for (const Candidate& candidate : study.candidates) planned.candidates.emplace_back().settings = candidate.settings;
  return untrustedCodeIn(folder.load(), planned, folder);
}

}  // namespace tb
