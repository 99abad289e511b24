"""The one declaration of a candidate's settings, and of the facts that show which took effect.

The build makes the programs' table and typed keys from it (tools/generate), and with them the form and the reference.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

from tunebench._settings.declare import setting


@dataclass(frozen=True)
class Settings:
    """A candidate's settings. None keeps PyTorch's default."""

    runtime: Literal["python", "torchscript", "aoti", "onnxruntime"] = setting(
        "runtime",
        "Runtime",
        "What executes the model. torchscript and aoti export it and time it on libtorch, without Python; "
        "onnxruntime exports it to ONNX. These three are for inference.",
        default="python",
    )
    compile: bool = setting(
        "compile.enabled",
        "Enabled",
        "Runs the model through torch.compile. The first steps are slow; later ones run fused kernels.",
        "module",
        default=False,
    )
    backend: str = setting(
        "compile.backend",
        "Backend",
        "What turns captured graphs into code. inductor generates kernels, and tensorrt builds engines; eager and "
        "aot_eager help to find faults. Any that is registered with torch.compile will do.",
        "module",
        default="inductor",
        kind="Backend",
    )
    mode: str | None = setting(
        "compile.mode",
        "Mode",
        "A preset of Inductor options. reduce-overhead replays kernels through CUDA graphs, and max-autotune also "
        "searches for the fastest matrix kernels.",
        "module",
        torch_default="default",
        kind="Mode",
    )
    fullgraph: bool = setting(
        "compile.fullgraph",
        "Full graph",
        "Makes a graph break an error, where it would otherwise split the model into several graphs.",
        "module",
        default=False,
    )
    dynamic: bool | None = setting(
        "compile.dynamic",
        "Dynamic shapes",
        "On compiles once for all sizes, and off once for each. By default, torch starts static and turns dynamic "
        "when a size changes.",
        "module",
        unset="Auto",
    )
    options: dict[str, Any] = setting(
        "compile.options",
        "Options",
        "Inductor options by their dotted names, such as {max_autotune: true}. They cannot go with a mode. Another "
        "backend takes its own.",
        "module",
        default={},
    )
    recompile_limit: int | None = setting(
        "compile.recompile_limit",
        "Recompile limit",
        "How often one function may be compiled. After that, new shapes run uncompiled.",
        torch_default=8,
    )
    capture_scalar_outputs: bool | None = setting(
        "compile.capture_scalar_outputs",
        "Capture scalars",
        "Keeps Tensor.item() inside the graph, where it would otherwise break it.",
        torch_default=False,
    )
    scope: Literal["model", "layer"] = setting(
        "compile.scope",
        "Scope",
        "Compiles the whole model, or each of its repeated layers, which is quicker to compile.",
        "module",
        default="model",
    )
    attention_backends: tuple[Literal["flash", "efficient", "cudnn", "math"], ...] = setting(
        "attention.backends",
        "Kernels",
        "The kernels that scaled_dot_product_attention may use, by priority. With none, torch chooses. A CPU has "
        "only flash and math.",
        "module",
        default=(),
    )
    attention_implementation: Literal["eager", "sdpa", "flash_attention_2", "flex_attention"] | None = setting(
        "attention.implementation",
        "Implementation",
        "The attention code of a transformers model.",
        "module",
        unset="As loaded",
    )
    autocast: Literal["bfloat16", "float16"] | None = setting(
        "precision.autocast",
        "Autocast",
        "Runs matrix products and convolutions in 16 bits. Weights keep their dtype, and outputs are cast back.",
        "module",
        unset="Off",
    )
    weights: Literal["float32", "bfloat16", "float16"] | None = setting(
        "precision.weights",
        "Weights",
        "Casts parameters, buffers and floating-point inputs. Outputs are cast back.",
        "module",
        unset="As loaded",
    )
    tf32: bool | None = setting(
        "precision.tf32",
        "TF32",
        "Lets an NVIDIA GPU round float32 matrix products and convolutions to a 10-bit mantissa. By default, torch "
        "allows it for convolutions only.",
        unset="Auto",
    )
    grad_scaler: bool = setting(
        "precision.grad_scaler",
        "Loss scaling",
        "Scales the loss in training, so that float16 gradients do not vanish.",
        default=False,
    )
    quantization: Literal["int8wo", "int8dq", "fp8wo", "fp8dq", "int4wo"] | None = setting(
        "precision.quantization",
        "Quantization",
        "Quantizes linear layers and a mixture's experts with torchao, for inference: wo the weights only, dq the "
        "activations too. It costs accuracy, and is fast only when compiled.",
        "module",
        off=True,
    )
    memory_format: Literal["channels_last"] | None = setting(
        "memory_format",
        "Convolutions",
        "channels_last keeps a pixel's channels together, which suits tensor cores and most CPUs.",
        "module",
        unset="As loaded",
    )
    optimizer: Literal["for_loop", "foreach", "fused", "compiled"] | None = setting(
        "training.optimizer",
        "Optimizer",
        "How the optimizer updates the weights: one by one, in lists, in one kernel, or through Inductor. By "
        "default, torch takes foreach on a GPU and for_loop on a CPU.",
        unset="Auto",
    )
    checkpointing: bool = setting(
        "training.activation_checkpointing",
        "Checkpointing",
        "Recomputes each repeated layer in the backward pass, which trades time for memory.",
        "module",
        default=False,
    )
    workers: int | None = setting(
        "data.workers",
        "Workers",
        "The worker processes of a script's DataLoaders. A loader over an IterableDataset keeps its own number, since "
        "another would change its samples.",
        unset="Auto",
        minimum=0,
    )
    prefetch: int | None = setting(
        "data.prefetch", "Prefetch", "The batches that each of a DataLoader's workers loads in advance.", unset="Auto"
    )
    pin_memory: bool | None = setting(
        "data.pin_memory",
        "Pin memory",
        "Has a script's DataLoaders put batches in page-locked memory, from which a GPU copies faster.",
        unset="Auto",
    )
    graph_impl: Literal["local", "transformer_engine", "full_iteration"] | None = setting(
        "cuda_graph.impl",
        "Capture",
        "Captures CUDA graphs without the compiler: local and transformer_engine for each layer, full_iteration for "
        "the whole step.",
        "module",
        off=True,
    )
    graph_modules: tuple[Literal["attn", "mlp", "moe", "moe_router", "moe_preprocess", "mamba"], ...] = setting(
        "cuda_graph.modules",
        "Modules",
        "The parts of each layer to capture. With none, the whole layer.",
        "module",
        default=(),
    )
    graph_scope: Literal["layer", "block"] | None = setting(
        "cuda_graph.inference_scope",
        "Inference scope",
        "In inference, a graph for each layer or one for the whole stack.",
        "module",
        off=True,
        unset="Auto",
    )
    graph_warm_ups: int = setting(
        "cuda_graph.warmup_steps", "Warm-up steps", "Eager steps before capture.", "module", default=3, minimum=0
    )
    cache: Literal["dynamic", "static"] | None = setting(
        "generation.cache",
        "Cache",
        "How a transformers model keeps keys and values in generate(). A dynamic cache grows with each token. A static "
        "one has its full size from the start, so that one compiled step or CUDA graph serves every token.",
        unset="As loaded",
    )
    compile_prefill: bool = setting(
        "generation.compile_prefill",
        "Compile prefill",
        "Compiles the pass over the prompt too, and any encoder. Otherwise only the decoding step is compiled.",
        default=False,
    )
    provider: Literal["cpu", "cuda", "tensorrt"] | None = setting(
        "onnxruntime.provider",
        "Provider",
        "What ONNX Runtime executes on. By default, cuda on a GPU and otherwise cpu.",
        unset="Auto",
    )
    axis_dims: tuple[int, ...] = setting(
        "sharding.axis_dims",
        "Axis sizes",
        "The device mesh; -1 takes the devices that remain.",
        default=(1, -1, 1, 1, 1),
        in_form=False,
    )
    axis_names: object = setting(
        "sharding.axis_names",
        "Axis names",
        "The names of the mesh's axes.",
        default=("dp", "fsdp", "ep", "tp", "sp"),
        in_form=False,
    )
    dcn_axis_dims: object = setting(
        "sharding.dcn_axis_dims", "Sizes across hosts", "The mesh across hosts.", in_form=False, supported=False
    )
    partition_rules: object = setting(
        "sharding.rules", "Rules", "How each parameter is split.", in_form=False, supported=False
    )
    torch_config: dict[str, Any] = setting(
        "torch_config",
        "Flags",
        "Any other flag under torch.backends or a torch config module, by its full name, such as "
        "{torch.backends.cudnn.benchmark: true}.",
        default={},
    )
    # Once read, each entry maps the names of this class's attributes to their values.
    modules: dict[str, dict[str, Any]] = setting(
        "modules",
        "Entries",
        "Settings for single modules, by a pattern of their paths, such as {'layers.*.rotary': {precision: {autocast: "
        "null}}}. Null or false turns the outer setting off there.",
        default={},
    )


class EntryFacts(TypedDict, total=False):
    """What one step showed of the modules that an entry of `modules` matches."""

    matched: int
    called: int
    graphs: int  # this and the rest are there only if the entry has the setting that they show
    captured: int
    matmul_dtypes: list[str]
    attention_kernels: list[str]
    attention_implementations: list[str]
    quantized_layers: int
    channels_last_convolutions: int
    recomputed_modules: int


class Applied(TypedDict, total=False):
    """Which settings took effect. A key is absent unless a setting calls for it, and None if it was not observable."""

    onnx_providers: dict[str, int | None] | None  # the number of graph nodes on each loaded provider
    tensorrt_engines: int | None
    attention_implementations: list[str] | None
    quantized_layers: int | None
    linear_layers: int | None
    quantized_share: float | None  # of all weights
    channels_last_convolutions: int | None
    convolutions: int | None
    recomputed_modules: int | None
    optimizer: str | None
    update_error: float | None
    cache_turned_off: bool
    cache: str | None  # in generation: "dynamic", "static", "own" or "none"
    recompiled_tokens: int | None
    modules: dict[str, EntryFacts] | None  # by pattern
    loader_workers: int | None
    other_draws: bool  # the data set draws random numbers, and other workers draw other ones
    stand_in_loss: str  # the output whose mean square is trained, for lack of a loss
    stand_in_optimizer: str
    versions: dict[str, str | None]
    traits: list[str]  # features of the model that tell a search which settings could apply
