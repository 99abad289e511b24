"""The one declaration of a study's `workload` and `measure` sections. See schema.py."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from tunebench._settings.declare import setting

ModelTask = Literal[
    "causal_lm",
    "masked_lm",
    "seq2seq_lm",
    "sequence_classification",
    "token_classification",
    "question_answering",
    "image_classification",
    "image_text_to_text",
    "speech_seq2seq",
    "speech_ctc",
    "audio_classification",
    "feature_extraction",
]


@dataclass(frozen=True)
class WorkloadSpec:
    """The `workload` section: what to run. The runner receives it with each model."""

    task: Literal["inference", "training"] = setting(
        "workload.task",
        "Task",
        "A step is a forward pass without gradients, or forward, backward and an AdamW update.",
        default="inference",
    )
    batch_size: int | None = setting(
        "workload.batch_size",
        "Batch size",
        "By default, 4 for a transformers model. A model file gets it as an argument of build().",
        unset="Auto",
    )
    sequence_length: int | None = setting(
        "workload.sequence_length",
        "Sequence length",
        "By default, 128 for a transformers model. A model file gets it as an argument of build().",
        unset="Auto",
    )
    model_task: ModelTask | None = setting(
        "workload.model_task",
        "Model task",
        "The head and inputs of a transformers model. By default, its architectures decide.",
        unset="Auto",
    )
    revision: str | None = setting(
        "workload.revision",
        "Revision",
        "A branch, tag or commit of a Hugging Face model. It is resolved once for the whole run.",
        unset="main",
    )
    weights: str | None = setting(
        "workload.weights",
        "Weights",
        "The path of safetensors or a state dict, to load in place of the model's own weights.",
        unset="The model's own",
    )
    random_weights: bool = setting(
        "workload.random_weights",
        "Random weights",
        "Builds a named model from its config, and downloads no weights. Results say so.",
        default=False,
    )
    layers: int | None = setting(
        "workload.layers",
        "Layers",
        "Keeps only this many of a transformers model's layers. Results say so.",
        unset="All",
    )
    inputs: Any = setting(
        "workload.inputs",
        "Inputs",
        "Shapes, dtypes and ranges, such as [{name: input_ids, shape: [8, 128], dtype: int64, high: 1000}], or a "
        "list of such lists for several samples.",
        in_form=False,
    )
    inputs_file: str | None = setting(
        "workload.inputs_file",
        "Inputs file",
        "The path of a .safetensors, .npz or .pt file that holds the inputs.",
        unset="None",
    )
    loss: str | None = setting(
        "workload.loss",
        "Loss",
        "file.py[:function], which gives the training loss from the outputs and the inputs that it names.",
        unset="The model's own",
    )
    step: str | None = setting(
        "workload.step",
        "Step marker",
        "For a command: the optimizer whose update ends a step, or the model whose call begins one, by its variable's "
        "name or its class.",
        unset="Auto",
    )
    device: str = setting(
        "workload.device",
        "Device",
        "auto takes the first GPU if there is one. cuda:N names another.",
        default="auto",
        kind="Device",
        choices=("auto", "cpu", "cuda"),
    )
    ranks: int = setting(
        "workload.ranks",
        "Ranks",
        "Processes for each candidate, under torchrun: one for each GPU. They share the batch.",
        default=1,
    )
    threads: int | None = setting(
        "workload.threads", "CPU threads", "Threads within an operator. By default, torch chooses.", unset="Auto"
    )

    @property
    def has_loss(self) -> bool:
        """Whether the model is to be loaded with labels and a loss."""
        return self.task == "training"


@dataclass(frozen=True)
class MeasureSpec:
    """The `measure` section: how to measure. Only the C++ programs read it."""

    timeout_s: float = setting(
        "measure.timeout_s", "Timeout, s", "How long one phase of one candidate may take, in seconds.", default=900
    )
    budget_s: float = setting(
        "measure.budget_s",
        "Timing budget, s",
        "Seconds after which no further round of timing starts. Ten rounds are always taken.",
        default=60,
    )
    jobs: int | None = setting(
        "measure.jobs",
        "Side by side",
        "The most candidates that load and compile at one time. By default, it follows the cores.",
        unset="Auto",
    )
    write_limit_gib: float | None = setting(
        "measure.write_limit_gib",
        "Write limit, GiB",
        "How much each running copy of a command may write. Its writes are held in memory and then discarded. By "
        "default, a quarter of the free memory.",
        unset="Auto",
    )
    tolerance: float | None = setting(
        "measure.tolerance",
        "Output tolerance",
        "The largest relative L2 error of an output against the baseline's. By default, it follows the lowest "
        "precision in use.",
        unset="Auto",
    )
    gradient_tolerance: float | None = setting(
        "measure.gradient_tolerance",
        "Gradient tolerance",
        "The largest relative L2 error of a parameter's gradient. By default, it follows the output tolerance.",
        unset="Auto",
    )
    accept_unchecked: bool = setting(
        "measure.accept_unchecked",
        "Accept unchecked",
        "Lets a candidate win although its outputs or gradients could not be checked.",
        default=False,
    )
    target: Literal["automodel", "megatron", "aitune", "transformers", "torch", "python", "tunebench"] | None = setting(
        "measure.target",
        "Framework",
        "Measures under this framework's defaults, so that the figures hold for its jobs. automodel, aitune and "
        "transformers have defaults of their own.",
        unset="None",
    )
