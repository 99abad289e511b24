"""What else went on in the GPU while a candidate was timed, and what a step costs it."""

from __future__ import annotations

import contextlib
import math
import os
import statistics
from pathlib import Path

from tunebench_runner.device import Device
from tunebench_runner.protocol import Message
from tunebench_runner.ranks import RUN_VARIABLE, team
from tunebench_runner.subject import Subject

_ENERGY_MS = 2000  # twenty or more steps of NVML's counter
_DEVICE_PASSES = 3


def _is_of_this_run(process: Path) -> bool:
    """A run has a session of its own. Ranks may have theirs too, and are known by their environment."""
    if os.getsid(int(process.name)) == os.getsid(0):
        return True
    mark = os.environ.get(RUN_VARIABLE)
    return mark is not None and os.fsencode(f"{RUN_VARIABLE}={mark}\0") in (process / "environ").read_bytes()


def _our_cuda_processes() -> set[int]:
    """Those of this run that have initialised CUDA."""
    ours = {os.getpid()}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if _is_of_this_run(process) and "/dev/nvidia-uvm" in (process / "maps").read_text():
                ours.add(int(process.name))
    return ours


def count_others(on_gpu: list[int], ours: set[int]) -> int:
    """In a container, NVML's ids are not the ones that we see, and only their number can be compared."""
    return len(set(on_gpu) - ours) if os.getpid() in on_gpu else max(0, len(on_gpu) - len(ours))


class Watch:
    def __init__(self, device: Device) -> None:
        self._on_gpu = device.is_cuda
        self._gpu = device.nvml
        self._clocks_mhz: list[int] = []
        self._throttling: set[str] | None = None
        self._others: int | None = None

    def look(self) -> None:
        """Straight after a turn, while the GPU is still in the state that the turn left it in."""
        if self._gpu is None:
            return
        if (reasons := self._gpu.throttling()) is not None:
            self._throttling = reasons | (self._throttling or set())
        if (clock := self._gpu.clock_mhz()) is not None:
            self._clocks_mhz.append(clock)
        if (on_gpu := self._gpu.process_ids()) is not None:
            self._others = max(self._others or 0, count_others(on_gpu, _our_cuda_processes()))

    def report(self, subject: Subject) -> Message:
        if not self._on_gpu:
            return {}
        device_ms = statistics.median(subject.time(_DEVICE_PASSES, 0))
        return {
            "device_ms": device_ms,
            "energy_j": self._energy_per_step(subject, device_ms),
            "clock_mhz": [min(self._clocks_mhz), max(self._clocks_mhz)] if self._clocks_mhz else None,
            "throttling": None if self._throttling is None else sorted(self._throttling),
            "other_processes": self._others,
        }

    def _energy_per_step(self, subject: Subject, step_ms: float) -> float | None:
        """In a burst of its own: a turn is shorter than one step of the counter."""
        before = None if self._gpu is None else self._gpu.energy_joules()
        if team.anywhere(before is None) or self._gpu is None or before is None:
            return None
        passes = math.ceil(_ENERGY_MS / (max(step_ms, 0.01) * subject.sample_count()))
        subject.time(passes, 0)
        after = self._gpu.energy_joules()
        return (after - before) / (passes * subject.sample_count()) if after is not None and after > before else None
