"""A model that is measured in this process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from pathlib import Path

import torch

from tunebench._tree import map_each_once
from tunebench_runner import module_outputs, timing, tracing
from tunebench_runner.agreement import Observation, comparable
from tunebench_runner.collector import Collector
from tunebench_runner.evidence import Evidence
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.observer import Observer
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
    _observer: Observer

    def __init__(self, model: LoadedModel, job: Job, evidence: Evidence) -> None:
        self._job = job
        self._evidence = evidence
        # Before any graph is captured, or CUPTI would miss its kernels.
        collects = job.purpose == "tracing" and job.device.is_cuda  # on a CPU, torch sends no NVTX ranges
        self._collector = Collector.attach(job.scratch, job.device) if collects else None
        self._compiles = job.settings.get("compile", {}).get("enabled", False)
        if self._compiles:
            evidence.watch_compiler()
        if job.purpose == "float64":
            _widen(model)
        self._module_outputs = module_outputs.watch(model.module) if job.purpose == "locating" else None
        self._trial = Trial(model, job.device, job.settings, training=job.training)
        if job.purpose in ("checking", "float64", "locating"):
            self._observer = Observer(self._trial, new_inputs=job.new_inputs)

    def warm_up(self) -> Message:
        self._job.on_phase("compiling" if self._compiles else "warming up")
        warmed = timing.warm_up(self._trial, self._evidence, lambda: self._job.on_phase("warming up"))
        return warmed | self._job.device.occupancy()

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
        recording = tracing.Steps(self._trial, steps, modules=not self._compiles)
        if self._collector is not None:
            return tracing.with_collector(recording, self._collector, destination)
        return tracing.with_profiler(recording, destination)
