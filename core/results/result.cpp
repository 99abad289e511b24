#include "core/results/result.h"

#include <fmt/core.h>

#include "core/base/averages.h"
#include "core/base/units.h"
#include "core/settings/rules/model_rules.h"
#include "core/settings/sections/fine_tuning.h"

namespace tb {

bool CandidateResult::fellBack() const {
  return std::any_of(findings.begin(), findings.end(),
                     [](const Finding& finding) { return finding.weight == Finding::Weight::Fallback; });
}

void CandidateResult::clearRounds() {
  for (auto* rounds : {&samplesMs, &baselineSamplesMs, &meanSamplesMs, &baselineMeanSamplesMs}) rounds->clear();
  firstToken = token = {};
}

std::vector<double> CandidateResult::comparableSamplesMs() const {
  if (!medianMs || samplesMs.empty()) return samplesMs;
  std::vector<double> scaled = samplesMs;
  const double scale = *medianMs / median(samplesMs);
  for (double& sample : scaled) sample *= scale;
  return scaled;
}

Value CandidateResult::partsMs() const {
  Value parts;
  const std::optional<double> step = stepMs();
  if (!step) return parts;
  for (const auto& [name, share] : partShares.entries()) parts.set(name, share.number().value_or(0) * *step);
  return parts;
}

bool CandidateResult::has(std::string_view findingCode) const {
  return std::any_of(findings.begin(), findings.end(), [&](const Finding& one) { return one.code == findingCode; });
}

const Finding* CandidateResult::mainFinding() const {
  const auto heaviest = std::max_element(findings.begin(), findings.end(),
                                         [](const Finding& a, const Finding& b) { return a.weight < b.weight; });
  return heaviest != findings.end() && heaviest->weight != Finding::Weight::Note ? &*heaviest : nullptr;
}

const CandidateResult* RunResult::find(std::string_view name) const {
  for (const CandidateResult& candidate : candidates) {
    if (candidate.name == name) return &candidate;
  }
  return nullptr;
}

bool RunResult::succeeded() const {
  const CandidateResult* reference = find(baseline);
  return state == State::Complete && reference != nullptr && reference->status == Status::Ok;
}

std::string RunResult::describe() const {
  Words parts{isCommand() ? Command::parse(model, "/").shortName() : fs::path(model).filename().string()};
  if (!isCommand() || !script.isNull()) parts.push_back(conditions.get(keys::workload::task));
  if (const std::string label = modelReductionLabel(conditions); !label.empty()) parts.front() += " (" + label + ")";
  if (!inputs["adapter"].isNull()) parts.push_back(adapterLabel(inputs["adapter"]));
  if (const auto trained = inputs["trainable_parameter_count"].number())
    parts.push_back(formatCount(*trained) + " trainable");
  if (const auto batch = inputs["batch_size"].integer())
    parts.push_back(batchLabel(*batch, inputs["sequence_length"].integer(), conditions));
  if (const auto added = inputs["new_tokens"].integer()) parts.push_back(fmt::format("{} new tokens", *added));
  std::ranges::move(stepLabels(conditions), std::back_inserter(parts));
  if (const auto ranks = (isCommand() ? script["ranks"] : conditions[keys::workload::ranks]).integer(); ranks > 1)
    parts.push_back(fmt::format("{} ranks", *ranks));
  parts.push_back(environment.get(env::device_name));
  if (const auto threads = script.isNull() ? environment.get(env::threads) : script["threads"].integer();
      threads && environment.get(env::device) == "cpu") {
    parts.push_back(counted(static_cast<std::size_t>(*threads), "thread"));
  }
  parts.push_back("torch " + (script.isNull() ? environment.get(env::torch_version) : script["torch_version"].text()));
  if (environment.isNull()) parts.resize(parts.size() - 2);  // its job has not started
  for (const Value& place : {environment[env::host], environment[env::slurm]["nodes"]}) {
    if (place.isText()) parts.push_back(place.text());
  }
  return join(parts, " · ");
}

std::string_view nameOf(Status status) {
  switch (status) {
    case Status::Ok: return "ok";
    case Status::Invalid: return "invalid";
    case Status::Unavailable: return "unavailable";
    case Status::Wrong: return "wrong";
    case Status::Error: return "error";
    case Status::Crash: return "crash";
    case Status::Timeout: return "timeout";
    case Status::Pending:
    case Status::Cancelled: break;
  }
  return "cancelled";
}

std::string_view nameOf(Finding::Weight weight) {
  return weight == Finding::Weight::Failure ? "failure" : weight == Finding::Weight::Fallback ? "fallback" : "note";
}

std::string_view nameOf(Verdict verdict) {
  switch (verdict) {
    case Verdict::Baseline: return "baseline";
    case Verdict::Faster: return "faster";
    case Verdict::Slower: return "slower";
    case Verdict::Tie: break;
  }
  return "tie";
}

}  // namespace tb
