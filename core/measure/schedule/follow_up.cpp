#include "core/measure/schedule/follow_up.h"

#include "core/base/error.h"
#include "core/hardware/peaks.h"
#include "core/measure/facts/matmul_shares.h"
#include "core/measure/facts/rates.h"
#include "core/measure/findings/failure_findings.h"
#include "core/measure/findings/gpu_findings.h"
#include "core/measure/verdict/job_speedup.h"
#include "core/measure/verdict/statistics.h"
#include "core/settings/study/rank_rules.h"
#include "core/trace/import/read_trace.h"

namespace tb {
namespace {

constexpr int kTracedSteps = 3;
constexpr double kLongStepMs = 100;

Finding noteFallback(const std::string& cause) {
  return {Finding::Weight::Note, "tracer_fallback", "The trace is torch.profiler's. " + cause,
          "`tunebench doctor --self-test` tests the collector."};
}

/// Whether these settings run the same operators as PyTorch's defaults, apart from dtypes and the optimizer.
bool isPlainEnough(const Settings& settings) {
  return !settings.compiles() && std::ranges::all_of(settings.changedFields(), [](const Field* field) {
    return field->section() == "compile" || field->key == keys::training::optimizer ||
           (field->section() == "precision" && field->key != keys::precision::quantization);
  });
}

}  // namespace

/// One generate() is already many passes, and one long step shows why a candidate is far slower.
int FollowUp::tracedSteps(std::size_t index) const {
  const RunResult& result = record_.result();
  const bool isCostly = record_[index].medianMs > kLongStepMs && isFarSlower(record_[index], result.objective.goal);
  return result.conditions.generating() || (isCostly && result.script.isNull()) ? 1 : kTracedSteps;
}

std::string FollowUp::traceName(std::size_t index) const {
  std::string name = ResultFolder::traceName(index, record_[index].name);
  if (rankCount(record_.result().conditions) > 1) name.erase(name.find('.'));  // a folder
  return name;
}

TraceFacts FollowUp::traceWith(Purpose tracer, std::size_t index, const std::string& name) {
  auto trial = starter_.start(index, tracer, "tracing");
  trial->warmUp();
  TraceFacts facts = trial->trace(tracedSteps(index), record_.folder().path() / name);
  record_[index].trace = name;
  if (index == baseline_ && isPlainEnough(record_[index].settings)) survey(std::move(trial));  // it saves a load
  return facts;
}

bool FollowUp::tracesApart() const {
  return environment_.onGpu || rankCount(record_.result().conditions) > 1;
}

void FollowUp::traceAll() {
  std::vector<std::size_t> order{baseline_};  // first, as the others' attention kernels are compared with its own
  for (std::size_t index = 0; index < record_.result().candidates.size(); ++index) {
    if (index != baseline_) order.push_back(index);
  }
  for (const std::size_t index : order) {
    const CandidateResult& candidate = record_[index];
    if (candidate.status == Status::Ok && !candidate.wasOnlyScreened() && candidate.trace.empty()) trace(index);
  }
}

void FollowUp::trace(std::size_t index) {
  CandidateResult& candidate = record_[index];
  const std::string name = traceName(index);
  std::string cause = "Our collector saw no kernels.";
  try {
    const TraceFacts facts = traceWith(Purpose::Tracing, index, name);
    if (!environment_.onGpu || facts.kernels > 0) return take(index, facts);
  } catch (const TrialFailure& failure) {
    cause = describeFailure(failure).message;
  }
  try {
    const TraceFacts facts = traceWith(Purpose::Profiling, index, name);
    record_.addFindings(index, {noteFallback(cause)});
    take(index, facts);
  } catch (const TrialFailure& failure) {
    Finding finding = describeFailure(failure);
    finding.weight = Finding::Weight::Note;
    finding.code = "trace_failed";
    finding.message.insert(0, candidate.trace.empty() ? "There is no trace. " : "The trace has no kernels. ");
    record_.addFindings(index, {finding});
    take(index, {});
  }
}

void FollowUp::take(std::size_t index, const TraceFacts& facts) {
  CandidateResult& candidate = record_[index];
  if (!candidate.trace.empty()) candidate.tracer = facts.tracer;
  const bool sawTheDevice = !environment_.onGpu || facts.kernels > 0;
  candidate.ran = {facts.attentionKernels, facts.matmulDtypes, sawTheDevice ? facts.graphLaunches : std::nullopt,
                   facts.graphShare, matmulShares(facts.kernelUs)};
  // Only kernels' names show TF32, and a replayed graph runs no operators.
  if (const Words named = knownDtypes(candidate.ran.matmulShares); !named.empty()) candidate.ran.matmulDtypes = named;
  if (!candidate.peakMemoryBytes) candidate.peakMemoryBytes = facts.peakMemoryBytes;
  if (!candidate.trace.empty() && !facts.stepsMs.empty() && candidate.medianMs) {  // traced steps synchronize
    candidate.traceOverhead = median(facts.stepsMs) / candidate.latencyMs.value_or(*candidate.medianMs) - 1;
  }
  for (const std::string& notice : facts.notices) {
    record_.addFindings(index, {{Finding::Weight::Note, "trace_incomplete", notice}});
  }
  record_.addFindings(index, findOtherAttention(candidate.settings, facts));
  record_.addFindings(index, findUnusedPrecision(candidate.settings, candidate.ran));
  record_.addFindings(index, noteLostAttentionKernel(candidate, record_[baseline_]));
  record_.addFindings(index, findUnreplayedGraphs(candidate.settings, facts, environment_));
  record_.save();
}

void FollowUp::profileBrieflyAt(std::size_t index, Trial& trial) {
  const bool isOneRank = rankCount(record_.result().conditions) == 1;
  const bool keeps = !tracesApart();
  const bool writes = keeps || (isOneRank && index == baseline_ && record_[index].trace.empty());  // for its findings
  record_.save();  // computes the median that take() needs
  try {
    const std::string name = traceName(index);
    const TraceFacts facts =
        writes ? trial.trace(tracedSteps(index), record_.folder().path() / name) : trial.profileBriefly();
    if (facts.tracer.empty() || (environment_.onGpu && facts.kernels <= 0)) return;
    if (keeps) record_[index].trace = name;
    take(index, facts);
  } catch (const TrialFailure&) {  // NOLINT(bugprone-empty-catch): traceAll() tries again
  }
}

std::vector<TraceFinding> FollowUp::baselineFindings() const {
  try {
    const Trace trace = readTrace(record_.folder().path() / traceName(baseline_));
    return findingsOf(trace, summarize(trace, Scope::medianStep(trace)));
  } catch (const Error&) {
    return {};  // a search does without
  }
}

std::vector<std::size_t> FollowUp::capturingCandidates() const {
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < record_.result().candidates.size(); ++index) {
    const CandidateResult& candidate = record_[index];
    if (candidate.status != Status::Invalid && asksForCudaGraphs(candidate.settings, environment_.capabilities))
      indices.push_back(index);
  }
  return indices;
}

void FollowUp::survey(std::unique_ptr<Trial> trial) {
  if (std::exchange(surveyed_, true)) return;
  const auto running = [&]() -> Trial& { return trial ? *trial : *(trial = starter_.startPlain()); };
  try {
    if (peakFlops(record_.result().environment.get(env::device_name), "float16"))
      record_.result().flopsPerStep = running().countFlops();
  } catch (const TrialFailure&) {
    trial.reset();  // utilisation stays unknown, and the log has the cause
  }
  try {
    if (!capturingCandidates().empty()) hazards_ = running().findHazards();
  } catch (const TrialFailure& failure) {
    surveyProblems_ = {{Finding::Weight::Note, "hazards_unchecked",
                        "The model was not searched for capture hazards. " + describeFailure(failure).message}};
  }
}

void FollowUp::surveyModel() {
  survey(nullptr);
  for (const std::size_t index : capturingCandidates()) {
    record_.addFindings(index, noteHazards(hazards_));
    record_.addFindings(index, surveyProblems_);
  }
}

}  // namespace tb
