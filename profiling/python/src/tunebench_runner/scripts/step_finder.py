"""Finds where a script's steps meet, from the order of its models' calls and its optimizers' updates."""

from __future__ import annotations

import collections
import time
from collections.abc import Callable, Collection
from typing import NamedTuple

from tunebench_runner.scripts.orders import LEAD_IN_STEPS, StepPlan

_CALLS_TO_SEE = 24
_UPDATES_TO_SEE = 64  # of others, before an optimizer that has not stepped is taken to be idle
# How long a script that may yet train is given to start, and how long a slow one is watched for rare events.
_PATIENCE_S = 60


class Event(NamedTuple):
    is_update: bool
    name: str


class StepFinder:
    def __init__(self, optimizer_count: Callable[[], int], *, may_train: bool, must_train: bool) -> None:
        self._optimizer_count = optimizer_count
        self._may_train = may_train
        self._must_train = must_train
        self._events: list[Event] = []
        self._counts = collections.Counter[Event]()
        self._start: float | None = None

    def add(self, event: Event, *, is_marker: bool | None) -> StepPlan | None:
        """Returns the plan once it is clear, at a point where two steps meet. `is_marker` is None if none is named."""
        self._start = self._start or time.monotonic()
        self._events.append(event)
        self._counts[event] += 1
        if self._counts[event] < LEAD_IN_STEPS:
            return None
        is_late = time.monotonic() - self._start > _PATIENCE_S
        if is_marker is None:
            is_marker = event == (self._last_update(is_late=is_late) if event.is_update else self._first_call(is_late))
        return self._plan(event, self._counts[event]) if is_marker else None

    def at_the_end(self, generating: Collection[str] = ()) -> StepPlan | None:
        """The best plan for a script that has ended first. If all it did was a few calls of generate(), they repeat."""
        if len(self._counts) == 1 and self._events[0].name in generating and not self._must_train:
            return self._plan(self._events[0], LEAD_IN_STEPS) | {"repeats_after": len(self._events)}
        marker = self._last_update(is_late=True) or (None if self._must_train else self._recurring_call())
        return marker and self._plan(marker, LEAD_IN_STEPS)

    @staticmethod
    def _plan(marker: Event, held_at: int) -> StepPlan:
        return {"is_update": marker.is_update, "name": marker.name, "held_at": held_at, "repeats_after": None}

    def _last_update(self, *, is_late: bool) -> Event | None:
        """A step has every optimizer's update, so it ends with the rarest; of several, with the one that comes last."""
        updates = {event: count for event, count in self._counts.items() if event.is_update}
        if len(updates) < self._optimizer_count() and sum(updates.values()) < _UPDATES_TO_SEE and not is_late:
            return None
        if sum(updates.values()) >= _UPDATES_TO_SEE or is_late:  # one that stepped once or twice is not in the loop
            updates = {event: count for event, count in updates.items() if count > 2} or updates
        return min(reversed(updates), key=updates.__getitem__, default=None)

    def _first_call(self, is_late: bool) -> Event | None:
        if self._must_train or self._optimizer_count() or (self._may_train and not is_late):
            return None
        return self._recurring_call() if is_late or max(self._counts.values()) >= _CALLS_TO_SEE else None

    def _recurring_call(self) -> Event | None:
        """Of the models that are still being called, the one that is called least; of several, the first."""
        recent = collections.Counter(self._events[-4 * _CALLS_TO_SEE :][-(len(self._events) // 2) :])
        recurring = [event for event in self._counts if recent[event] > 1]
        least = min((recent[event] for event in recurring), default=0)
        return next((event for event in recurring if recent[event] <= least + 1), None)
