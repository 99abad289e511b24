#include "ui/state/run_state.h"

namespace tb::ui {

RunState::RunState(const Machine& machine) : machine_(machine) {
  ticker_.setInterval(1000);
  connect(&ticker_, &QTimer::timeout, this, &RunState::progressed);
}

void RunState::start(const RunRequest& request) {
  starting_ = true;
  job_.start(
      [this, request](const std::stop_token& stop, const Job::Post& post) {
        const auto onProgress = [&](const Progress& progress) { post([this, progress] { setProgress(progress); }); };
        const auto onResult = [&](const RunResult& result) {
          post([this, result, folder = request.resultFolder] {
            result_ = result;
            folder_ = folder;
            starting_ = false;
            emit resultChanged();
          });
        };
        machine_.run(request, {onProgress, onResult}, stop);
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
  job_.requestStop();
  if (isRunning()) setProgress({"", "stopping"});
}

void RunState::show(std::optional<RunResult> result, const fs::path& folder) {
  job_.abandon();
  result_ = std::move(result);
  folder_ = folder;
  setProgress({});
  emit resultChanged();
}

void RunState::setProgress(const Progress& progress) {
  if (progress.phase != progress_.phase || progress.candidate != progress_.candidate) phaseClock_.start();
  progress_ = progress;
  if (isRunning()) {
    ticker_.start();
  } else {
    ticker_.stop();
  }
  emit progressed();
}

bool RunState::measuredOtherWork(const Study& study) const {
  if (!result_) return false;
  // A result from another machine names a model that is not here; that alone does not date it.
  if (study.model && study.model->absoluteName() != result_->model) return true;
  const Candidate* baseline = study.find(result_->baseline);
  if (baseline != nullptr && find(baseline->name) != nullptr && baseline->settings != find(baseline->name)->settings)
    return true;
  return study.conditions.toValue()["workload"] != result_->conditions.toValue()["workload"];
}

bool RunState::isOutOfDate(const Study& study, const Candidate& candidate) const {
  const CandidateResult* measured = find(candidate.name);
  return measured != nullptr && (measured->settings != candidate.settings || measuredOtherWork(study));
}

}  // namespace tb::ui
