"""Runs the self-test's scenarios, each in a new process, and reports a line for each check."""

from __future__ import annotations

import argparse
import functools
import json
import os
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from tunebench._graphs import cuda
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.protocol.messages import Document
from tunebench_runner.self_test import judges
from tunebench_runner.self_test.scenario import INJECTED_KERNELS
from tunebench_runner.self_test.scenarios import Scenarios
from tunebench_runner.system.nvml import Gpu

Check = tuple[str, Callable[[], str]]

_MAX_AT_ONCE = 8
_GRAPHS = {
    "inference": (
        "reduce-overhead",
        "cudagraphs",
        "local",
        "block",
        "full_iteration",
        "torchscript-graph",
        "aoti-graph",
    ),
    "training": ("reduce-overhead", "local", "attn-mlp", "full_iteration"),
}


def _health(run: Scenarios) -> str:
    readings = run.reply("eager", "checking")["health"]
    return ", ".join(f"{name} {'unknown' if value is None else value}" for name, value in readings.items())


def _timed_checks(run: Scenarios) -> Iterator[Check]:
    yield (
        "Against the profiler",
        lambda: judges.agrees_with_profiler(run.events("eager"), run.events("eager", purpose="profiling")),
    )
    yield (
        "Overhead",
        lambda: judges.overhead(*(run.reply("eager", one) for one in ("checking", "tracing", "profiling"))),
    )
    yield "Device health", lambda: _health(run)


def _gpu_checks(run: Scenarios) -> Iterator[Check]:
    yield "Python kernels", lambda: judges.kernels_arrive(run.events("eager"))
    yield "TorchScript kernels", lambda: judges.kernels_arrive(run.events("torchscript"))
    yield "AOTInductor outputs", lambda: run.outputs("aoti")
    yield "AOTInductor kernels", lambda: judges.kernels_arrive(run.events("aoti"))
    yield "Python clock", lambda: judges.one_clock(run.events("eager"))
    yield "Native clock", lambda: judges.one_clock(run.events("torchscript"))
    yield "Python links", lambda: judges.linked(run.events("eager"), "operator", "module")
    yield "Backward links", lambda: judges.linked(run.events("eager", "training"), "operator", "module")
    yield "Native links", lambda: judges.linked(run.events("torchscript"), "operator")
    yield "Compiled links", lambda: judges.compiled_kernels_linked(run.events("compiled"))
    for task, names in _GRAPHS.items():
        for name in (
            *names,
            *(["transformer_engine"] if task == "training" and cuda.has_transformer_engine() else []),
        ):
            yield f"{name}, {task}", functools.partial(run.replays, name, task)


def _checks(run: Scenarios, on_gpu: bool) -> Iterator[Check]:
    yield "TorchScript outputs", lambda: run.outputs("torchscript")
    yield "Native ranges", lambda: judges.operators_arrive(run.events("torchscript"))
    yield "Injection", lambda: judges.injected(run.injected(), INJECTED_KERNELS if on_gpu else 0)
    if on_gpu:
        yield from _gpu_checks(run)


def _row(name: str, check: Callable[[], str], out: Path) -> Document:
    try:
        return {"name": name, "status": "ok", "detail": check()}
    except Exception as error:  # a trace that is not as expected can break a judge in any way
        expected = isinstance(error, judges.CheckError | KnownError)
        if not expected:
            with (out / "errors.log").open("a") as log:
                traceback.print_exc(file=log)
        fix = f"If it is not built, run `tunebench build-native`. Otherwise report it, with the files in {out}."
        return {"name": name, "status": "broken", "detail": str(error) if expected else repr(error), "fix": fix}


def _at_once(on_gpu: bool) -> int:
    gpu = Gpu.open(str(torch.cuda.get_device_properties(0).uuid)) if on_gpu else None
    return 1 if gpu is not None and gpu.is_exclusive() else min(_MAX_AT_ONCE, len(os.sched_getaffinity(0)))


def run_checks(out: Path, on_phase: Callable[[str], None]) -> Iterator[Document]:
    on_gpu = torch.cuda.is_available()
    with tempfile.TemporaryDirectory(prefix="tunebench-") as scratch, ThreadPoolExecutor(_at_once(on_gpu)) as pool:
        run = Scenarios(out, Path(scratch), "cuda:0" if on_gpu else "cpu")
        for name, check in _timed_checks(run) if on_gpu else ():  # while nothing else runs
            on_phase(name)
            yield _row(name, check, out)
        try:
            for name, row in [(name, pool.submit(_row, name, check, out)) for name, check in _checks(run, on_gpu)]:
                on_phase(name)
                yield row.result()
        finally:
            pool.shutdown(cancel_futures=True)
    if not on_gpu:
        detail = "not tested, as there is no GPU"
        yield {"name": "Kernels and graphs", "status": "missing", "detail": detail, "fix": "Run this on a GPU node."}
    yield {"name": "Self-test files", "status": "ok", "detail": str(out)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Run test workloads through both runners and the collector.")
    parser.add_argument("--out", type=Path, required=True, help="where the traces and logs are kept")
    parser.add_argument("--events", action="store_true", help="print the runner protocol's events")
    arguments = parser.parse_args()
    out = arguments.out.absolute()
    out.mkdir(parents=True, exist_ok=True)

    def send(**event: object) -> None:
        if arguments.events:
            print(json.dumps(event), flush=True)

    rows: list[Document] = []
    report: Document = {"torch_version": str(torch.__version__), "complete": False, "checks": rows}

    def save() -> None:
        (out / "report.partial").write_text(json.dumps(report, indent=2))
        (out / "report.partial").replace(out / "report.json")

    save()
    for row in run_checks(out, lambda name: send(event="phase", phase=name)):
        rows.append(row)
        save()
        if not arguments.events:
            print(f"{row['status']:8} {row['name']:30} {row['detail']}", flush=True)
    report["complete"] = True
    save()
    send(event="reply", result=report)
    sys.exit(any(row["status"] == "broken" for row in rows))


if __name__ == "__main__":
    main()
