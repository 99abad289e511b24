"""Warms a workload up and times it. A pass is the fewest steps that take each sample equally often.

Several ranks start together, and take as long as the slowest. They all see the same times, and so take the same number
of steps.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tunebench_runner.compiler.compile_events import CompileEvents
from tunebench_runner.protocol.messages import Series
from tunebench_runner.system import collectives
from tunebench_runner.workloads.workload import Workload

# CUDA graph trees warm up on the first call and record on the second.
MIN_QUIET_PASSES = 2
_ENOUGH_QUIET_S = 0.3

SecondsLost = Callable[[float, float], float]  # time lost to other workers between two monotonic times


def none_lost(_start: float, _end: float) -> float:
    return 0.0


def time_singly(workload: Workload, step: Callable[[Any], object]) -> float:
    """Times one pass in seconds, synchronising around each step. Copying the inputs is not timed."""
    steps_ns: list[float] = []
    for index in range(workload.steps_in_pass()):
        sample = workload.fresh_step(index)
        workload.device.synchronize()
        collectives.barrier()
        start = time.perf_counter_ns()
        step(sample)
        workload.device.synchronize()
        steps_ns.append(time.perf_counter_ns() - start)
    return sum(collectives.all_max(steps_ns)) / 1e9


def time_run(workload: Workload, passes: int) -> Series:
    """Times `passes` without synchronising between steps, as in a real job. Returns each one's mean step in ms."""
    device, size = workload.device, workload.steps_in_pass()
    collectives.barrier()
    marks = [workload.timed_step(workload.fresh_step(index)) for index in range(passes * size)]
    device.synchronize()
    end = device.mark()
    device.synchronize()
    times = {name: [device.ms_between(*one[name]) / workload.repeats_in(name) for one in marks] for name in marks[0]}
    if device.is_cuda:  # work that a step left on another stream is in no pair of marks
        tail_ms = device.ms_between(marks[-1]["step"][1], end) / len(marks)
        times["step"] = [one + tail_ms for one in times["step"]]
    starts = range(0, len(marks), size)
    return {
        name: collectives.of_slowest([sum(ms[at : at + size]) / size for at in starts]) for name, ms in times.items()
    }


def time_passes(workload: Workload, events: CompileEvents, passes: int) -> Series:
    """Calls time_run() until a run finishes without any compilation."""
    while True:
        before = events.activity()
        series = time_run(workload, passes)
        if not collectives.any_rank(events.activity() != before):
            return series


@dataclass
class WarmUp:
    pass_s: float
    compile_s: float | None


def warm_up(
    workload: Workload,
    events: CompileEvents,
    step: Callable[[Any], object],
    passes: range,
    on_compiled: Callable[[], None] = lambda: None,
    seconds_lost: SecondsLost = none_lost,
) -> WarmUp:
    """Warms up until a number of `passes` in a row compile nothing. The device's peak is then the last pass's."""
    compiling: list[float] = []
    quiet: list[float] = []
    while len(quiet) < passes[0] or (len(quiet) < passes[-1] and sum(quiet) < _ENOUGH_QUIET_S):
        before, start = events.activity(), time.monotonic()
        workload.device.reset_peak()
        seconds = time_singly(workload, step)
        seconds = max(0.0, seconds - seconds_lost(start, time.monotonic()))
        if collectives.any_rank(events.activity() != before):
            compiling.append(seconds)
            quiet.clear()
            continue
        if not quiet:
            on_compiled()
        quiet.append(seconds)
    steady = statistics.median_low(quiet)
    return WarmUp(steady, max(0.0, sum(compiling) - steady * len(compiling)) if compiling else None)
