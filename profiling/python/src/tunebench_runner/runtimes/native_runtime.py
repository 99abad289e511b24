"""An exported model, measured on libtorch with no Python in the timed path."""

from __future__ import annotations

import dataclasses
import fcntl
import gc
import hashlib
import json
import os
import statistics
import sysconfig
import time
from collections.abc import Iterator
from pathlib import Path

import torch

import tunebench
from tunebench._backends import backend_facts
from tunebench._graphs.capture import distinct_tensors
from tunebench._settings.reader import changed_keys
from tunebench._settings.schema import Applied, Settings
from tunebench._tree import as_call, clone_tensors, map_each_once
from tunebench_runner.checks import applied_settings
from tunebench_runner.checks.new_inputs import varied
from tunebench_runner.checks.output_comparison import StepOutputs, differs
from tunebench_runner.checks.outputs import comparable, without_padding
from tunebench_runner.loading import exported_model
from tunebench_runner.loading.loaded_model import ExportedFile, LoadedModel
from tunebench_runner.profiling import trace_facts
from tunebench_runner.profiling.collector import Collector
from tunebench_runner.protocol.failures import KnownError, may_come_from_sharing
from tunebench_runner.protocol.messages import Footprint, OutputCheck, Preparation, Series, Sizing, TraceFacts
from tunebench_runner.runtimes.native_process import NativeProcess
from tunebench_runner.runtimes.runtime import WorkerConfig
from tunebench_runner.system import host_memory, native_files, occupancy
from tunebench_runner.workloads.timing import SecondsLost, none_lost

_WARM_PASSES = 3
_SUFFIXES = {"torchscript": ".pt", "aoti": ".pt2", "onnxruntime": ".onnx"}


def runs_natively(model: LoadedModel, settings: Settings) -> bool:
    return model.file is not None or settings.runtime in ("torchscript", "aoti")


def _native_settings(settings: Settings) -> Settings:
    """The subset of the settings that the native runner applies itself."""
    return Settings(graph_impl=settings.graph_impl, graph_warm_ups=settings.graph_warm_ups, tf32=settings.tf32)


def _require_repeatable(model: LoadedModel, config: WorkerConfig) -> None:
    """Rejects a model that changes buffers or draws random numbers: the native runner can restore neither."""
    buffers = {name: buffer.clone() for name, buffer in model.module.named_buffers()}
    random_state = config.device.random_state()
    args, kwargs = as_call(clone_tensors(model.samples[0]))
    with torch.no_grad():
        model.module(*args, **kwargs)
    if config.device.random_state() != random_state:
        raise KnownError("not_exportable", "it draws random numbers in inference, so its outputs cannot be checked")
    for name, buffer in model.module.named_buffers():
        if name not in buffers or differs(buffer, buffers[name]):
            raise KnownError("not_exportable", f"it changes its buffer {name}, so its outputs cannot be checked")


def _require_toolkit(config: WorkerConfig) -> None:
    """Requires the CUDA toolkit for AOTInductor on a GPU, which needs headers that torch's wheels do not offer it."""
    if config.settings.runtime == "aoti" and config.device.is_cuda:
        from torch.utils import cpp_extension

        if cpp_extension.CUDA_HOME is None:
            raise KnownError("no_toolkit", "")


def export_once(model: LoadedModel, config: WorkerConfig) -> tuple[ExportedFile, Applied]:
    """Exports the model, or reuses the run's earlier export. Also returns which settings took effect."""
    runtime = config.settings.runtime
    name = hashlib.sha256(repr([config.settings, model.batch_size]).encode()).hexdigest()[:16]
    file = config.scratch / (name + _SUFFIXES[runtime])
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another worker may be exporting the same settings
        return _export_unless_done(model, config, file)


def _export_unless_done(model: LoadedModel, config: WorkerConfig, file: Path) -> tuple[ExportedFile, Applied]:
    notes = file.with_suffix(".json")
    if not notes.exists():
        _require_toolkit(config)
        config.on_phase("exporting")
        model.module.to(config.device.torch_device).eval()
        samples = map_each_once(lambda tensor: tensor.to(config.device.torch_device), model.samples)
        _require_repeatable(dataclasses.replace(model, samples=samples), config)
        start = time.perf_counter()
        try:
            exported = tunebench.export_model(model.module, config.settings, file, example_inputs=samples)
        except tunebench.SettingsError:
            raise
        except Exception as error:
            if may_come_from_sharing(error):
                raise
            raise KnownError("not_exportable", f"{type(error).__name__}: {error}") from error
        seconds = time.perf_counter() - start
        applied = applied_settings.watch(model.module, samples[0], config.settings, has_backward=False)
        applied |= backend_facts(config.settings)
        notes.write_text(json.dumps([exported.outputs, seconds, applied]))
    outputs, seconds, applied = json.loads(notes.read_text())
    return ExportedFile(file, config.settings.runtime, outputs, seconds), applied


def _file_of(model: LoadedModel, config: WorkerConfig) -> tuple[ExportedFile, Applied]:
    if config.workload.has_backward:
        raise KnownError("bad_workload", "an exported model can only run inference")
    if model.file is None:
        return export_once(model, config)
    sections = ("compile", "attention", "precision", "torch_config", "memory_format")
    given = {key for key in changed_keys(config.settings) if key.startswith(sections)}
    if config.settings.graph_impl not in (None, "full_iteration"):
        given.add("cuda_graph.impl")
    if config.settings.runtime not in ("python", model.file.runtime):
        given.add("runtime")
    if fixed := sorted(given - {"precision.tf32"}):
        raise tunebench.UnsupportedSettingError(f"{fixed[0]} cannot change a model that is already exported.")
    return model.file, {}


def load_for_profiler(model: LoadedModel, config: WorkerConfig) -> tuple[LoadedModel, WorkerConfig]:
    """Loads the exported file into Python, where torch.profiler can see it, and returns it with a matching config."""
    settings = _native_settings(config.settings)
    file = _file_of(model, config)[0]
    module = exported_model.load_module(file, config.device, for_capture=settings.graph_impl is not None)
    samples = [tuple(distinct_tensors(sample)) for sample in model.samples]
    return LoadedModel(module, samples, model.task), dataclasses.replace(config, settings=settings)


class NativeRuntime:
    _process: NativeProcess

    def __init__(self, model: LoadedModel, config: WorkerConfig) -> None:
        native_files.runner()  # before the export, which may take minutes
        self._config = config
        self._collector = Collector(config.scratch) if config.purpose == "tracing" else None
        self._file, self._applied = _file_of(model, config)
        if self._file.runtime == "aoti":
            print("AOTInductor package:", exported_model.package_metadata(self._file.path))  # for the log
        self._samples = model.samples
        self._is_padded = model.workload.padding is not None
        self._samples_file = config.scratch / f"samples-{os.getpid()}.pt"
        self._prepared: Preparation = {}
        self._gpu_bytes = 0
        chosen = config.settings.tf32
        by_default = model.file is not None or applied_settings.may_use_cudnn(model.module)
        self._uses_tf32 = config.device.is_cuda and (by_default if chosen is None else chosen)

    def size(self) -> Sizing:
        self.prepare(none_lost)
        warmed = self.warm_up()
        return {**self._footprint(), "pass_s": warmed["pass_s"]}

    def prepare(self, seconds_lost: SecondsLost) -> Preparation:
        if not self._prepared:
            self._config.on_phase("warming up")
            self._prepared = self._start() | {"compile_s": self._file.seconds, "applied": self._applied}
        return self._prepared

    def warm_up(self) -> Preparation:
        step_ms = statistics.median_low(self._process.call("time", _WARM_PASSES))
        return {**self._prepared, **self._footprint(), "pass_s": step_ms * len(self._samples) / 1000}

    def _footprint(self) -> Footprint:
        device, on_host = self._config.device, host_memory.peak_bytes(self._process.pid)
        device.reset_peak()
        own = occupancy.footprint(device)
        footprint = occupancy.now_parked(device) | {"held_bytes": own["held_bytes"] + on_host}
        if device.is_cuda:
            footprint |= {"held_bytes": own["held_bytes"] + self._gpu_bytes, "host_bytes": own["host_bytes"] + on_host}
        return footprint

    def park(self) -> Footprint:
        """Frees memory by ending the native process. unpark() reloads the weights from the exported file."""
        self._process.close()
        return occupancy.now_parked(self._config.device)

    def unpark(self) -> None:
        self._start()

    def observe(self, *, without_dropout: bool) -> Iterator[StepOutputs]:
        outputs_file = self._config.scratch / f"outputs-{os.getpid()}.pt"
        for new in (False, True) if self._config.new_inputs else (False,):
            self._save([varied(sample) if new else sample for sample in self._samples])
            self._process.call("save_outputs", self._samples_file, outputs_file)
            for index, tensors in enumerate(torch.load(outputs_file, weights_only=True)):
                paths = self._file.outputs if len(self._file.outputs) == len(tensors) else None
                outputs = comparable(dict(zip(paths, tensors, strict=True)) if paths else tensors)[0]
                for path in outputs if self._is_padded else ():
                    outputs[path] = without_padding(outputs[path], self._samples[index]["attention_mask"])
                yield StepOutputs(index, new, outputs, {})

    def behaviour(self) -> OutputCheck:
        return {"mutated": [], "uses_randomness": False, "uses_tf32": self._uses_tf32}

    def time(self, passes: int) -> Series:
        return {"step": self._process.call("time", passes)}

    def time_singly(self, passes: int) -> list[float]:
        return list(self._process.call("time_singly", passes))

    def process_ids(self) -> list[int]:
        return [self._process.pid]

    def steps_in_pass(self) -> int:
        return len(self._samples)

    def has_diverged(self) -> bool:
        return False

    def trace(self, steps: int, destination: Path) -> TraceFacts:
        if self._collector is None:  # it was not started for tracing, and torch.profiler cannot see into it
            return {}
        steps_ms = self._process.call("trace", -(-steps // len(self._samples)))
        self._collector.export(destination)
        return {**trace_facts.of_our_trace(destination), "steps_ms": steps_ms}

    def _start(self) -> Preparation:
        device = self._config.device
        gc.collect()
        device.release_cache()
        free_before = device.free_bytes()
        self._save(self._samples)
        prepared = exported_model.with_its_operators(self._launch)
        self._gpu_bytes = max(0, free_before - device.free_bytes())  # on a GPU nothing else is prepared meanwhile
        return prepared

    def _launch(self, libraries: list[str]) -> Preparation:
        if libraries:  # torchvision's library links to libtorch_python, which needs libpython's symbols
            libraries = [str(Path(*map(str, sysconfig.get_config_vars("LIBDIR", "INSTSONAME")))), *libraries]
        options = self._options() | {f"library{index}": file for index, file in enumerate(libraries)}
        self._process = NativeProcess(options, self._config.scratch, on_cpu=not self._config.device.is_cuda)
        try:
            return {"peak_memory_bytes": self._process.call("prepare")["peak_memory_bytes"]}
        except RuntimeError:
            self._process.close()
            raise

    def _save(self, samples: list[object]) -> None:
        flat = tuple(tuple(tensor.detach().cpu() for tensor in distinct_tensors(sample)) for sample in samples)
        torch.save(flat, self._samples_file)

    def _options(self) -> dict[str, object]:
        config, settings = self._config, self._config.settings
        options: dict[str, object] = {
            "model": self._file.path,
            "runtime": self._file.runtime,
            "samples": self._samples_file,
            "device": config.device.torch_device,
            "threads": torch.get_num_threads(),
        }
        if settings.tf32 is not None:
            options["tf32"] = int(settings.tf32)
        if settings.graph_impl == "full_iteration":
            options["graph_warm_ups"] = max(1, settings.graph_warm_ups)
        if config.purpose == "checking":
            options["check_inputs"] = 1
        if self._collector is not None:
            options |= {"collector": self._collector.file, "spool": self._collector.spool}
        return options
