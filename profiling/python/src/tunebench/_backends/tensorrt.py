"""Torch-TensorRT, as a backend of torch.compile."""

from __future__ import annotations

import gc
from collections.abc import Iterator

from tunebench._modules import variants
from tunebench._packages import require, version
from tunebench._settings.schema import Applied, Settings
from tunebench._transforms.base import Target, transform

PACKAGES = ("torch_tensorrt",)


@transform("backend", only=("tensorrt", "torch_tensorrt"))
def register_tensorrt(target: Target) -> Iterator[None]:
    if target.settings.compile:
        require("torch_tensorrt", f"compile.backend: {target.settings.backend}", "torch-tensorrt")
    yield


def facts(settings: Settings) -> Applied:
    """Counts the TensorRT engines, since a graph that fails to convert falls back to PyTorch with only a log line."""
    if not any(
        one.compile and one.backend.lower().replace("-", "_") in register_tensorrt.only for one in variants(settings)
    ):
        return {}
    gc.collect()
    engines = sum(type(one).__name__.endswith("TorchTensorRTModule") for one in gc.get_objects())
    return {"tensorrt_engines": engines, "versions": {"torch_tensorrt": version("torch_tensorrt")}}
