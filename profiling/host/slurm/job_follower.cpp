#include "profiling/host/slurm/job_follower.h"

#include <fmt/core.h>

#include "core/measure/verdict/ranking.h"
#include "core/workflows/resumption.h"
#include "profiling/host/process/python_module.h"

namespace tb {
namespace {

using namespace std::chrono_literals;
using State = JobStatus::State;

constexpr auto kFileInterval = 1s;
/// Queue polling backs off to this interval, since everyone on a cluster shares its controller.
constexpr double kLongestQueueIntervalSeconds = 30;
constexpr double kMaxSilenceSeconds = 600;
constexpr double kMaxCancellingSeconds = 180;
/// How long to wait for a job's last files: NFS may serve stale contents for a minute.
constexpr double kMaxFileLagSeconds = 70;
constexpr std::size_t kMaxJobLogBytes = 16 << 20;

/// Describes a Slurm end state that justifies resubmitting, such as pre-emption; null for any other.
const char* retryReason(const std::string& state) {
  return state == "PREEMPTED"                           ? "was pre-empted"
         : state == "TIMEOUT"                           ? "reached its time limit"
         : state == "NODE_FAIL" || state == "BOOT_FAIL" ? "lost its node"
                                                        : nullptr;
}

}  // namespace

JobFollower::JobFollower(Connection& connection, Submission submission, const RunObserver& observer)
    : connection_(connection),
      submission_(std::move(submission)),
      observer_(observer),
      slurm_(connection),
      mirror_(connection, submission_),
      latestJob_(submission_.job) {}

RunResult JobFollower::follow(const std::stop_token& leave) {
  try {
    while (true) {
      if (!look()) {
        if (!isStillOurs()) return ResultFolder(submission_.folder).load();  // another follower has fetched it
        const std::string state = lastState();
        if (state == "COMPLETED") awaitLastFiles();
        const bool done = mirror_.status().state == State::Done;
        if (submitAgain(state)) continue;
        close();
        if (done || !isUnfinished(mirror_.result())) return mirror_.result();
        throw explainEnd(state);
      }
      if (leave.stop_requested()) return asRunning();
      connection_.idle(kFileInterval);
    }
  } catch (const Cancelled&) {
    return leave.stop_requested() ? asRunning() : cancel();
  }
}

RunResult JobFollower::cancel() {
  connection_.watch({});
  if (observer_.onProgress) observer_.onProgress({"", "cancelling", 0, 0, "job " + latestJob_});
  // Cancel repeatedly, as a job may just have submitted its successor.
  for (const Stopwatch clock; clock.seconds() < kMaxCancellingSeconds; connection_.idle(kFileInterval)) {
    jobs_ = slurm_.jobs(submission_.name);
    if (liveJob() == nullptr) break;
    if (liveJob()->state != "COMPLETING") slurm_.cancel(submission_.name);
  }
  mirror_.update();
  close();
  return mirror_.result();
}

bool JobFollower::look() {
  if (sinceAsked_.seconds() >= queueIntervalSeconds_) askQueue();  // first, so that an ended job's files are final
  const JobStatus before = mirror_.status();
  shown_ &= !mirror_.update();
  if (mirror_.status().state != before.state || mirror_.status().allocation != before.allocation)
    queueIntervalSeconds_ = 0;
  const QueuedJob* job = liveJob();
  if (job == nullptr) return false;
  const bool hasBegun = !mirror_.result().environment.isNull();
  if (hasBegun && !std::exchange(shown_, true) && observer_.onResult) observer_.onResult(asRunning());
  if (observer_.onProgress) observer_.onProgress(progressOf(*job));
  return true;
}

void JobFollower::askQueue() {
  try {
    jobs_ = slurm_.jobs(submission_.name);
    sinceAnswered_ = {};
    if (!jobs_.empty()) latestJob_ = jobs_.back().id;
  } catch (const Error& error) {
    if (error.code() != kSlurmSilentCode || sinceAnswered_.seconds() > kMaxSilenceSeconds) throw;
    jobs_ = {{latestJob_, "WAITING_FOR_SLURM_TO_ANSWER", "", "", ""}};
  }
  sinceAsked_ = {};
  queueIntervalSeconds_ = std::min(kLongestQueueIntervalSeconds, queueIntervalSeconds_ * 1.25 + 0.5);
}

const QueuedJob* JobFollower::liveJob() const {
  const auto found = std::ranges::find(jobs_, false, &QueuedJob::hasEnded);
  return found == jobs_.end() ? nullptr : &*found;
}

Progress JobFollower::progressOf(const QueuedJob& job) const {
  const JobStatus& status = mirror_.status();
  Progress progress{"", job.state == "RUNNING" ? "starting" : kQueued};
  if (status.job == job.id && job.state != "PENDING") {
    progress = status.state == State::Running ? status.progress : Progress{"", "ending the allocation"};
  }
  progress.detail = job.describe();
  return progress;
}

RunResult JobFollower::asRunning() const {
  RunResult result = mirror_.result();
  result.state = RunResult::State::Running;
  for (CandidateResult& candidate : result.candidates) {
    if (candidate.status == Status::Cancelled) candidate.status = Status::Pending;  // saved Pending reads as Cancelled
  }
  rank(result);
  return result;
}

bool JobFollower::isStillOurs() const {
  const auto stored = submissionFor(submission_.folder);
  return stored && stored->awaited && stored->name == submission_.name;
}

void JobFollower::awaitLastFiles() {
  const auto haveCome = [&] {
    const State state = mirror_.status().state;
    return state == State::Done ? mirror_.result().state == RunResult::State::Complete : state != State::Running;
  };
  for (const Stopwatch clock; !haveCome() && clock.seconds() < kMaxFileLagSeconds; mirror_.update())
    connection_.idle(kFileInterval);
}

std::string JobFollower::lastState() {
  if (!jobs_.empty()) return jobs_.back().state;
  if (!mirror_.status().job.empty()) latestJob_ = mirror_.status().job;
  return slurm_.lastStateOf(latestJob_);
}

bool JobFollower::submitAgain(const std::string& lastState) {
  const JobStatus& status = mirror_.status();
  const char* misfortune = retryReason(lastState);
  if (misfortune == nullptr || status.state == State::Failed || status.allocation >= kMaxAllocations) return false;
  if (lastState == "TIMEOUT" && !status.advanced) return false;  // the next would fare no better
  const auto order = connection_.read(submission_.name + "/" + kOrderFile);
  if (!order) return false;
  const std::string ended = std::exchange(latestJob_, slurm_.submit(JobOrder::fromText(*order).sbatch));
  notify(fmt::format("Job {} {}. Job {} goes on from there.", ended, misfortune, latestJob_));
  queueIntervalSeconds_ = 0;
  return true;
}

Error JobFollower::explainEnd(const std::string& lastState) const {
  const JobStatus& status = mirror_.status();
  const std::string goOn = fmt::format("What was finished is kept, and {} goes on.", resumeCommand(submission_.folder));
  if (status.state == State::Failed && status.error)
    return {Error::Kind::Invalid, status.error->code(), status.error->what(), status.error->remedy() + " " + goOn};
  if (lastState == "CANCELLED")
    return {Error::Kind::Invalid, "job_cancelled", fmt::format("Slurm job {} was cancelled.", latestJob_), goOn};
  if (lastState == "OUT_OF_MEMORY") {
    return {Error::Kind::Invalid, "job_ended", fmt::format("Slurm job {} ran out of memory.", latestJob_),
            "Ask for more, as with --slurm-arg=--mem=64G. " + goOn};
  }
  const std::string last = isFile(mirror_.logFile()) ? lastLine(readHead(mirror_.logFile(), kMaxJobLogBytes)) : "";
  const std::string cause = sentence(fmt::format(
      "Slurm job {} {}{}{}", latestJob_, status.state == State::Unknown ? "ended without starting" : "ended early",
      lastState.empty() ? "" : " (" + lastState + ")", last.empty() ? "" : ": " + elided(last, 300)));
  return {Error::Kind::Invalid, "job_ended", cause,
          status.state == State::Unknown
              ? fmt::format("Check that the nodes see {}, and have the login node's architecture.",
                            fs::path(connection_.fact("jobs")).parent_path().string())
              : goOn};
}

void JobFollower::close() {
  connection_.watch({});
  submission_.awaited = false;
  if (isStillOurs()) {
    if (isUnfinished(mirror_.result())) {
      storeSubmission(submission_);  // it says where to resume
    } else {
      forgetSubmission(submission_.folder);
    }
  }
  if (observer_.onResult) observer_.onResult(mirror_.result());
  connection_.ask("remove", {{"name", submission_.name}});
}

void JobFollower::notify(const std::string& sentence) const {
  if (observer_.onNotice) observer_.onNotice(sentence);
}

}  // namespace tb
