"""Reduces a tensor of any size to a few thousand numbers, for comparison with another.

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

from tunebench_runner.protocol.messages import Distance
from tunebench_runner.system.device import as_real

_BUCKETS = 2039  # a prime, so that no row or column of a tensor falls into only a few
_ROWS = 256
_CHUNK = _BUCKETS * _ROWS  # a CPU's cache holds one
_CHUNKS_AT_ONCE_ON_GPU = 32
_CHUNK_SIGNS = 4096  # beyond 2e9 elements they repeat, which costs only a little accuracy
_MAX_INTEGERS = 1 << 17
_LARGEST = 1e100  # so that squares stay finite
_MAX_SAMPLED = 1 << 18
_MAX_KEPT_BYTES = 256 << 20
# Thresholds that tell mask values from the rest: a mask is huge, and a wide gap separates it from real values.
_LEAST_MASK = 64
_LEAST_UNMASKED = 1e-3
_GAP_ABOVE_MANY, _MANY, _GAP_ABOVE_FEW = 16, 8, 1000


@dataclass
class Sketch:
    shape: list[int]
    values: torch.Tensor  # the buckets; for integers, a seeded choice of the elements
    specials: torch.Tensor | None = None  # the buckets of the NaN and infinity positions, if there are any
    has_nan: bool = False
    cap: float | None = None  # see _cap()
    capped: torch.Tensor | None = None  # the buckets of the elements below it

    def norm(self) -> float:
        return float(self.values.double().norm())

    def zeroed(self) -> Sketch:
        return Sketch(self.shape, torch.zeros_like(self.values))


def mean(sketches: list[Sketch], count: int) -> Sketch:
    """The sketch of the mean of `count` tensors. Those without a sketch count as zeros."""
    special = next((one for one in sketches if one.specials is not None), sketches[0])
    return dataclasses.replace(special, values=torch.stack([one.values.double() for one in sketches]).sum(0) / count)


def _generator() -> torch.Generator:
    return torch.Generator("cpu").manual_seed(0)


@functools.cache
def _signs(device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    """Random signs for each element of a chunk and each bucket of each chunk. Drawn on the CPU, so devices agree."""
    bits = torch.randint(2, (_ROWS + _CHUNK_SIGNS, _BUCKETS), generator=_generator(), dtype=torch.int8, device="cpu")
    signs = bits.mul_(2).sub_(1).to(device)
    return signs[:_ROWS].float(), signs[_ROWS:]


def _buckets(flat: torch.Tensor, read: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    """Sums `read(piece)` into the buckets. It avoids matrix products, which TF32 or autocast would round."""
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
    """Encodes NaN and the two infinities as integers, whose sums are exact."""
    wide = piece.double()
    return wide.isnan().double() + 2**10 * wide.isposinf() + 2**20 * wide.isneginf()


def sketch(tensor: torch.Tensor) -> Sketch:
    dense = as_real(tensor.detach().to_dense())
    shape, flat = list(dense.shape), dense.flatten()
    if not flat.is_floating_point():
        if len(flat) > _MAX_INTEGERS:
            flat = flat[torch.randint(len(flat), (_MAX_INTEGERS,), generator=_generator(), device="cpu")]
        return Sketch(shape, flat.to("cpu", torch.int64, copy=True))
    values = _buckets(flat, torch.Tensor.float)
    if values.isfinite().all():
        return Sketch(shape, values)
    # Either there are non-finite values, such as an infinite mask, which are compared apart, or the sums overflowed.
    specials = _buckets(flat, _special_part)
    has_nan = any(piece.float().isnan().any() for piece in flat.split(_CHUNK * _CHUNKS_AT_ONCE_ON_GPU))
    return Sketch(shape, _buckets(flat, _finite_part), specials if specials.any() else None, has_nan)


def _cap(flat: torch.Tensor) -> float | None:
    """A threshold between mask values, such as -1e9, and the real values that they would swamp. None without a mask."""
    ends = torch.stack(flat.aminmax())
    if ends.float().abs().max() < _LEAST_MASK:
        return None
    chosen = flat
    if len(flat) > _MAX_SAMPLED:
        chosen = torch.cat(
            [ends, flat[torch.randint(len(flat), (_MAX_SAMPLED,), generator=_generator(), device="cpu")]]
        )
    sizes = _finite_part(chosen).abs().sort().values
    sizes = sizes[sizes >= _LEAST_UNMASKED]
    lower, upper = sizes[:-1], sizes[1:]
    needed = torch.where(torch.arange(1, len(lower) + 1, device=flat.device) < _MANY, _GAP_ABOVE_FEW, _GAP_ABOVE_MANY)
    gaps = (lower * upper).sqrt()[(upper >= _LEAST_MASK) & (upper >= needed * lower)]
    return float(gaps[0]) if len(gaps) else None


def sketch_output(tensor: torch.Tensor, expected: Sketch | None = None) -> Sketch:
    """Sketches an output, and separately its unmasked values. `expected`, if given, supplies the mask threshold."""
    made, flat = sketch(tensor), as_real(tensor.detach().to_dense()).flatten()
    if flat.is_floating_point() and len(flat) > 1:
        flat = flat.float() if flat.itemsize == 1 else flat
        if cap := _cap(flat) if expected is None else expected.cap:
            made.cap, made.capped = cap, _buckets(flat, lambda piece: piece.double().where(piece.abs() < cap, 0))
    return made


class Keeper:
    """Copies tensors that are held until a step ends. Once they are large, it gives their buckets in their place."""

    def __init__(self) -> None:
        self._bytes = 0

    def __call__(self, tensor: torch.Tensor) -> torch.Tensor:
        self._bytes += tensor.nbytes
        made = sketch_output(tensor) if self._bytes > _MAX_KEPT_BYTES else None
        return made.values if made and made.specials is None and made.cap is None else tensor.clone()


def _relative(actual: torch.Tensor, expected: torch.Tensor, floor: float = 0) -> float:
    """The relative L2 error, or the absolute one against zeros. It is capped, since JSON has no infinity."""
    gap, norm = float((actual.double() - expected.double()).norm()), float(expected.double().norm())
    return min(1e30, gap / (max(norm, floor) or 1.0))


def distance(actual: Sketch | None, expected: Sketch | None, floor: float = 0) -> Distance:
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
    error = _relative(actual.values, expected.values, floor)
    if actual.capped is not None and expected.capped is not None:
        error = max(error, _relative(actual.capped, expected.capped))
    return {"same_shape": True, "floating": True, "error": error, "finite_alike": alike, "has_nan": actual.has_nan}
