"""What the ranks of a candidate must agree on. In a process that has joined no others, each call is trivial.

Every rank must make the same calls in the same order. They go through a Gloo group of their own, and so leave the GPUs
and the model's own collectives alone.
"""

from __future__ import annotations

import datetime
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from tunebench_runner.device import Device

Item = TypeVar("Item")

# The host decides when a candidate has hung.
_NEVER = datetime.timedelta(days=20)

_group: Any = None


def join(device: Device) -> None:
    global _group
    dist.init_process_group("nccl" if device.is_cuda else "gloo", timeout=_NEVER)
    _group = dist.new_group(backend="gloo", timeout=_NEVER)


def has_joined() -> bool:
    return _group is not None


def is_first() -> bool:
    return _group is None or dist.get_rank() == 0


def wait() -> None:
    if _group is not None:
        most([0.0])


def most(values: list[float]) -> list[float]:
    """Each value's largest on any rank."""
    if _group is None:
        return values
    tensor = torch.tensor(values, dtype=torch.float64, device="cpu")
    dist.all_reduce(tensor, dist.ReduceOp.MAX, group=_group)
    return tensor.tolist()


def of_slowest(times: list[float]) -> list[float]:
    """The times of the rank whose sum is largest. Ranks that run ahead share no step's start or end."""
    return most(times if most([sum(times)]) == [sum(times)] else [0.0] * len(times))


def anywhere(condition: bool) -> bool:
    return most([float(condition)])[0] > 0


def to_first(item: Item) -> list[Item]:
    """Every rank's item on the first rank, and none on the others."""
    items: list[Any] = [None] * dist.get_world_size() if is_first() else []
    dist.gather_object(item, items or None, dst=0, group=_group)
    return items
