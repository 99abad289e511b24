// Torch-TensorRT, as a backend of torch.compile.

#include "core/backends/backend.h"

namespace tb {
namespace {

const Words kTensorRtNames{"tensorrt", "torch_tensorrt"};

void findTensorRtNeeds(Requirements& needs) {
  if (!compilesWithTensorRt(needs.settings)) return;
  needs.package(keys::compile::backend, "torch_tensorrt", "torch-tensorrt");
  needs.gpu(keys::compile::backend);
}

void checkTensorRt(RuleReport& report) {
  if (report.context.training == true && compilesWithTensorRt(report.settings)) {
    report.add(Severity::Error, "backend_in_training", {keys::compile::backend},
               "Torch-TensorRT is for inference, and the task is training.",
               RuleReport::removing("Use inductor", keys::compile::backend));
  }
}

std::vector<Move> tensorRtMoves(const MoveRequest& request) {
  if (request.training || !request.onGpu || !request.capabilities.has("torch_tensorrt")) return {};
  return {{"tensorrt", {{keys::compile::enabled, true}, {keys::compile::backend, "tensorrt"}}}};
}

void judgeEngines(EffectReport& report) {
  if (report.applied.get(facts::tensorrt_engines) > 0) return;
  report.notApplied("Torch-TensorRT built no engine, so PyTorch ran the model.",
                    "The log has its reasons. For a small model, set compile.options to {min_block_size: 1}.");
}

std::string describeEngines(const Applied& applied) {
  return counted(static_cast<std::size_t>(applied.get(facts::tensorrt_engines).value_or(0)), "engine");
}

}  // namespace

bool compilesWithTensorRt(const Settings& settings) {
  return settings.compiles() && contains(kTensorRtNames, settings.get(keys::compile::backend));
}

Backend tensorrt_backend() {
  return {.compilers = kTensorRtNames,
          .findRequirements = findTensorRtNeeds,
          .checkRules = checkTensorRt,
          .axis = "execution",
          .moves = tensorRtMoves,
          .proofs = {{facts::tensorrt_engines, keys::compile::backend, "TensorRT", judgeEngines, describeEngines}}};
}

}  // namespace tb
