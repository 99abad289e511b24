#include "profiling/host/slurm/slurm_machine.h"

#include <fmt/core.h>

#include "core/document/edit.h"
#include "core/results/history.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/sections/study_files.h"
#include "core/settings/study/study_edits.h"
#include "core/workflows/resumption.h"
#include "profiling/host/local/model_files.h"
#include "profiling/host/slurm/job_follower.h"
#include "profiling/host/ssh/upload_set.h"

namespace tb {
namespace {

/// Uploads tunebench, or on another architecture finds an installed one, and returns the command that starts it.
Words sendProgram(Connection& connection, const RunObserver& observer) {
  const std::string& architecture = connection.fact("architecture");
  if (architecture == ourArchitecture()) {
    UploadSet parcel = runnerParcel(connection);
    addProgram(parcel);
    return programCommand(send(connection, parcel, observer.onProgress));
  }
  if (!connection.fact("tunebench").empty()) return {connection.fact("tunebench")};
  throw Error(Error::Kind::Invalid, "other_architecture",
              fmt::format("{} is {}, so this program, which is for {}, cannot run in its jobs.", connection.where(),
                          architecture, ourArchitecture()),
              "Build tunebench there with the headless preset, and put it on the PATH.");
}

std::string relocatedText(const std::string& text, const Study& study, const std::string& prefix) {
  const Study there = relocated(study, prefix);
  Edits edits = chooseSource(study, *there.model, {});
  for (const StudyFile& file : studyFiles(there.conditions))
    edits.push_back(Edit::set(spelledPath(study.root, split(file.key, '.')), file.text()));
  return applyEdits(text, edits);
}

/// The placeholder result that the local folder holds until the job produces one.
RunResult nothingMeasured(const Study& study, const RunRequest& request) {
  RunResult result = describeWork(study, request);
  if (request.search) result.search = SearchRecord{request.search->exhaustive};
  for (const Candidate& candidate : study.candidates) {
    if (request.search && candidate.name != study.baseline) continue;
    result.candidates.emplace_back().name = candidate.name;
    result.candidates.back().settings = candidate.settings;
  }
  return result;
}

SlurmOptions forOneNode(SlurmOptions slurm) {
  slurm.nodes = 1;
  return slurm;
}

}  // namespace

Capabilities SlurmMachine::probe(const std::stop_token& stop) const {
  Capabilities login = RemoteMachine::probe(stop);
  if (Capabilities node = knownCapabilities(); node.probed && node.torchVersion == login.torchVersion) return node;
  login.probed = false;
  login.gpus.clear();
  return login;
}

std::vector<Check> SlurmMachine::checks(const Capabilities& probed, const std::stop_token& stop) const {
  std::vector<Check> checks = checklist(python(), probed);
  if (!probed.probed) {
    std::erase_if(checks, [](const Check& check) { return check.name == "CPU" || check.name == "GPU"; });
    checks.push_back({"Nodes", Check::State::Missing, "not seen yet, so devices are checked when a job starts"});
  }
  try {
    const auto connection = connect({}, stop);
    const Words options = allocationOptions(forOneNode(*placement().slurm), {});
    checks.push_back({"Slurm", Check::State::Ok, Slurm(*connection).rehearse(options)});
  } catch (const Error& error) {
    checks.push_back({"Slurm", Check::State::Broken, error.what(), error.remedy()});
  }
  return checks;
}

Value SlurmMachine::runModule(const Launch& launch, const std::stop_token& stop) const {
  Words srun{"srun", "--quiet", "--unbuffered", "--job-name=tunebench"};
  for (std::string& option : allocationOptions(forOneNode(*placement().slurm), {})) srun.push_back(std::move(option));
  return runModuleUnder(srun, launch, stop);
}

Submission SlurmMachine::submit(Connection& connection, const Study& study, const Words& options,
                                const RunRequest& request, const RunObserver& observer) const {
  Slurm slurm(connection);
  if (observer.onProgress) observer.onProgress({"", "submitting"});
  slurm.rehearse(options);  // a mistake shows before anything is sent or set aside
  const Words program = sendProgram(connection, observer);
  const std::string prefix = send(connection, studyParcel(study, placement().alsoSend), observer.onProgress);

  const RunResult fresh = nothingMeasured(study, request);
  const FolderLock lock(ResultFolder(request.resultFolder).path());  // later, the submission guards the folder
  requireNotAwaited(request.resultFolder);
  const auto earlier = unfinishedWork(request, fresh, study);
  if (request.resume && !earlier && observer.onNotice) observer.onNotice(kStartingAfresh);
  Submission submission{ResultFolder(request.resultFolder).path(),
                        placement(),
                        uniqueJobName(),
                        "",
                        prefix,
                        fresh.modelDigest,
                        request.search,
                        request.trusted};
  const JobOrder order{
      connection.fact("python"),
      slurm.prepare(submission.name, options, program),
      prefix + fs::current_path().string(),
      !gpusFor(*placement().slurm, study.conditions).empty() && study.conditions.get(keys::workload::device) != "cpu",
      relocatedText(request.studyText, study, prefix),
      request.trusted,
      request.search,
      earlier.value_or(fresh)};
  connection.ask("write", {{"name", submission.name + "/" + kOrderFile}, {"text", order.toText()}});
  if (!earlier) createResultFolder(study, request).save(fresh);
  rememberRun(*study.model, ResultFolder(submission.folder));

  // From here on there may be a job, so it must be on record, and Stop must wait until it can be cancelled.
  storeSubmission(submission);
  connection.watch({});
  try {
    submission.job = slurm.submit(order.sbatch);
  } catch (const Error& error) {
    if (error.code() != kSlurmRefusedCode) throw;
    slurm.cancel(submission.name);  // sbatch may time out although the job was accepted
    forgetSubmission(submission.folder);
    connection.ask("remove", {{"name", submission.name}});
    throw;
  }
  storeSubmission(submission);
  return submission;
}

RunResult SlurmMachine::run(const RunRequest& request, const RunObserver& observer, const std::stop_token& stop) const {
  auto submission = request.resume ? submissionFor(request.resultFolder) : std::nullopt;
  std::unique_ptr<Connection> connection;
  if (submission && submission->awaited) {
    connection = SlurmMachine(submission->placement, terminal()).connect(observer.onProgress, stop);
  } else {
    requireNotAwaited(request.resultFolder);
    const Study study = readRunnableStudy(request, knownCapabilities());
    const Words options = allocationOptions(*placement().slurm, study.conditions);
    connection = connect(observer.onProgress, stop);
    submission = submit(*connection, study, options, request, observer);
    if (observer.onNotice) observer.onNotice(fmt::format("Submitted as Slurm job {}.", submission->job));
  }
  try {
    connection->watch({});
    JobFollower follower(*connection, *submission, observer);
    connection->watch(stop);
    return follower.follow(request.leave);
  } catch (const Error& error) {
    if (error.code() != kConnectionLostCode && error.code() != kSlurmSilentCode) throw;
    throw Error(error.kind(), error.code(), error.what(),
                fmt::format("The job is not affected. Pick it up with {}.", resumeCommand(submission->folder)));
  }
}

RunResult SlurmMachine::cancel(const Submission& submission, const RunObserver& observer,
                               const std::stop_token& stop) const {
  return JobFollower(*connect(observer.onProgress, stop), submission, observer).cancel();
}

std::string SlurmMachine::queueState(const Submission& submission, const std::stop_token& stop) const {
  const auto connection = connect({}, stop);
  for (const QueuedJob& job : Slurm(*connection).jobs(submission.name)) {
    if (!job.hasEnded()) return job.describe();
  }
  return {};
}

}  // namespace tb
