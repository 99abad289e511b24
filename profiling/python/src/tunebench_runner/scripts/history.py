"""What a script's usual step calls, by which an evaluation between steps is told from them."""

from __future__ import annotations

import collections
import itertools
import statistics

from tunebench_runner.scripts.observer import CallKind
from tunebench_runner.scripts.orders import LEAD_IN_STEPS
from tunebench_runner.scripts.step_finder import Event

Calls = collections.Counter[CallKind]


class History:
    def __init__(self) -> None:
        self.usual = Calls()
        self.has_updated = False
        self._marker: Event | None = None
        self._totals: dict[Event, collections.deque[Calls]] = {}

    def note(self, event: Event, totals: Calls) -> None:
        """Keeps the running totals at the last few of each event, any of which may turn out to mark the steps."""
        self.has_updated |= event.is_update
        if self._marker in (None, event):
            self._totals.setdefault(event, collections.deque(maxlen=LEAD_IN_STEPS)).append(totals.copy())

    def settle(self, marker: Event) -> None:
        self._marker, totals = marker, list(self._totals[marker])
        steps = [later - earlier for earlier, later in itertools.pairwise(totals)]
        self.usual = +Calls({kind: statistics.median_low(step[kind] for step in steps) for kind in totals[-1]})

    def last_step_evaluated(self) -> bool:
        """Whether the step that has just ended made calls without gradients that a usual training step does not."""
        assert self._marker is not None
        totals = self._totals[self._marker]
        unusual = (totals[-1] - totals[-2]).keys() - self.usual.keys()
        return self._marker.is_update and any(not (kind.has_gradients and kind.is_training) for kind in unusual)
