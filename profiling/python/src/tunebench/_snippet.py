"""The public functions of the module that `tunebench export --target python` writes.

That module is this one, with the source of all that it uses in place of its imports, and with its own values of the two
constants. tools/generate/snippet.py cuts the pieces, so whatever they use must be imported by name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from tunebench._settings.schema import Settings
from tunebench._step import Step
from tunebench._transforms.base import Target, Transform, run_transforms
from tunebench._transforms.optimizer import new_optimizer

SETTINGS = Settings()
TRANSFORMS: list[Transform] = []


def configure(model: nn.Module, example_inputs: Any = None) -> nn.Module:
    """Call this once, before making the optimizer or wrapping the model for distributed training."""
    run_transforms(TRANSFORMS, Target(model, SETTINGS, example_inputs))
    return model


def make_optimizer(model: Any, algorithm: Any = torch.optim.AdamW, **arguments: Any) -> torch.optim.Optimizer:
    """Makes an optimizer in the implementation that the settings choose, for a module, parameters or groups."""
    return new_optimizer(model, SETTINGS.optimizer, algorithm, arguments)


def make_step(compute_loss: Callable[..., torch.Tensor], optimizer: torch.optim.Optimizer) -> Step:
    """A whole training step, from a function that gives a batch's loss."""
    return Step(compute_loss, optimizer, SETTINGS)
