#include "profiling/host/slurm/job_mirror.h"

#include "core/document/json.h"
#include "core/document/text_file.h"
#include "core/results/history.h"
#include "core/results/result_format.h"
#include "profiling/host/local/probe_cache.h"
#include "profiling/host/ssh/remote_machine.h"

namespace tb {

JobMirror::JobMirror(Connection& connection, const Submission& submission)
    : connection_(connection), submission_(submission) {
  makeFolder(logFile().parent_path());
  if (isFile(submission.folder / "result.json")) {
    result_ = ResultFolder(submission.folder).load();
  } else if (const auto order = connection.read(submission.name + "/" + kOrderFile)) {  // the folder was deleted
    result_ = JobOrder::fromText(*order).start;
  }
}

bool JobMirror::hasChanged(const std::string& name) const {
  const auto listed = listed_.find(name);
  const auto copied = copied_.find(name);
  return listed != listed_.end() && (copied == copied_.end() || copied->second != listed->second);
}

std::optional<std::string> JobMirror::readIfChanged(const std::string& name) {
  if (!hasChanged(name)) return std::nullopt;
  auto text = connection_.read(submission_.name + "/" + name);
  if (!text) return std::nullopt;
  copied_[name] = listed_[name];
  return withoutPrefix(std::move(*text), submission_.sentTo);
}

bool JobMirror::update() {
  listed_ = connection_.stamps(submission_.name);
  if (const auto text = readIfChanged(kStatusFile)) status_ = JobStatus::fromText(*text);
  if (const auto probe = parseJson(readIfChanged(kProbeFile).value_or(""))) storeProbe(submission_.placement, *probe);
  const std::string name = std::string(kJobResultFolder) + "/result.json";
  const auto value = parseJson(readIfChanged(name).value_or(""));
  if (!value) {
    copyLogsAndTraces();
    return false;
  }
  const std::string stamp = std::exchange(copied_[name], "");  // so that an interrupted copy is repeated
  takeResult(*value);
  copied_[name] = stamp;
  return true;
}

void JobMirror::copyLogsAndTraces() {
  if (const auto text = readIfChanged("slurm.log")) writeFile(logFile(), *text);
  for (const auto& [name, stamp] : listed_) {
    const fs::path member = fs::path(name).lexically_relative(kJobResultFolder);
    if (member.empty() || member.lexically_normal() != member) continue;
    if (member.parent_path() == "logs") {
      if (const auto text = readIfChanged(name)) writeFile(submission_.folder / member, *text);
    } else if (*member.begin() == "traces" && hasChanged(name)) {
      connection_.download(submission_.name + "/" + name, submission_.folder / member);
      copied_[name] = stamp;
    }
  }
}

void JobMirror::takeResult(Value value) {
  value.set("model_digest", submission_.modelDigest.empty() ? Value() : Value(submission_.modelDigest));
  value.set("made_in", absolutePath(submission_.folder.string(), {}).string());
  if (value["environment"].isMap() && !submission_.placement.host.empty())
    value.setPath({"environment", "host"}, submission_.placement.host);
  RunResult result = resultFromValue(value);
  const ResultFolder folder(submission_.folder);
  if (result.startedAt != result_.startedAt && isFile(folder.studyFile())) {  // the job had to start afresh
    const std::string study = TextFile::read(folder.studyFile()).text;
    writeFile(ResultFolder::create(folder.path()).studyFile(), study);
    copied_.clear();
  }
  result_.startedAt = result.startedAt;
  listed_ = connection_.stamps(submission_.name);  // list again, to include every file that this result names
  copyLogsAndTraces();
  if (result.search || !isFile(folder.studyFile())) {
    std::vector<const CandidateResult*> all;
    all.reserve(result.candidates.size());
    for (const CandidateResult& candidate : result.candidates) all.push_back(&candidate);
    writeFile(folder.studyFile(), studyTextOf(result, all));
  }
  writeFile(folder.path() / "result.json", toJson(value));
  result_ = std::move(result);
}

}  // namespace tb
