// The planner that writes a device mesh into a job, as Megatron's parallel sizes.

#include "core/targets/megatron/job.h"
#include "core/targets/parallel_sizes.h"

namespace tb::megatron {

void planParallelSizes(ExportPlan& plan) {
  const std::optional<ParallelSizes> sizes = ParallelSizes::of(plan);
  if (!sizes) return;
  const Value::Map fields{{"tensor_model_parallel_size", sizes->tp},
                          {"context_parallel_size", sizes->sp},
                          {"expert_model_parallel_size", sizes->ep}};
  for (const Place& place : Place::allIn(plan.job.root, plan.job.dialect)) {
    for (const auto& [field, size] : fields)
      plan.setUnless(plan.isNew() ? Value() : Value(1), place.pathOf(field), size);
    // Megatron trains experts under tensor parallelism only with this.
    if (sizes->ep > 1 && sizes->tp > 1) plan.set(place.pathOf("sequence_parallel"), true);
  }
  ParallelSizes::note(
      plan, std::string("As the tensor, context (sp) and expert parallel sizes; the other devices are data-parallel.") +
                (sizes->fsdp != 1 ? " They each hold whole weights, unless the job uses Megatron-FSDP." : ""));
}

}  // namespace tb::megatron
