"""A model that is measured in this process."""

from __future__ import annotations

import contextlib
import dataclasses
import traceback
from collections.abc import Iterator
from pathlib import Path

from tunebench import _compile
from tunebench._settings import load
from tunebench_runner import allocator, module_outputs, occupancy, spread, timing, tracing, witness
from tunebench_runner.agreement import Observation, comparable
from tunebench_runner.collector import Collector
from tunebench_runner.evidence import Evidence
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.observer import Observer
from tunebench_runner.onnx_model import OnnxModel
from tunebench_runner.optimizer_watch import OptimizerWatch
from tunebench_runner.parking import Parking
from tunebench_runner.protocol import Message
from tunebench_runner.ranks import team
from tunebench_runner.subject import Job
from tunebench_runner.trial import Trial

_ONE_PASS = range(1, 2)
_COMPILING_PASSES = range(timing.FEWEST_QUIET_PASSES, timing.FEWEST_QUIET_PASSES + 1)
_WARMING_PASSES = range(timing.FEWEST_QUIET_PASSES, 6)
_MOMENTS = 2  # of AdamW, for each weight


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
        # It compiles itself, and uncompiled it would hold every score.
        self._flex = job.settings.get("attention", {}).get("implementation") == "flex_attention"
        optimizer = job.settings.get("training", {}).get("optimizer") if job.training else None
        self._may_compile = self._compiles or self._flex or optimizer == "compiled"
        if self._may_compile:
            evidence.watch_compiler()
        self._traits = witness.traits(model.module)
        self._onnx: OnnxModel | None = None
        if job.settings.get("runtime") == "onnxruntime":
            self._onnx = OnnxModel(model, job)
            model, job = dataclasses.replace(model, module=self._onnx.module), dataclasses.replace(job, settings={})
        self._module_outputs = module_outputs.watch(model.module) if job.purpose == "locating" else None
        self._trial = self.trial_type(model, job.device, job.settings, training=job.training)
        self._optimizer = (
            OptimizerWatch(self._trial.optimizer, evidence) if optimizer and self._trial.optimizer else None
        )
        if job.purpose in ("checking", "locating"):
            self._observer = self.observer_type(self._trial, new_inputs=job.new_inputs)
        on_gpu = job.device.is_cuda
        captures = on_gpu and _compile.uses_cuda_graphs(load(job.settings))
        self._parking = Parking(self._trial, moves_weights=on_gpu, compiler_captures=captures)
        self._prepared: Message = {"compile_s": None, "applied": {"traits": self._traits}}
        self._has_diverged = False

    @property
    def trial(self) -> Trial:
        return self._trial

    def size(self) -> Message:
        trial = self._trial
        self._job.on_phase("warming up")
        pass_s = None
        try:
            with trial.eager():
                pass_s = None if self._flex else timing.time_singly(trial, trial.step_without_update)
        except Exception:
            if team.has_joined() or not self._compiles:
                raise
            traceback.print_exc()  # compiled, it may fit
        footprint = self._footprint(more_bytes=_MOMENTS * trial.trainable_bytes())
        trial.module.zero_grad(set_to_none=True)
        self._job.device.release_cache()
        return footprint | {"pass_s": pass_s}

    def prepare(self, seconds_lost: timing.SecondsLost) -> Message:
        job, trial = self._job, self._trial
        if job.purpose == "locating":
            return {}
        job.on_phase("compiling" if self._may_compile else "warming up")
        checks = job.purpose == "checking" and self._onnx is None
        if checks:
            self._prepared["applied"] |= witness.watch(
                trial.module, trial.samples[0], job.settings, training=job.training
            )
        passes = _COMPILING_PASSES if self._compiles or self._flex else _ONE_PASS
        self._prepared["compile_s"] = timing.settle(
            trial, self._evidence, trial.step_without_update, passes, lambda: job.on_phase("warming up"), seconds_lost
        ).compile_s
        self._prepared["applied"] |= trial.stand_ins
        if checks:
            self._prepared["applied"] |= witness.count_engines(job.settings)
        if self._onnx is not None:
            self._prepared = self._onnx.amend(self._prepared)
        return self._prepared

    def warm_up(self) -> Message:
        device, trial = self._job.device, self._trial
        vars(self).pop("_observer", None)
        device.release_cache()  # of the check, which no job makes
        if not device.is_cuda:
            allocator.return_free_blocks()
            allocator.keep_large_blocks()
        settled = timing.settle(trial, self._evidence, trial.step, _WARMING_PASSES)
        peak_bytes = None if self._onnx else device.peak_bytes()  # ONNX Runtime has an allocator of its own
        warmed: Message = (
            self._prepared | self._footprint() | {"pass_s": settled.pass_s, "peak_memory_bytes": peak_bytes}
        )
        if settled.compile_s is not None:  # the optimizer's
            warmed["compile_s"] = (warmed["compile_s"] or 0) + settled.compile_s
        if self._optimizer is not None and self._job.purpose == "checking":
            warmed["applied"] |= self._optimizer.facts()
        return warmed

    def _footprint(self, more_bytes: int = 0) -> Message:
        """With what parking should leave."""
        device = self._job.device
        own = occupancy.footprint(device)
        own["held_bytes"] += more_bytes
        if self._onnx is not None:
            return own | {"held_bytes": max(own["held_bytes"], self._onnx.gpu_bytes)}
        if device.is_cuda:
            on_host = own["host_bytes"] + self._parking.bytes_to_copy()
            return own | {"parked_bytes": device.context_bytes(), "parked_host_bytes": on_host}
        freed = (_MOMENTS + 1) * self._trial.trainable_bytes()
        return own | {"parked_bytes": max(0, own["held_bytes"] - freed)} if freed else own

    def park(self) -> Message:
        self._has_diverged = self.has_diverged()  # the weights that come back are older
        self._parking.park()
        return occupancy.now_parked(self._job.device)

    def unpark(self) -> None:
        self._parking.unpark()
        passes = _COMPILING_PASSES if self._may_compile else _ONE_PASS
        with self._evidence.paused():
            timing.settle(self._trial, self._evidence, self._trial.step, passes)

    def spread(self, rounding: float) -> list[Message]:
        if self._onnx is not None or self._flex:
            return []
        try:
            with self._trial.eager():
                return spread.measure(
                    self._trial.module, lambda: next(self._observer.on_samples(without_dropout=False)), rounding
                )
        except Exception:  # hooks can break a model, and an eager step may not fit beside a graph's pool
            if team.has_joined():  # the other ranks may be waiting in a collective
                raise
            traceback.print_exc()
            return []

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
        return timing.time_passes(self._trial, self._evidence, passes, discarded)

    def time_singly(self, passes: int) -> list[float]:
        trial = self._trial
        return [timing.time_singly(trial, trial.step) * 1000 / len(trial.samples) for _ in range(passes)]

    def sample_count(self) -> int:
        return len(self._trial.samples)

    def has_diverged(self) -> bool:
        return self._has_diverged or self._trial.has_diverged()

    def trace(self, steps: int, destination: Path) -> Message:
        allocator.stop_heap_growth()
        recording = tracing.Steps(self._trial, steps, modules=not self._may_compile)
        if self._onnx is not None and self._onnx.is_on_cpu():
            return self._onnx.trace(recording, destination)
        if self._collector is not None:
            return tracing.with_collector(recording, self._collector, destination)
        return tracing.with_profiler(recording, destination)
