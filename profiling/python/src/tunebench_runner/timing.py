"""Warms a trial up and times it. A pass is one step on each sample.

Several ranks start together, and take as long as the slowest. They all see the same times, and so take the same number
of steps.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tunebench_runner.evidence import Evidence
from tunebench_runner.ranks import team
from tunebench_runner.trial import Trial

# CUDA graph trees warm up on the first call and record on the second.
FEWEST_QUIET_PASSES = 2
_ENOUGH_QUIET_S = 1.0

SecondsLost = Callable[[float, float], float]  # to other workers, between two times of the monotonic clock


def none_lost(_start: float, _end: float) -> float:
    return 0.0


def time_singly(trial: Trial, step: Callable[[Any], object]) -> float:
    """A pass, in seconds. Inputs are copied before the clock starts, and the device is idle at both ends of a step."""
    steps_ns: list[float] = []
    for index in range(len(trial.samples)):
        sample = trial.fresh_sample(index)
        trial.device.synchronize()
        team.wait()
        start = time.perf_counter_ns()
        step(sample)
        trial.device.synchronize()
        steps_ns.append(time.perf_counter_ns() - start)
    return sum(team.most(steps_ns)) / 1e9


def time_run(trial: Trial, passes: int) -> list[float]:
    """The mean step of each pass, in milliseconds. As in a job, the host queues steps without waiting for them."""
    device, size = trial.device, len(trial.samples)
    marks = []
    team.wait()
    for index in range(passes * size):
        sample = trial.fresh_sample(index)
        before = device.mark()
        trial.step(sample)
        marks.append((before, device.mark()))
    device.synchronize()
    end = device.mark()
    device.synchronize()
    # Work that a step left on another stream is in no pair of marks.
    tail_ms = device.ms_between(marks[-1][1], end) / len(marks) if device.is_cuda else 0
    steps_ms = [device.ms_between(*pair) + tail_ms for pair in marks]
    return team.of_slowest([sum(steps_ms[start : start + size]) / size for start in range(0, len(marks), size)])


def time_passes(trial: Trial, evidence: Evidence, passes: int, discarded: int) -> list[float]:
    """A run that compiled is taken again."""
    while True:
        before = evidence.activity()
        steps_ms = time_run(trial, discarded + passes)
        if not team.anywhere(evidence.activity() != before):
            return steps_ms[discarded:]


@dataclass
class Settled:
    pass_s: float
    compile_s: float | None


def settle(
    trial: Trial,
    evidence: Evidence,
    step: Callable[[Any], object],
    passes: range,
    on_compiled: Callable[[], None] = lambda: None,
    seconds_lost: SecondsLost = none_lost,
) -> Settled:
    """Runs until the compiler has been quiet for a number of `passes`. The device's peak is then that of the last."""
    compiling: list[float] = []
    quiet: list[float] = []
    while len(quiet) < passes[0] or (len(quiet) < passes[-1] and sum(quiet) < _ENOUGH_QUIET_S):
        before, start = evidence.activity(), time.monotonic()
        trial.device.reset_peak()
        seconds = time_singly(trial, step)
        seconds = max(0.0, seconds - seconds_lost(start, time.monotonic()))
        if team.anywhere(evidence.activity() != before):
            compiling.append(seconds)
            quiet.clear()
            continue
        if not quiet:
            on_compiled()
        quiet.append(seconds)
    steady = statistics.median_low(quiet)
    return Settled(steady, max(0.0, sum(compiling) - steady * len(compiling)) if compiling else None)
