"""Records a few steps, with our collector or with torch.profiler. A process may use only one of them, once."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import nn
from torch.autograd.profiler import emit_nvtx
from torch.profiler import profile, record_function

from tunebench._tree import named_tensors
from tunebench_runner import allocations, matmuls, trace_facts
from tunebench_runner.collector import Collector
from tunebench_runner.device import byte_count
from tunebench_runner.protocol import Message
from tunebench_runner.ranks import team
from tunebench_runner.trial import Trial

_COPIES = ("Memcpy", "Memset")


@contextlib.contextmanager
def _module_ranges(model: nn.Module) -> Iterator[None]:
    """Through global hooks: a hook on a module itself would turn off a transformer layer's fast path."""
    paths = {module: path for path, module in model.named_modules() if path}
    open_ranges: list[record_function] = []

    def enter(module: nn.Module, _: object) -> None:
        if module in paths:
            open_ranges.append(record_function(f"nn.Module: {paths[module]}"))
            open_ranges[-1].__enter__()

    def leave(module: nn.Module, *_: object) -> None:
        if module in paths:
            open_ranges.pop().__exit__(None, None, None)

    hooks = nn.modules.module
    with hooks.register_module_forward_pre_hook(enter), hooks.register_module_forward_hook(leave, always_call=True):
        yield


class Steps:
    """`modules` marks each module's forward, which would make compiled code compile again."""

    def __init__(self, trial: Trial, count: int, *, modules: bool) -> None:
        self.trial = trial
        self._passes = -(-count // len(trial.samples))
        self._samples = [trial.fresh_sample(index) for index in range(self._passes * len(trial.samples))]
        self._modules = modules

    def run(self) -> Message:
        trial, size = self.trial, len(self.trial.samples)
        passes_ms = [0.0] * self._passes
        team.wait()  # tracers take their time to start
        with _module_ranges(trial.module) if self._modules else contextlib.nullcontext():
            for index, sample in enumerate(self._samples):
                start = time.perf_counter()
                with record_function(f"ProfilerStep#{index}"):
                    with contextlib.nullcontext() if trial.training else record_function("forward"):
                        trial.step(sample)
                    trial.device.synchronize()
                passes_ms[index // size] += (time.perf_counter() - start) * 1000 / size
        return {"steps_ms": passes_ms}


def with_collector(steps: Steps, collector: Collector, destination: Path) -> Message:
    with emit_nvtx(record_shapes=True):  # synchronises at both ends
        collector.begin()
        times = steps.run()
    collector.stop()
    collector.export(destination)
    return trace_facts.of_our_trace(destination) | times


def with_profiler(steps: Steps, destination: Path) -> Message:
    trial = steps.trial
    trial.module.zero_grad(set_to_none=True)  # so that the running sum of allocations starts with none to free
    resident_bytes = _resident_bytes(trial)
    with profile(activities=trial.device.profiler_activities(), record_shapes=True, profile_memory=True) as profiler:
        times = steps.run() | {"tracer": "torch.profiler"}
    profiler.export_chrome_trace(str(destination))

    events = _raw_events(profiler)
    if events is None:
        return times
    on_host = [event.name() for event in events if event.device_type().name == "CPU"]
    on_gpu = [event for event in events if event.device_type().name != "CPU" and not event.is_user_annotation()]
    kernels = ((one.name(), one.duration_ns() / 1000) for one in on_gpu if not one.name().startswith(_COPIES))
    calls = ((event.name(), event.start_ns(), event.end_ns(), event.dtypes()) for event in events)
    facts = trace_facts.of_names(on_host, kernels) | {"matmul_dtypes": matmuls.of_operators(calls)}
    peak_bytes = None if trial.device.is_cuda else resident_bytes + _peak_allocated(events, len(trial.samples))
    return facts | times | {"peak_memory_bytes": peak_bytes}


def _raw_events(profiler: Any) -> list[Any] | None:
    try:
        return list(profiler.profiler.kineto_results.events())  # private; the public list omits allocations
    except AttributeError:
        return None


def _resident_bytes(trial: Trial) -> int:
    optimizer_state = list(trial.optimizer.state.values()) if trial.optimizer else []
    largest_sample = max(sum(map(byte_count, named_tensors(one, in_objects=True).values())) for one in trial.samples)
    kept = named_tensors([trial.state(), optimizer_state]).values()
    return largest_sample + sum(map(byte_count, kept)) + trial.unlisted_bytes()


def _peak_allocated(events: list[Any], steps_in_pass: int) -> int:
    passes: list[list[int]] = [[]]
    for event in sorted(events, key=lambda event: event.start_ns()):
        name = event.name()
        if name == "[memory]":
            passes[-1].append(event.nbytes())
        elif name == f"ProfilerStep#{len(passes) * steps_in_pass}":
            passes.append([])
    return allocations.peak_despite_unseen_frees(passes) if team.has_joined() else allocations.peak(passes)
