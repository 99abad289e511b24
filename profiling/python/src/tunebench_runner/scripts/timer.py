"""Warms a held script up and times it. A pass is a few of its steps; those that compile or evaluate are left out."""

from __future__ import annotations

import collections
import contextlib
import math
import statistics
from collections.abc import Callable
from typing import TypeVar

from tunebench_runner.protocol.messages import Series
from tunebench_runner.scripts.process import ScriptEndedError, ScriptProcess
from tunebench_runner.scripts.script_calls import Run, TimedStep
from tunebench_runner.system.interference import JobDelay

Result = TypeVar("Result")

_MIN_QUIET_STEPS, _MAX_QUIET_STEPS, _ENOUGH_QUIET_MS = 2, 8, 3000
# Logging and saving come every few steps, so a pass takes several where they are short.
_MAX_STEPS_IN_PASS, _ENOUGH_PASS_MS = 4, 500
_MAX_DRAINING_MS = 20_000
_WAITS_FOR_DATA = 0.05  # of a step
# Shapes that vary compile twice, once for the first and once for any. A candidate that compiles more never settles.
_MAX_LATE_COMPILES = 2
_MAX_LEFT_OUT = 40  # in a row; after that, such steps are what the script does


def _ms(step: TimedStep) -> float:
    return sum(step["parts_ms"].values())


class Timer:
    def __init__(self, process: Callable[[], ScriptProcess], start_again: Callable[[], None]) -> None:
        self._process = process
        self._start_again = start_again
        self._steps_in_pass = 1
        self._last: Run = {"steps": [], "workers": 0, "steps_in_flight": 0}
        self._recent: list[TimedStep] = []  # of the warm-up, until some are timed
        self._totals_ms = collections.Counter[str]()
        self._timed = self._late_compiles = self._left_out = 0
        self._is_short = False  # the script ends before a full warm-up does
        self.delay_share = 0.0

    def steps_in_pass(self) -> int:
        return self._steps_in_pass

    def keeps_compiling(self) -> bool:
        return self._late_compiles > _MAX_LATE_COMPILES

    def mean_parts_ms(self) -> dict[str, float]:
        if self._timed:
            return {name: ms / self._timed for name, ms in self._totals_ms.items()}
        names = self._recent[0]["parts_ms"] if self._recent else ()
        return {name: statistics.fmean(step["parts_ms"][name] for step in self._recent) for name in names}

    def model_shares(self) -> dict[str, float]:
        """The share of the warm-up's steps that each model's calls took."""
        totals = collections.Counter[str]()
        for step in self._recent:
            totals.update(step["models_ms"])
        return {name: ms / sum(map(_ms, self._recent)) for name, ms in totals.items()}

    def again_if_ended(self, action: Callable[[], Result]) -> Result:
        """Tries once more in a new start of the script, should it run to its end."""
        with contextlib.suppress(ScriptEndedError):
            return action()
        self._restart()
        return action()

    def warm_up(self) -> float:
        """Returns the seconds of a pass."""
        try:
            self._warm_up()
        except ScriptEndedError:
            self._restart()
        step_ms = statistics.fmean(map(_ms, self._recent))
        if not self._timed:  # the host has not planned its turns yet
            steps = 1 if self._is_short else max(1, min(_MAX_STEPS_IN_PASS, round(_ENOUGH_PASS_MS / step_ms)))
            # Workers deliver in bursts, one batch from each, so a pass must hold whole bursts.
            waits = self.mean_parts_ms()["data"] > _WAITS_FOR_DATA * step_ms
            burst = max(1, self._last["workers"]) if waits else 1
            self._steps_in_pass = burst * math.ceil(steps / burst)
        return step_ms * self._steps_in_pass / 1000

    def time(self, passes: int, *, singly: bool = False) -> Series:
        size, is_new = self._steps_in_pass, False
        steps: list[TimedStep] = []
        self.delay_share = 0.0
        while (lacking := passes * size - len(steps)) > 0:
            delay = JobDelay(self._process().process_ids())
            try:
                taken = self._run(lacking, singly=singly)
            except ScriptEndedError:
                if is_new:
                    raise
                self._restart()
                is_new = True
                continue
            if len(taken) == lacking and not any(step["compiled"] for step in taken):
                self.delay_share = max(self.delay_share, delay.share(self._process().process_ids()))
            self._late_compiles += sum(step["compiled"] and not step["evaluated"] for step in taken)
            steps += self._usual(taken)
            is_new = len(taken) < lacking
            if is_new:  # the script has ended
                self._restart()
        for step in steps:
            self._totals_ms.update(step["parts_ms"])
        self._timed += len(steps)
        times = {"step": list(map(_ms, steps))}
        if all(step["tokens_ms"] for step in steps):
            times |= {name: [step["tokens_ms"][name] for step in steps] for name in steps[0]["tokens_ms"]}
        starts = range(0, len(steps), size)
        return {name: [statistics.fmean(ms[at : at + size]) for at in starts] for name, ms in times.items()}

    def _restart(self) -> None:
        self._start_again()
        try:
            self._warm_up()
        except ScriptEndedError:
            if self._is_short:
                raise
            self._is_short = True
            self._restart()

    def _run(self, count: int, *, singly: bool = False) -> list[TimedStep]:
        """The steps of the slowest rank: fewer than `count` if the script ends, and ScriptEndedError if none."""
        try:
            ranks: list[Run] = self._process().ask("run", steps=count, singly=singly)
        except ScriptEndedError as end:
            ranks = end.replies
        shortest = min((len(one["steps"]) for one in ranks), default=0)
        if shortest == 0:
            raise ScriptEndedError([])
        self._last = max(ranks, key=lambda one: sum(map(_ms, one["steps"][:shortest])))
        return [
            own
            | {"compiled": any(one["compiled"] for one in every), "evaluated": any(one["evaluated"] for one in every)}
            for own, *every in zip(self._last["steps"], *(one["steps"] for one in ranks), strict=False)
        ]

    def _usual(self, steps: list[TimedStep]) -> list[TimedStep]:
        kept = []
        for step in steps:
            self._left_out = self._left_out + 1 if step["compiled"] or step["evaluated"] else 0
            kept += [step] if not 0 < self._left_out <= _MAX_LEFT_OUT else []
        return kept

    def _whole_run(self, count: int) -> list[TimedStep]:
        steps = self._run(count)
        if len(steps) < count:
            raise ScriptEndedError([])
        return steps

    def _warm_up(self) -> None:
        quiet: list[TimedStep] = []
        most = _MIN_QUIET_STEPS if self._is_short else _MAX_QUIET_STEPS
        while len(quiet) < _MIN_QUIET_STEPS or (len(quiet) < most and sum(map(_ms, quiet)) < _ENOUGH_QUIET_MS):
            steps = self._whole_run(1)
            usual = self._usual(steps)
            quiet = [] if steps[0]["compiled"] and not usual else quiet + usual
        self._recent = quiet[1:]
        # The workers have loaded batches while the script compiled, and steps that use those up wait for nothing.
        affordable = 0 if self._is_short else int(_MAX_DRAINING_MS / statistics.fmean(map(_ms, self._recent)))
        workers = self._last["workers"]
        if draining := min(math.ceil(self._last["steps_in_flight"]), affordable):
            self._whole_run(draining)
            self._recent = self._usual(self._whole_run(min(max(workers, _MIN_QUIET_STEPS), affordable))) or self._recent
