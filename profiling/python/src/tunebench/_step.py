"""A whole training step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.profiler import record_function

from tunebench._errors import UnsupportedSettingError
from tunebench._settings.schema import Settings
from tunebench._transforms.optimizer import kind_of
from tunebench._transforms.precision import is_scaling


class Step:
    """Clears the gradients, takes the forward and backward passes, and steps the optimizer."""

    def __init__(
        self, compute_loss: Callable[..., torch.Tensor], optimizer: torch.optim.Optimizer, settings: Settings
    ) -> None:
        if settings.optimizer not in (None, kind_of(optimizer)):
            raise UnsupportedSettingError(
                f"training.optimizer is {settings.optimizer}, and this optimizer is not. Get it from make_optimizer."
            )
        self.parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
        halves = {parameter.dtype for parameter in self.parameters} & {torch.float16, torch.bfloat16}
        if settings.grad_scaler and halves:
            name = min(str(dtype).removeprefix("torch.") for dtype in halves)
            raise UnsupportedSettingError(f"precision.grad_scaler cannot unscale {name} weights. Keep them in float32.")
        self._compute_loss = compute_loss
        self._optimizer = optimizer
        self._scales = settings.grad_scaler
        self._scaler = torch.amp.GradScaler(self.parameters[0].device.type, enabled=settings.grad_scaler)
        self.passes: Callable[..., torch.Tensor] = self._both_passes

    def __call__(self, /, *args: Any, **kwargs: Any) -> torch.Tensor:
        self._optimizer.zero_grad(set_to_none=True)
        loss = self.passes(*args, **kwargs)
        self.update()
        return loss.clone()  # a CUDA graph's next replay overwrites its outputs

    def update(self, clip: Callable[[], None] | None = None) -> None:
        with record_function("optimizer"):
            if clip is not None:
                self._scaler.unscale_(self._optimizer)
                clip()
            self._scaler.step(self._optimizer)
            self._scaler.update()

    def skip_update(self) -> None:
        """Unscales the gradients, without stepping the optimizer."""
        self._scaler.unscale_(self._optimizer)
        self._scaler.update()

    def loss_scale(self) -> float:
        return self._scaler.get_scale()

    def _both_passes(self, /, *args: Any, **kwargs: Any) -> torch.Tensor:
        token = is_scaling.set(self._scales)
        try:
            with record_function("forward"):
                loss = self._compute_loss(*args, **kwargs)
            with record_function("backward"):
                self._scaler.scale(loss).backward()
        finally:
            is_scaling.reset(token)
        return loss.detach()
