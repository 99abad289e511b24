"""Measures how far a trial's outputs are from the baseline's, from equal weights, buffers, inputs and seed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from tunebench._tree import leaves
from tunebench_runner.models import named_inputs, seed_everything
from tunebench_runner.protocol import Message
from tunebench_runner.trial import Trial

Outputs = list[dict[str, torch.Tensor]]  # for each sample, by path

_CHUNK = 1 << 22  # elements compared at a time, to bound the float64 copies
_KEEP_TRAINING = (nn.modules.batchnorm._BatchNorm, nn.RNNBase)


def _differs(now: torch.Tensor, before: torch.Tensor) -> bool:
    return now.shape != before.shape or not bool(torch.isclose(now.cpu(), before.cpu(), 0, 0, equal_nan=True).all())


def _comparable(outputs: Any) -> dict[str, torch.Tensor]:
    found = {}
    for path, leaf in leaves(outputs):
        if isinstance(leaf, float):
            found[path or "output"] = torch.tensor(leaf, dtype=torch.float64)
        elif isinstance(leaf, torch.Tensor):
            # Copied at once: a CUDA graph's next replay overwrites its outputs.
            tensor = leaf.detach().to("cpu", copy=True).to_dense()
            found[path or "output"] = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    return found


class OutputRecorder:
    """Make it before the first step: it keeps a copy of the state in host memory."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._initial = {name: tensor.detach().to("cpu", copy=True) for name, tensor in trial.state().items()}
        self.mutated: list[str] = []
        self.uses_randomness = False

    def record(self, *, without_dropout: bool) -> Outputs:
        with _dropout_off(self._trial.module) if without_dropout else contextlib.nullcontext():
            return [self._record_sample(index) for index in range(len(self._trial.samples))]

    def _record_sample(self, index: int) -> dict[str, torch.Tensor]:
        trial = self._trial
        with torch.no_grad():
            for name, tensor in trial.state().items():
                if name in self._initial and self._initial[name].shape == tensor.shape:
                    tensor.copy_(self._initial[name])
        seed_everything()
        random_state = trial.device.random_state()
        sample = trial.fresh_sample(index)
        outputs = _comparable(trial.forward(sample))
        self.uses_randomness |= trial.device.random_state() != random_state
        if index == 0:
            self._note_mutations(sample)
        return outputs

    def _note_mutations(self, used_sample: Any) -> None:
        module = self._trial.module
        given = named_inputs(module, self._trial.samples[0])
        used = named_inputs(module, used_sample)
        self.mutated = [f"input {name}" for name in given if name in used and _differs(used[name], given[name])]
        if not self._trial.training:  # running statistics are meant to change in training
            buffers = [(name, buffer) for name, buffer in module.named_buffers() if name in self._initial]
            self.mutated += [f"buffer {name}" for name, buffer in buffers if _differs(buffer, self._initial[name])]


@contextlib.contextmanager
def _dropout_off(model: nn.Module) -> Iterator[None]:
    """Compiled and fused kernels draw other masks from the same seed. Other randomness is drawn as in eager."""
    from torch._inductor import config

    modes = {module: module.training for module in model.modules()}
    rates = {module: module.dropout for module in modes if isinstance(module, nn.RNNBase)}
    for module, training in modes.items():
        module.training = training and isinstance(module, _KEEP_TRAINING)
    for recurrent in rates:
        recurrent.dropout = 0.0
    try:
        with config.patch(fallback_random=True):
            yield
    finally:
        for module, training in modes.items():
            module.training = training
        for recurrent, rate in rates.items():
            recurrent.dropout = rate


def _distance(actual: torch.Tensor | None, expected: torch.Tensor | None) -> Message:
    if actual is None or expected is None or actual.shape != expected.shape:
        return {"same_shape": False, "floating": True}
    if not expected.is_floating_point():
        share = float((actual != expected).sum()) / max(1, expected.numel())
        return {"same_shape": True, "floating": False, "error": share}
    squared_error = squared_size = 0.0
    finite_alike, has_nan = True, False
    for got, wanted in zip(actual.flatten().split(_CHUNK), expected.flatten().split(_CHUNK), strict=True):
        got, wanted = got.double(), wanted.double()
        finite = got.isfinite() & wanted.isfinite()
        if not finite.all():  # an infinite mask value, say, agrees with itself
            finite_alike &= not _differs(got[~finite], wanted[~finite])
            has_nan |= bool(got.isnan().any())
            got, wanted = got[finite], wanted[finite]
        squared_error += float((got - wanted).square().sum())
        squared_size += float(wanted.square().sum())
    # Against an output of zeros, the error is the absolute one. JSON has no infinity.
    error = min(1e30, (squared_error / (squared_size or 1.0)) ** 0.5)
    return {"same_shape": True, "floating": True, "error": error, "finite_alike": finite_alike, "has_nan": has_nan}


def distances(actual: Outputs, expected: Outputs) -> list[Message]:
    """For each output of each sample: the relative L2 error, or for integers the share that differs."""
    return [
        {"path": path, **_distance(got.get(path), wanted.get(path))}
        for got, wanted in zip(actual, expected, strict=True)
        for path in wanted | got
    ]
