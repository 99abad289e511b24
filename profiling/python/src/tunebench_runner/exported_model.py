"""Loads a .pt or .pt2 file as the model itself. What is in the archive decides how, whatever its name."""

from __future__ import annotations

import json
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tunebench_runner.device import Device
from tunebench_runner.failures import KnownError
from tunebench_runner.input_specs import listed_samples, make_input
from tunebench_runner.loaded_model import ExportedFile, LoadedModel
from tunebench_runner.protocol import Message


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


def _listed(workload: Message, *, named: bool) -> list[Any]:
    """The samples of workload.inputs, by position. Unless `named`, none if its entries have names."""
    samples = listed_samples(workload)
    specs = [spec for sample in samples for spec in sample]
    if not specs or (not named and all(spec.get("name") for spec in specs)):
        return []
    return [
        tuple(make_input(spec, f"input {position}") for position, spec in enumerate(sample, start=1))
        for sample in samples
    ]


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
    samples = _listed(workload, named=False)
    if not samples and program.example_inputs is not None:
        args, kwargs = program.example_inputs
        if args and kwargs:
            raise KnownError("bad_exported_file", f"{path.name} takes both positional and keyword arguments")
        samples = [kwargs or args]
    return LoadedModel(module, samples, "custom")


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
    samples = _listed(workload, named=True)
    if to_run and not samples and workload.get("inputs_file") is None:
        raise KnownError("bad_inputs", "the study does not list them")
    return LoadedModel(module, samples, "custom", file=file)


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
