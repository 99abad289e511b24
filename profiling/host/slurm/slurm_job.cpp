#include "profiling/host/slurm/slurm_job.h"

#include <condition_variable>
#include <thread>

#include <fmt/core.h>

#include "core/base/units.h"
#include "core/document/json.h"
#include "core/measure/verdict/turns.h"
#include "core/workflows/resumption.h"
#include "profiling/host/local/local_machine.h"
#include "profiling/host/slurm/slurm_commands.h"
#include "profiling/host/slurm/slurm_order.h"

namespace tb {
namespace {

using State = JobStatus::State;

constexpr std::size_t kMaxOrderBytes = std::size_t{256} << 20;
/// Bounds on the time reserved before the limit, for saving and for submitting the next job.
constexpr double kMinMarginSeconds = 10;
constexpr double kMaxMarginSeconds = 120;
/// The most warming up that a pre-emption should be able to waste.
constexpr double kLongestGroupSeconds = 600;
/// The share of an allocation that a search may use, since it keeps to its budget only roughly.
constexpr double kSearchShare = 0.8;
constexpr double kStatusIntervalSeconds = 2;

class Node : public LocalMachine {
 public:
  Node(const JobOrder& order, fs::path folder, std::int64_t allocation, double seconds)
      : LocalMachine(order.python),
        wantsGpus_(order.wantsGpus),
        folder_(std::move(folder)),
        allocation_(allocation),
        seconds_(seconds) {}

 private:
  void remember(const Value& probe) const override { writeFile(folder_ / kProbeFile, toJsonLine(probe)); }

  Site site(const std::string& device) const override {
    const std::string nodes = environmentVariable("SLURM_JOB_NODELIST");
    if (wantsGpus_ && device == "cpu") {
      throw Error(Error::Kind::Invalid, "no_such_device",
                  fmt::format("The job has GPUs on {}, but PyTorch cannot see them.", nodes),
                  "Name an interpreter with a CUDA build of torch that suits the driver, or set the device to cpu.");
    }
    const Value slurm = Value::map({{"job", environmentVariable("SLURM_JOB_ID")},
                                    {"partition", environmentVariable("SLURM_JOB_PARTITION")},
                                    {"nodes", nodes},
                                    {"allocation", allocation_}});
    return {{{env::slurm, slurm}}, std::min(kLongestGroupSeconds, seconds_ / 4)};
  }

  bool wantsGpus_;
  fs::path folder_;
  std::int64_t allocation_;
  double seconds_;
};

/// Counts the finished pieces of work that a resumed run will not repeat.
std::size_t progressOf(const RunResult& result) {
  std::size_t steps = 0;
  for (const CandidateResult& one : result.candidates) {
    if (one.name == result.baseline || !isSettled(one)) continue;
    steps += 1 + (!result.search && !one.trace.empty() ? 1 : 0) + (!result.search && one.confirmation ? 1 : 0);
  }
  return steps;
}

class SlurmJob {
 public:
  SlurmJob(fs::path folder, std::stop_token stop) : folder_(std::move(folder)), stop_(std::move(stop)) {
    if (isFile(folder_ / kStatusFile)) status_ = JobStatus::fromText(readFile(folder_ / kStatusFile, kMaxOrderBytes));
  }

  bool run() {
    if (status_.state == State::Done) return true;  // it was requeued in its last moment
    status_ = {State::Running, environmentVariable("SLURM_JOB_ID"), status_.allocation + 1, {"", "starting"}};
    publish();
    try {
      order_ = JobOrder::fromText(readFile(folder_ / kOrderFile, kMaxOrderBytes));
      status_.state = work();
      publish();
      if (status_.state == State::HandedOver) withSlurm([&](Slurm& slurm) { slurm.submit(order_.sbatch); });
    } catch (const Error& error) {
      // Slurm's signal may reach the runner just before it reaches us.
      status_.state = waitForStop(stop_, 1) ? State::Interrupted : State::Failed;
      status_.error = error;
      publish();
    }
    return status_.state == State::Done || status_.state == State::HandedOver;
  }

 private:
  static bool waitForStop(const std::stop_token& stop, double seconds) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any().wait_for(lock, stop, std::chrono::duration<double>(seconds), [] { return false; });
    return stop.stop_requested();
  }

  void publish() {
    writeFile(folder_ / kStatusFile, status_.toText());
    sincePublished_ = {};
  }

  void withSlurm(const std::function<void(Slurm&)>& action) const {
    Connection connection({"", order_.python, SlurmOptions()}, Connection::Terminal::None, {});
    Slurm slurm(connection);
    action(slurm);
  }

  /// The seconds left for measuring. Slurm is asked, since the limit may be the partition's.
  double usableSeconds() const {
    constexpr double kYear = 365 * 86'400;
    std::optional<double> left;
    try {
      withSlurm([&](Slurm& slurm) { left = slurm.secondsLeft(status_.job); });
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): then Slurm ends the job, and its follower submits anew
    }
    return left ? *left - std::clamp(*left / 20, kMinMarginSeconds, kMaxMarginSeconds) : kYear;
  }

  /// Loads the job's result, or creates it from the order's with this node's paths. The submitter has validated that.
  RunResult resultSoFar(const RunRequest& request) const {
    if (isFile(request.resultFolder / "result.json")) return ResultFolder(request.resultFolder).load();
    const RunResult here = describeWork(readRunnableStudy(request, Capabilities::builtIn()), request);
    RunResult result = order_.start;
    result.model = here.model;
    result.modelDigest = here.modelDigest;
    result.conditions = here.conditions;
    for (const char* part : {"logs", "traces"}) makeFolder(request.resultFolder / part);
    ResultFolder(request.resultFolder).save(result);
    return result;
  }

  State work() {
    makeFolder(order_.workingFolder);
    fs::current_path(order_.workingFolder);
    RunRequest request{order_.studyText, "/", folder_ / kJobResultFolder, order_.trusted, order_.start.objective,
                       order_.search,    true};
    const RunResult before = resultSoFar(request);
    if (!isUnfinished(before)) return State::Done;
    const double seconds = usableSeconds();
    bool budgetEndsHere = true;
    if (request.search) {
      const double spent = before.search->spentSeconds - order_.start.search->spentSeconds;
      const double left = std::max(request.search->budgetSeconds - spent, request.search->budgetSeconds / 10);
      budgetEndsHere = left <= seconds * kSearchShare;
      request.search->budgetSeconds = std::min(left, seconds * kSearchShare);
    }

    const RunResult after = measure(request, seconds).value_or(before);
    const bool complete = after.state == RunResult::State::Complete;
    const bool startedAfresh = after.startedAt != before.startedAt;
    status_.advanced = progressOf(after) > (startedAfresh ? 0 : progressOf(before));
    const std::optional<Error> obstacle = obstacleToGoingOn(startedAfresh, seconds);
    if (complete && (!after.succeeded() || !isUnfinished(after) || budgetEndsHere || obstacle)) return State::Done;
    if (stop_.stop_requested()) return State::Interrupted;
    if (obstacle) throw Error(*obstacle);
    return State::HandedOver;
  }

  /// Why no further allocation should be requested, as when this one made no progress; empty if one should.
  std::optional<Error> obstacleToGoingOn(bool startedAfresh, double seconds) const {
    constexpr const char* kLonger = "Give it a longer time limit with --time.";
    if (startedAfresh && status_.allocation > 1) {
      return Error(Error::Kind::Invalid, "nodes_differ",
                   fmt::format("Job {} had to start afresh on another kind of node, and ran out of time.", status_.job),
                   "Keep to one kind, with --gpus TYPE:N or --slurm-arg=--constraint=NAME.");
    }
    if (!status_.advanced) {
      return Error(Error::Kind::Invalid, "time_limit",
                   fmt::format("Job {} ran out of time after {}, with nothing more finished.", status_.job,
                               formatClock(seconds)),
                   kLonger);
    }
    if (status_.allocation < kMaxAllocations) return std::nullopt;
    return Error(Error::Kind::Invalid, "time_limit",
                 fmt::format("The run is unfinished after {} allocations.", kMaxAllocations), kLonger);
  }

  /// Runs the request for at most `seconds`. Empty if it was stopped before there was a result.
  std::optional<RunResult> measure(const RunRequest& request, double seconds) {
    std::stop_source ending;
    const std::stop_callback onSignal(stop_, [&] { ending.request_stop(); });
    const std::jthread alarm([&](const std::stop_token& done) {
      if (!waitForStop(done, seconds)) ending.request_stop();
    });
    const auto onProgress = [&](const Progress& progress) {
      const bool newPhase =
          progress.phase != status_.progress.phase || progress.candidate != status_.progress.candidate;
      status_.progress = progress;
      if (newPhase || sincePublished_.seconds() > kStatusIntervalSeconds) publish();
    };
    try {
      return Node(order_, folder_, status_.allocation, seconds).run(request, {onProgress, {}}, ending.get_token());
    } catch (const Cancelled&) {
      return std::nullopt;
    }
  }

  fs::path folder_;
  std::stop_token stop_;
  JobOrder order_;
  JobStatus status_;
  Stopwatch sincePublished_;
};

}  // namespace

bool runSlurmJob(const fs::path& folder, const std::stop_token& stop) {
  return SlurmJob(fs::absolute(folder), stop).run();
}

}  // namespace tb
