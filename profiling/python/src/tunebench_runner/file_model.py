"""Loads a model from a Python file's build() function."""

from __future__ import annotations

import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch.nn.parameter import is_lazy

from tunebench._tree import as_call, clone_tensors
from tunebench_runner.failures import KnownError
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.protocol import Message

# Not the file's own name, which may be that of a module already imported.
_MODULE_NAME = "tunebench_model"
_SIZES = ("batch_size", "sequence_length")


def _import_function(path: Path, name: str) -> Callable[..., Any]:
    spec = importlib.util.spec_from_file_location(_MODULE_NAME, path)
    if spec is None or spec.loader is None:
        raise KnownError("bad_model_file", f"{path.name} is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules[_MODULE_NAME] = module
    sys.path.insert(0, str(path.parent))  # as when it is run as a script
    # Compiled here: cached bytecode would hide an edit made within the same second.
    exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise KnownError("bad_model_file", f"{path.name} defines no function {name}()")
    return function


def load_file_model(path: Path, function_name: str, workload: Message) -> LoadedModel:
    build = _import_function(path, function_name)
    parameters = inspect.signature(build).parameters
    sizes = {name: workload[name] for name in _SIZES if workload.get(name) is not None}
    for name in sizes:
        if name not in parameters:
            raise KnownError("fixed_size", f"workload.{name} is set, but {function_name}() has no {name} parameter")

    built = build(**sizes)
    if not (isinstance(built, tuple | list) and len(built) == 2 and isinstance(built[0], torch.nn.Module)):
        raise KnownError("bad_model_file", f"{function_name}() returned a {type(built).__name__} without both parts")
    module, inputs = built
    samples = inputs if isinstance(inputs, list) else [inputs]
    if not samples or not all(isinstance(sample, tuple | Mapping | torch.Tensor) for sample in samples):
        raise KnownError(
            "bad_model_file", f"the example inputs from {function_name}() are no tuple, dict or list of them"
        )

    if any(map(is_lazy, module.parameters())):  # they have no shape until the first call
        args, kwargs = as_call(clone_tensors(samples[0]))
        with torch.no_grad():
            module(*args, **kwargs)

    defaults = {name: parameters[name].default for name in _SIZES if name in parameters}
    used = {name: size for name, size in (defaults | sizes).items() if isinstance(size, int)}
    return LoadedModel(module, samples, "custom", used.get("batch_size"), used.get("sequence_length"))
