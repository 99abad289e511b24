#include "core/sharding/plan_format.h"

#include <cmath>

#include "core/sharding/wording.h"

namespace tb::sharding {
namespace {

/// Rounds a count to an integer, unless it is too large for one. Null if it is unknown.
Value whole(std::optional<double> count) {
  return !count ? Value() : *count < 9e18 ? Value(std::llround(*count)) : Value(*count);
}

Value memoryValue(const DeviceMemory& memory) {
  return Value::map({{"weights_bytes", whole(memory.weights)},
                     {"gradients_bytes", whole(memory.gradients)},
                     {"optimizer_bytes", whole(memory.optimizer)},
                     {"gathered_bytes", whole(memory.gathered)},
                     {"activations_bytes", whole(memory.activations)},
                     {"total_bytes", whole(memory.total())}});
}

Value trafficValue(const Traffic& traffic, bool knowsTokens) {
  const auto ifKnown = [&](double bytes) { return knowsTokens ? whole(bytes) : Value(); };
  return Value::map({{"weights_bytes", whole(traffic.weights)},
                     {"gradients_bytes", whole(traffic.gradients)},
                     {"tp_bytes", ifKnown(traffic.tensor)},
                     {"ep_bytes", ifKnown(traffic.expert)},
                     {"sp_bytes", ifKnown(traffic.sequence)},
                     {"total_bytes", whole(traffic.total())},
                     {"between_hosts_bytes", whole(traffic.betweenHosts)}});
}

Value meshValue(const Plan& plan, const Estimate& mesh) {
  Words cautions;
  for (const Caution caution : mesh.cautions) cautions.emplace_back(codeOf(caution));
  return Value::map({{"axis_dims", mesh.dims},
                     {"fits", plan.fits(mesh)},
                     {"cost", mesh.cost},
                     {"memory", memoryValue(mesh.memory)},
                     {"communication", trafficValue(mesh.traffic, plan.request.step.sequenceLength.has_value())},
                     {"cautions", cautions}});
}

Value::List parameterValues(const Plan& plan) {
  Value::List rows;
  for (std::size_t index = 0; index < plan.shards.size(); ++index) {
    const Weight& weight = plan.request.model->weights[index];
    const Shard& shard = plan.shards[index];
    rows.push_back(Value::map({{"path", weight.name},
                               {"shape", weight.shape},
                               {"trainable", weight.trainable},
                               {"rule_index", shard.rule == kNoRule ? Value() : Value(shard.rule)},
                               {"spec", Value::List(shard.spec.begin(), shard.spec.end())},
                               {"shard_shape", shard.shape},
                               {"shard_bytes", whole(shard.bytes)}}));
  }
  return rows;
}

}  // namespace

Value toValue(const Plan& plan) {
  const auto& [model, settings, cluster, step, mostMeshes, frameworkReason] = plan.request;
  Value::List diagnostics;
  for (const Diagnostic& diagnostic : plan.diagnostics) diagnostics.push_back(tb::toValue(diagnostic));
  Value::List meshes;
  if (plan.ranking) {
    for (const Estimate& mesh : plan.ranking->best) meshes.push_back(meshValue(plan, mesh));
  }
  const Value own = plan.estimate ? meshValue(plan, *plan.estimate) : Value();
  return Value::map(
      {{"ok", !hasErrors(plan.diagnostics)},
       {"diagnostics", diagnostics},
       {"framework", nameOf(plan.framework())},
       {"framework_reason", frameworkReason.empty() ? Value() : Value(frameworkReason)},
       {"devices", cluster.devices},
       {"hosts", cluster.hostCount()},
       {"gpu", cluster.gpu.name},
       {"capacity_bytes", plan.capacity() > 0 ? whole(plan.capacity()) : Value()},
       {"step", Value::map({{"task", step.training ? "training" : "inference"},
                            {"batch_size", step.batchSize},
                            {"sequence_length", step.sequenceLength},
                            {"micro_batches", step.microBatches},
                            {"optimizer", step.optimizer->name},
                            {"checkpointing", step.checkpointing},
                            {"chunked_loss", step.chunkedLoss}})},
       {"mesh", plan.dims.empty() ? Value()
                                  : Value::map({{"axis_names", plan.names},
                                                {"axis_dims", plan.dims},
                                                {"hosts_along_axes", plan.hostsAlong}})},
       {"runs", plan.estimate ? Value(plan.estimate->runs) : Value()},
       {"fits", own["fits"]},
       {"cost", own["cost"]},
       {"memory", own["memory"]},
       {"communication", own["communication"]},
       {"mesh_count", plan.ranking ? Value(plan.ranking->meshCount) : Value()},
       {"fitting_mesh_count", plan.ranking && plan.capacity() > 0 ? Value(plan.ranking->fittingCount) : Value()},
       {"meshes", meshes},
       {"rules", toValue(plan.rules)},
       {"parameter_count", whole(model->parameterCount())},
       {"trainable_parameter_count", whole(model->trainableCount())},
       {"parameters", parameterValues(plan)}});
}

}  // namespace tb::sharding
