"""Records a few steps, with our collector or with torch.profiler. A process may use only one of them, once."""

from __future__ import annotations

import contextlib
import gzip
import json
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from torch.autograd.profiler import emit_nvtx
from torch.profiler import profile, record_function

from tunebench_runner.profiling import allocations, allocator_history, held_memory, matmuls, operand_types, trace_facts
from tunebench_runner.profiling.collector import Collector
from tunebench_runner.protocol.messages import TraceFacts
from tunebench_runner.system import collectives
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.workload import Workload

_COPIES = ("Memcpy", "Memset")

PeakOf = Callable[[list[list[int]]], int]


class Steps:
    """The steps to trace."""

    def __init__(self, workload: Workload, count: int) -> None:
        self.workload = workload
        self._passes = -(-count // workload.steps_in_pass())
        self._samples = [workload.fresh_step(index) for index in range(self._passes * workload.steps_in_pass())]

    def run(self) -> TraceFacts:
        workload, size = self.workload, self.workload.steps_in_pass()
        passes_ms = [0.0] * self._passes
        collectives.barrier()  # tracers take their time to start
        for index, sample in enumerate(self._samples):
            start = time.perf_counter()
            with record_function(f"ProfilerStep#{index}"):
                workload.traced_step(sample)
                workload.device.synchronize()
            passes_ms[index // size] += (time.perf_counter() - start) * 1000 / size
        return {"steps_ms": passes_ms}


@contextlib.contextmanager
def collecting(collector: Collector, device: Device, destination: Path) -> Iterator[TraceFacts]:
    """Records the block with our collector. The facts that it yields are filled in at the end."""
    facts: TraceFacts = {}
    # emit_nvtx synchronises at both ends.
    with allocator_history.recording(device) as history, emit_nvtx(record_shapes=True):
        collector.begin()
        yield facts
    collector.stop()
    collector.export(destination)
    facts |= trace_facts.of_our_trace(destination)
    with _editing(destination) as events:
        events += allocator_history.as_events(history, events, device.torch_device.index or 0)


@contextlib.contextmanager
def surveying(trace: Path) -> Iterator[None]:
    """Adds the types of the block's operators to a trace of our collector's. The block is one more step."""
    # Inductor reports its kernels only under a profiler.
    with operand_types.surveying(trace.with_name("operators.json")) as calls, emit_nvtx():
        yield
    with _editing(trace) as events:
        operand_types.add_to(events, calls)


@contextlib.contextmanager
def _editing(trace: Path) -> Iterator[list[dict[str, Any]]]:
    document = json.loads(trace.read_bytes())
    yield document["traceEvents"]
    trace.write_text(json.dumps(document))


@contextlib.contextmanager
def profiling(device: Device, destination: Path, steps_in_pass: int, peak: PeakOf) -> Iterator[TraceFacts]:
    """As collecting(), with torch.profiler. `peak` gives a CPU's peak memory from each pass's allocations."""
    facts: TraceFacts = {"tracer": "torch.profiler"}
    with profile(activities=device.profiler_activities(), record_shapes=True, profile_memory=True) as profiler:
        yield facts
    profiler.export_chrome_trace(str(destination))

    events = _raw_events(profiler)
    if events is None:
        return
    on_host = [event.name() for event in events if event.device_type().name == "CPU"]
    on_gpu = [event for event in events if event.device_type().name != "CPU" and not event.is_user_annotation()]
    kernels = ((one.name(), one.duration_ns() / 1000) for one in on_gpu if not one.name().startswith(_COPIES))
    calls = ((event.name(), event.start_ns(), event.end_ns(), event.dtypes()) for event in events)
    facts |= trace_facts.of_names(on_host, kernels) | {"matmul_dtypes": matmuls.of_operators(calls)}
    facts["peak_memory_bytes"] = None if device.is_cuda else peak(_allocations(events, steps_in_pass))


def with_collector(steps: Steps, collector: Collector, destination: Path) -> TraceFacts:
    with collecting(collector, steps.workload.device, destination) as facts:
        facts |= steps.run()
    sample = steps.workload.fresh_step(0)
    with surveying(destination):
        steps.workload.traced_step(sample)
    return facts


def with_profiler(steps: Steps, destination: Path) -> TraceFacts:
    workload = steps.workload
    resident = held_memory.in_all(workload)
    peak = allocations.peak_despite_unseen_frees if collectives.has_joined() else allocations.peak
    with profiling(
        workload.device, destination, workload.steps_in_pass(), lambda sizes: resident + peak(sizes)
    ) as facts:
        facts |= steps.run()
    return facts


def packed(plain: Path) -> Path:
    """Replaces a trace by a gzipped one, and returns that."""
    result = plain.with_suffix(".json.gz")
    with plain.open("rb") as source, gzip.open(result, "wb", compresslevel=3) as sink:
        shutil.copyfileobj(source, sink)
    plain.unlink()
    return result


def _raw_events(profiler: Any) -> list[Any] | None:
    try:
        return list(profiler.profiler.kineto_results.events())  # private; the public list omits allocations
    except AttributeError:
        return None


def _allocations(events: list[Any], steps_in_pass: int) -> list[list[int]]:
    passes: list[list[int]] = [[]]
    for event in sorted(events, key=lambda event: event.start_ns()):
        name = event.name()
        if name == "[memory]":
            passes[-1].append(event.nbytes())
        elif name == f"ProfilerStep#{len(passes) * steps_in_pass}":
            passes.append([])
    return passes
