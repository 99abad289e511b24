"""A step that is a forward pass, a backward pass and an update."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, cast

import torch

import tunebench
from tunebench._graphs import capture
from tunebench._graphs.step import is_capturing
from tunebench._settings.schema import Settings
from tunebench._step import Step
from tunebench._tree import as_call, map_each_once
from tunebench_runner.loading import losses
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.system import collectives
from tunebench_runner.system.device import Device, local
from tunebench_runner.workloads.placement import Named, Placement
from tunebench_runner.workloads.workload import Workload

# The update costs the same at any rate; a tiny one keeps thousands of steps on one batch from changing the work.
_LEARNING_RATE = 1e-7


def _has_sparse_gradients(module: torch.nn.Module) -> bool:
    tables = (one for one in module.modules() if isinstance(one, torch.nn.Embedding | torch.nn.EmbeddingBag))
    return any(table.sparse and table.weight.requires_grad for table in tables)


class Training(Workload):
    has_backward = True

    def __init__(
        self, model: LoadedModel, device: Device, settings: Settings, placement: type[Placement] = Placement
    ) -> None:
        super().__init__(model, device, settings, placement)
        self.optimizer = self._make_optimizer(settings)
        self._step = cast(Step, tunebench.wrap_step(self._loss, self.optimizer, settings))
        self._scales_loss = settings.grad_scaler
        self._keeps_outputs = False
        self._captured_outputs: dict[Hashable, Any] = {}
        self._outputs: Any = None

    def step(self, sample: Any) -> Any:
        return self._step(sample)

    def step_without_update(self, sample: Any) -> Any:
        key, self._keeps_outputs = self._key(sample), True
        try:
            self._step.without_update(sample)
            return self._outputs if capture.suspended.get() else self._captured_outputs.get(key, self._outputs)
        finally:
            self._keeps_outputs, self._outputs = False, None

    def gradients(self) -> Named:
        return self.placement.whole(self._own_gradients())

    def loss_scale(self) -> float:
        return self._step.loss_scale()

    def loss_scale_overflowed(self) -> bool:
        finite = (local(one).to_dense().isfinite().all() for _, one in self._own_gradients())
        return self._scales_loss and collectives.any_rank(not all(finite))

    def trainable_bytes(self) -> int:
        return sum(local(one).nbytes for one in self.module.parameters() if one.requires_grad)

    def has_diverged(self) -> bool:
        return not all(local(parameter).isfinite().all() for parameter in self.module.parameters())

    def release_graphs(self) -> None:
        self._captured_outputs.clear()
        super().release_graphs()

    def _own_gradients(self) -> Named:
        return ((name, weight.grad) for name, weight in self.module.named_parameters() if weight.grad is not None)

    def _make_optimizer(self, settings: Settings) -> torch.optim.Optimizer:
        if not _has_sparse_gradients(self.module):
            return tunebench.make_optimizer(self.module, settings, lr=_LEARNING_RATE)
        if settings.optimizer:
            raise tunebench.UnsupportedSettingError(
                "training.optimizer applies to AdamW, which takes no sparse gradients."
            )
        self.stand_ins["stand_in_optimizer"] = "SGD"
        return torch.optim.SGD([one for one in self.module.parameters() if one.requires_grad], lr=_LEARNING_RATE)

    def _loss(self, sample: Any) -> torch.Tensor:
        args, kwargs = as_call(sample)
        with torch.enable_grad():
            outputs = self.module(*args, **kwargs)
        if is_capturing():  # a replay runs no Python, but fills these tensors
            self._captured_outputs[self._key(sample)] = map_each_once(torch.detach, outputs)
        elif self._keeps_outputs:
            self._outputs = outputs
        if (loss := losses.own_loss(outputs)) is None:
            self.stand_ins["stand_in_loss"], loss = losses.stand_in(outputs)
        return loss

    def _key(self, sample: Any) -> Hashable:
        return capture.signature(sample), self.module.training
