"""A model under one candidate's settings, ready to take steps."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Hashable
from typing import Any
from unittest import mock

import torch

import tunebench
from tunebench._capture import signature
from tunebench._graphed_step import is_capturing
from tunebench._quantization import unpacked
from tunebench._tree import as_call, clone_tensors, leaves, map_each_once
from tunebench_runner.device import Device
from tunebench_runner.failures import KnownError
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.protocol import Message

# The update costs the same at any rate; a tiny one keeps thousands of steps on one batch from changing the work.
_LEARNING_RATE = 1e-7


def _loss_of(outputs: Any) -> torch.Tensor:
    """The output named loss, or else the mean square of the first floating-point one."""
    floats = [(path, leaf) for path, leaf in leaves(outputs) if torch.is_tensor(leaf) and leaf.is_floating_point()]
    for path, tensor in floats:
        if path == "loss":
            return tensor.mean() if tensor.dim() else tensor
    if not floats:
        raise KnownError("bad_workload", "the task is training, but the model returns no floating-point tensor")
    loss: torch.Tensor = floats[0][1].float().square().mean()
    return loss


class Trial:
    def __init__(self, model: LoadedModel, device: Device, settings: Message, *, training: bool) -> None:
        self.device = device
        self.training = training
        self.module = model.module.train(training)
        self.samples = [map_each_once(lambda tensor: tensor.to(device.torch_device), one) for one in model.samples]
        self._configure(settings)
        self.optimizer: torch.optim.Optimizer | None = None
        self.step: Callable[[Any], object] = self.forward
        if training:
            self.optimizer = tunebench.make_optimizer(self.module, settings, lr=_LEARNING_RATE)
            self.step = tunebench.wrap_step(self._loss, self.optimizer, settings)
        self._scales_loss = settings.get("precision", {}).get("grad_scaler", False)
        self._observing = False
        self._captured_outputs: dict[Hashable, Any] = {}
        self._outputs: Any = None

    def _configure(self, settings: Message) -> None:
        tunebench.apply(self.module.to(self.device.torch_device), settings, example_inputs=self.samples[0])

    def _loss(self, sample: Any) -> torch.Tensor:
        outputs = self.forward(sample)
        if is_capturing():  # a replay runs no Python, but fills these tensors
            self._captured_outputs[self._key(sample)] = map_each_once(torch.detach, outputs)
        elif self._observing:
            self._outputs = outputs
        return _loss_of(outputs)

    def _key(self, sample: Any) -> Hashable:
        return signature(sample), self.module.training

    def step_without_update(self, sample: Any) -> Any:
        """The very step that is timed, but for the optimizer's. Gives the model's outputs, and leaves the gradients."""
        if self.optimizer is None:
            return self.step(sample)
        key, self._observing = self._key(sample), True
        try:
            with mock.patch.object(self.optimizer, "step", return_value=None):
                self.step(sample)
            return self._captured_outputs.get(key, self._outputs)
        finally:
            self._observing, self._outputs = False, None

    def gradients(self) -> dict[str, torch.Tensor]:
        return {name: weight.grad for name, weight in self.module.named_parameters() if weight.grad is not None}

    def loss_scale_overflowed(self) -> bool:
        """Whether the last step would have been skipped, and the scale lowered."""
        return self._scales_loss and not all(one.to_dense().isfinite().all() for one in self.gradients().values())

    def forward(self, sample: Any) -> Any:
        args, kwargs = as_call(sample)
        # no_grad, not inference_mode: callers get ordinary tensors.
        with torch.set_grad_enabled(self.training):
            return self.module(*args, **kwargs)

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
