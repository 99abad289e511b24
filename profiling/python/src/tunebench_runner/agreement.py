"""Measures how far a trial's outputs and gradients are from the baseline's."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tunebench._tree import leaves
from tunebench_runner.protocol import Message

Tensors = dict[str, torch.Tensor]  # by path, in host memory

_CHUNK = 1 << 22  # elements compared at a time, to bound the float64 copies
# Some gradients are zero but for rounding, such as that of a key's bias. So none counts as smaller than this share of
# the norm of them all.
_GRADIENT_FLOOR = 1e-2


@dataclass
class Observation:
    sample: int
    on_new_inputs: bool
    outputs: Tensors
    gradients: Tensors


def differs(now: torch.Tensor, before: torch.Tensor) -> bool:
    return now.shape != before.shape or not bool(torch.isclose(now.cpu(), before.cpu(), 0, 0, equal_nan=True).all())


def comparable(outputs: Any) -> Tensors:
    found = {}
    for path, leaf in leaves(outputs):
        if isinstance(leaf, float):
            found[path or "output"] = torch.tensor(leaf, dtype=torch.float64)
        elif isinstance(leaf, torch.Tensor):
            # Copied at once: a CUDA graph's next replay overwrites its outputs.
            tensor = leaf.detach().to("cpu", copy=True).to_dense()
            found[path or "output"] = torch.view_as_real(tensor) if tensor.is_complex() else tensor
    return found


def distance(actual: torch.Tensor | None, expected: torch.Tensor | None, floor: float = 0) -> Message:
    """The relative L2 error, or for integers the share that differs."""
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
            finite_alike &= not differs(got[~finite], wanted[~finite])
            has_nan |= bool(got.isnan().any())
            got, wanted = got[finite], wanted[finite]
        squared_error += float((got - wanted).square().sum())
        squared_size += float(wanted.square().sum())
    # Against an output of zeros, the error is the absolute one. JSON has no infinity.
    error = min(1e30, (squared_error / (max(squared_size, floor**2) or 1.0)) ** 0.5)
    return {"same_shape": True, "floating": True, "error": error, "finite_alike": finite_alike, "has_nan": has_nan}


def _gradient_distances(actual: Tensors, expected: Tensors) -> list[Message]:
    norms = [torch.linalg.vector_norm(gradient.nan_to_num(0, 0, 0).float()) for gradient in expected.values()]
    floor = _GRADIENT_FLOOR * sum(float(norm) ** 2 for norm in norms) ** 0.5
    rows = []
    for path, either in (actual | expected).items():
        # Where eager leaves no gradient, a compiled or captured pass may leave zeros.
        got, wanted = (side[path] if path in side else torch.zeros_like(either) for side in (actual, expected))
        rows.append({"path": path, "gradient": True, **distance(got, wanted, floor)})
    return rows


class Reference:
    """The baseline's observations, a file for each, so that only one is in memory at a time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def save(self, observations: Iterable[Observation]) -> None:
        self.folder.mkdir(exist_ok=True)
        for observation in observations:
            torch.save((observation.outputs, observation.gradients), self._file(observation))

    def distances(self, observations: Iterable[Observation]) -> list[Message]:
        rows = []
        for got in observations:
            outputs, gradients = torch.load(self._file(got), weights_only=True, mmap=True)
            found = [self._output_row(path, got.outputs.get(path), outputs.get(path)) for path in outputs | got.outputs]
            rows += [
                row | {"new_inputs": got.on_new_inputs} for row in found + _gradient_distances(got.gradients, gradients)
            ]
        return rows

    def _output_row(self, path: str, ours: torch.Tensor | None, theirs: torch.Tensor | None) -> Message:
        if ours is not None and theirs is not None:
            ours, theirs = self._paired(ours, theirs)
        return {"path": path, **distance(ours, theirs)}

    def _paired(self, ours: torch.Tensor, theirs: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        return ours, theirs

    def _file(self, observation: Observation) -> Path:
        return self.folder / f"{observation.sample}{'-new' if observation.on_new_inputs else ''}.pt"
