"""Loads a model from any source, and describes it."""

from __future__ import annotations

import contextlib
import inspect
import json
import math
import random
import sys
from pathlib import Path

import torch

from tunebench_runner import losses
from tunebench_runner.exported_model import AotiPackage, load_exported_model
from tunebench_runner.failures import KnownError
from tunebench_runner.file_model import load_file_model, materialize
from tunebench_runner.hub_model import load_hub_model
from tunebench_runner.input_edits import edit_inputs
from tunebench_runner.library_model import LIBRARIES, load_library_model
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.protocol import Message
from tunebench_runner.samples import named_inputs as named_inputs
from tunebench_runner.weights import load_weights


def seed_everything() -> None:
    random.seed(0)
    torch.manual_seed(0)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(0)


def _load_source(
    source: Message, workload: Message, trusted: bool, weights: bool, device: torch.device | None
) -> LoadedModel:
    location = source["location"]
    if source["kind"] == "file":
        return load_file_model(location, source["function"], workload)
    if source["kind"] == "exported":
        return load_exported_model(Path(location), workload, to_run=weights)
    library, colon, _ = location.partition(":")
    if colon and library in LIBRARIES:
        return load_library_model(location, workload, trusted=trusted, weights=weights)
    return load_hub_model(location, workload, trusted=trusted, weights=weights, device=device)


def load_model(
    source: Message, workload: Message, *, weights: bool = True, device: torch.device | None = None
) -> LoadedModel:
    """Without `weights` the model is only to be described: it may lack inputs, and no loss file is run.

    It is on the CPU, or on `device` where that saves time.
    """
    trusted, loss_name = source.get("trusted", False), workload.get("loss")
    # Before the seed is set, since importing it may draw random numbers.
    loss = losses.read_loss(loss_name) if loss_name and weights and workload["task"] == "training" else None
    seed_everything()
    model = _load_source(source, workload, trusted, weights, device)
    loss = loss or model.loss
    for_loss = set(inspect.signature(loss).parameters) if loss else None if loss_name and not weights else set()
    edit_inputs(model, workload, trusted=trusted, for_loss=for_loss)
    if weights and not model.samples:
        raise KnownError("no_inputs", _type_name(model.module))
    if weights and loss is not None:
        losses.attach(model, loss)
    if source["kind"] == "file":
        materialize(model)
        if workload.get("weights") is not None:
            model.stripped_prefixes = load_weights(model.module, Path(workload["weights"]), trusted=trusted)
    model.samples = model.samples or [()]
    model.resize = None  # it may hold a second copy of the module tree
    return model


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _type_name(module: torch.nn.Module) -> str:
    return module.original_name if isinstance(module, torch.jit.ScriptModule) else type(module).__name__


def _describe_module(name: str, module: torch.nn.Module, depth: int) -> list[Message]:
    """Depth first. Tied weights count in every module that holds them, and once in their common parent."""
    parameters = list(module.parameters())
    row = {
        "name": name,
        "type": _type_name(module),
        "depth": depth,
        "parameter_count": sum(parameter.numel() for parameter in parameters),
        "parameter_bytes": sum(parameter.nbytes for parameter in parameters),
    }
    return [row, *(row for key, child in module.named_children() for row in _describe_module(key, child, depth + 1))]


def _value_range(tensor: torch.Tensor) -> Message:
    with contextlib.suppress(RuntimeError, NotImplementedError, TypeError):  # empty, sparse, complex or meta
        least, most = float(tensor.detach().min()), float(tensor.detach().max())
        if math.isfinite(least) and math.isfinite(most):
            return {"least": least, "most": most}
    return {}


def _describe_inputs(model: LoadedModel) -> list[Message]:
    samples = [named_inputs(model.module, sample) for sample in model.samples]
    rows = []
    for name, tensor in samples[0].items():
        shapes = [sample[name].shape for sample in samples if name in sample and sample[name].dim() == tensor.dim()]
        varying = [axis for axis in range(tensor.dim()) if len({shape[axis] for shape in shapes}) > 1]
        rows.append(
            {"name": name, "shape": list(tensor.shape), "dtype": dtype_name(tensor.dtype), "dynamic_axes": varying}
            | _value_range(tensor)
        )
    return rows


def _describe_config(module: torch.nn.Module) -> Message | None:
    transformers, config = sys.modules.get("transformers"), getattr(module, "config", None)
    if transformers is None or config is None or not isinstance(config, transformers.PretrainedConfig):
        return None
    # A classifier's labels can run to megabytes. JSON has no word for infinity.
    entries = {key: value for key, value in config.to_dict().items() if key not in ("id2label", "label2id")}
    return dict(json.loads(json.dumps(entries, default=str), parse_constant=lambda _: None))


def describe_model(model: LoadedModel) -> Message:
    parameters = list(model.module.parameters())
    dtypes: dict[str, int] = {}
    for parameter in parameters:
        dtypes[dtype_name(parameter.dtype)] = dtypes.get(dtype_name(parameter.dtype), 0) + parameter.numel()
    return {
        "architecture": _type_name(model.module),
        "task": model.task,
        "parameter_count": sum(dtypes.values()),
        "trainable_parameter_count": sum(parameter.numel() for parameter in parameters if parameter.requires_grad),
        "parameter_bytes": sum(parameter.nbytes for parameter in parameters),
        "dtypes": dtypes,
        "batch_size": model.batch_size,
        "sequence_length": model.sequence_length,
        "sample_count": len(model.samples),
        "inputs": _describe_inputs(model),
        "modules": [] if isinstance(model.module, AotiPackage) else _describe_module("", model.module, 0),
        "parameters": [
            {"name": name, "shape": list(parameter.shape), "dtype": dtype_name(parameter.dtype)}
            for name, parameter in model.module.named_parameters()
        ],
        "config": _describe_config(model.module),
        "full_layer_count": model.full_layer_count,
        "stripped_prefixes": model.stripped_prefixes,
        "unloaded_parameters": model.unloaded_parameters,
    }
