"""Starts the self-test's processes, and keeps their answers."""

from __future__ import annotations

import gzip
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

from tunebench_runner.profiling.collector import Collector
from tunebench_runner.protocol.messages import Document
from tunebench_runner.self_test import judges

_TIMEOUT_S = 900
_WHOLE = {"cuda_graph": {"impl": "full_iteration"}}
_SETTINGS: dict[str, Document] = {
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


class Scenarios:
    """Runs each scenario at most once, from any thread. Its log and trace stay in the output folder.

    Those with the same runtime or settings take turns in one scratch folder, and so share an export.
    """

    def __init__(self, out: Path, scratch: Path, device: str) -> None:
        self._out, self._scratch, self._device = out, scratch, device
        self._answers: dict[str, Document] = {}
        self._lanes: dict[Path, threading.Lock] = {}

    def reply(self, name: str, purpose: str, task: str = "inference", **environment: str) -> Document:
        label, lane = f"{name}-{task}-{purpose}", self._scratch / task / _SETTINGS[name].get("runtime", name)
        with self._lanes.setdefault(lane, threading.Lock()):
            if not lane.exists():
                lane.mkdir(parents=True)
                if name != "eager":
                    (lane / "outputs").symlink_to(lane.with_name("eager") / "outputs")  # the reference
            if label not in self._answers:
                order = {
                    "workload": {"task": task, "device": self._device, "threads": None},
                    "settings": _SETTINGS[name],
                    "purpose": purpose,
                    "is_reference": name == "eager",
                    "scratch": str(lane),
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
        """Traces a program with the collector injected, as `tunebench record` does."""
        collector, plain = Collector(self._scratch), self._scratch / "injected.json"
        libraries = dict.fromkeys(("NVTX_INJECTION64_PATH", "CUDA_INJECTION64_PATH"), str(collector.file))
        self.reply("eager", "injected", "inference", TUNEBENCH_RECORD_FOLDER=str(collector.spool), **libraries)
        collector.export(plain)
        (self._out / "eager-inference-injected.json.gz").write_bytes(gzip.compress(plain.read_bytes()))
        return self.events("eager", purpose="injected")

    @staticmethod
    def _run(order: Document, log: Path, environment: dict[str, str]) -> Document:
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
        answer: Document = json.loads(done.stdout.splitlines()[-1])
        return {"failure": answer["message"]} if answer.get("event") == "failure" else answer
