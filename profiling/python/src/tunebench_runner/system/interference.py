"""How long a worker's threads wait for a core because other programs hold it."""

from __future__ import annotations

import contextlib
import os
import time
from pathlib import Path

import torch


def _schedule(process_ids: list[int]) -> dict[Path, tuple[int, int]]:
    """For each thread, the nanoseconds spent running and spent waiting for a core."""
    threads = {}
    for pid in process_ids:
        for file in Path(f"/proc/{pid}/task").glob("*/schedstat"):
            with contextlib.suppress(OSError):  # it has ended
                running, waiting, _ = map(int, file.read_bytes().split())
                threads[file] = (running, waiting)
    return threads


class SchedulerDelay:
    def __init__(self, process_ids: list[int]) -> None:
        self._process_ids = process_ids
        self._before = _schedule(process_ids)
        self._start_ns = time.perf_counter_ns()

    def share(self) -> float:
        """The fraction of the time since construction that the most delayed thread waited because of other programs."""
        elapsed = time.perf_counter_ns() - self._start_ns
        now = _schedule(self._process_ids)
        spent = [[a - b for a, b in zip(now[one], self._before.get(one, (0, 0)), strict=True)] for one in now]
        cores, ranks = len(os.sched_getaffinity(0)), int(os.environ.get("LOCAL_WORLD_SIZE", "1"))
        if not spent or (ranks > 1 and ranks * torch.get_num_threads() >= cores):
            return 0.0  # ranks that fill the cores make each other wait, as they would in the job
        # A process's own threads also delay each other, so only the core time that it left can be blamed on others.
        left_to_others = cores * elapsed - sum(running for running, _ in spent)
        return max(0.0, min(max(waiting for _, waiting in spent), left_to_others) / elapsed)


def _busy_ticks(process_ids: list[int]) -> int:
    """The clock ticks that our cores have spent on other work than these processes and their ended children."""
    ours = {f"cpu{core}" for core in os.sched_getaffinity(0)}
    rows = (line.split() for line in Path("/proc/stat").read_text().splitlines())
    ticks = sum(int(count) for row in rows if row[0] in ours for count in row[1:4])  # user, nice and system
    for pid in process_ids:
        with contextlib.suppress(OSError):
            ticks -= sum(map(int, Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[11:15]))
    return ticks


class JobDelay:
    """SchedulerDelay for a job of several processes, which start, end and delay each other as they would alone."""

    _ROUNDING_TICKS = 2

    def __init__(self, process_ids: list[int]) -> None:
        self._delay, self._ticks, self._start = SchedulerDelay(process_ids), _busy_ticks(process_ids), time.monotonic()

    def share(self, process_ids: list[int]) -> float:
        others = _busy_ticks(process_ids) - self._ticks - self._ROUNDING_TICKS - len(process_ids)
        ticks = os.sysconf("SC_CLK_TCK") * (time.monotonic() - self._start)
        return min(self._delay.share(), max(0.0, others / ticks)) if len(process_ids) > 1 else self._delay.share()
