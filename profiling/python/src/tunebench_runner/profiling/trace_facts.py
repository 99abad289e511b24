"""The names and counts in a trace, from which the host tells which settings took effect."""

from __future__ import annotations

import collections
import json
from collections.abc import Iterable
from pathlib import Path

from tunebench_runner.protocol.messages import TraceFacts


def of_names(on_host: Iterable[str], kernels: Iterable[tuple[str, float]]) -> TraceFacts:
    """Summarises a trace from its host event names and its kernels, each a name and a duration in microseconds."""
    host_names, count, kernel_us = list(on_host), 0, collections.defaultdict[str, float](float)
    for name, microseconds in kernels:
        count += 1
        kernel_us[name] += microseconds
    return {
        "kernels": count,
        "operators": sorted({name for name in host_names if name.startswith("aten::")}),
        "kernel_us": dict(kernel_us),
        # A runtime API call may be recorded along with the driver call that it makes, so take the larger count.
        "graph_launches": max(
            sum(name.startswith(call) for name in host_names)
            for call in ("cudaGraphLaunch", "cuGraphLaunch", "hipGraphLaunch")
        ),
    }


def of_our_trace(file: Path) -> TraceFacts:
    events = json.loads(file.read_bytes())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    facts = of_names(
        (event["name"] for event in slices if event["cat"] != "kernel"),
        ((event["name"], event["dur"]) for event in slices if event["cat"] == "kernel"),
    )
    notices = [event["args"]["name"] for event in events if event["ph"] == "M" and event["name"] == "tunebench_notice"]
    replayed = sum("graph id" in event["args"] for event in slices if event["cat"] == "kernel")
    share = replayed / facts["kernels"] if facts["kernels"] else None
    return {**facts, "tracer": "collector", "notices": notices, "graph_share": share}
