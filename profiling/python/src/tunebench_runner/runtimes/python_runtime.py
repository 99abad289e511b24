"""A model that is measured in this process."""

from __future__ import annotations

import contextlib
import dataclasses
import os
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tunebench import _allocator
from tunebench._backends import backend_facts
from tunebench._modules import is_set_anywhere, variants
from tunebench._settings.schema import Settings
from tunebench._transforms import compiling
from tunebench_runner.checks import applied_settings, module_check, module_pair, process_flags
from tunebench_runner.checks.entry_facts import add_compiled_and_captured
from tunebench_runner.checks.optimizer_watch import OptimizerWatch
from tunebench_runner.checks.output_capture import OutputCapture
from tunebench_runner.checks.output_comparison import StepOutputs
from tunebench_runner.compiler.compile_events import CompileEvents
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.profiling import tracing
from tunebench_runner.profiling.collector import Collector
from tunebench_runner.profiling.notes import Notes
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.protocol.messages import Distance, Footprint, OutputCheck, Preparation, Series, Sizing, TraceFacts
from tunebench_runner.runtimes.onnx_model import OnnxModel
from tunebench_runner.runtimes.runtime import WorkerConfig
from tunebench_runner.system import collectives, occupancy
from tunebench_runner.workloads import timing
from tunebench_runner.workloads.parking import Parking
from tunebench_runner.workloads.placement import Placement
from tunebench_runner.workloads.workload import Workload

_ONE_PASS = range(1, 2)
_COMPILING_PASSES = range(timing.MIN_QUIET_PASSES, timing.MIN_QUIET_PASSES + 1)
_WARMING_PASSES = range(timing.MIN_QUIET_PASSES, 6)


class PythonRuntime:
    """Implements Runtime by stepping a Workload."""

    placement_type = Placement
    capture_type: type[OutputCapture] = OutputCapture
    _capture: OutputCapture

    def __init__(self, model: LoadedModel, config: WorkerConfig, events: CompileEvents) -> None:
        self._config = config
        self._events = events
        # Attach the collector before any graph is captured, or CUPTI would miss its kernels.
        collects = config.purpose == "tracing" and config.device.is_cuda  # on a CPU, torch sends no NVTX ranges
        self._collector = Collector.attach(config.scratch, config.device) if collects else None
        self._compiles = is_set_anywhere(config.settings, "compile")
        # FlexAttention compiles itself, and in eager mode would materialise every attention score.
        self._flex = any(one.attention_implementation == "flex_attention" for one in variants(config.settings))
        self._traits = applied_settings.traits(model.module)
        self._onnx: OnnxModel | None = None
        if config.settings.runtime == "onnxruntime":
            self._onnx = OnnxModel(model, config)
            model, config = (
                dataclasses.replace(model, module=self._onnx.module),
                dataclasses.replace(config, settings=Settings()),
            )
        self._flags_before = process_flags.read(process_flags.names_in(config.settings))
        self._workload = config.workload(model, config.device, config.settings, self.placement_type)
        self._workload.shared, self._workload.compilations = config.scratch, events.activity
        self._traits += self._workload.traits
        optimizer = self._workload.optimizer if config.settings.optimizer else None
        self._may_compile = self._compiles or self._flex or bool(optimizer and config.settings.optimizer == "compiled")
        if self._may_compile:
            events.watch_compiler()
        self._optimizer = OptimizerWatch(optimizer, events) if optimizer else None
        if config.purpose == "checking":
            self._capture = self.capture_type(self._workload, new_inputs=config.new_inputs)
        on_gpu = config.device.is_cuda
        captures = on_gpu and any(map(compiling.uses_cuda_graphs, variants(config.settings)))
        self._parking = Parking(self._workload, moves_weights=on_gpu, compiler_captures=captures)
        self._prepared: Preparation = {"compile_s": None, "applied": {"traits": self._traits}}
        self._has_diverged = False

    @property
    def workload(self) -> Workload:
        return self._workload

    def size(self) -> Sizing:
        workload = self._workload
        self._config.on_phase("warming up")
        pass_s = None
        try:
            with workload.eager():
                pass_s = None if self._flex else timing.time_singly(workload, workload.step_without_update)
        except Exception:
            if collectives.has_joined() or not self._compiles:
                raise
            traceback.print_exc()  # it may still fit in memory once compiled
        footprint = self._footprint(more_bytes=workload.optimizer_bytes())
        workload.module.zero_grad(set_to_none=True)
        self._config.device.release_cache()
        return {**footprint, "pass_s": pass_s}

    def prepare(self, seconds_lost: timing.SecondsLost) -> Preparation:
        config, workload = self._config, self._workload
        config.on_phase("compiling" if self._may_compile else "warming up")
        checks = config.purpose == "checking" and self._onnx is None
        if checks:
            self._prepared["applied"] |= applied_settings.watch(
                workload.module,
                workload.samples[0],
                config.settings,
                has_backward=workload.has_backward,
                method=workload.call_model,
            )
        passes = _COMPILING_PASSES if self._compiles or self._flex else _ONE_PASS
        self._prepared["compile_s"] = timing.warm_up(
            workload,
            self._events,
            workload.step_without_update,
            passes,
            lambda: config.on_phase("warming up"),
            seconds_lost,
        ).compile_s
        self._prepared["applied"] |= workload.facts()
        if checks:
            add_compiled_and_captured(self._prepared["applied"].get("modules"), workload.module, config.settings)
            self._prepared["applied"] |= backend_facts(config.settings)
        if self._onnx is not None:
            self._prepared = self._onnx.add_onnx_facts(self._prepared)
        return self._prepared

    def warm_up(self) -> Preparation:
        device, workload = self._config.device, self._workload
        vars(self).pop("_capture", None)
        device.release_cache()  # left by the output check, which a real job does not run
        if not device.is_cuda:
            _allocator.return_free_blocks()
            _allocator.keep_large_blocks()
        warm_up = timing.warm_up(workload, self._events, workload.step, _WARMING_PASSES)
        peak_bytes = None if self._onnx else device.peak_bytes()  # ONNX Runtime has an allocator of its own
        warmed: Preparation = {**self._prepared, **self._footprint(), "pass_s": warm_up.pass_s}
        warmed["peak_memory_bytes"] = peak_bytes
        if warm_up.compile_s is not None:  # the optimizer's
            warmed["compile_s"] = (warmed["compile_s"] or 0) + warm_up.compile_s
        if self._optimizer is not None and self._config.purpose == "checking":
            warmed["applied"] |= self._optimizer.facts()
        return warmed

    def _footprint(self, more_bytes: int = 0) -> Footprint:
        """This process's memory use, with an estimate of what would remain after parking."""
        device = self._config.device
        own = occupancy.footprint(device)
        own["held_bytes"] += more_bytes
        if self._onnx is not None:
            return own | {"held_bytes": max(own["held_bytes"], self._onnx.gpu_bytes)}
        if device.is_cuda:
            on_host = own["host_bytes"] + self._parking.bytes_to_copy()
            return own | {"parked_bytes": device.context_bytes(), "parked_host_bytes": on_host}
        freed = self._workload.trainable_bytes() + self._workload.optimizer_bytes()
        return own | {"parked_bytes": max(0, own["held_bytes"] - freed)} if freed else own

    def park(self) -> Footprint:
        self._has_diverged = self.has_diverged()  # checked here, as unparking restores older weights
        self._parking.park()
        return occupancy.now_parked(self._config.device)

    def unpark(self) -> None:
        self._parking.unpark()
        passes = _COMPILING_PASSES if self._may_compile else _ONE_PASS
        with self._events.paused():
            timing.warm_up(self._workload, self._events, self._workload.step, passes)

    def compare_modules(
        self, load_again: Callable[[], LoadedModel], baseline: Settings, *, without_dropout: bool
    ) -> list[Distance]:
        """Compares module by module with a second copy of the model, which has the baseline's settings but is eager."""
        if self._onnx is not None:
            raise KnownError("not_comparable", "an exported model has no modules left")
        config, own = self._config, self._capture
        eager: dict[str, Any] = {"compile": False, "graph_impl": None, "checkpointing": False}
        entries = {
            pattern: {name: value for name, value in entry.items() if name not in eager}
            for pattern, entry in baseline.modules.items()
        }
        baseline = dataclasses.replace(baseline, runtime="python", optimizer=None, modules=entries, **eager)
        names = [*self._flags_before, *process_flags.names_in(baseline)]
        self._workload.module.zero_grad(set_to_none=True)
        with process_flags.held(process_flags.read(names) | self._flags_before):
            model = load_again()
            if set(map(id, model.module.modules())) & set(map(id, self._workload.module.modules())):
                raise KnownError("not_comparable", "its function gives the same modules each time that it is called")
            second = config.workload(model, config.device, baseline, self.placement_type)
            second.shared = config.scratch
            other = self.capture_type(second, new_inputs=False)
            flags = process_flags.read(names)

        samples, replays = module_pair.compare(
            own,
            other,
            flags,
            self._events,
            config.settings,
            may_compile=self._may_compile,
            without_dropout=without_dropout,
        )
        every_rank = collectives.gather_to_first(samples) if collectives.has_joined() else [samples]
        return module_check.worst_of([rows for rank in every_rank for rows in rank]) + replays

    def observe(self, *, without_dropout: bool) -> Iterator[StepOutputs]:
        with self._events.paused() if without_dropout else contextlib.nullcontext():
            yield from self._capture.on_samples(without_dropout=without_dropout)
        with self._events.paused():  # other values may take another branch, which the job itself never compiles
            yield from self._capture.on_new_inputs(without_dropout=without_dropout)

    def behaviour(self) -> OutputCheck:
        seen = self._capture
        facts: OutputCheck = {
            "mutated": seen.mutated,
            "unreachable": seen.unreachable,
            "uses_randomness": seen.uses_randomness,
        }
        return facts | {"uses_tf32": self._config.device.is_cuda and self._may_use_tf32()}

    def _may_use_tf32(self) -> bool:
        chosen = self._config.settings
        if self._onnx is not None or any(one.compile and one.backend != "inductor" for one in variants(chosen)):
            return chosen.tf32 is not False  # TensorRT and ONNX Runtime use it by default
        return applied_settings.allows_tf32(self._workload.module)

    def time(self, passes: int) -> Series:
        return timing.time_passes(self._workload, self._events, passes)

    def time_singly(self, passes: int) -> list[float]:
        workload = self._workload
        return [timing.time_singly(workload, workload.step) * 1000 / workload.steps_in_pass() for _ in range(passes)]

    def process_ids(self) -> list[int]:
        return [os.getpid()]

    def steps_in_pass(self) -> int:
        return self._workload.steps_in_pass()

    def has_diverged(self) -> bool:
        return self._has_diverged or self._workload.has_diverged()

    def trace(self, steps: int, destination: Path) -> TraceFacts:
        _allocator.stop_heap_growth()
        recording = tracing.Steps(self._workload, steps)
        if self._onnx is not None and self._onnx.is_on_cpu():
            return self._onnx.trace(recording, destination)
        self._workload.drop_gradients()  # so that the running sum of allocations starts with none to free
        notes = Notes(self._workload)
        with notes.marking(modules=not self._may_compile):
            if self._collector is not None:
                facts = tracing.with_collector(recording, self._collector, destination)
            else:
                facts = tracing.with_profiler(recording, destination)
        notes.add_to(destination, facts, self._config.scratch)
        return facts
