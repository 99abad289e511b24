"""Measures how far a trial's outputs and gradients are from the baseline's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tunebench._tree import leaves, named_tensors
from tunebench_runner.protocol import Message
from tunebench_runner.sketch import Sketch, distance, sketch

Tensors = dict[str, torch.Tensor]  # by path
Sketches = dict[str, Sketch]

# Some gradients are zero but for rounding, such as that of a key's bias. So none counts as smaller than this share of
# the norm of them all.
_GRADIENT_FLOOR = 1e-2


@dataclass
class Observation:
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


def comparable(outputs: Any) -> Tensors:
    """Tensors wherever they are, a distribution's or a cache's too, and plain numbers in containers."""
    numbers = ((path, leaf) for path, leaf in leaves(outputs) if isinstance(leaf, float))
    found = named_tensors(outputs, in_objects=True)
    found |= {path: torch.tensor(number, dtype=torch.float64) for path, number in numbers}
    return {path or "output": tensor.detach().to_dense() for path, tensor in found.items()}


def drain(outputs: Tensors) -> Sketches:
    """Empties them, so that they take no memory during the next step."""
    return {path: sketch(outputs.pop(path)) for path in list(outputs)}


def output_rows(actual: Sketches, expected: Sketches) -> list[Message]:
    return [{"path": path, **distance(actual.get(path), expected.get(path))} for path in expected | actual]


def gradient_rows(actual: Sketches, expected: Sketches) -> list[Message]:
    floor = _GRADIENT_FLOOR * sum(one.norm() ** 2 for one in expected.values()) ** 0.5
    rows = []
    for path, either in (actual | expected).items():
        # Where eager leaves no gradient, a compiled or captured pass may leave zeros.
        got, wanted = (side.get(path) or either.zeroed() for side in (actual, expected))
        rows.append({"path": path, "gradient": True, **distance(got, wanted, floor)})
    return rows


class Reference:
    """Sketches of the baseline's observations, a file for each."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, observations: Iterable[Observation]) -> None:
        self.folder.mkdir(exist_ok=True)
        for observation in observations:
            parts = self._sketched(observation.outputs) | {"gradients": observation.gradients}
            plain = {name: {path: vars(one) for path, one in part.items()} for name, part in parts.items()}
            torch.save(plain, self._file(observation))

    def distances(self, observations: Iterable[Observation]) -> list[Message]:
        rows = []
        for got in observations:
            plain = torch.load(self._file(got), weights_only=True)
            saved = {name: {path: Sketch(**one) for path, one in part.items()} for name, part in plain.items()}
            found = self._output_rows(got.outputs, saved) + gradient_rows(got.gradients, saved["gradients"])
            rows += [row | {"new_inputs": got.on_new_inputs} for row in found]
        return rows

    def _sketched(self, outputs: Tensors) -> dict[str, Sketches]:
        return {"outputs": drain(outputs)}

    def _output_rows(self, outputs: Tensors, saved: dict[str, Sketches]) -> list[Message]:
        return output_rows(drain(outputs), saved["outputs"])

    def _file(self, observation: Observation) -> Path:
        return self.folder / f"{observation.sample}{'-new' if observation.on_new_inputs else ''}.pt"
