"""Warms a trial up and times it. A pass is one step on each sample.

Several ranks start each step together, and it takes as long as the slowest. They all see the same times, and so take
the same number of steps.
"""

from __future__ import annotations

import functools
import statistics
import time
from collections.abc import Callable

from tunebench_runner.evidence import Evidence
from tunebench_runner.protocol import Message
from tunebench_runner.ranks import team
from tunebench_runner.trial import Trial

# CUDA graph trees warm up on the first call and record on the second, so both counts include that much.
_FEWEST_QUIET_PASSES = 2
_ENOUGH_QUIET_PASSES = 5
_ENOUGH_QUIET_S = 1.0


def time_pass(trial: Trial) -> float:
    """Seconds. Inputs are copied before the clock starts, and the device is idle at both ends of each step."""
    steps_ns: list[float] = []
    for index in range(len(trial.samples)):
        sample = trial.fresh_sample(index)
        trial.device.synchronize()
        team.wait()
        start = time.perf_counter_ns()
        trial.step(sample)
        trial.device.synchronize()
        steps_ns.append(time.perf_counter_ns() - start)
    return sum(team.most(steps_ns)) / 1e9


def time_pass_on_device(trial: Trial) -> float:
    """The mean step in milliseconds, between two CUDA events."""
    steps_ms = []
    for index in range(len(trial.samples)):
        step = functools.partial(trial.step, trial.fresh_sample(index))
        trial.device.synchronize()
        team.wait()
        steps_ms.append(trial.device.time_with_events(step))
    return sum(team.most(steps_ms)) / len(trial.samples)


def warm_up(trial: Trial, evidence: Evidence, on_compiled: Callable[[], None]) -> Message:
    """Runs until the compiler has gone quiet."""
    compiling: list[float] = []
    quiet: list[float] = []
    trial.device.reset_peak()
    while len(quiet) < _FEWEST_QUIET_PASSES or (len(quiet) < _ENOUGH_QUIET_PASSES and sum(quiet) < _ENOUGH_QUIET_S):
        before = evidence.activity()
        if len(quiet) == 0 and compiling:
            # Past autotuning's scratch space, and before CUDA graphs record: a replay allocates nothing.
            trial.device.reset_peak()
        seconds = time_pass(trial)
        if team.anywhere(evidence.activity() != before):
            compiling.append(seconds)
            quiet.clear()
            continue
        if not quiet:
            on_compiled()
        quiet.append(seconds)
    steady = statistics.median_low(quiet)
    return {
        "pass_s": steady,
        "compile_s": max(0.0, sum(compiling) - steady * len(compiling)) if compiling else None,
        "peak_memory_bytes": trial.device.peak_bytes(),
    }


def time_passes(trial: Trial, evidence: Evidence, passes: int, discarded: int) -> list[float]:
    """The mean step of each pass, in milliseconds. A pass that compiled is taken again."""
    for _ in range(discarded):
        time_pass(trial)
    steps_ms: list[float] = []
    while len(steps_ms) < passes:
        before = evidence.activity()
        seconds = time_pass(trial)
        if not team.anywhere(evidence.activity() != before):
            steps_ms.append(seconds * 1000 / len(trial.samples))
    return steps_ms
