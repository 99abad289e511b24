from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from tunebench._decoder import token_argument
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.protocol.failures import KnownError


@dataclass
class ExportedFile:
    path: Path
    runtime: str  # "torchscript" or "aoti"
    outputs: list[str] = field(default_factory=list)  # their paths in the Python model, where there was one
    seconds: float | None = None  # how long the export took


@dataclass
class LoadedModel:
    module: torch.nn.Module
    samples: list[Any]  # each a tuple of positional arguments or a dict of keyword arguments
    task: str  # a choice of workload.model_task, or "custom"
    batch_size: int | None = None
    sequence_length: int | None = None
    file: ExportedFile | None = None  # set for an exported model; `module` then only describes it
    # Makes a sample of another batch size and sequence length, so that labels can follow an edited input.
    resize: Callable[[int | None, int | None], Any] | None = None
    loss: Callable[..., torch.Tensor] | None = None  # for a module that computes none; see losses.attach
    full_layer_count: int | None = None  # the original count, if workload.layers has cut the model
    revision: str | None = None  # the commit hash, for a model on the Hub
    keeps_cache: bool = False  # see kv_cache.py
    stripped_prefixes: list[str] = field(default_factory=list)
    unloaded_parameters: list[str] = field(default_factory=list)  # parameters missing from the checkpoint
    workload: WorkloadSpec = field(default_factory=WorkloadSpec)  # what it was loaded for
    adapter: dict[str, Any] | None = None  # as peft made it, with the keys of workload.adapter


def require_generate(module: torch.nn.Module) -> None:
    if token_argument(module) is None:
        raise KnownError("cannot_generate", type(module).__name__)
