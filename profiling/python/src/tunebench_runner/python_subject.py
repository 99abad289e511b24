"""A model that is measured in this process."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

import torch

from tunebench._tree import map_each_once
from tunebench_runner import allocator, module_outputs, timing, tracing, witness
from tunebench_runner.agreement import Observation, comparable
from tunebench_runner.collector import Collector
from tunebench_runner.evidence import Evidence
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.observer import Observer
from tunebench_runner.onnx_model import OnnxModel
from tunebench_runner.optimizer_watch import OptimizerWatch
from tunebench_runner.protocol import Message
from tunebench_runner.subject import Job
from tunebench_runner.trial import Trial


def _widen(model: LoadedModel) -> None:
    model.module.double()
    model.samples = map_each_once(
        lambda tensor: tensor.double() if tensor.is_floating_point() else tensor, model.samples
    )
    torch.set_default_dtype(torch.float64)


class PythonSubject:
    trial_type = Trial
    observer_type: type[Observer] = Observer
    _observer: Observer

    def __init__(self, model: LoadedModel, job: Job, evidence: Evidence) -> None:
        self._job = job
        self._evidence = evidence
        # Before any graph is captured, or CUPTI would miss its kernels.
        collects = job.purpose == "tracing" and job.device.is_cuda  # on a CPU, torch sends no NVTX ranges
        self._collector = Collector.attach(job.scratch, job.device) if collects else None
        self._compiles = job.settings.get("compile", {}).get("enabled", False)
        flex = job.settings.get("attention", {}).get("implementation") == "flex_attention"  # it compiles itself
        optimizer = job.settings.get("training", {}).get("optimizer") if job.training else None
        self._may_compile = self._compiles or flex or optimizer == "compiled"
        if self._may_compile:
            evidence.watch_compiler()
        self._traits = witness.traits(model.module)
        self._onnx: OnnxModel | None = None
        if job.settings.get("runtime") == "onnxruntime":
            self._onnx = OnnxModel(model, job)
            model, job = dataclasses.replace(model, module=self._onnx.module), dataclasses.replace(job, settings={})
        if job.purpose == "float64":
            _widen(model)
        self._module_outputs = module_outputs.watch(model.module) if job.purpose == "locating" else None
        self._trial = self.trial_type(model, job.device, job.settings, training=job.training)
        self._optimizer = (
            OptimizerWatch(self._trial.optimizer, evidence) if optimizer and self._trial.optimizer else None
        )
        if job.purpose in ("checking", "float64", "locating"):
            self._observer = self.observer_type(self._trial, new_inputs=job.new_inputs)

    def warm_up(self) -> Message:
        job, trial = self._job, self._trial
        job.on_phase("compiling" if self._may_compile else "warming up")
        if not job.device.is_cuda:
            allocator.keep_large_blocks()
        applied: Message = {"traits": self._traits}
        checks = job.purpose == "checking" and self._onnx is None
        if checks:
            applied |= witness.watch(trial.module, trial.samples[0], job.settings, training=job.training)
        warmed = timing.warm_up(trial, self._evidence, lambda: job.on_phase("warming up")) | job.device.occupancy()
        if checks:
            applied |= witness.count_engines(job.settings) | (self._optimizer.facts() if self._optimizer else {})
        warmed["applied"] = applied
        return self._onnx.amend(warmed) if self._onnx else warmed

    def observe(self, *, without_dropout: bool) -> Iterator[Observation]:
        if self._module_outputs is not None:
            self._module_outputs.clear()
            next(self._observer.on_samples(without_dropout=True))
            yield Observation(0, False, comparable(self._module_outputs), {})
            return
        with self._evidence.paused() if without_dropout else contextlib.nullcontext():
            yield from self._observer.on_samples(without_dropout=without_dropout)
        with self._evidence.paused():  # other values may take another branch, which the job itself never compiles
            yield from self._observer.on_new_inputs(without_dropout=without_dropout)

    def behaviour(self) -> Message:
        return {"mutated": self._observer.mutated, "uses_randomness": self._observer.uses_randomness}

    def time(self, passes: int, discarded: int) -> list[float]:
        vars(self).pop("_observer", None)  # frees its copy of the weights
        return timing.time_passes(self._trial, self._evidence, passes, discarded)

    def time_on_device(self, passes: int) -> list[float]:
        return [timing.time_pass_on_device(self._trial) for _ in range(passes)]

    def sample_count(self) -> int:
        return len(self._trial.samples)

    def has_diverged(self) -> bool:
        return self._trial.has_diverged()

    def trace(self, steps: int, destination: Path) -> Message:
        recording = tracing.Steps(self._trial, steps, modules=not self._may_compile)
        if self._onnx is not None and self._onnx.is_on_cpu():
            return self._onnx.trace(recording, destination)
        if self._collector is not None:
            return tracing.with_collector(recording, self._collector, destination)
        return tracing.with_profiler(recording, destination)
