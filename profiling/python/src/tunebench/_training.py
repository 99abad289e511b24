"""The settings that concern a whole training step."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, ParamSpec

import torch

from tunebench._graphs.step import GraphedStep
from tunebench._settings.reader import SettingsSource, load
from tunebench._step import Step
from tunebench._transforms.optimizer import new_optimizer

Batch = ParamSpec("Batch")


def make_optimizer(
    model: torch.nn.Module | Iterable[Any],
    settings: SettingsSource,
    *,
    algorithm: type[torch.optim.Optimizer] = torch.optim.AdamW,
    **arguments: Any,
) -> torch.optim.Optimizer:
    """An optimizer in the implementation that the settings choose, given `arguments`.

    Args:
        model: a module, for all its trainable parameters; or parameters, or groups of them, as torch takes them.
    """
    return new_optimizer(model, load(settings).optimizer, algorithm, arguments)


def wrap_step(
    compute_loss: Callable[Batch, torch.Tensor], optimizer: torch.optim.Optimizer, settings: SettingsSource
) -> Callable[Batch, torch.Tensor]:
    """Turn a function from a batch to a loss into a whole training step, which returns the detached loss.

    The step clears the gradients, calls `compute_loss`, runs the backward pass and steps the optimizer, scaling the
    loss if `precision.grad_scaler` is set. Under `cuda_graph.impl: full_iteration`, `compute_loss` runs only while
    it is captured, so whatever changes between steps must be among its arguments.
    """
    chosen = load(settings)
    step = Step(compute_loss, optimizer, chosen)
    if chosen.graph_impl == "full_iteration":
        step.passes = GraphedStep(step.passes, step.parameters, max(1, chosen.graph_warm_ups))
    return step
