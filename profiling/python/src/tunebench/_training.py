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
from tunebench._settings import Settings, SettingsSource, load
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
    halves = {parameter.dtype for parameter in parameters} & {torch.float16, torch.bfloat16}
    if chosen.grad_scaler and halves:
        name = min(str(dtype).removeprefix("torch.") for dtype in halves)
        raise UnsupportedSettingError(f"precision.grad_scaler cannot unscale {name} weights. Keep them in float32.")
    return Step(compute_loss, optimizer, parameters, chosen)


class Step:
    def __init__(
        self,
        compute_loss: Callable[..., torch.Tensor],
        optimizer: torch.optim.Optimizer,
        parameters: list[torch.Tensor],
        settings: Settings,
    ) -> None:
        self._compute_loss = compute_loss
        self._optimizer = optimizer
        self._scales = settings.grad_scaler
        self._scaler = torch.amp.GradScaler(parameters[0].device.type, enabled=settings.grad_scaler)
        self._passes: Callable[..., torch.Tensor] = self._both_passes
        if settings.graph_impl == "full_iteration":
            self._passes = GraphedStep(self._both_passes, parameters, settings.graph_warm_ups)

    def __call__(self, /, *args: Any, **kwargs: Any) -> torch.Tensor:
        self._optimizer.zero_grad(set_to_none=True)
        loss = self._passes(*args, **kwargs)
        with record_function("optimizer"):
            self._scaler.step(self._optimizer)
            self._scaler.update()
        return loss.clone()  # a CUDA graph's next replay overwrites its outputs

    def without_update(self, /, *args: Any, **kwargs: Any) -> None:
        """Leaves the gradients as the optimizer would use them. A fused one unscales them only within its own step."""
        self._optimizer.zero_grad(set_to_none=True)
        self._passes(*args, **kwargs)
        self._scaler.unscale_(self._optimizer)
        self._scaler.update()

    def _both_passes(self, /, *args: Any, **kwargs: Any) -> torch.Tensor:
        token = _scaling.set(self._scales)
        try:
            with record_function("forward"):
                loss = self._compute_loss(*args, **kwargs)
            with record_function("backward"):
                self._scaler.scale(loss).backward()
        finally:
            _scaling.reset(token)
        return loss.detach()
