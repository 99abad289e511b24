"""The settings that concern a whole training step."""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, ParamSpec

import torch
from torch.profiler import record_function

from tunebench import _optimizer
from tunebench._errors import UnsupportedSettingError
from tunebench._graphed_step import GraphedStep
from tunebench._settings import SettingsSource, load
from tunebench._sharding import by_mesh

Batch = ParamSpec("Batch")

_scaling: ContextVar[bool] = ContextVar("tunebench_scaling", default=False)


def scaling_is_active() -> bool:
    return _scaling.get()


def make_optimizer(model: torch.nn.Module, settings: SettingsSource, **arguments: Any) -> torch.optim.Optimizer:
    """The optimizer that tunebench measures with: AdamW on the trainable parameters, given `arguments`."""
    chosen = load(settings)
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    if not trainable:
        raise ValueError("The model has no trainable parameters. Unfreeze some, or use it for inference.")
    return _optimizer.make(by_mesh(trainable), chosen.optimizer, arguments)


def wrap_step(
    compute_loss: Callable[Batch, torch.Tensor], optimizer: torch.optim.Optimizer, settings: SettingsSource
) -> Callable[Batch, torch.Tensor]:
    """Turn a function from a batch to a loss into a whole training step, which returns the detached loss.

    The step clears the gradients, calls `compute_loss`, runs the backward pass and steps the optimizer, scaling the
    loss if `precision.grad_scaler` is set. Under `cuda_graph.impl: full_iteration`, `compute_loss` runs only while
    it is captured, so whatever changes between steps must be among its arguments.
    """
    chosen = load(settings)
    if chosen.optimizer not in (None, _optimizer.kind_of(optimizer)):
        raise UnsupportedSettingError(
            f"training.optimizer is {chosen.optimizer}, and this optimizer is not. Get it from make_optimizer."
        )
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    if chosen.grad_scaler and any(parameter.dtype == torch.float16 for parameter in parameters):
        raise UnsupportedSettingError("precision.grad_scaler cannot unscale float16 weights. Keep them in float32.")
    scaler = torch.amp.GradScaler(parameters[0].device.type, enabled=chosen.grad_scaler)

    def both_passes(*args: Any, **kwargs: Any) -> torch.Tensor:
        token = _scaling.set(chosen.grad_scaler)
        try:
            with record_function("forward"):
                loss = compute_loss(*args, **kwargs)
            with record_function("backward"):
                scaler.scale(loss).backward()
        finally:
            _scaling.reset(token)
        return loss.detach()

    passes: Callable[..., torch.Tensor] = both_passes
    if chosen.graph_impl == "full_iteration":
        passes = GraphedStep(both_passes, parameters, chosen.graph_warm_ups)

    def step(*args: Batch.args, **kwargs: Batch.kwargs) -> torch.Tensor:
        optimizer.zero_grad(set_to_none=True)
        loss = passes(*args, **kwargs)
        with record_function("optimizer"):
            scaler.step(optimizer)
            scaler.update()
        return loss.clone()  # a CUDA graph's next replay overwrites its outputs

    return step
