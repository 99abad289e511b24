"""A model under one candidate's settings, ready to take steps."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import torch

import tunebench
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
        self.module = model.module.to(device.torch_device).train(training)
        self.samples = [map_each_once(lambda tensor: tensor.to(device.torch_device), one) for one in model.samples]
        tunebench.apply(self.module, settings, example_inputs=self.samples[0])
        self.optimizer: torch.optim.Optimizer | None = None
        self.step: Callable[[Any], object] = self.forward
        if training:
            self.optimizer = tunebench.make_optimizer(self.module, settings, lr=_LEARNING_RATE)
            self.step = tunebench.wrap_step(lambda sample: _loss_of(self.forward(sample)), self.optimizer, settings)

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
        return dict(itertools.chain(self.module.named_parameters(), self.module.named_buffers()))
