"""Records a few steps with torch.profiler."""

from __future__ import annotations

import gzip
import shutil
from pathlib import Path
from typing import Any

from torch.profiler import profile, record_function

from tunebench._tree import named_tensors
from tunebench_runner.protocol import Message
from tunebench_runner.trial import Trial

_ATTENTION_OPERATORS = {
    "aten::_scaled_dot_product_flash_attention": "flash",
    "aten::_scaled_dot_product_flash_attention_for_cpu": "flash",
    "aten::_scaled_dot_product_efficient_attention": "efficient",
    "aten::_scaled_dot_product_cudnn_attention": "cudnn",
    "aten::_scaled_dot_product_attention_math": "math",
}


def trace_steps(trial: Trial, steps: int, destination: Path) -> Message:
    """Writes a gzipped Chrome trace, and returns what it shows about memory and attention."""
    samples = [trial.fresh_sample(index) for index in range(max(steps, len(trial.samples)))]
    trial.module.zero_grad(set_to_none=True)  # so that the running sum of allocations starts with none to free
    resident_bytes = _resident_bytes(trial)
    with profile(activities=trial.device.profiler_activities(), record_shapes=True, profile_memory=True) as profiler:
        for index, sample in enumerate(samples):
            with record_function(f"ProfilerStep#{index}"):
                trial.step(sample)
                trial.device.synchronize()

    plain = destination.with_suffix("")
    profiler.export_chrome_trace(str(plain))
    with plain.open("rb") as source, gzip.open(destination, "wb", compresslevel=3) as packed:
        shutil.copyfileobj(source, packed)
    plain.unlink()

    events = _raw_events(profiler)
    if events is None:
        return {}
    names = {event.name() for event in events}
    return {
        "peak_memory_bytes": None if trial.device.is_cuda else resident_bytes + _peak_allocated(events),
        "attention_kernels": sorted({kernel for name, kernel in _ATTENTION_OPERATORS.items() if name in names}),
        "graph_launches": sum(event.name().startswith(("cudaGraphLaunch", "cuGraphLaunch")) for event in events),
    }


def _raw_events(profiler: Any) -> list[Any] | None:
    try:
        return list(profiler.profiler.kineto_results.events())  # private; the public list omits allocations
    except AttributeError:
        return None


def _resident_bytes(trial: Trial) -> int:
    optimizer_state = list(trial.optimizer.state.values()) if trial.optimizer else []
    largest_sample = max(sum(tensor.nbytes for tensor in named_tensors(one).values()) for one in trial.samples)
    return largest_sample + sum(tensor.nbytes for tensor in named_tensors([trial.state(), optimizer_state]).values())


def _peak_allocated(events: list[Any]) -> int:
    allocated = peak = 0
    for event in sorted((event for event in events if event.name() == "[memory]"), key=lambda event: event.start_ns()):
        allocated += event.nbytes()
        peak = max(peak, allocated)
    return peak
