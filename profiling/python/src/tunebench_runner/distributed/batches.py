"""Cuts a global batch into parts, and puts the parts' outputs together again."""

from __future__ import annotations

import math
from typing import Any

import torch

from tunebench._tree import map_each_once, named_tensors
from tunebench_runner.checks.output_comparison import Tensors
from tunebench_runner.protocol.failures import KnownError


def _batch_axis(sample: Any, batch_size: int | None) -> tuple[int, int]:
    """Finds the batch axis and size. If no input has `batch_size`, it takes the first input's first axis."""
    shapes = [tensor.shape for tensor in named_tensors(sample).values() if tensor.dim()]
    if not shapes:
        raise KnownError("uneven_batch", "the model has no input with a batch dimension")
    for axis in (0, 1):
        if any(len(shape) > axis and shape[axis] == batch_size for shape in shapes):
            return axis, batch_size or 0
    return 0, shapes[0][0]


def cut(sample: Any, batch_size: int | None, part: int, parts: int) -> Any:
    """Returns one of `parts` shards of a sample. Inputs without a batch axis, such as a causal mask, stay whole."""
    if parts == 1:
        return sample
    axis, size = _batch_axis(sample, batch_size)
    if size % parts:
        raise KnownError("uneven_batch", f"a batch of {size} does not divide into {parts} parts")

    def own(tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dim() <= axis or tensor.shape[axis] != size:
            return tensor
        return tensor.detach().chunk(parts, axis)[part].clone().requires_grad_(tensor.requires_grad)

    return map_each_once(own, sample)


def stacked(parts: list[Tensors]) -> Tensors:
    """Stacks each output's parts on a new first axis. Parts of unequal shapes are flattened into a single row."""
    outputs = {}
    for path in dict.fromkeys(path for part in parts for path in part):
        tensors = [part[path] for part in parts if path in part]
        alike = len({tensor.shape for tensor in tensors}) == 1
        outputs[path] = torch.stack(tensors) if alike else torch.cat([one.flatten() for one in tensors])[None]
    return outputs


def averaged(stack: torch.Tensor) -> torch.Tensor:
    """Averages the parts of an output that has no batch axis, such as a loss. Integers take the first part."""
    return stack.float().mean(0) if stack.is_floating_point() else stack[0]


def restacked(stack: torch.Tensor, shape: list[int]) -> torch.Tensor:
    """Regroups a stack into `shape`, which has another number of parts. Unchanged if the sizes do not match."""
    if stack.numel() != math.prod(shape):
        return stack
    axes = [axis for axis, (a, b) in enumerate(zip(stack.shape[1:], shape[1:], strict=False)) if a != b]
    if stack.dim() == len(shape) and len(axes) == 1:
        return torch.stack(torch.cat(stack.unbind(), axes[0]).chunk(shape[0], axes[0]))
    return stack.reshape(shape)
