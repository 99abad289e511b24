"""The one declaration of what the host and the runner send each other.

The build gives the host a typed key for each field here (tools/generate). A field that could not be found out is left
out or None.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal, TypedDict

if TYPE_CHECKING:  # that package imports torch, and the server must start without it
    from tunebench._settings.schema import Applied

# What a worker is for: checking outputs and then timing, timing only, or tracing by the collector or torch.profiler.
Purpose = Literal["checking", "timing", "tracing", "profiling"]
Document = dict[str, Any]  # a section of a study or of settings, which is read on arrival
Series = dict[str, list[float]]  # by name, the mean of each pass in milliseconds; "step" is always there


class ModelSpec(TypedDict, total=False):
    kind: Literal["file", "exported", "hub", "command"]
    location: str  # for a command, its working folder
    function: str
    trusted: bool  # a command then runs even where its writes cannot be held back
    command: list[str]  # this and the rest are for a command
    secrets: list[str]  # parts of the command that are masked in its output
    write_limit_gib: float | None
    timeout_s: float


class Location(TypedDict, total=False):
    """A line of the user's code."""

    file: str
    line: int | None
    source: str


class Note(Location, total=False):
    message: str
    details: str  # a stack, or the guard that failed


class Hazard(Note, total=False):
    kind: str


class CompileFacts(TypedDict, total=False):
    warnings: list[Note]
    graphs: int | None
    graph_breaks: list[Note]
    recompile_limit: Note | None
    cudagraph_skips: int | None
    cache_hits: int | None
    diverged: bool
    keeps_compiling: bool  # a script's timed steps still met new shapes
    part_shares: dict[str, float]  # of a script's step, so far
    model_shares: dict[str, float]  # likewise, for each model's calls


class Failure(Note, total=False):
    kind: str
    evidence: CompileFacts
    held: dict[str, int]  # if memory ran out, the bytes by category
    rank: int


class Exit(Location, total=False):
    signal: str
    exit_code: int
    stack: str
    rank: int


class Room(TypedDict, total=False):
    """The memory, disk and compile slots that a run's processes share."""

    device_room_bytes: int | None
    host_room_bytes: int | None
    disk_room_bytes: int
    exclusive: bool
    jobs: int


class Footprint(TypedDict, total=False):
    """The memory that one process uses, when active and when parked (see workloads/parking.py)."""

    held_bytes: int
    host_bytes: int
    parked_bytes: int
    parked_host_bytes: int


class Identity(TypedDict, total=False):
    fingerprint: str
    sources: dict[str, str]


class Sizing(Room, Footprint, Identity, total=False):
    load_s: float
    weight_bytes: int
    pass_s: float | None


class ModuleRow(TypedDict):
    name: str
    type: str
    depth: int
    parameter_count: int
    parameter_bytes: int
    trainable_parameter_count: int


class TensorRow(TypedDict, total=False):
    name: str
    shape: list[int]
    dtype: str
    dynamic_axes: list[int]
    least: float
    most: float
    trainable: bool


class AttentionCall(TypedDict):
    head_size: int
    value_head_size: int
    dropout: float
    masked: bool
    causal_across_lengths: bool


class ScriptModel(TypedDict):
    name: str
    parameter_count: int
    calls_per_step: int
    trained: bool


class Script(TypedDict, total=False):
    """What a command was seen to do."""

    task: Literal["inference", "training", "generation"]
    step: str  # the optimizer or the model that marks a step
    ranks: int
    models: list[ScriptModel]
    optimizers: list[str]
    settings: Document  # the script's own
    threads: int
    torch_version: str
    step_ms: float
    parts_ms: dict[str, float]


class ModelDescription(TypedDict, total=False):
    architecture: str
    task: str
    parameter_count: int
    trainable_parameter_count: int
    parameter_bytes: int
    dtypes: dict[str, int]
    batch_size: int | None
    sequence_length: int | None
    new_tokens: int | None
    sample_count: int
    steps_in_pass: int
    tokens_in_batch: float | None  # of padded batches: the mean, without the padding
    adapter: Document | None
    inputs: list[TensorRow]
    modules: list[ModuleRow]
    parameters: list[TensorRow]
    config: Document | None
    full_layer_count: int | None
    stripped_prefixes: list[str]
    unloaded_parameters: list[str]
    attention: list[AttentionCall]
    script: Script


class Preparation(Footprint, total=False):
    model: ModelDescription
    compile_s: float | None
    applied: Applied
    evidence: CompileFacts
    pass_s: float | None
    peak_memory_bytes: int | None
    runs_ahead: bool
    allocation_retries: int


class Distance(TypedDict, total=False):
    """How far one tensor is from the baseline's."""

    path: str
    same_shape: bool
    floating: bool
    error: float
    finite_alike: bool
    has_nan: bool
    gradient: bool
    new_inputs: bool
    of_module: bool
    gain: float


class OutputCheck(TypedDict, total=False):
    outputs: list[Distance]
    mutated: list[str]
    unreachable: list[str]
    uses_randomness: bool
    uses_tf32: bool
    other_parts: bool
    other_batches: bool  # a script's loaders gave other samples, or another order
    obstacle: str


class Times(TypedDict, total=False):
    series_ms: Series
    delay_share: float
    allocation_retries: int


class Health(TypedDict, total=False):
    device_ms: float
    energy_j: float | None
    clock_mhz: list[int] | None
    throttling: list[str] | None
    other_processes: int | None
    busy_processes: int | None


class TraceFacts(TypedDict, total=False):
    tracer: str
    steps_ms: list[float]
    operators: list[str]
    kernels: int
    kernel_us: dict[str, float]
    graph_launches: int
    graph_share: float | None
    matmul_dtypes: list[str]
    peak_memory_bytes: int | None
    notices: list[str]


class Survey(TypedDict, total=False):
    """What eager steps show about a model."""

    hazards: list[Hazard]
    flops: float | None


class GpuRow(TypedDict):
    name: str
    capability: int
    memory_bytes: int


class Capabilities(TypedDict):
    python_version: str
    torch_version: str
    torch_file: str
    cuda_version: str | None
    transformers_version: str | None
    cpu_name: str
    threads: int
    gpus: list[GpuRow]
    gpu_problem: str | None
    traces_gpu: bool
    compiler: str | None
    has_python_headers: bool
    backends: list[str]
    all_backends: list[str]
    packages: dict[str, str | None]
    onnx_providers: list[str]
    modes: dict[str, Any]
    options: dict[str, str]


class Rendezvous(TypedDict, total=False):
    """The rendezvous of a candidate's nodes."""

    host: str
    port: int
    has_scratch: bool
    node: int
    nodes: int
    position: int
    ranks: int


class Message(Failure, Exit, Rendezvous, total=False):
    """One line on a channel: a request, which has `op`, or an event."""

    op: Literal["preload", "start", "call", "stop", "pause", "go_on"]
    event: Literal["hello", "ready", "phase", "log", "chunk", "reply", "failure", "exit", "paused", "lost", "exclusive"]
    worker: int
    parts: list[str]
    call: str
    arguments: dict[str, Any]  # those of that method of Calls
    dump_stack: bool
    protocol: int
    python: str
    phase: str
    text: str
    base64: str
    result: Any  # what that method returns
    on: bool
