"""Gives our collector's operators their dtypes and scalar arguments, which NVTX labels lack, from one more step."""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from torch.profiler import ExecutionTraceObserver

Event = dict[str, Any]
Key = tuple[str, int, str]


def _key(name: str, shapes: list[Any]) -> Key:
    """The two recorders write lists and scalars differently, so only tensors' sizes count."""
    return name, len(shapes), str([one for one in shapes if one and isinstance(one[0], int)])


@contextlib.contextmanager
def surveying(file: Path) -> Iterator[dict[Key, list[Event]]]:
    """The mapping is filled at the end, with each call's arguments as torch.profiler writes them, in order."""
    calls: dict[Key, list[Event]] = collections.defaultdict(list)
    observer = ExecutionTraceObserver().register_callback(str(file))
    observer.start()
    try:
        yield calls
    finally:
        observer.unregister_callback()
    with contextlib.suppress(ValueError, KeyError, OSError):  # its format is torch's own; the types then stay unknown
        for node in sorted(json.loads(file.read_bytes())["nodes"], key=lambda node: node["id"]):
            calls[_key(node["name"], node["inputs"]["shapes"])].append(_arguments(node["inputs"]))
    file.unlink(missing_ok=True)


def _arguments(inputs: Event) -> Event:
    types, strides, values = [], [], []
    for kind, stride, value in zip(inputs["types"], inputs["strides"], inputs["values"], strict=True):
        is_tensor = kind.startswith("Tensor(")
        types.append(kind.removeprefix("Tensor(").removesuffix(")") if is_tensor and "nullptr" not in kind else "")
        strides.append(stride if is_tensor else [])
        values.append("" if "Tensor" in kind or kind == "None" else str(value))
    return {"Input type": types, "Input Strides": strides, "Concrete Inputs": values}


def add_to(trace: Iterable[Event], surveyed: dict[Key, list[Event]]) -> None:
    """Calls of one name and sizes are matched in order if the steps repeat the survey's, or else if all were alike."""
    alike: dict[Key, list[Event]] = collections.defaultdict(list)
    operators = (one for one in trace if one.get("cat") == "cpu_op" and "Input Dims" in one.get("args", ()))
    for event in sorted(operators, key=lambda one: (one["ts"], -one["dur"])):
        alike[_key(event["name"], event["args"]["Input Dims"])].append(event)
    for key, events in alike.items():
        calls = surveyed.get(key)
        if calls and (len(events) % len(calls) == 0 or all(one == calls[0] for one in calls)):
            for event, arguments in zip(events, itertools.cycle(calls)):
                event["args"] |= arguments
