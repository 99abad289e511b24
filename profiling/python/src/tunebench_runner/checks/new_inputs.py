"""Makes inputs that no capture or export has seen, to catch a replay that ignores its inputs."""

from __future__ import annotations

from typing import Any

import torch

from tunebench._tree import map_each_once


def _vary(tensor: torch.Tensor) -> torch.Tensor:
    values = tensor.detach().flatten() if tensor.layout == torch.strided and not tensor.is_complex() else None
    # Masks, lengths, positions and offsets have a structure that other values would break.
    if values is None or values.unique().numel() <= 2 or not values.isfinite().all():
        return tensor
    rows = tensor.detach().reshape(-1, tensor.shape[-1])
    if (rows[:, 1:] >= rows[:, :-1]).all() and rows.shape[1] > 1:
        return tensor
    # Each value comes from its own column or row, so it stays in that one's range.
    moved = tensor.detach().roll(1, dims=0 if tensor.shape[0] > 1 and not (rows == rows[0]).all() else -1)
    changed = torch.lerp(tensor.detach(), moved, 0.25) if tensor.is_floating_point() else moved
    return changed.requires_grad_(tensor.requires_grad)


def varied(sample: Any) -> Any:
    """A sample with the same shapes, dtypes and ranges but other values. Deterministic, so all candidates agree."""
    return map_each_once(_vary, sample)
