#include "core/targets/parallel_sizes.h"

#include <fmt/core.h>

#include "core/document/scalar.h"
#include "core/settings/sections/mesh.h"

namespace tb {
namespace {

std::optional<std::int64_t> sizeIn(const Value& section, const std::string& field) {
  const std::string flag = replaced(field, '_', '-');
  for (const std::string& key : {field, flag, "--" + flag}) {
    const std::optional<std::int64_t> size = typeScalar(spelling(section[key])).integer();
    if (size > 0 && size <= 1 << 20) return size;
  }
  return std::nullopt;
}

}  // namespace

std::optional<ParallelSizes> ParallelSizes::of(ExportPlan& plan) {
  const Settings& settings = plan.settings;
  if (!settings.isChanged(keys::sharding::axis_dims) && !settings.isChanged(keys::sharding::axis_names))
    return std::nullopt;
  const auto refuse = [&](const std::string& reason) {
    plan.unsupportedSection("sharding", reason);
    return std::nullopt;
  };
  const Assumptions& assumptions = plan.job.context.assumptions;
  const Mesh mesh = resolveMesh({settings[keys::sharding::axis_dims], settings[keys::sharding::axis_names],
                                 settings[keys::sharding::dcn_axis_dims], assumptions.devices, assumptions.hosts});
  if (const Diagnostic* error = firstError(mesh.diagnostics)) return refuse(error->message);
  const Words names = settings[keys::sharding::axis_names].texts();
  ParallelSizes sizes;
  for (std::size_t axis = 0; axis < names.size(); ++axis) {
    const std::string& name = names[axis];
    const std::int64_t size = mesh.dims[axis];
    if (size == 1) continue;
    if (!contains(Words{"dp", "fsdp", "ep", "tp", "sp"}, name))
      return refuse(fmt::format("Only dp, fsdp, ep, tp and sp have a counterpart, and {} has none.", elided(name, 40)));
    if (name == "dp" || name == "fsdp") {
      (name == "dp" ? sizes.dp : sizes.fsdp) = size > 0 ? std::optional(size) : std::nullopt;
    } else if (size > 0) {
      (name == "ep" ? sizes.ep : name == "tp" ? sizes.tp : sizes.sp) = size;
    } else {
      return refuse(fmt::format("The size of {} must be a number here. Give the number of devices.", name));
    }
  }
  return sizes;
}

void ParallelSizes::note(ExportPlan& plan, const std::string& detail) {
  for (const std::string& key : Words{keys::sharding::axis_dims, keys::sharding::axis_names}) {
    if (plan.settings.isChangedAt(key)) plan.translated(key, detail);
  }
  if (plan.settings.isChanged(keys::sharding::dcn_axis_dims))
    plan.translated(keys::sharding::dcn_axis_dims,
                    "Left out: the framework's own order of ranks decides what shares a host.");
}

void recallParallelSizes(const Value& root, Settings& settings, Assumptions& assumptions) {
  const auto recall = [&](Value::List dims) { settings.set(keys::sharding::axis_dims, std::move(dims)); };
  for (const Value* section : {&root, &root["model"], &root["MODEL_ARGS"]}) {
    const auto size = [&](const char* field) { return sizeIn(*section, field).value_or(1); };
    if (const auto tp = sizeIn(*section, "tensor_model_parallel_size"))
      return recall({-1, 1, size("expert_model_parallel_size"), *tp, size("context_parallel_size")});
  }
  const Value& distributed = root["distributed"];
  const auto size = [&](const char* field) { return sizeIn(distributed, field).value_or(1); };
  if (distributed["strategy"].text() == "ddp") return recall({-1, 1, 1, 1, 1});
  if (!sizeIn(distributed, "tp_size")) return;
  const bool counted = sizeIn(distributed, "dp_size").has_value();
  if (counted) assumptions.devices = size("dp_size") * size("tp_size") * size("cp_size");
  const Value::List dims{size("dp_replicate_size"), -1, size("ep_size"), size("tp_size"), size("cp_size")};
  // The default mesh would write no sizes at all.
  recall(Value(dims) == Settings()[keys::sharding::axis_dims] ? Value::List{1, counted ? size("dp_size") : 2, 1, 1, 1}
                                                              : dims);
}

}  // namespace tb
