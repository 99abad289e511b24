"""How much a model magnifies rounding, found without a second copy of it in a wider dtype.

The same step is taken twice. The second time, noise of the size of rounding is put on each layer's output and on the
gradient that comes back to it.
"""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

from tunebench._tree import map_each_once
from tunebench_runner.agreement import Observation, drain, gradient_rows, output_rows
from tunebench_runner.protocol import Message

_PIECE = 1 << 24  # elements at a time, so that a large output needs no copies in float32
_MOST_CALLS_FACTOR = 5  # of the first step's, for both


class _Noise:
    def __init__(self) -> None:
        self.size = 0.0
        self.calls = 0
        self.most_calls = math.inf
        self._generators: dict[torch.device, torch.Generator] = {}  # its own, to leave dropout's draws as they are

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        self.calls += 1
        if self.calls > self.most_calls:
            raise TimeoutError("with noise, a loop in the model does not converge")
        if tensor.device not in self._generators:
            self._generators[tensor.device] = torch.Generator(tensor.device).manual_seed(0)
        noisy = tensor.clone()  # which keeps the strides, and leaves no gaps
        for piece in noisy.as_strided((noisy.numel(),), (1,)).split(_PIECE) if self.size else ():
            factors = torch.empty_like(piece, dtype=torch.float32)
            piece.mul_(factors.uniform_(1 - self.size, 1 + self.size, generator=self._generators[tensor.device]))
        return noisy


class _Rounded(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: torch.Tensor, noise: _Noise) -> torch.Tensor:
        ctx.noise = noise
        return noise(tensor)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return ctx.noise(gradient) if gradient.layout == torch.strided else gradient, None


@contextlib.contextmanager
def _on_each_layer(model: nn.Module, noise: _Noise) -> Iterator[None]:
    """Only modules with weights count: what a model computes from positions or constants should not be rounded."""

    def rounded(tensor: torch.Tensor) -> torch.Tensor:
        plain = type(tensor) is torch.Tensor and tensor.layout == torch.strided and not tensor.is_nested
        return _Rounded.apply(tensor, noise) if plain and tensor.is_floating_point() else tensor

    with contextlib.ExitStack() as hooks:
        for module in model.modules():
            if any(True for _ in module.parameters(recurse=False)):
                hooks.enter_context(module.register_forward_hook(lambda _, __, out: map_each_once(rounded, out)))
        yield


def measure(model: nn.Module, observe: Callable[[], Observation], rounding: float) -> list[Message]:
    """`observe` takes an eager step from a fixed state. `rounding` is the most by which a value changes, as a share."""
    noise = _Noise()
    with _on_each_layer(model, noise):  # both times, since a hook can turn a fast path off
        clean = observe()
        outputs = drain(clean.outputs)
        noise.size, noise.most_calls = rounding, _MOST_CALLS_FACTOR * noise.calls
        noisy = observe()
    return output_rows(drain(noisy.outputs), outputs) + gradient_rows(noisy.gradients, clean.gradients)
