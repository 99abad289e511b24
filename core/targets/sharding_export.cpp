#include "core/targets/sharding_export.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/settings/schema/lenient.h"
#include "core/sharding/wording.h"
#include "core/targets/export.h"

namespace tb {
namespace {

/// The settings that the plan decides.
Settings plannedSettings(const sharding::Plan& plan, const ShardingSupport& support) {
  const Settings& given = plan.request.settings;
  Settings settings;
  settings.set(keys::sharding::axis_dims, plan.dims);
  settings.set(keys::sharding::axis_names, plan.names);
  if (support.planSizes != nullptr) return settings;
  // dcn_axis_dims may reshape the mesh, so export the sizes as given, or it would be applied twice.
  if (plan.request.cluster.hosts > 1 && given.isChanged(keys::sharding::dcn_axis_dims)) {
    for (const std::string& key : Words{keys::sharding::axis_dims, keys::sharding::dcn_axis_dims})
      settings.setAt(key, given.valueAt(key));
  }
  for (const std::string& key : Words{keys::sharding::rules, keys::precision::weights, keys::precision::autocast})
    settings.setAt(key, given.valueAt(key));
  if (support.needsDtype && !settings.isChanged(keys::precision::weights)) {
    const Field& field = *findField(settingsFields(), keys::precision::weights);
    settings.setAt(field.key, coerce(field, plan.request.model->dtype).value_or("float32"));
  }
  return settings;
}

}  // namespace

std::vector<const Target*> shardingTargets() {
  std::map<int, const Target*> byPosition;
  for (const Target& target : targets()) {
    if (target.sharding) byPosition[target.sharding->position] = &target;
  }
  std::vector<const Target*> ordered;
  ordered.reserve(byPosition.size());
  for (const auto& entry : byPosition) ordered.push_back(entry.second);
  return ordered;
}

bool needsEasyDelPlan(const Target& target) {
  return target.sharding && target.sharding->planSizes == nullptr && !target.isOurs();
}

std::string loadableName(const ModelSource& model) {
  return model.kind == ModelSource::Kind::HubId || model.kind == ModelSource::Kind::Folder ? model.location : "";
}

PlanExport exportPlan(const sharding::Plan& plan, const Target& target, const std::string& model,
                      const std::string& file) {
  if (const Diagnostic* error = firstError(plan.diagnostics))
    throw Error(Error::Kind::Invalid, error->code, error->message, "Fix that first; nothing was written.");
  if (needsEasyDelPlan(target) && plan.framework() != sharding::Framework::EasyDeL) {
    throw Error(Error::Kind::Usage, "wrong_framework", "This export is for EasyDeL, and the plan is for PyTorch.",
                "Plan for EasyDeL, or export tunebench's settings, which tunebench.apply takes.");
  }
  const ShardingSupport& support = target.sharding.value();
  const Settings settings = plannedSettings(plan, support);
  if (support.script != nullptr) return {support.script(plan, settings, model), {}};
  if (support.needsModel && model.empty()) {
    throw Error(Error::Kind::Usage, "no_model", "A job file names a Hub id or a folder, and this plan has neither.",
                "Name one with --model, or export Python.");
  }

  // Use only the mesh's planner: the others would write compile and CUDA graph keys, which are left to the job.
  Target writer = target;
  const bool ownLayout = support.planSizes != nullptr;
  if (ownLayout) writer.planners = {support.planSizes};
  const std::optional<FileFormat> format = formatOfName(file);
  const Layout& layout = writer.findLayout(support.layout, format);
  const sharding::Cluster& cluster = plan.request.cluster;
  const JobContext context{
      Capabilities::builtIn(), {}, {.devices = cluster.devices, .hosts = cluster.hosts.value_or(1)}};
  const Provenance provenance{{"Planned by tunebench, not measured: " + sharding::meshText(plan.names, plan.dims)}, ""};
  const Export made = exportNew({settings, {}, provenance}, writer,
                                {layout.name, format.value_or(layout.formats.front()), model}, context);
  PlanExport result{made.text, {}};
  for (const Outcome& outcome : made.outcomes) {
    if (outcome.status == Outcome::Status::Unsupported)
      throw Error(Error::Kind::Invalid, "not_supported", outcome.detail, "");
    if (outcome.status == Outcome::Status::Translated && !contains(result.notes, outcome.detail))
      result.notes.push_back(outcome.detail);
  }
  if (ownLayout)
    result.notes.push_back(fmt::format("{} splits weights in its own way, which may not be the plan's.", writer.label));
  return result;
}

}  // namespace tb
