"""Loads a .pt or .pt2 file as the model itself. What is in the archive decides how, whatever its name."""

from __future__ import annotations

import json
import warnings
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tunebench_runner.device import Device
from tunebench_runner.failures import KnownError
from tunebench_runner.loaded_model import ExportedFile, LoadedModel
from tunebench_runner.protocol import Message

_DTYPE_SPELLINGS = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}


class AotiPackage(nn.Module):
    """Its weights are compiled in, so it has no parameters to show."""

    def __init__(self, run: Callable[[list[torch.Tensor]], Any] | None = None) -> None:
        super().__init__()
        self._run = run

    def forward(self, *inputs: torch.Tensor) -> Any:
        assert self._run is not None
        return self._run(list(inputs))


def _members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.namelist()
    except zipfile.BadZipFile:
        raise KnownError("bad_exported_file", f"{path.name} is not a PyTorch archive, or is cut short") from None


def _make_input(position: int, spec: object) -> torch.Tensor:
    given: Mapping[str, Any] = spec if isinstance(spec, Mapping) else {"shape": spec}
    shape, name = given.get("shape"), str(given.get("dtype", "float32")).lower().removeprefix("torch.")
    dtype, high = getattr(torch, _DTYPE_SPELLINGS.get(name, name), None), given.get("high", 2)
    if unknown := given.keys() - {"shape", "dtype", "high"}:
        raise KnownError("bad_inputs", f"input {position} has the unknown key {min(unknown)}")
    if not isinstance(shape, list) or not all(type(size) is int and size >= 0 for size in shape):
        raise KnownError("bad_inputs", f"the shape of input {position} is not a list of sizes")
    if not isinstance(dtype, torch.dtype):
        raise KnownError("bad_inputs", f"input {position} has the unknown dtype {name}")
    if type(high) is not int or high < 1:
        raise KnownError("bad_inputs", f"the high of input {position} is not a whole number above 0")
    return torch.randn(shape).to(dtype) if dtype.is_floating_point else torch.randint(high, shape).to(dtype)


def _sample(workload: Message, *, required: bool) -> tuple[torch.Tensor, ...] | None:
    specs = workload.get("inputs")
    if specs is None and not required:
        return None
    if not isinstance(specs, list) or not specs:
        raise KnownError("bad_inputs", "the study does not list them")
    return tuple(_make_input(position, spec) for position, spec in enumerate(specs, start=1))


def _load_torchscript(path: Path, device: torch.device | str) -> nn.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        module: nn.Module = torch.jit.load(path, map_location=device)
    return module


def package_metadata(path: Path) -> Message:
    """The device and instruction set that it was compiled for."""
    with zipfile.ZipFile(path) as archive:
        files = [name for name in archive.namelist() if name.endswith("wrapper_metadata.json")]
        return dict(json.loads(archive.read(files[0]))) if files else {}


def _load_program(path: Path, workload: Message) -> LoadedModel:
    """torch.export's own format runs only in Python."""
    program = torch.export.load(path)
    module: Any = program.module()
    module.train = module.eval = lambda *_: module  # its mode was fixed when it was exported, and these would raise
    sample: Any = _sample(workload, required=program.example_inputs is None)
    if sample is None:
        args, kwargs = program.example_inputs
        if args and kwargs:
            raise KnownError("bad_exported_file", f"{path.name} takes both positional and keyword arguments")
        sample = kwargs or args
    return LoadedModel(module, [sample], "custom")


def load_exported_model(path: Path, workload: Message, *, to_run: bool) -> LoadedModel:
    for size in ("batch_size", "sequence_length"):
        if workload.get(size) is not None:
            raise KnownError("bad_inputs", f"workload.{size} has no effect on an exported model")
    if workload["task"] == "training":
        raise KnownError("bad_workload", "an exported model can only run inference")
    members = _members(path)
    if any("data/aotinductor/" in name for name in members):
        module: nn.Module = AotiPackage()
        file = ExportedFile(path, "aoti")
        built_for = package_metadata(path).get("AOTI_DEVICE_KEY")
        if to_run and built_for not in (None, torch.device(workload["device"]).type):
            raise KnownError("bad_workload", f"{path.name} was compiled for the device {built_for}")
    elif any(name.endswith(("models/model.json", "serialized_exported_program.json")) for name in members):
        return _load_program(path, workload)
    elif any(name.endswith("/constants.pkl") for name in members):
        module, file = _load_torchscript(path, "cpu"), ExportedFile(path, "torchscript")
    else:
        raise KnownError("bad_exported_file", f"{path.name} holds weights or a pickled object, and no program")
    return LoadedModel(module, [_sample(workload, required=to_run) or ()], "custom", file=file)


def load_module(file: ExportedFile, device: Device, *, for_capture: bool) -> nn.Module:
    """Callable from Python, on the tensors that the native runner would pass."""
    if file.runtime == "torchscript":
        return _Scripted(file, device)
    index = device.torch_device.index
    package = torch._inductor.aoti_load_package(file.path, for_capture, -1 if index is None else index)
    return AotiPackage(package.loader.run)


class _Scripted(nn.Module):
    """A ScriptModule's forward cannot be replaced, as applying settings does."""

    def __init__(self, file: ExportedFile, device: Device) -> None:
        super().__init__()
        self.model = _load_torchscript(file.path, device.torch_device)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(*inputs)
