"""An exported model, measured on libtorch with no Python in the timed path."""

from __future__ import annotations

import dataclasses
import fcntl
import gc
import hashlib
import json
import os
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

import torch

import tunebench
from tunebench._capture import distinct_tensors
from tunebench._tree import as_call, clone_tensors, map_each_once
from tunebench_runner import exported_model, host_memory, native_files, occupancy, trace_facts, witness
from tunebench_runner.agreement import Observation, comparable, differs
from tunebench_runner.collector import Collector
from tunebench_runner.failures import KnownError, may_come_from_sharing
from tunebench_runner.loaded_model import ExportedFile, LoadedModel
from tunebench_runner.native_process import NativeProcess
from tunebench_runner.new_inputs import varied
from tunebench_runner.protocol import Message
from tunebench_runner.subject import Job
from tunebench_runner.timing import SecondsLost, none_lost

_WARM_PASSES = 3
_SUFFIXES = {"torchscript": ".pt", "aoti": ".pt2", "onnxruntime": ".onnx"}


def runs_natively(model: LoadedModel, settings: Message) -> bool:
    return model.file is not None or settings.get("runtime") in ("torchscript", "aoti")


def _native_settings(settings: Message) -> Message:
    """Those that the native runner applies itself."""
    return {
        "cuda_graph": settings.get("cuda_graph", {}),
        "precision": {"tf32": settings.get("precision", {}).get("tf32")},
    }


def _require_repeatable(model: LoadedModel, job: Job) -> None:
    """The native runner can restore neither buffers nor a seed, so such a model's outputs could not be checked."""
    buffers = {name: buffer.clone() for name, buffer in model.module.named_buffers()}
    random_state = job.device.random_state()
    args, kwargs = as_call(clone_tensors(model.samples[0]))
    with torch.no_grad():
        model.module(*args, **kwargs)
    if job.device.random_state() != random_state:
        raise KnownError("not_exportable", "it draws random numbers in inference, so its outputs cannot be checked")
    for name, buffer in model.module.named_buffers():
        if name not in buffers or differs(buffer, buffers[name]):
            raise KnownError("not_exportable", f"it changes its buffer {name}, so its outputs cannot be checked")


def _require_toolkit(job: Job) -> None:
    """AOTInductor compiles its host code against CUDA's headers, which torch's wheels do not offer it."""
    if job.settings["runtime"] == "aoti" and job.device.is_cuda:
        from torch.utils import cpp_extension

        if cpp_extension.CUDA_HOME is None:
            raise KnownError("no_toolkit", "")


def export_once(model: LoadedModel, job: Job) -> tuple[ExportedFile, Message]:
    """Once in a run, however many processes the candidate takes. Also gives what was seen to take effect."""
    runtime = job.settings["runtime"]
    name = hashlib.sha256(json.dumps([job.settings, model.batch_size], sort_keys=True).encode()).hexdigest()[:16]
    file = job.scratch / (name + _SUFFIXES[runtime])
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # a twin may be preparing beside it
        return _export_unless_done(model, job, file)


def _export_unless_done(model: LoadedModel, job: Job, file: Path) -> tuple[ExportedFile, Message]:
    notes = file.with_suffix(".json")
    if not notes.exists():
        _require_toolkit(job)
        job.on_phase("exporting")
        model.module.to(job.device.torch_device).eval()
        samples = map_each_once(lambda tensor: tensor.to(job.device.torch_device), model.samples)
        _require_repeatable(dataclasses.replace(model, samples=samples), job)
        start = time.perf_counter()
        try:
            exported = tunebench.export_model(model.module, job.settings, file, example_inputs=samples)
        except tunebench.SettingsError:
            raise
        except Exception as error:
            if may_come_from_sharing(error):
                raise
            raise KnownError("not_exportable", f"{type(error).__name__}: {error}") from error
        seconds = time.perf_counter() - start
        applied = witness.watch(model.module, samples[0], job.settings, training=False)
        notes.write_text(json.dumps([exported.outputs, seconds, applied]))
    outputs, seconds, applied = json.loads(notes.read_text())
    return ExportedFile(file, job.settings["runtime"], outputs, seconds), applied


def _file_of(model: LoadedModel, job: Job) -> tuple[ExportedFile, Message]:
    if job.training:
        raise KnownError("bad_workload", "an exported model can only run inference")
    if model.file is None:
        return export_once(model, job)
    given = {
        f"{section}.{key}" for section in ("compile", "attention", "precision") for key in job.settings.get(section, {})
    }
    given |= {"torch_config", "memory_format"} & job.settings.keys()
    if job.settings.get("cuda_graph", {}).get("impl", "none") not in ("none", "full_iteration"):
        given.add("cuda_graph.impl")
    if job.settings.get("runtime", "python") not in ("python", model.file.runtime):
        given.add("runtime")
    if fixed := sorted(given - {"precision.tf32"}):
        raise tunebench.UnsupportedSettingError(f"{fixed[0]} cannot change a model that is already exported.")
    return model.file, {}


def stand_in(model: LoadedModel, job: Job) -> tuple[LoadedModel, Job]:
    """The exported file, loaded into Python, where torch.profiler can see it."""
    settings = _native_settings(job.settings)
    file = _file_of(model, job)[0]
    module = exported_model.load_module(file, job.device, for_capture="impl" in settings["cuda_graph"])
    samples = [tuple(distinct_tensors(sample)) for sample in model.samples]
    return LoadedModel(module, samples, model.task), dataclasses.replace(job, settings=settings)


class NativeSubject:
    _process: NativeProcess

    def __init__(self, model: LoadedModel, job: Job) -> None:
        native_files.runner()  # before the export, which may take minutes
        self._job = job
        self._collector = Collector(job.scratch) if job.purpose == "tracing" else None
        self._file, self._applied = _file_of(model, job)
        if self._file.runtime == "aoti":
            print("AOTInductor package:", exported_model.package_metadata(self._file.path))  # for the log
        self._samples = model.samples
        self._samples_file = job.scratch / f"samples-{os.getpid()}.pt"
        self._prepared: Message = {}
        self._gpu_bytes = 0

    def size(self) -> Message:
        self.prepare(none_lost)
        return self.warm_up()

    def prepare(self, seconds_lost: SecondsLost) -> Message:
        if not self._prepared:
            self._job.on_phase("warming up")
            self._prepared = self._start() | {"compile_s": self._file.seconds, "applied": self._applied}
        return self._prepared

    def warm_up(self) -> Message:
        step_ms = statistics.median_low(self._process.call("time", _WARM_PASSES))
        device, on_host = self._job.device, host_memory.peak_bytes(self._process.pid)
        device.reset_peak()
        own = occupancy.footprint(device)
        footprint = occupancy.now_parked(device) | {"held_bytes": own["held_bytes"] + on_host}
        if device.is_cuda:
            footprint |= {"held_bytes": own["held_bytes"] + self._gpu_bytes, "host_bytes": own["host_bytes"] + on_host}
        return self._prepared | footprint | {"pass_s": step_ms * len(self._samples) / 1000}

    def park(self) -> Message:
        """The file is the copy of its weights, so the process just ends."""
        self._process.close()
        return occupancy.now_parked(self._job.device)

    def unpark(self) -> None:
        self._start()

    def spread(self, rounding: float) -> list[Message]:
        return []

    def observe(self, *, without_dropout: bool) -> Iterator[Observation]:
        outputs_file = self._job.scratch / f"outputs-{os.getpid()}.pt"
        for new in (False, True) if self._job.new_inputs else (False,):
            self._save([varied(sample) if new else sample for sample in self._samples])
            self._process.call("save_outputs", self._samples_file, outputs_file)
            for index, tensors in enumerate(torch.load(outputs_file, weights_only=True)):
                paths = self._file.outputs if len(self._file.outputs) == len(tensors) else None
                yield Observation(
                    index, new, comparable(dict(zip(paths, tensors, strict=True)) if paths else tensors), {}
                )

    def behaviour(self) -> Message:
        return {"mutated": [], "uses_randomness": False}

    def time(self, passes: int, discarded: int) -> list[float]:
        return list(self._process.call("time", discarded + passes)[discarded:])

    def time_singly(self, passes: int) -> list[float]:
        return list(self._process.call("time_singly", passes))

    def sample_count(self) -> int:
        return len(self._samples)

    def has_diverged(self) -> bool:
        return False

    def trace(self, steps: int, destination: Path) -> Message:
        if self._collector is None:  # it was not started for tracing, and torch.profiler cannot see into it
            return {}
        steps_ms = self._process.call("trace", -(-steps // len(self._samples)))
        self._collector.export(destination)
        return trace_facts.of_our_trace(destination) | {"steps_ms": steps_ms}

    def _start(self) -> Message:
        device = self._job.device
        gc.collect()
        device.release_cache()
        free_before = device.free_bytes()
        self._save(self._samples)
        self._process = NativeProcess(self._options(), self._job.scratch, on_cpu=not device.is_cuda)
        prepared: Message = self._process.call("prepare")
        self._gpu_bytes = max(0, free_before - device.free_bytes())  # on a GPU nothing else is prepared meanwhile
        return prepared

    def _save(self, samples: list[object]) -> None:
        flat = tuple(tuple(tensor.detach().cpu() for tensor in distinct_tensors(sample)) for sample in samples)
        torch.save(flat, self._samples_file)

    def _options(self) -> dict[str, object]:
        job, settings = self._job, _native_settings(self._job.settings)
        options: dict[str, object] = {
            "model": self._file.path,
            "runtime": self._file.runtime,
            "samples": self._samples_file,
            "device": job.device.torch_device,
            "threads": torch.get_num_threads(),
        }
        if settings["precision"]["tf32"] is not None:
            options["tf32"] = int(settings["precision"]["tf32"])
        if settings["cuda_graph"].get("impl") == "full_iteration":
            options["graph_warm_ups"] = max(1, settings["cuda_graph"].get("warmup_steps", 3))
        if job.purpose == "checking":
            options["check_inputs"] = 1
        if self._collector is not None:
            options |= {"collector": self._collector.file, "spool": self._collector.spool}
        return options
