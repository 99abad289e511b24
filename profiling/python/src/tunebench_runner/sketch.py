"""A few thousand numbers that stand for a tensor of any size, when it is compared with another.

This is a count sketch: each element is added, with a seeded random sign, to one of the buckets. It is linear and keeps
L2 norms, so the distance between two sketches is that between their tensors, with a standard error of 1.6%. Equal
tensors give equal sketches, and a single wrong element shows in full.
"""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from dataclasses import dataclass

import torch

from tunebench_runner.protocol import Message

_BUCKETS = 2039  # a prime, so that no row or column of a tensor falls into only a few
_ROWS = 256
_CHUNK = _BUCKETS * _ROWS  # a CPU's cache holds one
_CHUNKS_AT_ONCE_ON_GPU = 32
_CHUNK_SIGNS = 4096  # beyond 2e9 elements they repeat, which costs only a little accuracy
_MOST_INTEGERS = 1 << 17
_LARGEST = 1e100  # so that squares stay finite


@dataclass
class Sketch:
    shape: list[int]
    values: torch.Tensor  # the buckets; for integers, a seeded choice of the elements
    specials: torch.Tensor | None = None  # the buckets of where NaN and infinities are, if there are any
    has_nan: bool = False

    def norm(self) -> float:
        return float(self.values.double().norm())

    def zeroed(self) -> Sketch:
        return Sketch(self.shape, torch.zeros_like(self.values))


def mean(sketches: list[Sketch], count: int) -> Sketch:
    """Of `count` tensors, the missing ones being zeros."""
    special = next((one for one in sketches if one.specials is not None), sketches[0])
    return dataclasses.replace(special, values=torch.stack([one.values.double() for one in sketches]).sum(0) / count)


def _generator() -> torch.Generator:
    return torch.Generator("cpu").manual_seed(0)


@functools.cache
def _signs(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """For each element of a chunk, and for each bucket of each chunk. Drawn on the CPU, so all devices agree."""
    bits = torch.randint(2, (_ROWS + _CHUNK_SIGNS, _BUCKETS), generator=_generator(), dtype=torch.int8, device="cpu")
    signs = bits.mul_(2).sub_(1).to(device)
    return signs[:_ROWS].float(), signs[_ROWS:]


def _buckets(flat: torch.Tensor, read: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    """`read` gives a piece's numbers. No matrix product is used, as TF32 or autocast would round it."""
    if len(flat) <= _BUCKETS:
        return read(flat).to("cpu", copy=True)
    within, across = _signs(flat.device)
    step = _CHUNK * (1 if flat.is_cpu else _CHUNKS_AT_ONCE_ON_GPU)
    total = torch.zeros(_BUCKETS, dtype=torch.float64, device=flat.device)
    for start in range(0, len(flat), step):
        piece = read(flat[start : start + step])
        rows = min(_ROWS, -(-len(piece) // _BUCKETS))
        if lacking := -len(piece) % (rows * _BUCKETS):
            piece = torch.nn.functional.pad(piece, (0, lacking))
        sums = (piece.view(-1, rows, _BUCKETS) * within[:rows]).sum(1)
        first = start // _CHUNK % _CHUNK_SIGNS
        total += (sums * across[first : first + len(sums)]).sum(0)
    return total.to("cpu", piece.dtype)


def _finite_part(piece: torch.Tensor) -> torch.Tensor:
    return piece.double().nan_to_num(0, 0, 0).clamp(-_LARGEST, _LARGEST)


def _special_part(piece: torch.Tensor) -> torch.Tensor:
    """Whole numbers, whose sums are exact."""
    wide = piece.double()
    return wide.isnan().double() + 2**10 * wide.isposinf() + 2**20 * wide.isneginf()


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def sketch(tensor: torch.Tensor) -> Sketch:
    dense = as_real(tensor.detach().to_dense())
    shape, flat = list(dense.shape), dense.flatten()
    if not flat.is_floating_point():
        if len(flat) > _MOST_INTEGERS:
            flat = flat[torch.randint(len(flat), (_MOST_INTEGERS,), generator=_generator(), device="cpu")]
        return Sketch(shape, flat.to("cpu", torch.int64, copy=True))
    values = _buckets(flat, torch.Tensor.float)
    if values.isfinite().all():
        return Sketch(shape, values)
    # An infinite mask value, say, agrees with itself. Or the sums only overflowed.
    specials = _buckets(flat, _special_part)
    has_nan = any(piece.float().isnan().any() for piece in flat.split(_CHUNK * _CHUNKS_AT_ONCE_ON_GPU))
    return Sketch(shape, _buckets(flat, _finite_part), specials if specials.any() else None, has_nan)


def distance(actual: Sketch | None, expected: Sketch | None, floor: float = 0) -> Message:
    """The relative L2 error, or for integers the share that differs. No norm counts as less than `floor`."""
    if actual is None or expected is None or actual.shape != expected.shape:
        return {"same_shape": False, "floating": True}
    floating = expected.values.is_floating_point()
    if actual.values.is_floating_point() != floating:
        return {"same_shape": False, "floating": True}
    if not floating:
        share = float((actual.values != expected.values).sum()) / max(1, len(expected.values))
        return {"same_shape": True, "floating": False, "error": share}
    ours, theirs = actual.specials, expected.specials
    alike = ours is theirs if ours is None or theirs is None else torch.equal(ours, theirs)
    gap = float((actual.values.double() - expected.values.double()).norm())
    # Against an output of zeros, the error is the absolute one. JSON has no infinity.
    error = min(1e30, gap / (max(expected.norm(), floor) or 1.0))
    return {"same_shape": True, "floating": True, "error": error, "finite_alike": alike, "has_nan": actual.has_nan}
