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
Algorithm = Literal[
    "adamw", "adam", "sgd", "adafactor", "adagrad", "rmsprop", "adamw_8bit", "paged_adamw_8bit", "paged_adamw_32bit"
]
Framework = Literal[
    "automodel",
    "megatron",
    "aitune",
    "transformers",
    "trl",
    "axolotl",
    "llamafactory",
    "accelerate",
    "torch",
    "python",
    "tunebench",
]


@dataclass(frozen=True)
class WorkloadSpec:
    """The `workload` section: what to run. The runner receives it with each model."""

    task: Literal["inference", "training", "generation"] = setting(
        "workload.task",
        "Task",
        "A step is a forward pass without gradients; or forward, backward and an update; or a call of generate().",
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
        "In generation, the prompt's. By default, 128 for a transformers model. A model file gets it as an argument "
        "of build().",
        unset="Auto",
    )
    new_tokens: int = setting(
        "workload.new_tokens",
        "New tokens",
        "The tokens that generation adds to each prompt. It never stops early.",
        default=32,
        minimum=2,
    )
    padding: Literal["longest", "max_length"] | None = setting(
        "workload.padding",
        "Padding",
        "Gives a transformers model rows of varying length, with a mask. Each batch is padded to its longest row, or "
        "to the sequence length.",
        unset="Full rows",
    )
    min_sequence_length: int | None = setting(
        "workload.min_sequence_length",
        "Shortest row",
        "With padding, rows have between this many tokens and the sequence length. By default, an eighth of it.",
        unset="Auto",
    )
    pad_to_multiple_of: int | None = setting(
        "workload.pad_to_multiple_of",
        "Length multiple",
        "With padding, rounds each batch's length up to a multiple of this.",
        unset="None",
    )
    accumulation: int = setting(
        "workload.accumulation",
        "Accumulation",
        "The batches whose gradients one update takes. A step is all of them.",
        default=1,
    )
    optimizer: Algorithm = setting(
        "workload.optimizer",
        "Optimizer",
        "The algorithm of the update. The 8-bit and paged ones need bitsandbytes.",
        default="adamw",
    )
    max_grad_norm: float | None = setting(
        "workload.max_grad_norm", "Clip gradients", "Clips the gradients to this norm before each update.", unset="Off"
    )
    adapter: Any = setting(
        "workload.adapter",
        "Adapter",
        "LoRA through peft, such as {rank: 16, targets: [q_proj, v_proj]}. Only the adapter is trained.",
        in_form=False,
    )
    frozen: Any = setting(
        "workload.frozen",
        "Frozen",
        "Patterns of the modules or parameters that are not trained, such as [embed_tokens, 'layers.[0-3]'].",
        unset="None",
    )
    frozen_parts: tuple[Literal["embeddings", "vision", "audio", "projector", "language"], ...] = setting(
        "workload.frozen_parts",
        "Frozen parts",
        "The parts of a transformers model that are not trained, if it has them.",
        default=(),
    )
    chunked_loss: bool = setting(
        "workload.chunked_loss",
        "Chunked loss",
        "Computes a language model's head and loss in chunks, as TRL does, so that the logits are never held whole.",
        default=False,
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
        "list of such lists for several examples.",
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
        "Processes for each candidate, under torchrun: one for each GPU. They share the batch. At most 4,096.",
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
        "Seconds after which no further round of timing starts. A close race always gets ten rounds.",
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
    unmodelled: Any = setting(
        "measure.unmodelled",
        "Not modelled",
        "What a job has and this study lacks, as import lists it: [{key, why, changes_step}]. If one changes the "
        "step, the study is a stand-in, and no winner is named.",
        in_form=False,
    )
    accept_stand_in: bool = setting(
        "measure.accept_stand_in",
        "Accept a stand-in",
        "Names a winner although the measured step is not the job's.",
        default=False,
    )
    job_command: str | None = setting(
        "measure.job_command",
        "Job's command",
        "How the job is started. It is only shown, as what to measure in place of a stand-in.",
        unset="None",
        in_form=False,
    )
    target: Framework | None = setting(
        "measure.target",
        "Framework",
        "Measures under this framework's defaults, so that the figures hold for its jobs. automodel, aitune and "
        "those built on the transformers Trainer have defaults of their own.",
        unset="None",
    )
