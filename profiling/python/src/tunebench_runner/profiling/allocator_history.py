"""Gives our collector's traces the `[memory]` events of torch.profiler's, from the CUDA allocator's own history."""

from __future__ import annotations

import bisect
import contextlib
import itertools
import time
from collections.abc import Iterator
from typing import Any

import torch

from tunebench_runner.system.device import Device

Event = dict[str, Any]
_SIGNS = {"alloc": 1, "free_requested": -1}
_MOST_ENTRIES = 2_000_000


@contextlib.contextmanager
def recording(device: Device) -> Iterator[list[Event]]:
    """The list is filled at the end, with times on the collector's clock. It stays empty if the history is partial."""
    entries: list[Event] = []
    if not device.is_cuda or torch.cuda.get_allocator_backend() != "native":
        yield entries
        return
    torch.cuda.memory._record_memory_history("all", context=None, max_entries=_MOST_ENTRIES)
    try:
        yield entries
        history = torch.cuda.memory._snapshot()["device_traces"][device.torch_device.index or 0]
    finally:
        torch.cuda.memory._record_memory_history(None)
    ahead_us = (time.time_ns() - time.monotonic_ns()) / 1000
    if len(history) < _MOST_ENTRIES:
        entries += [one | {"time_us": one["time_us"] - ahead_us} for one in history if "time_us" in one]


def as_events(entries: list[Event], trace: list[Event], gpu: int) -> list[Event]:
    """The history names no thread, so an entry is autograd's if that is within an operator, and else the steps'."""
    steps = [one for one in trace if one["name"].startswith("ProfilerStep#")]
    if not steps:
        return []
    main, begin, end = steps[0], min(one["ts"] for one in steps), max(one["ts"] + one["dur"] for one in steps)
    others = sorted(
        (one["ts"], one["ts"] + one["dur"], one["tid"])
        for one in trace
        if one.get("cat") == "cpu_op" and one["tid"] != main["tid"]
    )
    latest = list(itertools.accumulate(((until, thread) for _, until, thread in others), max))
    events, allocated = [], 0
    for entry in entries:
        if entry["action"] not in _SIGNS:
            continue
        at, change = min(max(entry["time_us"], begin), end), _SIGNS[entry["action"]] * entry["size"]
        before = bisect.bisect_right(others, at, key=lambda one: one[0])
        thread = latest[before - 1][1] if before and at <= latest[before - 1][0] else main["tid"]
        allocated += change
        block = {"Device Type": 1, "Device Id": gpu, "Addr": entry["addr"], "Bytes": change}
        place = {"pid": main["pid"], "tid": thread, "ts": at}
        events.append({"ph": "i", "name": "[memory]", **place, "args": block | {"Total Allocated": allocated}})
    lowest = min((one["args"]["Total Allocated"] for one in events), default=0)
    for event in events:  # a note gives the level at the start, but no total may be negative
        event["args"]["Total Allocated"] -= min(lowest, 0)
    return events
