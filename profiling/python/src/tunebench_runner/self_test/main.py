"""Runs the self-test's scenarios, each in a new process, and reports a line for each check."""

from __future__ import annotations

import argparse
import functools
import gzip
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import torch

from tunebench import _cuda
from tunebench_runner.collector import Collector
from tunebench_runner.failures import KnownError
from tunebench_runner.protocol import Message
from tunebench_runner.self_test import judges
from tunebench_runner.self_test.scenario import INJECTED_KERNELS

Check = tuple[str, Callable[[], str]]

_TIMEOUT_S = 900
_WHOLE = {"cuda_graph": {"impl": "full_iteration"}}
_SETTINGS: dict[str, Message] = {
    "eager": {},
    "compiled": {"compile": {"enabled": True}},
    "torchscript": {"runtime": "torchscript"},
    "aoti": {"runtime": "aoti"},
    "reduce-overhead": {"compile": {"enabled": True, "mode": "reduce-overhead"}},
    "cudagraphs": {"compile": {"enabled": True, "backend": "cudagraphs"}},
    "local": {"cuda_graph": {"impl": "local"}},
    "attn-mlp": {"cuda_graph": {"impl": "local", "modules": ["attn", "mlp"]}},
    "block": {"cuda_graph": {"impl": "local", "inference_scope": "block"}},
    "full_iteration": _WHOLE,
    "transformer_engine": {"cuda_graph": {"impl": "transformer_engine"}},
    "torchscript-graph": {"runtime": "torchscript"} | _WHOLE,
    "aoti-graph": {"runtime": "aoti"} | _WHOLE,
}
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


class Scenarios:
    """Each runs at most once. Its log and trace stay in the output folder."""

    def __init__(self, out: Path, scratch: Path, device: str) -> None:
        self._out, self._scratch, self._device = out, scratch, device
        self._answers: dict[str, Message] = {}

    def reply(self, name: str, purpose: str, task: str = "inference", **environment: str) -> Message:
        label = f"{name}-{task}-{purpose}"
        if label not in self._answers:
            (self._scratch / task).mkdir(exist_ok=True)
            order = {
                "workload": {"task": task, "device": self._device, "threads": None},
                "settings": _SETTINGS[name],
                "purpose": purpose,
                "is_reference": name == "eager",
                "scratch": str(self._scratch / task),
                "trace": str(self._out / f"{label}.json.gz"),
            }
            self._answers[label] = self._run(order, self._out / f"{label}.log", environment)
        answer = self._answers[label]
        judges.require("result" in answer, f"{answer.get('failure')} (see {label}.log)")
        return dict(answer["result"])

    def events(self, name: str, task: str = "inference", purpose: str = "tracing") -> judges.Events:
        self.reply(name, purpose, task)
        return list(
            json.loads(gzip.decompress((self._out / f"{name}-{task}-{purpose}.json.gz").read_bytes()))["traceEvents"]
        )

    def outputs(self, name: str, task: str = "inference") -> str:
        self.reply("eager", "checking", task)
        return judges.outputs_match(self.reply(name, "checking", task))

    def replays(self, name: str, task: str) -> str:
        return f"{judges.graphs_replay(self.events(name, task))}; {self.outputs(name, task)}"

    def injected(self) -> judges.Events:
        """As under `tunebench record`."""
        collector, plain = Collector(self._scratch), self._scratch / "injected.json"
        libraries = dict.fromkeys(("NVTX_INJECTION64_PATH", "CUDA_INJECTION64_PATH"), str(collector.file))
        self.reply("eager", "injected", "inference", TUNEBENCH_RECORD_FOLDER=str(collector.spool), **libraries)
        collector.export(plain)
        (self._out / "eager-inference-injected.json.gz").write_bytes(gzip.compress(plain.read_bytes()))
        return self.events("eager", purpose="injected")

    @staticmethod
    def _run(order: Message, log: Path, environment: dict[str, str]) -> Message:
        command = [sys.executable, "-m", "tunebench_runner.self_test.scenario", json.dumps(order)]
        path = os.pathsep.join(filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")]))
        with log.open("w") as errors:
            try:
                done = subprocess.run(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    check=False,
                    timeout=_TIMEOUT_S,
                    cwd=order["scratch"],
                    env=os.environ | environment | {"PYTHONPATH": path},
                )
            except subprocess.TimeoutExpired:
                return {"failure": f"it did not end within {_TIMEOUT_S} s"}
        if done.returncode != 0 or not done.stdout:
            return {"failure": f"its process ended with status {done.returncode}"}
        return dict(json.loads(done.stdout.splitlines()[-1]))


def _health(run: Scenarios) -> str:
    readings = run.reply("eager", "checking")["health"]
    return ", ".join(f"{name} {'unknown' if value is None else value}" for name, value in readings.items())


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
    yield (
        "Against the profiler",
        lambda: judges.agrees_with_profiler(run.events("eager"), run.events("eager", purpose="profiling")),
    )
    yield (
        "Overhead",
        lambda: judges.overhead(*(run.reply("eager", one) for one in ("checking", "tracing", "profiling"))),
    )
    yield "Device health", lambda: _health(run)
    for task, names in _GRAPHS.items():
        for name in (
            *names,
            *(["transformer_engine"] if task == "training" and _cuda.has_transformer_engine() else []),
        ):
            yield f"{name}, {task}", functools.partial(run.replays, name, task)


def _checks(run: Scenarios, on_gpu: bool) -> Iterator[Check]:
    yield "TorchScript outputs", lambda: run.outputs("torchscript")
    yield "Native ranges", lambda: judges.operators_arrive(run.events("torchscript"))
    yield "Injection", lambda: judges.injected(run.injected(), INJECTED_KERNELS if on_gpu else 0)
    if on_gpu:
        yield from _gpu_checks(run)


def run_checks(out: Path, on_phase: Callable[[str], None]) -> Iterator[Message]:
    on_gpu = torch.cuda.is_available()
    with tempfile.TemporaryDirectory(prefix="tunebench-") as scratch:
        for name, check in _checks(Scenarios(out, Path(scratch), "cuda:0" if on_gpu else "cpu"), on_gpu):
            on_phase(name)
            try:
                yield {"name": name, "status": "ok", "detail": check()}
            except (judges.CheckError, KnownError) as error:
                fix = f"If it is not built, run `tunebench build-native`. Otherwise report it, with the files in {out}."
                yield {"name": name, "status": "broken", "detail": str(error), "fix": fix}
    if not on_gpu:
        detail = "not tested, as there is no GPU"
        yield {"name": "Kernels and graphs", "status": "missing", "detail": detail, "fix": "Run this on a GPU node."}
    yield {"name": "Self-test files", "status": "ok", "detail": str(out)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Run known work through both runners and the collector.")
    parser.add_argument("--out", type=Path, required=True, help="where the traces and logs are kept")
    parser.add_argument("--events", action="store_true", help="print the runner protocol's events")
    arguments = parser.parse_args()
    out = arguments.out.absolute()
    out.mkdir(parents=True, exist_ok=True)

    def send(**event: object) -> None:
        if arguments.events:
            print(json.dumps(event), flush=True)

    rows = []
    for row in run_checks(out, lambda name: send(event="phase", phase=name)):
        rows.append(row)
        if not arguments.events:
            print(f"{row['status']:8} {row['name']:30} {row['detail']}", flush=True)
    report = {"torch_version": str(torch.__version__), "checks": rows}
    (out / "report.partial").write_text(json.dumps(report, indent=2))
    (out / "report.partial").replace(out / "report.json")
    send(event="reply", result=report)
    sys.exit(any(row["status"] == "broken" for row in rows))


if __name__ == "__main__":
    main()
