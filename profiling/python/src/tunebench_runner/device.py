"""Everything that differs between a CPU and a GPU."""

from __future__ import annotations

import platform
import re
from collections.abc import Callable
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity

from tunebench_runner.protocol import Message


def _proc_bytes(file: str, key: str) -> int | None:
    found = re.search(rf"^{key}:\s+(\d+) kB", Path(file).read_text(), re.MULTILINE)
    return int(found[1]) * 1024 if found else None


def _container_room() -> int | None:
    """What a cgroup's limit leaves. Cached files do not count, as they are given up on demand."""
    try:
        group = Path("/sys/fs/cgroup") / Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip()
        used = re.search(r"^anon (\d+)", (group / "memory.stat").read_text(), re.MULTILINE)
        return int((group / "memory.max").read_text()) - int(used[1]) if used else None
    except (OSError, ValueError):  # no limit, which is written "max"
        return None


def cpu_name() -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def local(tensor: torch.Tensor) -> torch.Tensor:
    """The part of a tensor that is on this rank's device, without a copy."""
    with torch.no_grad():
        return tensor.to_local() if hasattr(tensor, "to_local") else tensor


class Device:
    def __init__(self, name: str) -> None:
        self.torch_device = torch.device(name)
        self.is_cuda = self.torch_device.type == "cuda"
        if self.is_cuda:
            torch.cuda.set_device(self.torch_device.index or 0)

    def synchronize(self) -> None:
        if self.is_cuda:
            torch.cuda.synchronize()

    def time_with_events(self, work: Callable[[], object]) -> float:
        """Milliseconds, as the current stream sees them."""
        before, after = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        before.record()
        work()
        after.record()
        after.synchronize()
        return float(before.elapsed_time(after))

    def uuid(self) -> str:
        return str(torch.cuda.get_device_properties(self.torch_device).uuid)

    def release_cache(self) -> None:
        if self.is_cuda:
            torch.cuda.empty_cache()

    def random_state(self) -> bytes:
        states = [torch.get_rng_state(), *([torch.cuda.get_rng_state()] if self.is_cuda else [])]
        return bytes(torch.cat(states).tolist())

    def reset_peak(self) -> None:
        if self.is_cuda:
            torch.cuda.reset_peak_memory_stats()

    def peak_bytes(self) -> int | None:
        """Only a traced run can tell on a CPU."""
        return torch.cuda.max_memory_allocated() if self.is_cuda else None

    def occupancy(self) -> Message:
        """What this process needs at its peak, and what is left for others, in bytes."""
        if self.is_cuda:
            return {"held_bytes": torch.cuda.memory_reserved(), "free_bytes": torch.cuda.mem_get_info()[0]}
        rooms = [room for room in (_proc_bytes("/proc/meminfo", "MemAvailable"), _container_room()) if room is not None]
        return {"held_bytes": _proc_bytes("/proc/self/status", "VmHWM"), "free_bytes": min(rooms, default=None)}

    def profiler_activities(self) -> list[ProfilerActivity]:
        return [ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if self.is_cuda else [])]
