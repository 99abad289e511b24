"""Takes a trial's outputs and gradients from equal weights, buffers, inputs and seed."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from tunebench._tree import clone_tensors
from tunebench_runner.agreement import Observation, comparable, differs
from tunebench_runner.device import byte_count
from tunebench_runner.models import named_inputs, seed_everything
from tunebench_runner.new_inputs import varied
from tunebench_runner.sketch import sketch
from tunebench_runner.trial import Trial

_KEEP_TRAINING = (nn.modules.batchnorm._BatchNorm, nn.RNNBase)
# A few models change a parameter in their forward pass, such as a codebook. The smallest are kept, up to this.
_KEPT_PARAMETER_BYTES = 32 << 20
# A loss scale starts at 2^16, and halves with each step that overflows.
_MOST_SCALE_CUTS = 20


def _restorable(trial: Trial) -> dict[str, torch.Tensor]:
    state, buffers = trial.state(), {name for name, _ in trial.module.named_buffers()}
    weights = sorted(state.keys() - buffers, key=lambda name: (byte_count(state[name]), name))
    totals = itertools.accumulate(byte_count(state[name]) for name in weights)
    kept = buffers | {name for name, total in zip(weights, totals, strict=True) if total <= _KEPT_PARAMETER_BYTES}
    return {name: tensor.detach().to("cpu", copy=True) for name, tensor in state.items() if name in kept}


class Observer:
    """Make it before the first step, and use it before the first update: it keeps no copy of the large weights."""

    def __init__(self, trial: Trial, *, new_inputs: bool) -> None:
        self._trial = trial
        self._new_inputs = new_inputs
        self._initial = _restorable(trial)
        self.mutated: list[str] = []
        self.uses_randomness = False

    def on_samples(self, *, without_dropout: bool) -> Iterator[Observation]:
        with _dropout_off(self._trial.module) if without_dropout else contextlib.nullcontext():
            for index in range(len(self._trial.samples)):
                observation, used = self._observe(index, new=False)
                if index == 0:
                    self._note_mutations(used)
                yield observation

    def on_new_inputs(self, *, without_dropout: bool) -> Iterator[Observation]:
        with _dropout_off(self._trial.module) if without_dropout else contextlib.nullcontext():
            for index in range(len(self._trial.samples) if self._new_inputs else 0):
                yield self._observe(index, new=True)[0]

    def _observe(self, index: int, *, new: bool) -> tuple[Observation, Any]:
        """Gives the inputs too, as the model left them."""
        sample = self._trial.samples[index]
        return self._step(index, varied(sample) if new else sample, new=new)

    def _step(self, index: int, sample: Any, *, new: bool) -> tuple[Observation, Any]:
        trial = self._trial
        for _ in range(_MOST_SCALE_CUTS):
            self._restore()
            random_state = trial.device.random_state()
            used = clone_tensors(sample)
            outputs = comparable(trial.step_without_update(used))
            self.uses_randomness |= trial.device.random_state() != random_state
            if not trial.loss_scale_overflowed():
                break
        gradients = {name: sketch(gradient) for name, gradient in trial.gradients()}
        return Observation(index, new, outputs, gradients), used

    def _restore(self) -> None:
        with torch.no_grad():
            for name, tensor in self._trial.state().items():
                if name in self._initial and self._initial[name].shape == tensor.shape:
                    tensor.copy_(self._initial[name])
        seed_everything()

    def _note_mutations(self, used_sample: Any) -> None:
        module = self._trial.module
        given = named_inputs(module, self._trial.samples[0])
        used = named_inputs(module, used_sample)
        self.mutated = [f"input {name}" for name in given if name in used and differs(used[name], given[name])]
        if not self._trial.training:  # running statistics are meant to change in training
            buffers = [(name, buffer) for name, buffer in module.named_buffers() if name in self._initial]
            self.mutated += [f"buffer {name}" for name, buffer in buffers if differs(buffer, self._initial[name])]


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
    strict, warns = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    try:
        # Compiled code is guarded on this flag and not on Inductor's, so it compiles anew even if no mode has changed.
        torch._C._set_deterministic_algorithms(strict, warn_only=strict or not warns)
        with config.patch(fallback_random=True):
            yield
    finally:
        torch._C._set_deterministic_algorithms(strict, warn_only=warns)
        for module, training in modes.items():
            module.training = training
        for recurrent, rate in rates.items():
            recurrent.dropout = rate
