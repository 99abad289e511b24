"""Exports a model for libtorch or ONNX Runtime, as it is measured there."""

from __future__ import annotations

import dataclasses
import os
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tunebench import _input_checks, _packages
from tunebench._configure import configure
from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._graphs import capture
from tunebench._modules import variants
from tunebench._settings.reader import SettingsSource, load
from tunebench._settings.schema import Settings
from tunebench._transforms.base import Target, Wrapper
from tunebench._tree import as_call, clone_tensors, leaves, named_tensors


@dataclasses.dataclass(frozen=True)
class Exported:
    """Describes an exported model: how it was exported, and its input and output tensors in order."""

    method: str  # "script", "trace", "aoti" or "onnx"
    inputs: list[str]
    outputs: list[str]


class _Flat(nn.Module):
    def __init__(self, model: nn.Module, sample: Any) -> None:
        super().__init__()
        self.model = model
        self._rebuild: Callable[[Any], Any] = lambda tensors: as_call(capture.with_tensors(sample, tensors))

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        args, kwargs = self._rebuild(tensors)
        return tuple(named_tensors(self.model(*args, **kwargs)).values())


def export_model(
    model: nn.Module, settings: SettingsSource, file: str | os.PathLike[str], *, example_inputs: Any
) -> Exported:
    """Configure `model` in place for inference, and write it as TorchScript, an AOTInductor package or ONNX.

    Args:
        settings: as for `apply`, with a `runtime` other than python. The program that loads the file must itself
            apply `precision.tf32` and `cuda_graph.impl`; a warning says so.
        example_inputs: a tuple or dict of arguments, or a list of them. Axes that differ among them stay dynamic.
    """
    chosen = load(settings)
    samples = example_inputs if isinstance(example_inputs, list) else [example_inputs]
    for variant in variants(chosen):
        _check(variant, samples)
    if chosen.runtime != "onnxruntime" and (chosen.graph_impl or chosen.tf32 is not None):
        warnings.warn("The program that loads the file must apply cuda_graph.impl and precision.tf32.", stacklevel=2)
    configure(Target(model.eval(), dataclasses.replace(chosen, runtime="python", graph_impl=None), samples[0]))
    destination = Path(file)
    with torch.no_grad(), tempfile.TemporaryDirectory(dir=destination.parent) as folder:
        args, kwargs = as_call(clone_tensors(samples[0]))
        outputs = model(*args, **kwargs)
        if numbers := [path or "output" for path, leaf in leaves(outputs) if isinstance(leaf, float)]:
            raise UnsupportedSettingError(f"An exported model gives only tensors, and {numbers[0]} is a Python number.")
        first_paths = {id(tensor): path for path, tensor in reversed(named_tensors(samples[0]).items())}
        inputs = [first_paths[id(tensor)] or "input" for tensor in capture.distinct_tensors(samples[0])]
        names = [path or "output" for path in named_tensors(outputs)]
        if chosen.runtime == "onnxruntime":
            return Exported(_write_onnx(model, samples, Path(folder), destination, inputs, names), inputs, names)
        partial = str(Path(folder) / ("model.pt2" if chosen.runtime == "aoti" else "model.pt"))
        method = (_write_package if chosen.runtime == "aoti" else _write_torchscript)(model, samples, partial)
        Path(partial).replace(destination)
    return Exported(method, inputs, names)


def _check(settings: Settings, samples: list[Any]) -> None:
    if settings.runtime == "python":
        raise SettingsError("export_model needs a runtime other than python. For that, call apply.")
    onnx = settings.runtime == "onnxruntime"
    for key, unusable in (
        ("compile.enabled", settings.compile),
        ("generation", settings.cache or settings.compile_prefill),
        ("An entry's cuda_graph.impl", any(entry.get("graph_impl") for entry in settings.modules.values())),
        ("attention.backends", settings.attention_backends),
        ("precision.grad_scaler", settings.grad_scaler),
        (f"cuda_graph.impl: {settings.graph_impl}", settings.graph_impl not in (None, "full_iteration")),
        ("cuda_graph.impl", onnx and settings.graph_impl),
        ("memory_format", onnx and settings.memory_format),
        *((name, True) for name in settings.torch_config if name.startswith("torch.backends.")),
        ("precision.quantization", settings.runtime != "aoti" and settings.quantization),
    ):
        if unusable:
            raise UnsupportedSettingError(f"{key} has no effect under runtime: {settings.runtime}. Remove one of them.")
    if onnx:
        _packages.require("onnxscript", "runtime: onnxruntime", "onnxscript")
    forms = {
        tuple((path, leaf.dim() if torch.is_tensor(leaf) else repr(leaf)) for path, leaf in leaves(sample))
        for sample in samples
    }
    if len(forms) > 1:
        raise UnsupportedSettingError(
            "An exported model allows only tensor sizes to vary, and the samples differ in other ways."
        )


def _write_torchscript(model: nn.Module, samples: list[Any], file: str) -> str:
    args, kwargs = as_call(samples[0])
    flat = len(capture.distinct_tensors(args)) == len(args) and all(map(torch.is_tensor, args)) and not kwargs
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # TorchScript is deprecated, and was asked for by name
        if flat and not isinstance(model.forward, Wrapper):
            try:
                torch.jit.script(model).save(file)
            except Exception as error:  # scripting covers a subset of Python, and fails in many ways
                warnings.warn(f"The model is traced, as it cannot be scripted: {str(error).strip()}", stacklevel=3)
            else:
                return "script"
        inputs = tuple(capture.distinct_tensors(clone_tensors(samples[0])))
        cached = torch.is_autocast_cache_enabled()
        torch.set_autocast_cache_enabled(False)  # or the casts of weights become constants that need gradients
        try:
            flat_samples = [capture.distinct_tensors(sample) for sample in samples]
            _input_checks.trace(_Flat(model, samples[0]).eval(), inputs, flat_samples).save(file)
        finally:
            torch.set_autocast_cache_enabled(cached)
    return "trace"


def _program(model: nn.Module, samples: list[Any]) -> torch.export.ExportedProgram:
    flat = [capture.distinct_tensors(sample) for sample in samples]
    dynamic = tuple(
        {axis: torch.export.Dim.AUTO for axis in range(alike[0].dim()) if len({one.shape[axis] for one in alike}) > 1}
        for alike in zip(*flat, strict=True)
    )
    # Export on the largest sample, since torch.export specialises a size of 1 to a constant.
    largest = max(flat, key=lambda tensors: sum(tensor.numel() for tensor in tensors))
    return torch.export.export(
        _Flat(model, samples[0]).eval(),
        tuple(clone_tensors(largest)),
        dynamic_shapes=(dynamic,) if any(dynamic) else None,
        strict=False,
    )


def _write_package(model: nn.Module, samples: list[Any], file: str) -> str:
    from torch._inductor import aoti_compile_and_package

    with _input_checks.in_packages():
        aoti_compile_and_package(_program(model, samples), package_path=file)
    return "aoti"


def _write_onnx(
    model: nn.Module, samples: list[Any], folder: Path, destination: Path, inputs: list[str], outputs: list[str]
) -> str:
    outputs = [f"output{path}" if path.startswith("[") else path for path in outputs]
    inputs = [f"input{path}" if path.startswith("[") else path for path in inputs]
    inputs = [f"input.{name}" if name in outputs else name for name in inputs]  # a graph's names are all distinct
    program = torch.onnx.export(
        _program(model, samples), input_names=inputs, output_names=outputs, dynamo=True, verbose=False
    )
    assert program is not None
    program.save(folder / destination.name)  # over 2 GB, the weights go into a second file, which the first names
    for file in sorted(folder.iterdir(), key=lambda one: one.name == destination.name):
        file.replace(destination.with_name(file.name))
    return "onnx"
