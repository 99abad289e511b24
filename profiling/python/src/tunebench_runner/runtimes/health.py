"""Monitors the GPU while a candidate is timed: clocks, throttling, other processes and energy per step."""

from __future__ import annotations

import contextlib
import math
import os
import statistics
import time
from pathlib import Path
from typing import Protocol

from tunebench_runner.protocol.messages import Health, Series
from tunebench_runner.protocol.ranks import RUN_VARIABLE
from tunebench_runner.system import collectives
from tunebench_runner.system.nvml import Gpu

_ENERGY_MS = 2000  # twenty or more updates of NVML's energy counter
_DEVICE_PASSES = 3


def _is_of_this_run(process: Path) -> bool:
    """Whether a process belongs to this run: by its session or, for a rank, by its environment."""
    if os.getsid(int(process.name)) == os.getsid(0):
        return True
    mark = os.environ.get(RUN_VARIABLE)
    return mark is not None and os.fsencode(f"{RUN_VARIABLE}={mark}\0") in (process / "environ").read_bytes()


def _our_cuda_processes(own: int) -> set[int]:
    """The ids of this run's processes that have initialised CUDA."""
    ours = {own}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if _is_of_this_run(process) and "/dev/nvidia-uvm" in (process / "maps").read_text():
                ours.add(int(process.name))
    return ours


def count_others(on_gpu: list[int], ours: set[int], own: int) -> int:
    """Counts other processes on the GPU. In a container NVML's ids differ from ours, so only counts are compared."""
    return len(set(on_gpu) - ours) if own in on_gpu else max(0, len(on_gpu) - len(ours))


class Timed(Protocol):
    def time(self, passes: int) -> Series: ...

    def steps_in_pass(self) -> int: ...


class GpuMonitor:
    def __init__(self, gpu: Gpu | None, pid: int) -> None:
        """`pid` is that of the process that runs the steps."""
        self._gpu = gpu
        self._pid = pid
        self._clocks_mhz: list[int] = []
        self._throttling: set[str] | None = None
        self._others: int | None = None
        self._busy: int | None = None
        self._looked_at_us = time.time_ns() // 1000

    def look(self) -> None:
        """Samples the GPU's state. Call it straight after timing, before that state changes."""
        if self._gpu is None:
            return
        if (reasons := self._gpu.throttling()) is not None:
            self._throttling = reasons | (self._throttling or set())
        if (clock := self._gpu.clock_mhz()) is not None:
            self._clocks_mhz.append(clock)
        if (on_gpu := self._gpu.process_ids()) is not None:
            ours = _our_cuda_processes(self._pid)
            self._others = max(self._others or 0, count_others(on_gpu, ours, self._pid))
            since, self._looked_at_us = self._looked_at_us, time.time_ns() // 1000
            if (busy := self._gpu.busy_process_ids(since)) is not None:
                # In a container this is a lower bound, which assumes that all our processes were busy.
                count = len(set(busy) - ours) if self._pid in on_gpu else max(0, len(busy) - len(ours))
                self._busy = max(self._busy or 0, count)

    def report(self, runtime: Timed) -> Health:
        device_ms = statistics.median(runtime.time(_DEVICE_PASSES)["step"])
        return {
            "device_ms": device_ms,
            "energy_j": self._energy_per_step(runtime, device_ms),
            "clock_mhz": [min(self._clocks_mhz), max(self._clocks_mhz)] if self._clocks_mhz else None,
            "throttling": None if self._throttling is None else sorted(self._throttling),
            "other_processes": self._others,
            "busy_processes": self._busy,
        }

    def _energy_per_step(self, runtime: Timed, step_ms: float) -> float | None:
        """Measures joules per step in a separate run, since a timing turn is too short for NVML's counter."""
        before = None if self._gpu is None else self._gpu.energy_joules()
        if collectives.any_rank(before is None) or self._gpu is None or before is None:
            return None
        passes = math.ceil(_ENERGY_MS / (max(step_ms, 0.01) * runtime.steps_in_pass()))
        runtime.time(passes)
        after = self._gpu.energy_joules()
        return (after - before) / (passes * runtime.steps_in_pass()) if after is not None and after > before else None
