"""Small Chrome traces for tests, and the recordings from real GPUs that may lie beside the checkout."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
needs_shared = pytest.mark.skipif(
    not (SHARED / "traces").is_dir(), reason="The recordings from real GPUs are not beside this checkout."
)
H100 = "NVIDIA H100 80GB HBM3"


def event(category, name, start, length, **arguments):
    pid = 0 if category in ("kernel", "gpu_memcpy") else 9
    return {
        "ph": "X",
        "cat": category,
        "name": name,
        "pid": pid,
        "tid": 7,
        "ts": start,
        "dur": length,
        "args": arguments,
    }


def launched(name, launch, start, length, category="kernel", **arguments):
    """A launch of 1 µs, and its work."""
    return [
        event("cuda_runtime", "cudaLaunchKernel", launch, 1, correlation=launch),
        event(category, name, start, length, correlation=launch, **arguments),
    ]


def on_gpu(events, name=H100):
    return {"deviceProperties": [{"id": 0, "name": name}], "traceEvents": events}


def summary(cli, *arguments):
    status, answer = cli.json("trace", "summary", *arguments)
    assert status == 0, answer
    return answer


def table(cli, name, trace, *options):
    """The rows of a table. `trace` is a file, or its content."""
    file = trace if isinstance(trace, str | Path) else cli.write("trace.json", trace)
    return summary(cli, file, "--table", name, *options)["rows"]
