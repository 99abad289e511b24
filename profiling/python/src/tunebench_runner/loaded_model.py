from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch


@dataclass
class ExportedFile:
    path: Path
    runtime: str  # "torchscript" or "aoti"
    outputs: list[str] = field(default_factory=list)  # their paths in the Python model, where there was one
    seconds: float | None = None  # that exporting took


@dataclass
class LoadedModel:
    module: torch.nn.Module
    samples: list[Any]  # each a tuple of positional arguments or a dict of keyword arguments
    task: str  # "causal_lm", "masked_lm", "sequence_classification", "image_classification" or "custom"
    batch_size: int | None = None
    sequence_length: int | None = None
    file: ExportedFile | None = None  # where the model is one for the native runner; `module` then only describes it
