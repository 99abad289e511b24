"""What this interpreter and machine can do."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import platform
import shutil
import sysconfig
from pathlib import Path

import torch
from torch.profiler import ProfilerActivity, supported_activities

from tunebench import _packages
from tunebench._backends import onnxruntime, optional_packages
from tunebench_runner.protocol.messages import Capabilities, GpuRow
from tunebench_runner.system import nvml
from tunebench_runner.system.device import cpu_name

_TYPE_NAMES: dict[object, str] = {bool: "bool", int: "int", float: "float", str: "text"}


def _version(package: str) -> str | None:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def _packages_found() -> dict[str, str | None]:
    """The version of each optional package, or None. Nothing is imported, which takes seconds and may need a GPU."""
    return {
        module: _packages.version(module) or "unknown" if importlib.util.find_spec(module) else None
        for module in optional_packages()
    }


def _onnx_providers() -> list[str]:
    try:
        return onnxruntime.built_providers()
    except Exception:  # missing, or broken in any way: a candidate that needs it gives the reason
        return []


def _gpus() -> list[GpuRow]:
    found = map(torch.cuda.get_device_properties, range(torch.cuda.device_count() if torch.cuda.is_available() else 0))
    return [
        {"name": gpu.name, "capability": gpu.major * 10 + gpu.minor, "memory_bytes": gpu.total_memory} for gpu in found
    ]


def _gpu_problem() -> str | None:
    """Explains a missing GPU if the driver is too old for this torch. None otherwise, or if the user hid the GPUs."""
    driver, built = nvml.driver_cuda_version(), torch.version.cuda
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or driver is None or built is None or int(built.partition(".")[0]) <= driver[0]:
        return None
    return f"torch is built for CUDA {built}, and the driver runs only up to CUDA {driver[0]}.{driver[1]}"


def _inductor_options() -> dict[str, str]:
    from torch._inductor import config, list_options

    get_type = getattr(config, "get_type", lambda _: None)  # private
    return {name: _TYPE_NAMES.get(get_type(name), "any") for name in list_options()}


def probe() -> Capabilities:
    from torch._inductor import list_mode_options

    gpus, packages = _gpus(), _packages_found()
    on_import = ["tensorrt", "torch_tensorrt"] if packages["torch_tensorrt"] else []
    return {
        "python_version": platform.python_version(),
        "torch_version": str(torch.__version__),
        "torch_file": torch.__file__,
        "cuda_version": torch.version.cuda,
        "transformers_version": _version("transformers"),
        "cpu_name": cpu_name(),
        "threads": torch.get_num_threads(),
        "gpus": gpus,
        "gpu_problem": None if gpus else _gpu_problem(),
        "traces_gpu": bool(gpus) and ProfilerActivity.CUDA in supported_activities(),
        "compiler": shutil.which(os.environ.get("CXX", "g++")),
        "has_python_headers": (Path(sysconfig.get_path("include")) / "Python.h").exists(),
        "backends": sorted({*torch.compiler.list_backends(), *on_import[:1]}),
        "all_backends": sorted({*torch.compiler.list_backends(()), *on_import}),
        "packages": packages,
        "onnx_providers": _onnx_providers(),
        "modes": list_mode_options(),
        "options": _inductor_options(),
    }
