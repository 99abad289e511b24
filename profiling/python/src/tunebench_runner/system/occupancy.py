"""The memory that a process uses, and the resources that a run has. The host schedules workers by these."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

import torch

from tunebench_runner.protocol.messages import Footprint, Room
from tunebench_runner.system import host_memory
from tunebench_runner.system.device import Device

# Leave a margin, since the OOM killer may pick any process.
_HOST_SHARE = 0.9
# One core traces the model, and the others compile its kernels.
_CORES_FOR_A_GPU_COMPILE = 4


def room(device: Device, scratch: Path) -> Room:
    """The resources available to the run, counting this process's own memory. It must be the only worker."""
    free = host_memory.free_bytes()
    host = None if free is None else int(_HOST_SHARE * free) + host_memory.resident_bytes()
    cores = len(os.sched_getaffinity(0))
    shared: Room = {"disk_room_bytes": shutil.disk_usage(scratch).free}
    if not device.is_cuda:
        return shared | {"device_room_bytes": host, "jobs": cores // torch.get_num_threads()}
    return shared | {
        "device_room_bytes": device.free_bytes() + torch.cuda.memory_reserved() + device.context_bytes(),
        "host_room_bytes": host,
        "exclusive": device.nvml is not None and device.nvml.is_exclusive(),
        "jobs": cores // _CORES_FOR_A_GPU_COMPILE,
    }


def footprint(device: Device) -> Footprint:
    """This process's peak memory. On a GPU, the peak since the last reset."""
    if not device.is_cuda:
        return {"held_bytes": host_memory.peak_bytes()}
    held = torch.cuda.max_memory_reserved() + device.context_bytes()
    return {"held_bytes": held, "host_bytes": host_memory.resident_bytes()}


def now_parked(device: Device) -> Footprint:
    if not device.is_cuda:
        return {"parked_bytes": host_memory.resident_bytes()}
    left = torch.cuda.memory_reserved() + device.context_bytes()
    return {"parked_bytes": left, "parked_host_bytes": host_memory.resident_bytes()}
