"""Measures the two limits of a roofline: the rate of matrix products, and the memory's bandwidth."""

from __future__ import annotations

import contextlib
import functools
import json
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import torch

from tunebench_runner.system.device import Device

FILE = "peaks.json"
_COPIED_BYTES = {"cpu": 64 << 20, "cuda": 256 << 20}  # beyond the caches
_SIZES = (128, 256, 512, 1024, 2048, 4096, 8192)
_LONG_ENOUGH_S = 0.003
_REPEATS = 3


def measured(device: Device, dtypes: Iterable[str], shared: Path) -> dict[str, float]:
    """FLOP/s by dtype, and "bandwidth" in bytes a second. Each is measured once for a run, and kept in `shared`."""
    file = shared / FILE
    peaks: dict[str, float] = json.loads(file.read_text()) if file.exists() else {}
    backend = torch.backends.cuda if device.is_cuda else torch.backends.mkldnn
    shortened = getattr(getattr(backend, "matmul", None), "fp32_precision", "none")
    names = {"float32": {"tf32": "tf32", "bf16": "bfloat16"}.get(shortened, "float32")}
    with torch.no_grad(), torch.autocast(device.torch_device.type, enabled=False):
        for wanted in ("bandwidth", "float32", "bfloat16", *({"float16", "float64"} & set(dtypes))):
            name = names.get(wanted, wanted)
            with contextlib.suppress(RuntimeError, MemoryError):  # no room is left, or the device lacks the dtype
                if name not in peaks:
                    rate = _bandwidth(device) if name == "bandwidth" else _flops(device, getattr(torch, wanted))
                    peaks[name] = float(f"{rate:.3g}")
    device.release_cache()
    own = file.with_suffix(f".{os.getpid()}")  # ranks share the folder
    own.write_text(json.dumps(peaks))
    own.replace(file)
    return peaks


def _least_seconds(device: Device, work: Callable[[], object]) -> float:
    times = []
    for _ in range(1 + _REPEATS):
        device.synchronize()
        start = time.perf_counter()
        work()
        device.synchronize()
        times.append(time.perf_counter() - start)
    return min(times)


def _bandwidth(device: Device) -> float:
    source, target = torch.ones(
        2, _COPIED_BYTES[device.torch_device.type] // 4, dtype=torch.int32, device=device.torch_device
    )
    repeats = 16 if device.is_cuda else 1  # which hide the launch and the sync
    seconds = _least_seconds(device, lambda: [target.copy_(source) for _ in range(repeats)])
    return float(2 * source.nbytes * repeats / seconds)


def _flops(device: Device, dtype: torch.dtype) -> float:
    best = 0.0
    for size in _SIZES:
        left, right, result = torch.full((3, size, size), 0.5, dtype=dtype, device=device.torch_device)
        seconds = _least_seconds(device, functools.partial(torch.mm, left, right, out=result))
        best = max(best, 2 * size**3 / seconds)
        if seconds > _LONG_ENOUGH_S:
            break
    return best
