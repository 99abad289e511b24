"""A lock on the device for workers that load and compile concurrently.

Inductor times kernels even in its default mode. For that a worker takes the run's lock alone, and has the server stop
the others. On a GPU they share the lock whenever they may queue work, and let go of it only once the device is idle,
so that nothing of theirs is still running.
"""

from __future__ import annotations

import contextlib
import fcntl
import functools
import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch

from tunebench_runner.protocol.messages import Message
from tunebench_runner.system.device import Device

_TIMING_METHODS = ("benchmark", "benchmark_gpu", "benchmark_cpu")


class DeviceLock:
    def __init__(self, device: Device, scratch: Path, ask_server: Callable[[Message], object]) -> None:
        self._device = device
        self._ask_server = ask_server
        self._lock = os.open(scratch / "device.lock", os.O_RDWR | os.O_CREAT, 0o600)
        self._spans_file = scratch / "exclusive-spans.txt"
        self._mode = fcntl.LOCK_UN
        self._waits: list[tuple[float, float]] = []

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        from torch._inductor.runtime.benchmarking import benchmarker

        callbacks = torch._dynamo.callback.callback_handler
        working = fcntl.LOCK_SH if self._device.is_cuda else fcntl.LOCK_UN

        def on_start(event: Any) -> None:
            if event.callback_trigger.name != "CUDAGRAPH_RECORDING":
                self._hold(fcntl.LOCK_UN)

        def on_end(_: Any) -> None:
            self._hold(working)

        for name in _TIMING_METHODS:
            setattr(benchmarker, name, self._exclusively(getattr(benchmarker, name)))
        callbacks.register_start_callback(on_start)
        callbacks.register_end_callback(on_end)
        try:
            self._hold(working)
            yield
            self._device.synchronize()
        finally:
            os.close(self._lock)
            for name in _TIMING_METHODS:
                delattr(benchmarker, name)
            with contextlib.suppress(ValueError):  # resetting the compiler drops them
                callbacks.remove_start_callback(on_start)
                callbacks.remove_end_callback(on_end)

    def seconds_lost(self, start: float, end: float) -> float:
        """The seconds between two monotonic times spent waiting for the lock, or suspended for another's autotuning."""
        lines = self._spans_file.read_text().splitlines() if self._spans_file.exists() else []
        stopped = [(float(a), float(b)) for pid, a, b in map(str.split, lines) if int(pid) != os.getpid()]
        lost, reached = 0.0, start
        for since, until in sorted(stopped + self._waits):
            lost += max(0.0, min(until, end) - max(since, reached))
            reached = max(reached, until)
        return lost

    def _hold(self, mode: int) -> None:
        if mode == self._mode:
            return
        self._device.synchronize()
        start = time.monotonic()
        fcntl.flock(self._lock, mode)
        self._waits.append((start, time.monotonic()))
        self._mode = mode

    def _exclusively(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            before = self._mode
            if before == fcntl.LOCK_EX:
                return method(*args, **kwargs)
            self._hold(fcntl.LOCK_EX)
            start = time.monotonic()
            self._ask_server({"event": "exclusive", "on": True})
            try:
                return method(*args, **kwargs)
            finally:
                with self._spans_file.open("a") as file:
                    print(os.getpid(), start, time.monotonic(), file=file)
                self._ask_server({"event": "exclusive", "on": False})
                self._hold(before)

        return call
