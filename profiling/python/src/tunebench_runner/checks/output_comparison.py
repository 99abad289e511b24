"""Measures how far a workload's outputs and gradients are from the baseline's."""

from __future__ import annotations

import collections
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import torch

from tunebench_runner.checks.sketch import Sketch, distance, sketch_output
from tunebench_runner.protocol.messages import Distance

Tensors = dict[str, torch.Tensor]  # by path
Sketches = dict[str, Sketch]

# Some gradients, such as that of a key's bias, are only rounding noise. So a gradient's norm has a floor: a fraction of
# its module's norm, clamped between two fractions of the total norm. The lower bound is small, since Adam gives a small
# gradient as large a step as any.
_FLOOR_IN_MODULE = 0.1
_LEAST_FLOOR, _MAX_FLOOR = 1e-4, 1e-2


@dataclass
class StepOutputs:
    sample: int
    on_new_inputs: bool
    outputs: Tensors  # valid only until the next step, as a CUDA graph's replay overwrites them
    gradients: Sketches


def differs(now: torch.Tensor, before: torch.Tensor) -> bool:
    if now.shape != before.shape:
        return True
    ours, theirs = (one.detach().cpu() for one in (now, before))
    if now.layout != torch.strided:  # a graph's adjacency may be too large to make dense
        ours, theirs = (one.to_sparse().coalesce().values() for one in (ours, theirs))
    return ours.shape != theirs.shape or not bool(torch.isclose(ours, theirs, 0, 0, equal_nan=True).all())


def drain(outputs: Tensors, expected: Sketches | None = None) -> Sketches:
    """Sketches the outputs and removes them from the dict, so that they take no memory during the next step."""
    return {path: sketch_output(outputs.pop(path), (expected or {}).get(path)) for path in list(outputs)}


def output_rows(actual: Sketches, expected: Sketches) -> list[Distance]:
    return [{"path": path, **distance(actual.get(path), expected.get(path))} for path in expected | actual]


def gradient_rows(actual: Sketches, expected: Sketches) -> list[Distance]:
    squares: dict[str, float] = collections.defaultdict(float)  # by module
    for path, one in expected.items():
        squares[path.rpartition(".")[0]] += one.norm() ** 2
    total = sum(squares.values()) ** 0.5
    rows: list[Distance] = []
    for path, either in (actual | expected).items():
        floor = _FLOOR_IN_MODULE * squares[path.rpartition(".")[0]] ** 0.5
        floor = min(max(floor, _LEAST_FLOOR * total), _MAX_FLOOR * total)
        # Where eager leaves no gradient, a compiled or captured pass may leave zeros.
        got, wanted = (side.get(path) or either.zeroed() for side in (actual, expected))
        rows.append({"path": path, "gradient": True, **distance(got, wanted, floor)})
    return rows


class Reference:
    """Stores sketches of the baseline's outputs and gradients, a file for each sample, and compares others to them."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, observations: Iterable[StepOutputs]) -> None:
        self.folder.mkdir(exist_ok=True)
        for observation in observations:
            parts = self._sketched(observation.outputs) | {"gradients": observation.gradients}
            plain = {name: {path: vars(one) for path, one in part.items()} for name, part in parts.items()}
            torch.save(plain, self._file(observation))

    def distances(self, observations: Iterable[StepOutputs]) -> list[Distance]:
        rows = []
        for got in observations:
            plain = torch.load(self._file(got), weights_only=True)
            saved = {name: {path: Sketch(**one) for path, one in part.items()} for name, part in plain.items()}
            found = self._output_rows(got.outputs, saved) + gradient_rows(got.gradients, saved["gradients"])
            rows += [row | {"new_inputs": got.on_new_inputs} for row in found]
        return rows

    def _sketched(self, outputs: Tensors) -> dict[str, Sketches]:
        return {"outputs": drain(outputs)}

    def _output_rows(self, outputs: Tensors, saved: dict[str, Sketches]) -> list[Distance]:
        return output_rows(drain(outputs, saved["outputs"]), saved["outputs"])

    def _file(self, observation: StepOutputs) -> Path:
        return self.folder / f"{observation.sample}{'-new' if observation.on_new_inputs else ''}.pt"
