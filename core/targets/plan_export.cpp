#include "core/targets/plan_export.h"

#include <fmt/core.h>

#include "core/base/error.h"
#include "core/settings/lenient.h"
#include "core/sharding/wording.h"
#include "core/targets/easydel/partition_script.h"
#include "core/targets/export.h"
#include "core/targets/parallel_sizes.h"

namespace tb {
namespace {

/// Only what was planned. EasyDeL has a dtype of its own, so it is told the one that the memory was counted in.
Settings plannedSettings(const sharding::Plan& plan, std::string_view target) {
  const Settings& given = plan.request.settings;
  const bool forJax = target == "easydel" || target == "python";
  Settings settings;
  settings.set("sharding.axis_dims", plan.dims);
  settings.set("sharding.axis_names", plan.names);
  if (!forJax && target != "tunebench") return settings;
  // These may reshape the mesh, and must do so only once.
  if (plan.request.cluster.hosts > 1 && given.isChanged("sharding.dcn_axis_dims")) {
    for (const char* key : {"sharding.axis_dims", "sharding.dcn_axis_dims"}) settings.set(key, given[key]);
  }
  for (const char* key : {"sharding.rules", "precision.weights", "precision.autocast"}) settings.set(key, given[key]);
  if (forJax && !settings.isChanged("precision.weights")) {
    const Field& field = *findField(settingsFields(), "precision.weights");
    settings.set(field.key, coerce(field, plan.request.model->dtype).value_or("float32"));
  }
  return settings;
}

}  // namespace

const Words& planTargets() {
  static const Words kNames{"easydel", "python", "megatron", "automodel", "tunebench"};
  return kNames;
}

std::string loadableName(const ModelSource& model) {
  return model.kind == ModelSource::Kind::HubId || model.kind == ModelSource::Kind::Folder ? model.location : "";
}

PlanExport exportPlan(const sharding::Plan& plan, std::string_view target, const std::string& model,
                      const std::string& file) {
  if (const Diagnostic* error = firstError(plan.diagnostics))
    throw Error(Error::Kind::Invalid, error->code, error->message, "Mend that first; nothing was written.");
  const Settings settings = plannedSettings(plan, target);
  if (target == "python") return {partitionScript(plan, settings, model), {}};
  if (target == "easydel" && model.empty()) {
    throw Error(Error::Kind::Usage, "no_model", "A job file names a Hub id or a folder, and this plan has neither.",
                "Name one with --model, or export Python.");
  }

  // The whole of a target would also speak of compiling and CUDA graphs, which this plan leaves to the job.
  Target writer = findTarget(target);
  const bool ownLayout = target == "megatron" || target == "automodel";
  if (ownLayout) writer.planners = {target == "megatron" ? megatron::planParallelSizes : automodel::planParallelSizes};
  const std::optional<FileFormat> format = formatOfName(file);
  const Layout& layout = writer.findLayout(target == "easydel" ? "job" : "", format);
  const sharding::Cluster& cluster = plan.request.cluster;
  const JobContext context{
      Capabilities::builtIn(), {}, {.devices = cluster.devices, .hosts = cluster.hosts.value_or(1)}};
  const Provenance provenance{{"Planned by tunebench, not measured: " + sharding::meshText(plan.names, plan.dims)}, ""};
  const Export made = exportNew({settings, {}, provenance}, writer,
                                {layout.name, format.value_or(layout.formats.front()), model}, context);
  PlanExport result{made.text, {}};
  for (const Outcome& outcome : made.outcomes) {
    if (outcome.fate == Outcome::Fate::Unsupported)
      throw Error(Error::Kind::Invalid, "not_supported", outcome.detail, "");
    if (outcome.fate == Outcome::Fate::Translated && !contains(result.notes, outcome.detail))
      result.notes.push_back(outcome.detail);
  }
  if (ownLayout)
    result.notes.push_back(fmt::format("{} splits weights in its own way, not by these rules.", writer.label));
  return result;
}

}  // namespace tb
