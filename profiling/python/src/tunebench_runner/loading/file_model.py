"""Loads a model from the user's function, in a file or a module."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from tunebench._settings.study_schema import WorkloadSpec
from tunebench._tree import as_call, clone_tensors
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.loading.user_code import import_function
from tunebench_runner.protocol.failures import KnownError

_SIZES = ("batch_size", "sequence_length", "layers")


def _parts(built: Any, function_name: str) -> tuple[torch.nn.Module, list[Any]]:
    if isinstance(built, torch.nn.Module):  # the study must then give the inputs
        return built, []
    if not (isinstance(built, tuple | list) and len(built) == 2 and isinstance(built[0], torch.nn.Module)):
        raise KnownError("bad_model_file", f"{function_name}() returned a {type(built).__name__} without both parts")
    module, inputs = built
    samples = inputs if isinstance(inputs, list) else [inputs]
    if not samples or not all(isinstance(sample, tuple | Mapping | torch.Tensor) for sample in samples):
        raise KnownError(
            "bad_model_file", f"the example inputs from {function_name}() are not a tuple, dict or list of them"
        )
    return module, samples


def load_file_model(location: Path | str, function_name: str, workload: WorkloadSpec) -> LoadedModel:
    """Calls the user's build function. `location` is an absolute path or a module's name."""
    build = import_function(str(location), function_name, role="model")
    parameters = inspect.signature(build).parameters
    sizes = {name: getattr(workload, name) for name in _SIZES if getattr(workload, name) is not None}
    for name in sizes:
        if name not in parameters:
            raise KnownError("fixed_size", f"workload.{name} is set, but {function_name}() has no {name} parameter")

    module, samples = _parts(build(**sizes), function_name)
    defaults = {name: parameters[name].default for name in _SIZES if name in parameters}
    used = {name: size for name, size in (defaults | sizes).items() if isinstance(size, int)}
    model = LoadedModel(module, samples, "custom", used.get("batch_size"), used.get("sequence_length"))
    if "layers" in sizes and isinstance(defaults["layers"], int):
        model.full_layer_count = defaults["layers"]
    return model


def materialize(model: LoadedModel) -> None:
    """Initialises lazy parameters, which have no shape until the first call."""
    if any(map(is_lazy, model.module.parameters())):
        if not model.samples:
            raise KnownError("no_inputs", type(model.module).__name__)
        args, kwargs = as_call(clone_tensors(model.samples[0]))
        with torch.no_grad():
            model.module(*args, **kwargs)
