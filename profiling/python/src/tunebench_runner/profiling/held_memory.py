"""What a workload keeps on its device between steps, by category and module."""

from __future__ import annotations

import collections

import torch

from tunebench._tree import named_tensors
from tunebench_runner.system.device import byte_count
from tunebench_runner.workloads.workload import Workload


def _bytes_in(tensors: object, *, in_objects: bool = False) -> int:
    return sum(map(byte_count, named_tensors(tensors, in_objects=in_objects).values()))


def _gradients(workload: Workload) -> list[torch.Tensor]:
    return [one.grad for one in workload.module.parameters() if one.grad is not None]


def gradient_bytes(workload: Workload) -> int:
    return _bytes_in(_gradients(workload))


def between_steps(workload: Workload) -> collections.Counter[tuple[str, str]]:
    """Without gradients, which a step makes anew."""
    held = collections.Counter[tuple[str, str]]()
    for name, tensor in workload.state().items():
        held["weights", name.rpartition(".")[0]] += byte_count(tensor)
    held["weights", ""] += workload.placement.unlisted_bytes(workload.module)
    gradients = {id(gradient) for gradient in _gradients(workload)}
    held["optimizer state", ""] = _bytes_in([one for one in workload.training_state() if id(one) not in gradients])
    held["inputs", ""] = max(_bytes_in(one, in_objects=True) for one in workload.samples)
    held["graph pools", ""] = workload.device.unused_pool_bytes()
    return +held


def in_all(workload: Workload) -> int:
    """On a CPU, where torch keeps no total, only what between_steps() knows of."""
    device = workload.device
    if not device.is_cuda:
        return between_steps(workload).total()
    return torch.cuda.memory_allocated(device.torch_device) + device.unused_pool_bytes()


def when_full(workload: Workload) -> dict[str, int]:
    """By category. Call it while the error's traceback still keeps the step's tensors alive."""
    held = collections.Counter[str]()
    for (category, _), size in between_steps(workload).items():
        held[category] += size
    held["gradients"] = gradient_bytes(workload)
    if workload.device.is_cuda:
        device, used = workload.device.torch_device, in_all(workload)
        free, total = torch.cuda.mem_get_info(device)
        held["activations and temporaries"] = used - held.total()
        held["the allocator's free blocks"] = torch.cuda.memory_reserved(device) - used
        held["CUDA and other processes"] = total - free - torch.cuda.memory_reserved(device)
    return dict(+held)
