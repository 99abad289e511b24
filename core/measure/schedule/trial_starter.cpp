#include "core/measure/schedule/trial_starter.h"

#include "core/measure/findings/compile_findings.h"

namespace tb {

std::unique_ptr<Trial> TrialStarter::start(std::size_t index, Purpose purpose, const char* shownPhase) const {
  return start(index, {record_[index].settings, purpose, needsNewInputs(index)}, shownPhase);
}

std::unique_ptr<Trial> TrialStarter::startAt(std::size_t index, std::int64_t batchSize) const {
  return start(index, {record_[index].settings, Purpose::Timing, false, batchSize}, "sweeping");
}

std::unique_ptr<Trial> TrialStarter::startPlain() const {
  return start(baseline_, TrialSpec(), "checking");
}

std::unique_ptr<Trial> TrialStarter::start(std::size_t index, TrialSpec spec, const char* shownPhase) const {
  CandidateResult& candidate = record_[index];
  if (candidate.log.empty()) {
    candidate.log = ResultFolder::logName(index, candidate.name);
    record_.save();  // so that the log can be followed
  }
  if (index != baseline_) spec.deadline = deadline_;
  spec.log = record_.folder().path() / candidate.log;
  spec.onPhase = [&record = record_, name = candidate.name, shownPhase](const std::string& phase) {
    record.report({name, shownPhase != nullptr ? shownPhase : phase});
  };
  return runner_.start(std::move(spec));
}

void TrialStarter::limitWarmingUp(std::optional<double> seconds) {
  using Clock = std::chrono::steady_clock;
  deadline_.reset();
  if (seconds)
    deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(*seconds));
}

/// Whether to check on unseen inputs too: needed if either side of the comparison is exported or replayed.
bool TrialStarter::needsNewInputs(std::size_t index) const {
  const auto needs = [](const CandidateResult& one) {
    return one.status != Status::Invalid && one.status != Status::Unavailable && freezesPython(one.settings);
  };
  const auto& all = record_.result().candidates;
  return index == baseline_ ? baselineNeedsNewInputs_ || std::any_of(all.begin(), all.end(), needs)
                            : needs(all[index]) || needs(all[baseline_]);
}

}  // namespace tb
