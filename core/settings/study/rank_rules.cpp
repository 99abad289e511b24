#include "core/settings/study/rank_rules.h"

#include <fmt/core.h>

#include "core/settings/schema/field_reader.h"
#include "core/settings/schema/lenient.h"
#include "core/settings/sections/mesh.h"
#include "core/settings/sections/module_entries.h"

namespace tb {
namespace {

using Axes = std::vector<std::pair<std::string, std::int64_t>>;

/// The names and sizes of the mesh axes that have more than one rank.
Axes axesOf(const Settings& settings) {
  const Words names = settings[keys::sharding::axis_names].texts();
  const Value::List& sizes = settings[keys::sharding::axis_dims].items();
  Axes axes;
  for (std::size_t axis = 0; axis < std::min(names.size(), sizes.size()); ++axis) {
    if (sizes[axis].integer() > 1) axes.emplace_back(names[axis], *sizes[axis].integer());
  }
  return axes;
}

std::string whyNotApplied(const std::string& axis) {
  if (axis == "ep") return "Expert parallelism needs a model that is written to send tokens between ranks.";
  if (axis == "sp") return "Sequence parallelism needs attention that is written for a split sequence.";
  return fmt::format("PyTorch has no way to split a model along an axis called {}.", elided(axis, 40));
}

class RankRules {
 public:
  RankRules(const Study& study, Candidate& candidate)
      : study_(study),
        candidate_(candidate),
        settings_(candidate.settings),
        where_{spelledPath(study.root, {"candidates"}).front(), candidate.name},
        ranks_(rankCount(study.conditions)) {}

  void check() {
    if (ranks_ == 1) return checkAlone();
    if (!fillMesh()) return;
    checkAxes();
    checkBatch();
    checkCombination();
  }

 private:
  Path pathOf(std::string_view key) const {
    Path path = where_;
    for (std::string& part : split(key, '.')) path.push_back(std::move(part));
    return path;
  }
  Fix removing(std::string title, std::string_view key) const {
    return {std::move(title), {Edit::remove(pathOf(key))}};
  }

  void report(Diagnostic diagnostic) {
    locate(diagnostic, study_.root);
    candidate_.diagnostics.push_back(std::move(diagnostic));
  }
  void refuse(Path path, std::string message, Fix fix) {
    report({.severity = Severity::Warning,
            .code = std::string(kMeshUnavailableCode),
            .message = std::move(message),
            .path = std::move(path),
            .fix = std::move(fix)});
  }

  void checkAlone() {
    std::int64_t needed = 1;
    for (const auto& axis : axesOf(settings_)) needed = std::min(needed * std::min(axis.second, kMaxRanks), kMaxRanks);
    if (needed == 1) return;
    refuse(pathOf(keys::sharding::axis_dims),
           fmt::format("A mesh of {} needs several ranks, and workload.ranks is 1.", meshText(settings_)),
           {fmt::format("Set workload.ranks to {}", needed), {Edit::set({"workload", "ranks"}, needed)}});
  }

  bool fillMesh() {
    Mesh mesh = resolveMesh({settings_[keys::sharding::axis_dims], settings_[keys::sharding::axis_names], {}, ranks_});
    if (!hasErrors(mesh.diagnostics)) {
      settings_.set(keys::sharding::axis_dims, mesh.dims);
      return true;
    }
    for (Diagnostic& diagnostic : mesh.diagnostics) {
      if (std::ranges::count(candidate_.diagnostics, diagnostic.code, &Diagnostic::code) > 0) continue;
      diagnostic.path = pathOf("sharding." + diagnostic.path.front());
      if (!diagnostic.fix) diagnostic.fix = Fix{"Use the default", {Edit::remove({"axis_dims"})}};
      for (Edit& edit : diagnostic.fix->edits) edit.path = pathOf("sharding." + edit.path.front());
      report(std::move(diagnostic));
    }
    return false;
  }

  void checkAxes() {
    for (const auto& [axis, size] : axesOf(settings_)) {
      if (axis == "dp" || axis == "fsdp" || axis == "tp") continue;
      refuse(pathOf(keys::sharding::axis_dims), whyNotApplied(axis) + " Only the axes dp, fsdp and tp can be measured.",
             removing("Give all ranks to fsdp", "sharding"));
    }
  }

  void checkBatch() {
    const auto batch = study_.conditions.get(keys::workload::batch_size);
    const std::int64_t parts = axisSize(settings_, "dp") * axisSize(settings_, "fsdp");
    if (!batch || *batch % parts == 0) return;
    const Path path{"workload", "batch_size"};
    const std::int64_t even = *batch - *batch % parts + parts;
    refuse(path,
           fmt::format("The batch of {} is that of all ranks together, and does not divide into {}'s {} parts.", *batch,
                       elided(candidate_.name, 40), parts),
           {fmt::format("Use a batch of {}", even), {Edit::set(path, even)}});
  }

  void checkCombination() {
    if (study_.model && study_.model->kind == ModelSource::Kind::Exported) {
      refuse({"workload", "ranks"}, "An exported model runs in one process.",
             {"Use one rank", {Edit::remove({"workload", "ranks"})}});
    } else if (settings_.isChanged(keys::runtime)) {
      refuse(pathOf("runtime"), fmt::format("The {} runtime runs in one process.", settings_.get(keys::runtime)),
             removing("Use the python runtime", "runtime"));
    } else if (settings_.isChanged(keys::cuda_graph::impl)) {
      refuse(pathOf(keys::cuda_graph::impl), "cuda_graph.impl cannot capture the collectives of several ranks.",
             removing("Do without CUDA graphs", "cuda_graph"));
    } else if (isChangedAnywhere(settings_, keys::cuda_graph::impl)) {
      refuse(pathOf(keys::modules), "cuda_graph.impl cannot capture the collectives of several ranks.",
             removing("Remove the entries", keys::modules));
    }
    if (settings_.get(keys::precision::grad_scaler) && axisSize(settings_, "tp") > 1) {
      refuse(pathOf(keys::precision::grad_scaler),
             "Loss scaling cannot unscale gradients of which tp splits only some.",
             {"Autocast to bfloat16 instead",
              {Edit::set(pathOf(keys::precision::autocast), "bfloat16"),
               Edit::remove(pathOf(keys::precision::grad_scaler))}});
    }
  }

  const Study& study_;
  Candidate& candidate_;
  Settings& settings_;
  Path where_;
  std::int64_t ranks_;
};

}  // namespace

std::int64_t rankCount(const Conditions& conditions) {
  return std::max<std::int64_t>(1, conditions[keys::workload::ranks].integer().value_or(1));
}

void fitToRanks(Study& study) {
  if (rankCount(study.conditions) > kMaxRanks) {
    Diagnostic tooMany{.code = "too_large",
                       .message = fmt::format("A study has at most {} ranks.", kMaxRanks),
                       .path = {"workload", "ranks"}};
    locate(tooMany, study.root);
    study.diagnostics.push_back(std::move(tooMany));
    return;
  }
  if (study.defaultCandidates && rankCount(study.conditions) > 1) {
    Candidate replicated{"ddp", study.candidates.front().settings};
    replicated.settings.set(keys::sharding::axis_dims, Value::list({-1, 1, 1, 1, 1}));
    study.candidates.push_back(std::move(replicated));
  }
  for (Candidate& candidate : study.candidates) RankRules(study, candidate).check();
}

std::int64_t axisSize(const Settings& settings, std::string_view axis) {
  for (const auto& [name, size] : axesOf(settings)) {
    if (name == axis) return size;
  }
  return 1;
}

std::string meshText(const Settings& settings) {
  Words parts;
  for (const auto& [name, size] : axesOf(settings)) parts.push_back(fmt::format("{} {}", elided(name, 20), size));
  return join(parts, " × ");
}

}  // namespace tb
