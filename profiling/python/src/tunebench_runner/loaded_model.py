from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch


@dataclass
class LoadedModel:
    module: torch.nn.Module
    samples: list[Any]  # each a tuple of positional arguments or a dict of keyword arguments
    task: str  # "causal_lm", "masked_lm", "sequence_classification", "image_classification" or "custom"
    batch_size: int | None = None
    sequence_length: int | None = None
