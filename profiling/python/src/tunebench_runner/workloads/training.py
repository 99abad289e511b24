"""A step that is a forward and a backward pass for each of its batches, and an update."""

from __future__ import annotations

import contextlib
from collections.abc import Hashable
from typing import Any, cast

import torch

import tunebench
from tunebench._graphs import capture
from tunebench._graphs.step import is_capturing
from tunebench._settings.schema import Settings
from tunebench._step import Step
from tunebench._tree import as_call, clone_tensors, map_each_once
from tunebench_runner.loading import losses
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.system import collectives
from tunebench_runner.system.device import Device, local
from tunebench_runner.workloads import optimizers
from tunebench_runner.workloads.placement import Named, Placement
from tunebench_runner.workloads.workload import Workload


class _Batches(list[Any]):
    """The samples of one step. Anything else that a step is given is a single sample."""


def _has_sparse_gradients(module: torch.nn.Module) -> bool:
    tables = (one for one in module.modules() if isinstance(one, torch.nn.Embedding | torch.nn.EmbeddingBag))
    return any(table.sparse and table.weight.requires_grad for table in tables)


class Training(Workload):
    has_backward = True
    optimizer: torch.optim.Optimizer

    def __init__(
        self, model: LoadedModel, device: Device, settings: Settings, placement: type[Placement] = Placement
    ) -> None:
        super().__init__(model, device, settings, placement)
        self.accumulation, self._most_norm = model.workload.accumulation, model.workload.max_grad_norm
        if self.accumulation > 1 and settings.graph_impl == "full_iteration":
            raise tunebench.UnsupportedSettingError(
                "cuda_graph.impl: full_iteration overwrites the gradients, and so cannot accumulate them."
            )
        self._algorithm: str = model.workload.optimizer
        self.optimizer = self._make_optimizer(settings)
        self._step = cast(Step, tunebench.wrap_step(self._loss, self.optimizer, settings))
        self._scales_loss = settings.grad_scaler
        self._keeps_outputs = False
        self._captured_outputs: dict[Hashable, Any] = {}
        self._outputs: Any = None

    def step(self, sample: Any) -> Any:
        self._accumulate(sample)
        self._step.update(self._clip if self._most_norm else None)

    def step_without_update(self, sample: Any) -> Any:
        key, self._keeps_outputs = self._key(sample[-1] if isinstance(sample, _Batches) else sample), True
        try:
            self._accumulate(sample)
            self._step.skip_update()
            return self._outputs if capture.suspended.get() else self._captured_outputs.get(key, self._outputs)
        finally:
            self._keeps_outputs, self._outputs = False, None

    def fresh_step(self, index: int) -> Any:
        return _Batches(self.fresh_sample(index * self.accumulation + offset) for offset in range(self.accumulation))

    def repeated(self, sample: Any) -> Any:
        """Two batches show whether gradients add up."""
        return _Batches([clone_tensors(sample), sample]) if self.accumulation > 1 else sample

    def gradients(self) -> Named:
        return self.placement.whole(self._own_gradients())

    def loss_scale(self) -> float:
        return self._step.loss_scale()

    def loss_scale_overflowed(self) -> bool:
        finite = (local(one).to_dense().isfinite().all() for _, one in self._own_gradients())
        return self._scales_loss and collectives.any_rank(not all(finite))

    def trainable_bytes(self) -> int:
        return sum(local(one).nbytes for one in self.module.parameters() if one.requires_grad)

    def optimizer_bytes(self) -> int:
        return optimizers.state_bytes(self._algorithm, map(local, self._step.parameters))

    def has_diverged(self) -> bool:
        return not all(local(parameter).isfinite().all() for parameter in self.module.parameters())

    def release_graphs(self) -> None:
        self._captured_outputs.clear()
        super().release_graphs()

    def _own_gradients(self) -> Named:
        return ((name, weight.grad) for name, weight in self.module.named_parameters() if weight.grad is not None)

    def _make_optimizer(self, settings: Settings) -> torch.optim.Optimizer:
        if _has_sparse_gradients(self.module):
            if settings.optimizer:
                raise tunebench.UnsupportedSettingError("training.optimizer does not apply to sparse gradients.")
            if self._algorithm not in ("sgd", "adagrad"):
                self._algorithm, self.stand_ins["stand_in_optimizer"] = "sgd", "SGD"
        return optimizers.make(self._algorithm, self.module, settings)

    def _accumulate(self, sample: Any) -> None:
        *earlier, last = sample if isinstance(sample, _Batches) else [sample]
        self.optimizer.zero_grad(set_to_none=True)
        # As in a job, DistributedDataParallel reduces the gradients only once.
        unsynchronized: Any = vars(self.module).get("no_sync", contextlib.nullcontext)
        for batch in earlier:
            with unsynchronized():
                self._step.passes(batch)
            self._outputs = None
        self._step.passes(last)

    def _clip(self) -> None:
        optimizers.clip(self._step.parameters, self._most_norm or 0)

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
        return loss / self.accumulation if self.accumulation > 1 else loss

    def _key(self, sample: Any) -> Hashable:
        return capture.signature(sample), self.module.training
