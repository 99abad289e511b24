#include "core/settings/schema.h"

#include "core/document/yaml.h"
#include "core/settings/backends.h"

namespace tb {
namespace {

using enum FieldType;

Words quantizationNames() {
  Words names{"none"};
  for (const Quantization& scheme : quantizations()) names.emplace_back(scheme.name);
  return names;
}

Fields makeSettingsFields() {
  return {
      {.key = "runtime",
       .label = "Runtime",
       .type = Choice,
       .fallback = "python",
       .help = "What executes the model. torchscript and aoti export it and time it on libtorch, without Python; "
               "onnxruntime exports it to ONNX. These three are for inference.",
       .choices = {"python", "torchscript", "aoti", "onnxruntime"}},
      {.key = "compile.enabled",
       .label = "Enabled",
       .type = Flag,
       .fallback = false,
       .help = "Runs the model through torch.compile. The first steps are slow; later ones run fused kernels."},
      {.key = "compile.backend",
       .label = "Backend",
       .type = Backend,
       .fallback = "inductor",
       .help =
           "What turns captured graphs into code. inductor generates kernels, and tensorrt builds engines; eager and "
           "aot_eager help to find faults. Any that is registered with torch.compile will do."},
      {.key = "compile.mode",
       .label = "Mode",
       .type = Mode,
       .fallback = "default",
       .help = "A preset of Inductor options. reduce-overhead replays kernels through CUDA graphs, and max-autotune "
               "also searches for the fastest matrix kernels."},
      {.key = "compile.fullgraph",
       .label = "Full graph",
       .type = Flag,
       .fallback = false,
       .help = "Makes a graph break an error, where it would otherwise split the model into several graphs."},
      {.key = "compile.dynamic",
       .label = "Dynamic shapes",
       .type = Flag,
       .help = "On compiles once for all sizes, and off once for each. Left alone, torch starts static and turns "
               "dynamic when a size changes.",
       .unsetLabel = "Auto"},
      {.key = "compile.options",
       .label = "Options",
       .type = Mapping,
       .fallback = Value::map(),
       .help = "Inductor options by their dotted names, such as {max_autotune: true}. They cannot go with a mode. "
               "Another backend takes its own."},
      {.key = "compile.recompile_limit",
       .label = "Recompile limit",
       .type = Count,
       .fallback = 8,
       .help = "How often one function may be compiled. After that, new shapes run uncompiled."},
      {.key = "compile.capture_scalar_outputs",
       .label = "Capture scalars",
       .type = Flag,
       .fallback = false,
       .help = "Keeps Tensor.item() inside the graph, where it would otherwise break it."},
      {.key = "compile.scope",
       .label = "Scope",
       .type = Choice,
       .fallback = "model",
       .help = "Compiles the whole model, or each of its repeated layers, which is quicker to compile.",
       .choices = {"model", "layer"}},
      {.key = "attention.backends",
       .label = "Kernels",
       .type = ChoiceList,
       .fallback = Value::list(),
       .help = "The kernels that scaled_dot_product_attention may use, by priority. With none, torch chooses. A CPU "
               "has only flash and math.",
       .choices = {"flash", "efficient", "cudnn", "math"}},
      {.key = "attention.implementation",
       .label = "Implementation",
       .type = Choice,
       .help = "The attention code of a transformers model.",
       .choices = {"eager", "sdpa", "flash_attention_2", "flex_attention"},
       .unsetLabel = "As loaded"},
      {.key = "precision.autocast",
       .label = "Autocast",
       .type = Choice,
       .help = "Runs matrix products and convolutions in 16 bits. Weights keep their dtype, and outputs are cast back.",
       .choices = {"bfloat16", "float16"},
       .unsetLabel = "Off"},
      {.key = "precision.weights",
       .label = "Weights",
       .type = Choice,
       .help = "Casts parameters, buffers and floating-point inputs. Outputs are cast back.",
       .choices = {"float32", "bfloat16", "float16"},
       .unsetLabel = "As loaded"},
      {.key = "precision.tf32",
       .label = "TF32",
       .type = Flag,
       .help = "Lets an NVIDIA GPU round float32 matrix products and convolutions to a 10-bit mantissa. Left alone, "
               "torch allows it for convolutions only.",
       .unsetLabel = "Auto"},
      {.key = "precision.grad_scaler",
       .label = "Loss scaling",
       .type = Flag,
       .fallback = false,
       .help = "Scales the loss in training, so that float16 gradients do not vanish."},
      {.key = "precision.quantization",
       .label = "Quantization",
       .type = Choice,
       .fallback = "none",
       .help = "Quantizes linear layers with torchao, for inference: wo the weights only, dq the activations too. It "
               "costs accuracy, and is fast only when compiled.",
       .choices = quantizationNames()},
      {.key = "memory_format",
       .label = "Convolutions",
       .type = Choice,
       .help = "channels_last keeps a pixel's channels together, which suits tensor cores and most CPUs.",
       .choices = {"channels_last"},
       .unsetLabel = "As loaded"},
      {.key = "training.optimizer",
       .label = "Optimizer",
       .type = Choice,
       .help = "How AdamW updates the weights: one by one, in lists, in one kernel, or through Inductor. Left alone, "
               "torch takes foreach on a GPU and for_loop on a CPU.",
       .choices = {"for_loop", "foreach", "fused", "compiled"},
       .unsetLabel = "Auto"},
      {.key = "training.activation_checkpointing",
       .label = "Checkpointing",
       .type = Flag,
       .fallback = false,
       .help = "Recomputes each repeated layer in the backward pass, which trades time for memory."},
      {.key = "cuda_graph.impl",
       .label = "Capture",
       .type = Choice,
       .fallback = "none",
       .help = "Captures CUDA graphs without the compiler: local and transformer_engine for each layer, "
               "full_iteration for the whole step.",
       .choices = {"none", "local", "transformer_engine", "full_iteration"}},
      {.key = "cuda_graph.modules",
       .label = "Modules",
       .type = ChoiceList,
       .fallback = Value::list(),
       .help = "The parts of each layer to capture. With none, the whole layer.",
       .choices = {"attn", "mlp", "moe", "moe_router", "moe_preprocess", "mamba"}},
      {.key = "cuda_graph.inference_scope",
       .label = "Inference scope",
       .type = Choice,
       .help = "In inference, a graph for each layer or one for the whole stack.",
       .choices = {"none", "layer", "block"},
       .unsetLabel = "Auto"},
      {.key = "cuda_graph.warmup_steps",
       .label = "Warm-up steps",
       .type = Count,
       .fallback = 3,
       .help = "Eager steps before capture.",
       .minimum = 0},
      {.key = "onnxruntime.provider",
       .label = "Provider",
       .type = Choice,
       .help = "What ONNX Runtime executes on. Left alone, cuda on a GPU and otherwise cpu.",
       .choices = {"cpu", "cuda", "tensorrt"},
       .unsetLabel = "Auto"},
      {.key = "sharding.axis_dims",
       .label = "Axis sizes",
       .fallback = Value::list({1, -1, 1, 1, 1}),
       .help = "The device mesh; -1 takes the devices that remain.",
       .inForm = false},
      {.key = "sharding.axis_names",
       .label = "Axis names",
       .fallback = Value::list({"dp", "fsdp", "ep", "tp", "sp"}),
       .help = "The names of the mesh's axes.",
       .inForm = false},
      {.key = "sharding.dcn_axis_dims",
       .label = "Sizes across hosts",
       .help = "The mesh across hosts.",
       .inForm = false,
       .supported = false},
      {.key = "sharding.rules",
       .label = "Rules",
       .help = "How each parameter is split.",
       .inForm = false,
       .supported = false},
      {.key = "torch_config",
       .label = "Flags",
       .type = Mapping,
       .fallback = Value::map(),
       .help = "Any other flag under torch.backends or a torch config module, by its full name, such as "
               "{torch.backends.cudnn.benchmark: true}."},
  };
}

}  // namespace

std::string Field::section() const {
  return key.substr(0, key.find('.'));
}

const Fields& settingsFields() {
  static const Fields kFields = makeSettingsFields();
  return kFields;
}

const Field* findField(const Fields& fields, std::string_view key) {
  const auto found = std::find_if(fields.begin(), fields.end(), [&](const Field& field) { return field.key == key; });
  return found != fields.end() ? &*found : nullptr;
}

std::string defaultText(const Field& field) {
  return "Default: " + (field.unsetLabel.empty() ? toYamlLine(field.fallback) : lowered(field.unsetLabel)) + ".";
}

}  // namespace tb
