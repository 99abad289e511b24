#include "ui/state/run_state.h"

#include "core/machines/submissions.h"
#include "core/measure/schedule/time_left.h"
#include "core/results/history.h"

namespace tb::ui {

RunState::RunState(const Machine& machine) : machine_(machine) {
  ticker_.setInterval(1000);
  connect(&ticker_, &QTimer::timeout, this, &RunState::progressed);
}

RunState::~RunState() {
  leave();
}

void RunState::leave() {
  leaving_.request_stop();
}

void RunState::start(RunRequest request) {
  leave();
  leaving_ = {};
  request.leave = leaving_.get_token();
  wantedFolder_ = request.resultFolder;
  notice_.clear();
  starting_ = true;
  job_.start(
      [this, request](const std::stop_token& stop, const BackgroundTask::Post& post) {
        const auto onProgress = [&](const Progress& progress) { post([this, progress] { setProgress(progress); }); };
        const auto onResult = [&](const RunResult& result) {
          post([this, result, folder = request.resultFolder] {
            result_ = result;
            folder_ = folder;
            starting_ = false;
            emit resultChanged();
          });
        };
        const auto onNotice = [&](const std::string& sentence) { post([this, sentence] { notice_ = sentence; }); };
        machine_.run(request, {onProgress, onResult, onNotice}, stop);
      },
      [this](const Error* error) {
        setProgress({});
        emit resultChanged();
        emit finished();
        if (error != nullptr) emit failed(*error);
      });
  setProgress({"", "starting"});
  emit resultChanged();
}

void RunState::stop() {
  leaving_ = std::stop_source(std::nostopstate);  // closing the window now must not save the job
  job_.requestStop();
  if (isRunning()) setProgress({"", "stopping"});
}

void RunState::show(std::optional<RunResult> result, const fs::path& folder) {
  leave();
  job_.abandon();
  result_ = std::move(result);
  folder_ = folder;
  setProgress({});
  emit resultChanged();
}

bool RunState::isSubmitted() const {
  const auto submission = isRunning() ? submissionFor(wantedFolder_) : std::nullopt;
  return submission && submission->awaited;
}

std::pair<std::string, std::string> RunState::describeStart() const {
  if (progress_.phase == kConnecting) return {"Connecting…", "ssh is connecting to " + progress_.detail + "."};
  if (progress_.phase == "sending files") return {"Sending files…", "They are kept there, so each is sent only once."};
  if (isSubmitted()) {
    return {progress_.phase == kQueued ? "Waiting in the queue…" : "The job is starting…",
            "Slurm " + sentence(progress_.detail) + " You can close the window, and pick the run up later."};
  }
  return {"Starting PyTorch…", "It is imported once, and each candidate then gets a process of its own."};
}

std::string RunState::timeLeft() const {
  return describeTimeLeft(progress_.left, static_cast<double>(progressClock_.elapsed()) / 1000);
}

void RunState::setProgress(const Progress& progress) {
  const bool newPhase = progress.phase != progress_.phase || progress.candidate != progress_.candidate;
  const bool movedInQueue = progress.phase == kQueued && progress.detail != progress_.detail;
  if (newPhase) phaseClock_.start();
  progress_ = progress;
  progressClock_.start();
  if (isRunning()) {
    ticker_.start();
  } else {
    ticker_.stop();
  }
  emit progressed();
  if (isStarting() && (newPhase || movedInQueue)) emit resultChanged();  // describeStart() stands in for the result
}

bool RunState::measuredOtherWork(const Study& study) const {
  if (!result_) return false;
  const Candidate* baseline = study.find(result_->baseline);
  if (baseline != nullptr && find(baseline->name) != nullptr && baseline->settings != find(baseline->name)->settings)
    return true;
  return !modelOrWorkloadChanges(*result_, study).empty();
}

bool RunState::isOutOfDate(const Study& study, const Candidate& candidate) const {
  const CandidateResult* measured = find(candidate.name);
  return measured != nullptr && (measured->settings != candidate.settings || measuredOtherWork(study));
}

}  // namespace tb::ui
