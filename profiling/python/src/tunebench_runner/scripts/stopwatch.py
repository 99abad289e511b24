"""Splits a script's steps into their parts, by marks on the device's own timeline."""

from __future__ import annotations

import itertools
import threading
from typing import Any

from torch.profiler import record_function

from tunebench_runner.system.device import Device

PARTS = ("data", "forward", "backward", "optimizer", "other")

Marks = list[tuple[str, Any]]  # each with the part that begins there


class _Part:
    def __init__(self, watch: Stopwatch, name: str) -> None:
        self._watch, self._name = watch, name

    def __enter__(self) -> None:
        self._watch.enter(self._name)

    def __exit__(self, *_: object) -> None:
        self._watch.leave()


class Stopwatch:
    """Parts may nest, as a closure's forward pass does in an optimizer's update. The innermost has the time."""

    def __init__(self) -> None:
        self.names_ranges = False  # in a trace
        self._device: Device | None = None
        self._thread = threading.get_ident()
        self._open = ["other"]
        self._marks: Marks = []
        self._ranges: dict[int, record_function] = {}  # by depth

    def part(self, name: str, model: str = "") -> _Part:
        return _Part(self, f"{name}:{model}" if model else name)

    def follow_this_thread(self) -> None:
        self._thread = threading.get_ident()

    def start(self, device: Device) -> None:
        self._device, self._marks = device, [(self._open[-1], device.mark())]

    def lap(self) -> Marks:
        """Ends a step and starts the next, at one mark."""
        self._mark()
        marks, self._marks = self._marks, self._marks[-1:]
        return marks

    def stop(self) -> None:
        self._device = None

    def enter(self, name: str) -> None:
        if threading.get_ident() == self._thread:
            self._open.append(name)
            if self.names_ranges:
                self._ranges.setdefault(len(self._open), record_function(name.partition(":")[0])).__enter__()
            self._mark()

    def leave(self) -> None:
        if threading.get_ident() == self._thread and len(self._open) > 1:
            if (named := self._ranges.pop(len(self._open), None)) is not None:
                named.__exit__(None, None, None)
            self._open.pop()
            self._mark()

    def _mark(self) -> None:
        if self._device is not None:
            self._marks.append((self._open[-1], self._device.mark()))


def parts_ms(device: Device, marks: Marks) -> dict[str, float]:
    """The device must have reached the last mark."""
    parts = dict.fromkeys(PARTS, 0.0)
    for (name, start), (_, end) in itertools.pairwise(marks):
        parts[name.partition(":")[0]] += device.ms_between(start, end)
    return parts


def models_ms(device: Device, marks: Marks) -> dict[str, float]:
    """The time in each model's calls."""
    models: dict[str, float] = {}
    for (name, start), (_, end) in itertools.pairwise(marks):
        if model := name.partition(":")[2]:
            models[model] = models.get(model, 0) + device.ms_between(start, end)
    return models
