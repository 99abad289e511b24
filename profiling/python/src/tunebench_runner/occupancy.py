"""What a process takes of the machine, and what the run has to share. core/tuning/lineup.cpp plans with these."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import torch

from tunebench_runner import host_memory
from tunebench_runner.device import Device
from tunebench_runner.protocol import Message

# Running out of the host's memory invites the kernel to kill anything.
_HOST_SHARE = 0.9
# One traces the model, and the others compile its kernels.
_CORES_FOR_A_GPU_COMPILE = 4


def room(device: Device, scratch: Path) -> Message:
    """With what this process holds, which must be the run's only one."""
    free = host_memory.free_bytes()
    host = None if free is None else int(_HOST_SHARE * free) + host_memory.resident_bytes()
    cores = len(os.sched_getaffinity(0))
    shared: Message = {"disk_room_bytes": shutil.disk_usage(scratch).free}
    if not device.is_cuda:
        return shared | {"device_room_bytes": host, "jobs": cores // torch.get_num_threads()}
    return shared | {
        "device_room_bytes": device.free_bytes() + torch.cuda.memory_reserved() + device.context_bytes(),
        "host_room_bytes": host,
        "exclusive": device.nvml is not None and device.nvml.is_exclusive(),
        "jobs": cores // _CORES_FOR_A_GPU_COMPILE,
    }


def footprint(device: Device) -> Message:
    """At the peak; on a GPU, that since it was last reset."""
    if not device.is_cuda:
        return {"held_bytes": host_memory.peak_bytes()}
    held = torch.cuda.max_memory_reserved() + device.context_bytes()
    return {"held_bytes": held, "host_bytes": host_memory.resident_bytes()}


def now_parked(device: Device) -> Message:
    if not device.is_cuda:
        return {"parked_bytes": host_memory.resident_bytes()}
    left = torch.cuda.memory_reserved() + device.context_bytes()
    return {"parked_bytes": left, "parked_host_bytes": host_memory.resident_bytes()}
