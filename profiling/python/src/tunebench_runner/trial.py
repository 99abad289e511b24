"""A model under one candidate's settings, ready to take steps."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import torch

import tunebench
from tunebench import _capture
from tunebench._casts import needed_gradients
from tunebench._graphed_step import is_capturing
from tunebench._quantization import unpacked
from tunebench._training import Step
from tunebench._tree import as_call, clone_tensors, map_each_once
from tunebench_runner import losses
from tunebench_runner.device import Device, local
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.protocol import Message

# The update costs the same at any rate; a tiny one keeps thousands of steps on one batch from changing the work.
_LEARNING_RATE = 1e-7


def _has_sparse_gradients(module: torch.nn.Module) -> bool:
    tables = (one for one in module.modules() if isinstance(one, torch.nn.Embedding | torch.nn.EmbeddingBag))
    return any(table.sparse and table.weight.requires_grad for table in tables)


class Trial:
    parts = 1  # into which the batch is cut, of which this process has one

    def __init__(self, model: LoadedModel, device: Device, settings: Message, *, training: bool) -> None:
        self.device = device
        self.training = training
        self.module = model.module.train(training)
        self.samples = map_each_once(lambda tensor: tensor.to(device.torch_device), model.samples, in_objects=True)
        self.stand_ins: Message = {}  # what is measured in place of something that only the job has
        self._configure(settings)
        self.optimizer: torch.optim.Optimizer | None = None
        self.step: Callable[[Any], object] = self.forward
        if training:
            self.optimizer = self._make_optimizer(settings)
            self.step = tunebench.wrap_step(self._loss, self.optimizer, settings)
        self._scales_loss = settings.get("precision", {}).get("grad_scaler", False)
        self._needs_gradients = training
        self._observing = False
        self._captured_outputs: dict[Hashable, Any] = {}
        self._outputs: Any = None

    def _configure(self, settings: Message) -> None:
        tunebench.apply(self.module.to(self.device.torch_device), settings, example_inputs=self.samples[0])

    def _make_optimizer(self, settings: Message) -> torch.optim.Optimizer:
        if not _has_sparse_gradients(self.module):
            return tunebench.make_optimizer(self.module, settings, lr=_LEARNING_RATE)
        if "optimizer" in settings.get("training", {}):
            raise tunebench.UnsupportedSettingError("training.optimizer is AdamW's, which takes no sparse gradients.")
        self.stand_ins["stand_in_optimizer"] = "SGD"
        return torch.optim.SGD([one for one in self.module.parameters() if one.requires_grad], lr=_LEARNING_RATE)

    def _loss(self, sample: Any) -> torch.Tensor:
        outputs = self.forward(sample)
        if is_capturing():  # a replay runs no Python, but fills these tensors
            self._captured_outputs[self._key(sample)] = map_each_once(torch.detach, outputs)
        elif self._observing:
            self._outputs = outputs
        if (loss := losses.own_loss(outputs)) is None:
            self.stand_ins["stand_in_loss"], loss = losses.stand_in(outputs)
        return loss

    def _key(self, sample: Any) -> Hashable:
        return _capture.signature(sample), self.module.training

    def step_without_update(self, sample: Any) -> Any:
        """The very step that is timed, but for the optimizer's. Gives the model's outputs, and leaves the gradients."""
        if not isinstance(self.step, Step):
            return self.step(sample)
        key, self._observing = self._key(sample), True
        try:
            self.step.without_update(sample)
            return self._outputs if _capture.suspended.get() else self._captured_outputs.get(key, self._outputs)
        finally:
            self._observing, self._outputs = False, None

    @contextlib.contextmanager
    def eager(self) -> Iterator[None]:
        """Steps are neither compiled nor captured."""
        token = _capture.suspended.set(True)
        try:
            with torch.compiler.set_stance("force_eager"):
                yield
        finally:
            _capture.suspended.reset(token)

    def release_graphs(self) -> None:
        self._captured_outputs.clear()
        for holder in _capture.holders:
            holder.release()

    def gradients(self) -> Iterator[tuple[str, torch.Tensor]]:
        return ((name, weight.grad) for name, weight in self.module.named_parameters() if weight.grad is not None)

    def loss_scale_overflowed(self) -> bool:
        """Whether the last step would have been skipped, and the scale lowered."""
        return self._scales_loss and not all(one.to_dense().isfinite().all() for _, one in self.gradients())

    def trainable_bytes(self) -> int:
        """On this device. AdamW's moments take twice as much, and the gradients once."""
        return sum(local(one).nbytes for one in self.module.parameters() if one.requires_grad) if self.training else 0

    def forward(self, sample: Any) -> Any:
        args, kwargs = as_call(sample)
        try:
            # no_grad, not inference_mode: callers get ordinary tensors.
            with torch.set_grad_enabled(self._needs_gradients):
                return self.module(*args, **kwargs)
        except RuntimeError as error:
            if self._needs_gradients or not needed_gradients(error):
                raise
        self._needs_gradients = True
        return self.forward(sample)

    def fresh_sample(self, index: int) -> Any:
        """A copy, since models may change their inputs in place."""
        return clone_tensors(self.samples[index % len(self.samples)])

    def has_diverged(self) -> bool:
        """Whether training has left NaN or infinity in the weights, which a check from restored weights cannot see."""
        return self.training and not all(parameter.isfinite().all() for parameter in self.module.parameters())

    def state(self) -> dict[str, torch.Tensor]:
        return unpacked(itertools.chain(self.module.named_parameters(), self.module.named_buffers()))

    def unlisted_bytes(self) -> int:
        """Of the tensors that are kept between steps, besides the state and the optimizer's."""
        return 0
