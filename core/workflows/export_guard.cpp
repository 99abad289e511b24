#include "core/workflows/export_guard.h"

#include <fmt/core.h>

#include "core/measure/verdict/eligibility.h"

namespace tb {
namespace {

/// The parts of a model's name that are the same for a Hub id, its cache folder and a copy on a cluster.
struct ModelName {
  std::string owner;  // the organisation, or the run that wrote a checkpoint; empty if a path does not tell
  std::string base;

  bool matches(const ModelName& other) const {
    return base == other.base && (owner.empty() || other.owner.empty() || owner == other.owner);
  }
};

ModelName parseModelName(const std::string& model) {
  Words parts = split(lowered(model), '/');
  const bool isHubId = parts.size() == 2 && !parts.front().empty() && !parts.front().starts_with('.');
  std::erase(parts, "");
  constexpr std::string_view kCached = "models--";
  for (const std::string& part : parts) {
    if (!part.starts_with(kCached)) continue;
    const std::size_t last = part.rfind("--");
    return {last > kCached.size() ? part.substr(kCached.size(), last - kCached.size()) : "", part.substr(last + 2)};
  }
  if (parts.empty()) return {};
  const bool hasOwner = isHubId || (parts.size() > 1 && parts.back().starts_with("checkpoint"));
  return {hasOwner ? parts[parts.size() - 2] : "", parts.back()};
}

}  // namespace

std::optional<Finding> objectionToExport(const RunResult& result, const CandidateResult& candidate) {
  if (candidate.status == Status::Wrong) {
    const Finding* cause = candidate.mainFinding();
    return Finding{Finding::Weight::Failure, "wrong_candidate",
                   fmt::format("{} gave wrong results. {}", candidate.name, cause != nullptr ? cause->message : ""),
                   "Export another candidate."};
  }
  const auto lack = whyUnverified(result, candidate);
  if (!lack) return std::nullopt;
  return Finding{Finding::Weight::Failure, std::string(kUncheckedExportCode),
                 fmt::format("{} is not known to be correct: {}.", candidate.name, *lack), "Export another candidate."};
}

std::optional<Finding> objectionToJob(const RunResult& result, const JobReading& job) {
  Words differences;
  const auto compare = [&](const char* what, const std::string& measured, const std::string& stated) {
    differences.push_back(fmt::format("its {} is {}, not {}", what, stated, measured));
  };
  const bool namesModel = !job.model.empty() && job.model.find_first_of("${") == std::string::npos;
  if (namesModel && !parseModelName(job.model).matches(parseModelName(result.model)))
    compare("model", result.model, job.model);
  const std::string& task = result.conditions.get(keys::workload::task);
  if (!job.task.empty() && job.task != task) compare("task", task, job.task);
  const std::string device = split(result.environment.get(env::device), ':').front();
  if (!job.device.empty() && !device.empty() && job.device != device) compare("device", device, job.device);
  const auto adapter = keys::workload::adapter;
  if (job.conditions.isChanged(adapter) && !result.conditions.isChanged(adapter) && !result.isCommand())
    differences.emplace_back("it trains an adapter, and the whole model was trained here");
  if (differences.empty()) return std::nullopt;
  return Finding{Finding::Weight::Failure, "other_job",
                 fmt::format("This job is not the one that was measured: {}.", join(differences, "; ")),
                 "Measure the job itself, with `tunebench run` on its file."};
}

}  // namespace tb
