"""Everything that differs between a CPU and a GPU."""

from __future__ import annotations

import functools
import os
import platform
import re
import time
from pathlib import Path
from typing import Any

import torch
from torch.profiler import ProfilerActivity

from tunebench_runner.system.nvml import Gpu

# The cap on the estimated size of the CUDA context, where the driver does not report per-process memory.
_MAX_CONTEXT_BYTES = 1 << 30


def cpu_name() -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def as_real(tensor: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def local(tensor: torch.Tensor) -> torch.Tensor:
    """The part of a tensor that is on this rank's device, without a copy."""
    with torch.no_grad():
        return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def byte_count(tensor: torch.Tensor) -> int:
    """The bytes of this rank's shard of a tensor. A sparse tensor counts its values and indices."""
    if tensor.layout == torch.strided:
        return local(tensor).nbytes
    entries = tensor.detach().to_sparse().coalesce()
    return entries.values().nbytes + entries.indices().nbytes


class Device:
    """Each call names the device, since a script's model need not be on the current one."""

    def __init__(self, name: str) -> None:
        self.torch_device = torch.device(name)
        self.is_cuda = self.torch_device.type == "cuda"
        if self.is_cuda:
            torch.cuda.set_device(self.torch_device.index or 0)

    def synchronize(self) -> None:
        if self.is_cuda:
            torch.cuda.synchronize(self.torch_device)

    def mark(self) -> Any:
        """A timestamp on the device: a CUDA event, which does not block the host, or the CPU's clock."""
        if not self.is_cuda:
            return time.perf_counter_ns()
        event = torch.cuda.Event(enable_timing=True)
        event.record(torch.cuda.current_stream(self.torch_device))
        return event

    def ms_between(self, before: Any, after: Any) -> float:
        """The milliseconds between two marks, both of which the device must have reached."""
        return float(before.elapsed_time(after) if self.is_cuda else (after - before) / 1e6)

    @functools.cached_property
    def nvml(self) -> Gpu | None:
        return Gpu.open(str(torch.cuda.get_device_properties(self.torch_device).uuid)) if self.is_cuda else None

    def release_cache(self) -> None:
        if self.is_cuda:
            torch.cuda.empty_cache()

    def random_state(self) -> bytes:
        states = [torch.get_rng_state(), *([torch.cuda.get_rng_state(self.torch_device)] if self.is_cuda else [])]
        return bytes(torch.cat(states).tolist())

    def reset_peak(self) -> None:
        if self.is_cuda:
            torch.cuda.reset_peak_memory_stats(self.torch_device)

    def peak_bytes(self) -> int | None:
        """The peak GPU memory, CUDA graph pools included. None on a CPU, where only a traced run can tell."""
        return torch.cuda.max_memory_allocated(self.torch_device) + self.unused_pool_bytes() if self.is_cuda else None

    def unused_pool_bytes(self) -> int:
        """A replay allocates nothing: its activations are in parts of its graph's pool that torch counts as free."""
        segments = torch.cuda.memory_snapshot() if self.is_cuda else []
        pools = (one for one in segments if tuple(one["segment_pool_id"]) != (0, 0))
        return int(sum(one["total_size"] - one["allocated_size"] for one in pools))

    def context_bytes(self) -> int:
        """The GPU memory that this process holds outside torch's allocator. Estimated if NVML does not know our pid."""
        reserved = torch.cuda.memory_reserved(self.torch_device)
        if held := self.nvml.process_bytes(os.getpid()) if self.nvml else None:
            return max(0, held - reserved)
        free, total = torch.cuda.mem_get_info(self.torch_device)
        return min(total - free - reserved, _MAX_CONTEXT_BYTES)

    def free_bytes(self) -> int:
        """The GPU's free memory, or 0 on a CPU."""
        return torch.cuda.mem_get_info(self.torch_device)[0] if self.is_cuda else 0

    def allocation_retries(self) -> int:
        """How often the allocator has found the GPU full, and emptied its cache to try again."""
        return int(torch.cuda.memory_stats(self.torch_device).get("num_alloc_retries", 0)) if self.is_cuda else 0

    def profiler_activities(self) -> list[ProfilerActivity]:
        return [ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if self.is_cuda else [])]
