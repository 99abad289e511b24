"""What the names in a trace show about the settings that took effect."""

from __future__ import annotations

import collections
import json
import re
from collections.abc import Iterable
from pathlib import Path

from tunebench_runner.protocol import Message

_ATTENTION_OPERATORS = {
    "aten::_scaled_dot_product_flash_attention": "flash",
    "aten::_scaled_dot_product_flash_attention_for_cpu": "flash",
    "aten::_scaled_dot_product_efficient_attention": "efficient",
    "aten::_scaled_dot_product_cudnn_attention": "cudnn",
    "aten::_scaled_dot_product_attention_math": "math",
}
# A replayed graph runs no operators.
_ATTENTION_KERNELS = {"cudnn": "^cudnn.*(sdpa|fmha)", "flash": "pytorch_flash::flash_fwd", "efficient": "fmha_cutlassF"}


def of_names(on_host: Iterable[str], kernels: Iterable[tuple[str, float]]) -> Message:
    """`kernels` has each one's name and microseconds."""
    host_names, count, kernel_us = list(on_host), 0, collections.defaultdict[str, float](float)
    for name, microseconds in kernels:
        count += 1
        kernel_us[name] += microseconds
    attention = {_ATTENTION_OPERATORS[name] for name in _ATTENTION_OPERATORS.keys() & host_names}
    for name in kernel_us:
        attention |= {backend for backend, pattern in _ATTENTION_KERNELS.items() if re.search(pattern, name)}
    return {
        "kernels": count,
        "attention_kernels": sorted(attention),
        "kernel_us": dict(kernel_us),
        # The runtime's call may be recorded together with the driver's that it makes.
        "graph_launches": max(
            sum(name.startswith(call) for name in host_names)
            for call in ("cudaGraphLaunch", "cuGraphLaunch", "hipGraphLaunch")
        ),
    }


def of_our_trace(file: Path) -> Message:
    events = json.loads(file.read_bytes())["traceEvents"]
    slices = [event for event in events if event["ph"] == "X"]
    facts = of_names(
        (event["name"] for event in slices if event["cat"] != "kernel"),
        ((event["name"], event["dur"]) for event in slices if event["cat"] == "kernel"),
    )
    notices = [event["args"]["name"] for event in events if event["ph"] == "M" and event["name"] == "tunebench_notice"]
    replayed = sum("graph id" in event["args"] for event in slices if event["cat"] == "kernel")
    share = replayed / facts["kernels"] if facts["kernels"] else None
    return facts | {"tracer": "collector", "notices": notices, "graph_share": share}
