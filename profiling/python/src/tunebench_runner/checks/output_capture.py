"""Captures a step's outputs and gradients, always from the same weights, buffers, inputs and seed."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch

from tunebench._tree import clone_tensors
from tunebench_runner.checks import draws, taps
from tunebench_runner.checks.new_inputs import varied
from tunebench_runner.checks.output_comparison import StepOutputs, differs, drain, gradient_rows, output_rows
from tunebench_runner.checks.outputs import comparable, without_padding
from tunebench_runner.checks.sketch import Keeper, sketch
from tunebench_runner.loading.samples import named_inputs
from tunebench_runner.protocol.messages import Distance
from tunebench_runner.system import collectives
from tunebench_runner.workloads.workload import Workload

# A loss scale starts at 2^16, and halves with each step that overflows.
_MAX_SCALE_CUTS = 20


class OutputCapture:
    """Runs repeatable steps. Create it before any step and use it before any update: large weights are not saved."""

    def __init__(self, workload: Workload, *, new_inputs: bool) -> None:
        self._workload = workload
        self._new_inputs = new_inputs
        self._initial = workload.remember_state()
        self.mutated: list[str] = []
        self.unreachable: list[str] = []
        self.uses_randomness = False
        self._before_step: Callable[[float], None] = lambda _: None
        self._draws: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
        self._draws_without_dropout: bool | None = None
        self._is_tapped = False

    def sample_count(self) -> int:
        return len(self._workload.samples)

    def on_samples(self, *, without_dropout: bool) -> Iterator[StepOutputs]:
        for index in range(len(self._workload.samples)):
            observation, used = self.observe(index, new=False, without_dropout=without_dropout)
            if index == 0:
                self._note_mutations(used)
            yield observation

    def on_new_inputs(self, *, without_dropout: bool) -> Iterator[StepOutputs]:
        for index in range(len(self._workload.samples) if self._new_inputs else 0):
            yield self.observe(index, new=True, without_dropout=without_dropout)[0]

    def observe(self, index: int, *, new: bool, without_dropout: bool) -> tuple[StepOutputs, Any]:
        """Runs a step on one sample. Returns its outputs, and its inputs as the model left them."""
        if not without_dropout:
            return self._observe(index, new=new)
        with draws.dropout_off(self._workload.module):
            self._draws = draws.DeterministicRandomMode if self._still_draws() else contextlib.nullcontext
            try:
                return self._observe(index, new=new)
            finally:
                self._draws = contextlib.nullcontext

    def tapped(
        self, index: int, listener: taps.Listener, before_step: Callable[[float], None], *, without_dropout: bool
    ) -> StepOutputs:
        """Runs a step with `listener` on each module (see module_check.py), then frees the gradients to save memory."""
        workload = self._workload
        if without_dropout:
            with draws.dropout_off(workload.module):
                self._still_draws()  # its step is not for the listener
        self._before_step, self._is_tapped = before_step, True

        def listen(name: str, tensor: torch.Tensor) -> torch.Tensor:
            return listener(name, self._without_padding(tensor, workload.samples[index]))

        try:
            with workload.uncaptured(), taps.on_each_module(workload.module, listen):
                return self.observe(index, new=False, without_dropout=without_dropout)[0]
        finally:
            self._before_step, self._is_tapped = lambda _: None, False
            workload.module.zero_grad(set_to_none=True)

    def replay_rows(self, *, without_dropout: bool) -> list[Distance]:
        """How far each replay of a CUDA graph is from the same step without one."""
        rows = []
        for index, new in itertools.product(range(len(self._workload.samples)), (False, True)):
            with self._workload.uncaptured():
                plain = self.observe(index, new=new, without_dropout=without_dropout)[0]
            outputs = drain(plain.outputs)
            replay = self.observe(index, new=new, without_dropout=without_dropout)[0]
            found = output_rows(drain(replay.outputs, outputs), outputs)
            rows += [row | {"new_inputs": new} for row in found + gradient_rows(replay.gradients, plain.gradients)]
        return rows

    def _still_draws(self) -> bool:
        """Whether the model is random without dropout. Only then are draws replayed, which slows compiling."""
        if self._draws_without_dropout is None:
            workload = self._workload
            workload.reset(self._initial)
            before = workload.device.random_state()
            with workload.eager():
                workload.step_without_update(workload.fresh_sample(0))
            self._draws_without_dropout = collectives.any_rank(workload.device.random_state() != before)
        return self._draws_without_dropout

    def _observe(self, index: int, *, new: bool) -> tuple[StepOutputs, Any]:
        sample = self._workload.samples[index]
        return self._step(index, varied(sample) if new else sample, new=new)

    def _step(self, index: int, sample: Any, *, new: bool) -> tuple[StepOutputs, Any]:
        workload = self._workload
        for _ in range(_MAX_SCALE_CUTS):
            workload.reset(self._initial)
            random_state = workload.device.random_state()
            used = clone_tensors(sample)
            self._before_step(workload.loss_scale())
            with self._draws():
                returned = workload.checked_step(
                    used if self._is_tapped else workload.repeated(used), f"{index}-{new}", Keeper()
                )
            outputs, self.unreachable = comparable(returned)
            del returned
            self.uses_randomness |= workload.device.random_state() != random_state
            if not workload.loss_scale_overflowed():
                break
        outputs = {path: self._without_padding(outputs.pop(path), sample) for path in list(outputs)}
        gradients = {name: sketch(gradient) for name, gradient in workload.gradients()}
        return StepOutputs(index, new, outputs, gradients), used

    def _without_padding(self, tensor: torch.Tensor, sample: Any) -> torch.Tensor:
        return without_padding(tensor, sample["attention_mask"]) if self._workload.is_padded else tensor

    def _note_mutations(self, used_sample: Any) -> None:
        module = self._workload.module
        given = named_inputs(module, self._workload.samples[0])
        used = named_inputs(module, used_sample)
        self.mutated = [f"input {name}" for name in given if name in used and differs(used[name], given[name])]
        if not self._workload.has_backward:  # running statistics are meant to change in training
            buffers = [(name, buffer) for name, buffer in module.named_buffers() if name in self._initial]
            self.mutated += [f"buffer {name}" for name, buffer in buffers if differs(buffer, self._initial[name])]
