"""A model on ONNX Runtime, as `tunebench.apply` runs it, but exported only once in a run."""

from __future__ import annotations

import gc
import json
import time
from pathlib import Path

import torch

from tunebench import _packages
from tunebench._backends import onnxruntime
from tunebench._settings.schema import Applied
from tunebench._tree import map_each_once
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.profiling.tracing import Steps
from tunebench_runner.protocol.messages import Document, Preparation, TraceFacts
from tunebench_runner.runtimes.native_runtime import export_once
from tunebench_runner.runtimes.runtime import WorkerConfig

_MATMULS = ("MatMul", "FusedMatMul", "Gemm", "FusedGemm", "Conv", "FusedConv")
_DTYPES = {"float": "float32", "double": "float64"}


class _Weightless(torch.nn.Module):
    def __init__(self, forward: onnxruntime.OnnxForward) -> None:
        super().__init__()
        self._forward = forward

    def forward(self, *args: object, **kwargs: object) -> object:
        return self._forward(*args, **kwargs)


class OnnxModel:
    def __init__(self, model: LoadedModel, config: WorkerConfig) -> None:
        self._config, self._settings, device = config, config.settings, config.device.torch_device
        onnxruntime.check_provider(self._settings, device)  # before the export, which may take minutes
        sample = map_each_once(lambda tensor: tensor.to(device), model.samples[0])
        form = onnxruntime.CallForm(model.module.to(device).eval(), sample)
        self._file, self._applied = export_once(model, config)
        model.module.to("cpu")
        gc.collect()
        config.device.release_cache()
        self._free_before = config.device.free_bytes()
        self.gpu_bytes = 0
        config.on_phase("compiling")
        start = time.perf_counter()
        self._forward = onnxruntime.OnnxForward(form, onnxruntime.Session(self._file.path, self._settings, device))
        self._seconds = (self._file.seconds or 0) + time.perf_counter() - start
        self.module = _Weightless(self._forward)

    def is_on_cpu(self) -> bool:
        return self._forward.session.device.type == "cpu"

    def add_onnx_facts(self, prepared: Preparation) -> Preparation:
        """Adds what torch cannot see to `prepared`. The GPU figure assumes that nothing else was prepared meanwhile."""
        self.gpu_bytes = self._free_before - self._config.device.free_bytes()
        facts: Applied = {
            "onnx_providers": self._nodes(),
            "versions": {"onnxruntime": _packages.version("onnxruntime")},
        }
        return {"compile_s": self._seconds, "applied": prepared["applied"] | self._applied | facts}

    def _nodes(self) -> dict[str, int | None]:
        """The number of graph nodes on each loaded provider. None with older releases, which do not report it."""
        session = self._forward.session
        if not hasattr(session.inner, "get_provider_graph_assignment_info"):
            return dict.fromkeys(session.providers)
        parts = session.inner.get_provider_graph_assignment_info()
        return {
            name: sum(len(part.get_nodes()) for part in parts if part.ep_name == onnxruntime.PROVIDERS[name])
            for name in session.providers
        }

    def trace(self, steps: Steps, destination: Path) -> TraceFacts:
        """Traces in a new session with ONNX Runtime's profiler, since torch's sees none of its operators."""
        config = self._config
        session = onnxruntime.Session(
            self._file.path, self._settings, config.device.torch_device, profile=config.scratch / "onnx"
        )
        self._forward.session = session
        steps.workload.step(steps.workload.fresh_sample(0))
        times = steps.run()
        profile = Path(session.inner.end_profiling())
        events = _as_torch_events(json.loads(profile.read_bytes()))
        profile.unlink()
        destination.write_text(json.dumps({"traceEvents": events}))
        dtypes = {
            event["args"]["Input type"][0] for event in events if event["name"].removeprefix("onnx::") in _MATMULS
        }
        return {**times, "tracer": "onnxruntime", "matmul_dtypes": sorted(_DTYPES.get(one, one) for one in dtypes)}


def _as_torch_events(events: list[Document]) -> list[Document]:
    """Renames steps and operators to torch.profiler's convention, and drops the first step, which is a warm-up."""
    runs = [event for event in events if event["name"] == "model_run"][1:]
    found = [run | {"cat": "user_annotation", "name": f"ProfilerStep#{index}"} for index, run in enumerate(runs)]
    for event in events:
        if event["cat"] != "Node" or event["ts"] < runs[0]["ts"] or not event["name"].endswith("_kernel_time"):
            continue
        inputs = [one for typed in event["args"].get("input_type_shape", []) for one in typed.items()]
        arguments = {
            "Node": event["name"].removesuffix("_kernel_time"),
            "Provider": event["args"]["provider"],
            "Input Dims": [shape for _, shape in inputs],
            "Input type": [dtype for dtype, _ in inputs],
        }
        found.append(event | {"cat": "cpu_op", "name": f"onnx::{event['args']['op_name']}", "args": arguments})
    return found
