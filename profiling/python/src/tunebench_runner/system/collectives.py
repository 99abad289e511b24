"""Collectives by which a candidate's ranks agree on values. In a single process they do no communication.

Every rank must make the same calls in the same order. They go through a Gloo group of their own, and so leave the GPUs
and the model's own collectives alone.
"""

from __future__ import annotations

import datetime
from typing import Any, TypeVar

import torch
import torch.distributed as dist

from tunebench_runner.system.device import Device

Item = TypeVar("Item")

# No timeout in effect: the host decides when a candidate has hung.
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


def barrier() -> None:
    if _group is not None:
        all_max([0.0])


def all_max(values: list[float]) -> list[float]:
    """The element-wise maximum over all ranks."""
    if _group is None:
        return values
    tensor = torch.tensor(values, dtype=torch.float64, device="cpu")
    dist.all_reduce(tensor, dist.ReduceOp.MAX, group=_group)
    return tensor.tolist()


def of_slowest(times: list[float]) -> list[float]:
    """The times of the rank whose sum is largest. Ranks that run ahead share no step's start or end."""
    return all_max(times if all_max([sum(times)]) == [sum(times)] else [0.0] * len(times))


def any_rank(condition: bool) -> bool:
    return all_max([float(condition)])[0] > 0


def gather_to_first(item: Item) -> list[Item]:
    """Gathers every rank's item on rank 0. The other ranks get an empty list."""
    items: list[Any] = [None] * dist.get_world_size() if is_first() else []
    dist.gather_object(item, items or None, dst=0, group=_group)
    return items
