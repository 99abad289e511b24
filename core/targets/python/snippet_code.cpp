#include "core/targets/python/snippet_code.h"

#include <fmt/core.h>

#include "core/document/python_literal.h"
#include "core/settings/backends.h"

namespace tb {
namespace {

constexpr const char* kRepeatedLayers = R"(

def repeated_layers(module):
    """The members of the outermost stacks of like blocks."""
    children = list(module.children())
    if isinstance(module, (torch.nn.ModuleList, torch.nn.Sequential)):
        kinds = [type(child) for child in children]
        blocks = [child for child in children if kinds.count(type(child)) > 1 and list(child.children())]
        if blocks and not any(isinstance(block, (torch.nn.ModuleList, torch.nn.ModuleDict)) for block in blocks):
            return blocks
    return [layer for child in children for layer in repeated_layers(child)]
)";

constexpr const char* kCast = R"(

def cast(values, sources, dtype):
    return tree_map_only(torch.Tensor, lambda one: one.to(dtype) if one.dtype in sources else one, values)
)";

constexpr const char* kCheckpointing = R"(

def recomputed(forward, /, *args, **kwargs):
    return checkpoint(forward, *args, use_reentrant=False, **kwargs)


def checkpoint_layers(model):
    if getattr(model, "supports_gradient_checkpointing", False):  # a transformers model, new or old
        enable = getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
        enable({"use_reentrant": False})
        return
    layers = repeated_layers(model)
    if not layers:
        raise ValueError("The model has no stack of like layers to checkpoint.")
    for layer in layers:
        layer.forward = functools.partial(recomputed, layer.forward)
)";

constexpr const char* kCompiledOptimizer =
    R"(rate = torch.as_tensor(arguments.pop("lr", 1e-3))  # or each new rate would compile again
    optimizer = torch.optim.AdamW(trainable, lr=rate, **arguments)

    def update(self, *args, **kwargs):
        return type(self).step(self, *args, **kwargs)

    optimizer.step = torch.compile(update).__get__(optimizer))";

std::string optimizerCode(const std::string& kind) {
  const char* flag = kind == "fused" ? "fused=True" : kind == "foreach" ? "foreach=True" : "foreach=False";
  return fmt::format(R"(

def make_optimizer(model, **arguments):
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    {}
    optimizer.as_measured = True
    return optimizer
)",
                     kind == "compiled"
                         ? kCompiledOptimizer
                         : fmt::format("optimizer = torch.optim.AdamW(trainable, {}, **arguments)", flag));
}

std::string compileArguments(const Settings& settings) {
  Words arguments;
  for (const char* name : {"backend", "mode", "fullgraph", "dynamic", "options"}) {
    const std::string key = std::string("compile.") + name;
    if (settings.isChanged(key)) arguments.push_back(fmt::format("{}={}", name, toPython(settings[key])));
  }
  return join(arguments, ", ");
}

class SnippetWriter {
 public:
  explicit SnippetWriter(const Settings& settings)
      : settings_(settings),
        autocast_(settings["precision.autocast"].text()),
        weights_(settings["precision.weights"].text()),
        kernels_(settings["attention.backends"].texts()),
        perLayer_(settings.compiles() && settings.isChanged("compile.scope")),
        checkpoints_(settings["training.activation_checkpointing"].isTrue()) {}

  std::string write() {
    body_ = {"\"\"\"Call this once, before making the optimizer or wrapping the model for distributed training.\"\"\""};
    if (quantizationOf(settings_) == nullptr) setFlags();
    prepareModel();
    compile();
    wrapForward();
    body_.emplace_back("return model");
    std::string code = wraps() || checkpoints_ ? "import functools\n\n" : "";
    code += "import torch\n" + imports_;
    if (!kernels_.empty()) code += "from torch.nn.attention import SDPBackend, sdpa_kernel\n";
    if (checkpoints_) code += "from torch.utils.checkpoint import checkpoint\n";
    if (casts()) code += std::string("from torch.utils._pytree import tree_map_only\n") + kCast;
    if (perLayer_ || checkpoints_) code += kRepeatedLayers;
    if (checkpoints_) code += kCheckpointing;
    code += "\n\ndef configure(model):\n";
    for (const std::string& line : body_) code += (line.empty() ? "" : "    " + line) + "\n";
    if (settings_.isChanged("training.optimizer")) code += optimizerCode(settings_["training.optimizer"].text());
    return code + step();
  }

 private:
  bool casts() const { return !autocast_.empty() || !weights_.empty(); }
  bool wraps() const { return casts() || !kernels_.empty() || perLayer_; }
  void assign(const std::string& name, const Value& value) { body_.push_back(name + " = " + toPython(value)); }

  void setFlags() {
    for (const auto& [name, value] : settings_["torch_config"].entries()) {
      if (const std::size_t end = name.find(".config."); end != std::string::npos) {
        const std::string line = "import " + name.substr(0, end) + ".config\n";
        if (!contains(imports_, line)) imports_ += line;
      }
      assign(name, value);
    }
    if (!settings_.isChanged("precision.tf32")) return;
    assign("torch.backends.cuda.matmul.allow_tf32", settings_["precision.tf32"]);
    assign("torch.backends.cudnn.allow_tf32", settings_["precision.tf32"]);
  }

  void prepareModel() {
    if (settings_.isChanged("attention.implementation")) {
      body_.push_back(
          fmt::format("model.set_attn_implementation({})", toPython(settings_["attention.implementation"])));
    }
    if (casts())
      body_.emplace_back("original = next(one.dtype for one in model.parameters() if one.is_floating_point())");
    if (!weights_.empty()) body_.push_back(fmt::format("model.to(torch.{})", weights_));
    if (settings_.isChanged("memory_format")) {
      body_.emplace_back("torch.nn.utils.convert_conv2d_weight_memory_format(model, torch.channels_last)");
      body_.emplace_back("torch.nn.utils.convert_conv3d_weight_memory_format(model, torch.channels_last_3d)");
    }
    if (const Quantization* scheme = quantizationOf(settings_)) {
      imports_ += "from torchao import quantization\n";
      body_.push_back(fmt::format("quantization.quantize_(model, quantization.{})", scheme->config));
      setFlags();  // only now, since torchao sets some of its own
    }
    if (checkpoints_) body_.emplace_back("checkpoint_layers(model)");
  }

  void compile() {
    if (!settings_.compiles()) return;
    const Value& limit = settings_["compile.recompile_limit"];
    if (settings_.isChanged("compile.recompile_limit")) assign("torch._dynamo.config.recompile_limit", limit);
    if (limit.integer() > 256) assign("torch._dynamo.config.accumulated_recompile_limit", limit);
    if (settings_.isChanged("compile.capture_scalar_outputs"))
      assign("torch._dynamo.config.capture_scalar_outputs", true);
    if (!kernels_.empty()) {
      body_.emplace_back("# The cache on disk does not know the attention kernel, and would serve another run's.");
      body_.push_back("torch.compiler.config.cache_key_tag += " + toPython("|attention=" + join(kernels_, ",")));
    }
    if (compilesWithTensorRt(settings_)) imports_ += "import torch_tensorrt  # registers the backend\n";
    const std::string arguments = compileArguments(settings_);
    if (perLayer_) {
      body_.insert(body_.end(), {"layers = repeated_layers(model)", "if not layers:",
                                 "    raise ValueError('The model has no stack of like layers to compile.')",
                                 "for layer in layers:", fmt::format("    layer.compile({})", arguments)});
    } else {
      body_.push_back(
          fmt::format("model.forward = torch.compile(model.forward{}{})", arguments.empty() ? "" : ", ", arguments));
    }
  }

  void wrapForward() {
    if (!wraps()) return;
    Words contexts;
    Words lowDtypes;
    Words backends;
    for (const std::string& kernel : kernels_) {
      backends.push_back(kernel == "flash"       ? "SDPBackend.FLASH_ATTENTION"
                         : kernel == "efficient" ? "SDPBackend.EFFICIENT_ATTENTION"
                         : kernel == "cudnn"     ? "SDPBackend.CUDNN_ATTENTION"
                                                 : "SDPBackend.MATH");
    }
    if (!backends.empty())
      contexts.push_back(fmt::format("sdpa_kernel([{}], set_priority=True)", join(backends, ", ")));
    if (!autocast_.empty())
      contexts.push_back(fmt::format("torch.autocast(next(model.parameters()).device.type, torch.{})", autocast_));
    for (const std::string& dtype : {autocast_, weights_}) {
      if (!dtype.empty() && dtype != "float32") lowDtypes.push_back("torch." + dtype);
    }
    body_.insert(body_.end(),
                 {"inner = model.forward", "", "@functools.wraps(inner)", "def forward(*args, **kwargs):"});
    if (!weights_.empty())
      body_.push_back(fmt::format("    args, kwargs = cast((args, kwargs), [original], torch.{})", weights_));
    if (perLayer_)
      body_.emplace_back(
          "    torch.compiler.cudagraph_mark_step_begin()  # or each layer's CUDA graph would start a step");
    if (!contexts.empty()) body_.push_back(fmt::format("    with {}:", join(contexts, ", ")));
    body_.push_back(std::string(contexts.empty() ? 4 : 8, ' ') + "outputs = inner(*args, **kwargs)");
    body_.push_back(lowDtypes.empty() ? "    return outputs"
                                      : fmt::format("    return cast(outputs, [{}], original)", join(lowDtypes, ", ")));
    body_.insert(body_.end(), {"", "model.forward = forward"});
  }

  std::string step() const {
    const bool scales = settings_["precision.grad_scaler"].isTrue();
    return fmt::format(
        R"(

def make_step(compute_loss, optimizer):
    """A whole training step, from a function that gives a batch's loss."""{}{}

    def step(*args, **kwargs):
        optimizer.zero_grad(set_to_none=True)
        loss = compute_loss(*args, **kwargs)
        {}
        return loss.detach().clone()

    return step
)",
        settings_.isChanged("training.optimizer")
            ? "\n    if not hasattr(optimizer, 'as_measured'):\n"
              "        raise ValueError('These settings choose the optimizer. Get it from make_optimizer.')"
            : "",
        scales ? "\n    scaler = torch.amp.GradScaler(optimizer.param_groups[0]['params'][0].device.type)" : "",
        scales ? "scaler.scale(loss).backward()\n        scaler.step(optimizer)\n        scaler.update()"
               : "loss.backward()\n        optimizer.step()");
  }

  const Settings& settings_;
  std::string autocast_;
  std::string weights_;
  Words kernels_;
  bool perLayer_;
  bool checkpoints_;
  std::string imports_;
  Words body_;
};

}  // namespace

std::string snippetCode(const Settings& settings) {
  return SnippetWriter(settings).write();
}

}  // namespace tb
