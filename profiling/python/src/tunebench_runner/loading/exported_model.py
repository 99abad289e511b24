"""Loads a model from a .pt or .pt2 file. The archive's contents, not its extension, decide the format."""

from __future__ import annotations

import importlib.util
import json
import re
import warnings
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading.input_specs import listed_samples, make_input
from tunebench_runner.loading.loaded_model import ExportedFile, LoadedModel
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.protocol.messages import Document
from tunebench_runner.system.device import Device

Loaded = TypeVar("Loaded")

_UNKNOWN_OPERATOR = re.compile(r"(?:Unknown builtin op:|Could not find schema for) ((\w+)::\w+)")
_PROGRAMS = ("models/model.json", "serialized_exported_program.json")
_OPERATOR_PACKAGES = ("torchvision", "torchaudio")  # the only packages that a file can cause to be imported
_TOUCHES_FILES = re.compile(rb"torch\.(save|from_file)\(|ops\.aten\.(save|from_file)\b")


class AotiPackage(nn.Module):
    """An AOTInductor package as a module. Its weights are compiled in, so it has no parameters."""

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


def _listed(workload: WorkloadSpec, *, named: bool) -> list[Any]:
    """Builds positional samples from workload.inputs. If all entries have names, it needs `named` to build any."""
    samples = listed_samples(workload)
    specs = [spec for sample in samples for spec in sample]
    if not specs or (not named and all(spec.get("name") for spec in specs)):
        return []
    return [
        tuple(make_input(spec, f"input {position}") for position, spec in enumerate(sample, start=1))
        for sample in samples
    ]


def with_its_operators(load: Callable[[list[str]], Loaded]) -> Loaded:
    """Calls `load`. If an operator is unknown, imports its package and retries with the loaded operator libraries."""
    tried: set[str] = set()
    while True:
        try:
            return load(sorted(torch.ops.loaded_libraries) if tried else [])
        except RuntimeError as error:
            if (unknown := _UNKNOWN_OPERATOR.search(str(error))) is None:
                raise
            operator, package = unknown.groups()
            if package in tried:
                raise KnownError("no_operator", operator) from error
            tried.add(package)
            if package in _OPERATOR_PACKAGES and importlib.util.find_spec(package):
                importlib.import_module(package)


def _load_torchscript(path: Path, device: torch.device | str) -> nn.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        module: nn.Module = with_its_operators(lambda _: torch.jit.load(path, map_location=device))
    return module


def package_metadata(path: Path) -> Document:
    """An AOTInductor package's metadata, such as the device and instruction set that it was compiled for."""
    with zipfile.ZipFile(path) as archive:
        files = [name for name in archive.namelist() if name.endswith("wrapper_metadata.json")]
        return dict(json.loads(archive.read(files[0]))) if files else {}


def _load_program(path: Path, workload: WorkloadSpec) -> LoadedModel:
    """Loads a torch.export program, which runs only in Python."""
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


def _require_consent(path: Path, members: list[str]) -> None:
    """Rejects an untrusted .pt that could run code or touch files. A .pt2, like a .py, is known to be a program."""
    if path.suffix == ".pt2":
        return
    if any(name.endswith("/constants.pkl") for name in members):
        with zipfile.ZipFile(path) as archive:
            if any(_TOUCHES_FILES.search(archive.read(name)) for name in members if name.endswith(".py")):
                raise KnownError("untrusted", "has TorchScript code that reads or writes files")
    if any("data/aotinductor/" in name or name.endswith(_PROGRAMS) for name in members):
        raise KnownError("untrusted", "holds a program, which can run any code, but is named like a weights file")


def load_exported_model(path: Path, workload: WorkloadSpec, *, to_run: bool, trusted: bool) -> LoadedModel:
    for size in ("batch_size", "sequence_length"):
        if getattr(workload, size) is not None:
            raise KnownError("bad_inputs", f"workload.{size} has no effect on an exported model")
    if workload.has_loss:
        raise KnownError("bad_workload", "an exported model can only run inference")
    members = _members(path)
    if not trusted:
        _require_consent(path, members)
    if any("data/aotinductor/" in name for name in members):
        module: nn.Module = AotiPackage()
        file = ExportedFile(path, "aoti")
        built_for = package_metadata(path).get("AOTI_DEVICE_KEY")
        if to_run and built_for not in (None, torch.device(workload.device).type):
            raise KnownError("bad_workload", f"{path.name} was compiled for the device {built_for}")
    elif any(name.endswith(_PROGRAMS) for name in members):
        return _load_program(path, workload)
    elif any(name.endswith("/constants.pkl") for name in members):
        module, file = _load_torchscript(path, "cpu"), ExportedFile(path, "torchscript")
    else:
        raise KnownError("bad_exported_file", f"{path.name} holds weights or a pickled object, and no program")
    samples = _listed(workload, named=True)
    if to_run and not samples and workload.inputs_file is None:
        raise KnownError("bad_inputs", "the study does not list them")
    return LoadedModel(module, samples, "custom", file=file)


def load_module(file: ExportedFile, device: Device, *, for_capture: bool) -> nn.Module:
    """Loads an exported file as a Python module that takes the same tensors as in the native runner."""
    if file.runtime == "torchscript":
        return _Scripted(file, device)
    index = device.torch_device.index
    package = torch._inductor.aoti_load_package(file.path, for_capture, -1 if index is None else index)
    return AotiPackage(package.loader.run)


class _Scripted(nn.Module):
    """Wraps a ScriptModule, since applying settings replaces forward, which a ScriptModule does not allow."""

    def __init__(self, file: ExportedFile, device: Device) -> None:
        super().__init__()
        self.model = _load_torchscript(file.path, device.torch_device)

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(*inputs)
