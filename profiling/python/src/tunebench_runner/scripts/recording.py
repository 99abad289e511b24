"""The check of a script: sketches of its own steps' outputs and gradients, held against the baseline's."""

from __future__ import annotations

import collections
import contextlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.optim import Optimizer

from tunebench._tree import named_tensors
from tunebench_runner.checks.output_comparison import Sketches, gradient_rows, output_rows
from tunebench_runner.checks.outputs import comparable
from tunebench_runner.checks.sketch import Sketch, sketch, sketch_output
from tunebench_runner.protocol.messages import Distance
from tunebench_runner.system.device import local
from tunebench_runner.workloads.decoding import Choices

_CALLS_OF_EACH = 8  # in one step
_MAX_INPUT_BYTES = 1 << 30  # of one step


@dataclass
class StepRecord:
    expected: StepRecord | None = None
    outputs: Sketches = field(default_factory=dict)
    gradients: Sketches = field(default_factory=dict)
    unreachable: list[str] = field(default_factory=list)
    calls: collections.Counter[str] = field(default_factory=collections.Counter)
    inputs: dict[str, torch.Tensor] | None = None  # only in inference
    tokens: dict[str, Choices] = field(default_factory=dict)

    def align_inputs(self, model: str, given: Any) -> None:
        """Keeps the baseline's inputs, or overwrites a candidate's with them.

        A loop that feeds a model its own outputs, as in diffusion, would otherwise magnify rounding without bound.
        """
        if self.inputs is None:
            return
        for path, tensor in named_tensors({f"{model} {self.calls[model]}": given}, in_objects=True).items():
            if type(tensor) is not torch.Tensor or tensor.layout != torch.strided or tensor.is_nested:
                continue
            if self.expected is None:
                if tensor.nbytes + sum(one.nbytes for one in self.inputs.values()) <= _MAX_INPUT_BYTES:
                    self.inputs[path] = tensor.detach().to("cpu", copy=True)
            elif (saved := (self.expected.inputs or {}).get(path)) is not None and saved.shape == tensor.shape:
                with contextlib.suppress(RuntimeError), torch.inference_mode():  # an expanded view cannot be written
                    tensor.copy_(saved)

    def choices_for(self, model: str) -> Choices:
        """The baseline's tokens in the model's next call of generate(). For the baseline, a list to put them in."""
        name = f"{model} {self.calls[model]}"
        return list(self.expected.tokens.get(name, [])) if self.expected else self.tokens.setdefault(name, [])

    def add_outputs(self, model: str, returned: Any) -> None:
        self.calls[model] += 1
        if self.calls[model] > _CALLS_OF_EACH:
            return
        call = model if self.calls[model] == 1 else f"{model} (call {self.calls[model]})"
        tensors, unreachable = comparable({call: returned})
        self.unreachable += unreachable
        for path, tensor in tensors.items():
            self.outputs[path] = sketch_output(
                local(tensor), self.expected.outputs.get(path) if self.expected else None
            )

    def add_gradients(self, names: dict[int, str], weights: list[torch.Tensor], optimizer: Optimizer | None) -> None:
        """Keeps each weight's first gradient in the step, as its optimizer is about to use it."""
        scale = getattr(optimizer, "grad_scale", None)  # a scaler leaves the unscaling to a fused step
        for index, weight in enumerate(weights):
            name = names.get(id(weight), f"parameter {index} of {type(optimizer).__name__}")
            if weight.grad is not None and name not in self.gradients:
                made = self.gradients[name] = sketch(local(weight.grad))
                made.values = made.values if scale is None else made.values / float(scale)

    def distances(self) -> list[Distance]:
        assert self.expected is not None
        return output_rows(self.outputs, self.expected.outputs) + gradient_rows(self.gradients, self.expected.gradients)


def save(file: Path, steps: list[StepRecord], batches: list[str]) -> None:
    plain = [[{path: vars(one) for path, one in part.items()} for part in (s.outputs, s.gradients)] for s in steps]
    given = [{"inputs": step.inputs, "tokens": step.tokens} for step in steps]
    torch.save({"steps": plain, "given": given, "batches": batches}, file)


def load(file: Path) -> tuple[list[StepRecord], list[str]]:
    saved = torch.load(file, weights_only=True)
    steps = [[{path: Sketch(**one) for path, one in part.items()} for part in step] for step in saved["steps"]]
    records = [
        StepRecord(None, outputs, gradients, **given)
        for (outputs, gradients), given in zip(steps, saved["given"], strict=True)
    ]
    return records, saved["batches"]
