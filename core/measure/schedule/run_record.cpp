#include "core/measure/schedule/run_record.h"

#include "core/base/secrets.h"
#include "core/measure/findings/compile_findings.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/findings/remedies.h"
#include "core/measure/verdict/ranking.h"

namespace tb {

void forgetConclusions(CandidateResult& candidate) {
  candidate.confirmation.reset();
  std::erase_if(candidate.findings, [](const Finding& finding) {
    return finding.code == kLostLeadCode || finding.code == kUnconfirmedCode || finding.code == kDisturbedCode ||
           finding.code == "uneven_steps";
  });
}

RunRecord::RunRecord(RunResult result, ResultFolder folder, RunObserver observer)
    : result_(std::move(result)), folder_(std::move(folder)), observer_(std::move(observer)) {}

void RunRecord::addFindings(std::size_t index, const Findings& findings) {
  Findings& known = result_.candidates[index].findings;
  for (Finding finding : findings) {
    addRemedyAndExcerpt(finding, result_.candidates[index].settings,
                        result_.environment.get(env::device).starts_with("cuda"));
    for (std::string* text : {&finding.message, &finding.details}) *text = withoutSecrets(*text);
    const auto same = [&](const Finding& other) {
      const bool samePlace = other.file == finding.file && other.line == finding.line;
      return other.code == finding.code && samePlace && (finding.line || other.message == finding.message);
    };
    const auto earlier = std::find_if(known.begin(), known.end(), same);
    if (earlier == known.end()) {
      known.push_back(finding);
    } else if (finding.weight > earlier->weight) {
      *earlier = finding;
    }
  }
}

void RunRecord::fail(std::size_t index, const TrialFailure& failure) {
  CandidateResult& candidate = result_.candidates[index];
  candidate.status = statusOf(failure);
  candidate.clearRounds();
  Finding cause = describeFailure(failure);
  if (const auto& limit = failure.evidence.recompileLimit; limit && cause.code == "recompile_limit")
    cause.details = limit->details;
  addFindings(index, {cause});
  addFindings(index, noteCompileFacts(failure.evidence));
  addFindings(index, noteDeprecatedCalls(failure.note));
  save();
}

void RunRecord::reopen(std::size_t index) {
  CandidateResult& candidate = result_.candidates[index];
  candidate.status = Status::Pending;
  candidate.clearRounds();
  forgetConclusions(candidate);
}

void RunRecord::report(Progress progress) const {
  progress.left = estimate ? estimate(progress) : TimeLeft();
  if (observer_.onProgress) observer_.onProgress(progress);
}

void RunRecord::notify(const std::string& sentence) const {
  if (observer_.onNotice) observer_.onNotice(sentence);
}

void RunRecord::show() {
  rank(result_);
  const auto now = std::chrono::steady_clock::now();
  if (!observer_.onResult || now < nextShowing_) return;
  nextShowing_ = now + std::chrono::seconds(1);
  observer_.onResult(result_);
}

void RunRecord::save() {
  nextShowing_ = {};
  show();
  folder_.save(result_);
}

}  // namespace tb
