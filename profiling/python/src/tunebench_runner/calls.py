"""The calls that the host (the C++ program) can make to a worker: one public method for each."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import cast

import torch

from tunebench import _allocator
from tunebench._settings.reader import load
from tunebench._settings.schema import Applied
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.checks import hazards
from tunebench_runner.checks.output_comparison import Reference
from tunebench_runner.checks.outputs import INTEGERS
from tunebench_runner.compiler import compile_cache
from tunebench_runner.compiler.compile_events import CompileEvents
from tunebench_runner.compiler.device_lock import DeviceLock
from tunebench_runner.loading import download_progress, identity, kv_cache
from tunebench_runner.loading.attention_calls import attention_calls
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.loading.models import describe_model, load_model
from tunebench_runner.probe import probe
from tunebench_runner.profiling import flops, held_memory, tracing
from tunebench_runner.protocol.channel import send_file
from tunebench_runner.protocol.failures import describe_failure
from tunebench_runner.protocol.messages import (
    Capabilities,
    CompileFacts,
    Document,
    Failure,
    Footprint,
    Health,
    Identity,
    Message,
    ModelDescription,
    ModelSpec,
    OutputCheck,
    Preparation,
    Purpose,
    Sizing,
    Survey,
    Times,
    TraceFacts,
)
from tunebench_runner.runtimes import health
from tunebench_runner.runtimes.native_runtime import NativeRuntime, load_for_profiler, runs_natively
from tunebench_runner.runtimes.python_runtime import PythonRuntime
from tunebench_runner.runtimes.runtime import Runtime, WorkerConfig
from tunebench_runner.system import collectives, host_memory, occupancy
from tunebench_runner.system.device import Device
from tunebench_runner.system.interference import SchedulerDelay
from tunebench_runner.workloads import timing
from tunebench_runner.workloads.kinds import WORKLOADS
from tunebench_runner.workloads.workload import Workload


class Calls:
    """One worker's state: its model, loaded at the first call that needs it, and the runtime that steps it."""

    runtime_type = PythonRuntime
    # Set by size() or prepare(), which the host calls before anything that uses them.
    _config: WorkerConfig
    _runtime: Runtime
    _description: ModelDescription
    _identity: Identity
    _watch: health.GpuMonitor

    def __init__(
        self, send: Callable[[Message], None], scratch: Path, wait: Callable[[], object] = lambda: None
    ) -> None:
        """`send` passes a message to the server, and `wait` blocks until the server has answered."""
        self._send = send
        self._wait = wait
        self._scratch = scratch  # shared by the workers of a run
        self._retries = 0
        self._may_cache = False
        self._cache_facts: Applied = {}
        self._events = CompileEvents()
        download_progress.report_to(self._phase)

    def probe(self) -> Capabilities:
        return probe()

    def inspect(self, model: ModelSpec, workload: Document) -> ModelDescription:
        self._phase("loading")
        spec = WorkloadSpec(**workload)
        loaded = load_model(model, spec, weights=False)
        description = describe_model(loaded)
        if (
            model["kind"] == "file" and spec.task != "generation"
        ):  # a transformers model builds other masks on meta, so its config is used
            dropout = WORKLOADS[spec.task].has_backward
            description["attention"] = attention_calls(loaded.module, loaded.samples[0], with_dropout=dropout)
        return description

    def size(
        self, model: ModelSpec, workload: Document, settings: Document, purpose: Purpose, new_inputs: bool
    ) -> Sizing:
        self._config = self._begin(WorkloadSpec(**workload), settings, purpose, new_inputs)
        start = time.perf_counter()
        self._load(model, workload, identify=True)
        loaded: Sizing = {"load_s": time.perf_counter() - start, "weight_bytes": self._description["parameter_bytes"]}
        sized = self._runtime.size()  # its step may import more
        room = occupancy.room(self._config.device, self._scratch)
        return {**sized, **loaded, **identity.of_code(self._identity), **room}

    def prepare(
        self,
        model: ModelSpec,
        workload: Document,
        settings: Document,
        purpose: Purpose,
        new_inputs: bool,
        beside_others: bool = False,
    ) -> Preparation:
        if not hasattr(self, "_config"):
            self._config = self._begin(WorkloadSpec(**workload), settings, purpose, new_inputs)
        lock = DeviceLock(self._config.device, self._scratch, self._ask_server) if beside_others else None
        with lock.held() if lock else contextlib.nullcontext():
            self._load(model, workload)
            before = self._config.device.allocation_retries()
            prepared = self._runtime.prepare(lock.seconds_lost if lock else timing.none_lost)
        self._retries = self._config.device.allocation_retries() - before
        return self._described(prepared)

    def warm_up(self) -> Preparation:
        device = self._config.device
        before = device.allocation_retries()
        warmed = self._runtime.warm_up()
        self._watch = health.GpuMonitor(device.nvml, os.getpid())
        retries = self._retries + device.allocation_retries() - before
        return self._described(warmed) | {"runs_ahead": device.is_cuda, "allocation_retries": retries}

    def find_hazards(
        self, model: ModelSpec, workload: Document, settings: Document, purpose: Purpose, new_inputs: bool
    ) -> Survey:
        eager = self._eager_workload(model, workload, settings, purpose, new_inputs)
        return {"hazards": hazards.find(eager) if eager else []}

    def count_flops(
        self, model: ModelSpec, workload: Document, settings: Document, purpose: Purpose, new_inputs: bool
    ) -> Survey:
        eager = self._eager_workload(model, workload, settings, purpose, new_inputs)
        return {"flops": flops.per_step(eager) or None if eager else None}

    def record_reference(self) -> OutputCheck:
        """Saves the baseline's outputs, and reports how well a second call repeats them."""
        self._phase("checking")
        self._reference(without_dropout=False).save(self._runtime.observe(without_dropout=False))
        repeated = self.compare(without_dropout=False)
        if repeated["uses_randomness"]:
            self._reference(without_dropout=True).save(self._runtime.observe(without_dropout=True))
        return repeated

    def compare(self, without_dropout: bool) -> OutputCheck:
        self._phase("checking")
        outputs = self._reference(without_dropout).distances(self._runtime.observe(without_dropout=without_dropout))
        outputs = kv_cache.without_lone_caches(outputs) if self._may_cache else outputs
        outputs = [row for row in outputs if row["same_shape"] or not row["path"].endswith(INTEGERS)]
        return {"outputs": outputs, **self._runtime.behaviour()}

    def compare_modules(
        self, model: ModelSpec, workload: Document, baseline: Document, without_dropout: bool
    ) -> OutputCheck:
        """Compares with the baseline module by module. Returns `obstacle`, the reason, if that is impossible."""
        self._phase("checking")
        if not isinstance(self._runtime, PythonRuntime):
            return {"obstacle": "an exported model has no modules left"}
        try:
            again = functools.partial(self._load_model, model, workload)
            return {"outputs": self._runtime.compare_modules(again, load(baseline), without_dropout=without_dropout)}
        except Exception as error:  # hooks can break a model that runs without them, and a second copy may not fit
            if collectives.has_joined():  # the other ranks may be waiting in a collective
                raise
            traceback.print_exc()
            return {"obstacle": describe_failure(error)["message"].strip().partition("\n")[0]}
        finally:
            gc.collect()
            self._config.device.release_cache()
            _allocator.return_free_blocks()
            host_memory.forget_peak()

    def time(self, passes: int) -> Times:
        device, delay = self._config.device, SchedulerDelay(self._runtime.process_ids())
        before = device.allocation_retries()
        timed: Times = {"series_ms": self._runtime.time(passes), "delay_share": delay.share()}
        self._watch.look()
        return timed | {"allocation_retries": device.allocation_retries() - before}

    def time_singly(self, passes: int) -> Times:
        return {"series_ms": {"step": self._runtime.time_singly(passes)}}

    def park(self) -> Footprint:
        return self._runtime.park()

    def unpark(self) -> Document:
        self._runtime.unpark()
        return {}

    def evidence(self) -> CompileFacts:
        return {**self._events.facts(), "diverged": self._runtime.has_diverged()}

    def health(self) -> Health:
        return self._watch.report(self._runtime) if self._config.device.is_cuda else {}

    def trace(self, steps: int) -> TraceFacts:
        self._phase("tracing")
        plain = self._scratch / "trace.json"
        facts = self._runtime.trace(steps, plain)
        if plain.exists():
            self._send_file(tracing.packed(plain))
        return facts

    def profile_briefly(self) -> TraceFacts:
        plain = self._scratch / "profile_briefly.json"
        facts = self._runtime.trace(1, plain)
        plain.unlink(missing_ok=True)
        return facts

    def describe_failure(self, error: BaseException) -> Failure:
        failure = describe_failure(error) | {"evidence": self._events.facts()}
        if failure["kind"] == "out_of_memory" and isinstance(getattr(self, "_runtime", None), PythonRuntime):
            with contextlib.suppress(RuntimeError, MemoryError):
                failure["held"] = held_memory.when_full(cast(PythonRuntime, self._runtime).workload)
        return failure

    def _begin(self, workload: WorkloadSpec, settings: Document, purpose: Purpose, new_inputs: bool) -> WorkerConfig:
        compile_cache.write_atomically()
        self._phase("loading")
        if workload.threads is not None:
            torch.set_num_threads(workload.threads)
        _allocator.is_managed.set(True)
        if workload.device == "cpu":
            _allocator.fix_thresholds()
        device, kind = Device(workload.device), WORKLOADS[workload.task]
        return WorkerConfig(load(settings), device, kind, purpose, new_inputs, self._scratch, self._phase)

    def _load(self, model: ModelSpec, workload: Document, *, identify: bool = False) -> None:
        if hasattr(self, "_runtime"):
            return
        config = self._config
        loaded = self._load_model(model, workload)
        self._description = describe_model(loaded)
        self._identity = identity.of_model(loaded) if identify else {}
        if not runs_natively(loaded, config.settings):
            self._runtime = self.runtime_type(loaded, config, self._events)
        elif config.purpose == "profiling":
            self._runtime = PythonRuntime(*load_for_profiler(loaded, config), self._events)
        else:
            self._runtime = NativeRuntime(loaded, config)

    def _load_model(self, model: ModelSpec, workload: Document) -> LoadedModel:
        config = self._config
        device = None if collectives.has_joined() else config.device.torch_device
        loaded = load_model(model, WorkloadSpec(**workload), device=device)
        self._may_cache = loaded.keeps_cache
        if loaded.keeps_cache and (collectives.has_joined() or not kv_cache.can_stay_enabled(config.settings)):
            kv_cache.turn_off(loaded.module)
            if not collectives.has_joined():  # with ranks, every candidate goes without
                self._cache_facts = {"cache_turned_off": True}
        return loaded

    def _described(self, reply: Preparation) -> Preparation:
        applied = reply.get("applied", {}) | self._cache_facts
        return reply | {"applied": applied, "model": self._description, "evidence": self.evidence()}

    def _eager_workload(
        self, model: ModelSpec, workload: Document, settings: Document, purpose: Purpose, new_inputs: bool
    ) -> Workload | None:
        """Loads the workload for eager analysis. None for an exported model, which has no Python code to observe."""
        if model["kind"] == "exported":
            return None
        if not hasattr(self, "_config"):
            self._config = self._begin(WorkloadSpec(**workload), settings, purpose, new_inputs)
        self._load(model, workload)
        return self._runtime.workload if isinstance(self._runtime, PythonRuntime) else None

    def _ask_server(self, message: Message) -> None:
        self._send(message)
        self._wait()

    def _send_file(self, file: Path) -> None:
        send_file(self._send, file)

    def _phase(self, name: str) -> None:
        self._send({"event": "phase", "phase": name})

    def _reference(self, without_dropout: bool) -> Reference:
        return Reference(self._scratch / ("outputs-without-dropout" if without_dropout else "outputs"))
