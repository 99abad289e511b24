"""Loads a model from any source, and describes it."""

from __future__ import annotations

import contextlib
import inspect
import json
import math
import os
import random
import sys
from pathlib import Path

import torch

from tunebench._settings.study_schema import WorkloadSpec
from tunebench._tree import named_tensors
from tunebench_runner.loading import adapters, frozen, losses, quantized
from tunebench_runner.loading.exported_model import AotiPackage, load_exported_model
from tunebench_runner.loading.file_model import load_file_model, materialize
from tunebench_runner.loading.hub_files import Repository
from tunebench_runner.loading.hub_model import load_hub_model
from tunebench_runner.loading.input_edits import edit_inputs
from tunebench_runner.loading.library_model import LIBRARIES, load_library_model
from tunebench_runner.loading.loaded_model import LoadedModel, require_generate
from tunebench_runner.loading.samples import named_inputs, steps_in_pass
from tunebench_runner.loading.saved_adapter import load_saved_adapter
from tunebench_runner.loading.tensor_plan import describe_tensor_plan
from tunebench_runner.loading.weights import load_weights
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.protocol.messages import Document, ModelDescription, ModelSpec, ModuleRow, TensorRow
from tunebench_runner.remote_end import LINKS_FILE, changed_links


def seed_everything(seed: int = 0) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed)


def require_unchanged_links() -> None:
    """On a remote machine, raises if a large file that was linked instead of uploaded has since changed."""
    for tree in (Path.cwd(), *Path.cwd().parents):
        if os.path.isfile(tree / LINKS_FILE) and (changed := changed_links(tree)):  # noqa: PTH113
            raise KnownError("file_changed", changed[0])


def _load_source(
    source: ModelSpec, workload: WorkloadSpec, trusted: bool, weights: bool, device: torch.device | None
) -> LoadedModel:
    location = source["location"]
    if workload.revision and (source["kind"] != "hub" or ":" in location or Path(location).is_dir()):
        raise KnownError("bad_workload", "workload.revision is only for a model on the Hugging Face Hub")
    if source["kind"] == "file":
        return load_file_model(location, source["function"], workload)
    if source["kind"] == "exported":
        return load_exported_model(Path(location), workload, to_run=weights, trusted=trusted)
    library, colon, _ = location.partition(":")
    if colon and library in LIBRARIES:
        return load_library_model(location, workload, trusted=trusted, weights=weights)
    repository = Repository(location, workload.revision)
    load = load_saved_adapter if repository.holds_adapter() else load_hub_model
    return load(repository, workload, trusted=trusted, weights=weights, device=device)


def _fine_tune(model: LoadedModel, workload: WorkloadSpec) -> None:
    """Gives a model that has its weights the workload's adapter, frozen parameters and head."""
    model.workload = workload
    if workload.adapter is not None and model.adapter is None:
        adapters.add(model)
    frozen.freeze(model.module, workload, has_adapter=model.adapter is not None)
    if workload.chunked_loss:
        from tunebench_runner.loading.chunked_loss import head  # here, as it imports Dynamo

        head.attach(model)


def load_model(
    source: ModelSpec, workload: WorkloadSpec, *, weights: bool = True, device: torch.device | None = None
) -> LoadedModel:
    """Loads a model and its inputs. Without `weights` it is only for describing: it may lack inputs, and has no loss.

    It is on the CPU, or on `device` where that saves time.
    """
    require_unchanged_links()
    trusted, loss_name = source.get("trusted", False), workload.loss
    # Before the seed is set, since importing it may draw random numbers.
    loss = losses.read_loss(loss_name) if loss_name and weights and workload.has_loss else None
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
        if workload.weights is not None:
            model.stripped_prefixes = load_weights(model.module, Path(workload.weights), trusted=trusted)
    _fine_tune(model, workload)
    require_unchanged_links()  # again, in case one changed while it was read
    model.samples = model.samples or [()]
    if workload.task == "generation":
        require_generate(model.module)
        rows = (len(one) for one in named_tensors(model.samples[0]).values() if one.dim() > 1)
        model.batch_size = next(rows, model.batch_size)
    model.resize = None  # it may hold a second copy of the module tree
    return model


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def _type_name(module: torch.nn.Module) -> str:
    return module.original_name if isinstance(module, torch.jit.ScriptModule) else type(module).__name__


def _is_empty(module: torch.nn.Module) -> bool:
    return isinstance(module, torch.nn.ModuleDict | torch.nn.ParameterDict) and len(module) == 0


def _describe_module(name: str, module: torch.nn.Module, depth: int) -> list[ModuleRow]:
    """Lists the module tree depth first. Tied weights count in each module that holds them, but once in a parent."""
    parameters = [quantized.stored(one) for one in module.parameters()]
    row: ModuleRow = {
        "name": name,
        "type": _type_name(module),
        "depth": depth,
        "parameter_count": sum(one.size for one in parameters),
        "parameter_bytes": sum(one.nbytes for one in parameters),
        "trainable_parameter_count": sum(one.numel() for one in module.parameters() if one.requires_grad),
    }
    # peft gives each layer a container for every feature, used or not.
    children = (
        (key, child) for key, child in module.named_children() if not (key.startswith("lora_") and _is_empty(child))
    )
    return [row, *(row for key, child in children for row in _describe_module(key, child, depth + 1))]


def _value_range(tensor: torch.Tensor) -> TensorRow:
    with contextlib.suppress(RuntimeError, NotImplementedError, TypeError):  # empty, sparse, complex or meta
        least, most = float(tensor.detach().min()), float(tensor.detach().max())
        if math.isfinite(least) and math.isfinite(most):
            return {"least": least, "most": most}
    return {}


def _describe_inputs(model: LoadedModel) -> list[TensorRow]:
    samples = [named_inputs(model.module, sample) for sample in model.samples]
    rows = []
    for name, tensor in samples[0].items():
        shapes = [sample[name].shape for sample in samples if name in sample and sample[name].dim() == tensor.dim()]
        varying = [axis for axis in range(tensor.dim()) if len({shape[axis] for shape in shapes}) > 1]
        row: TensorRow = {"name": name, "shape": list(tensor.shape), "dtype": dtype_name(tensor.dtype)}
        rows.append(row | {"dynamic_axes": varying} | _value_range(tensor))
    return rows


def _describe_config(module: torch.nn.Module) -> Document | None:
    transformers, config = sys.modules.get("transformers"), getattr(module, "config", None)
    if transformers is None or config is None or not isinstance(config, transformers.PretrainedConfig):
        return None
    # A classifier's labels can run to megabytes. JSON has no word for infinity.
    entries = {key: value for key, value in config.to_dict().items() if key not in ("id2label", "label2id")}
    return dict(json.loads(json.dumps(entries, default=str), parse_constant=lambda _: None))


def describe_model(model: LoadedModel) -> ModelDescription:
    named = dict(model.module.named_parameters())
    parameters = {name: quantized.stored(one) for name, one in named.items()}
    dtypes: dict[str, int] = {}
    for one in parameters.values():
        dtypes[one.dtype] = dtypes.get(one.dtype, 0) + one.size
    tokens = [int(sample["attention_mask"].sum()) for sample in model.samples] if model.workload.padding else None
    return {
        "architecture": _type_name(model.module),
        "task": model.task,
        "parameter_count": sum(dtypes.values()),
        "trainable_parameter_count": sum(one.numel() for one in named.values() if one.requires_grad),
        "parameter_bytes": sum(one.nbytes for one in parameters.values()),
        "dtypes": dtypes,
        "batch_size": model.batch_size,
        "sequence_length": model.sequence_length,
        "new_tokens": model.workload.new_tokens if model.workload.task == "generation" else None,
        "sample_count": len(model.samples),
        "steps_in_pass": steps_in_pass(len(model.samples), model.workload.accumulation),
        "tokens_in_batch": sum(tokens) / len(tokens) if tokens else None,
        "adapter": model.adapter,
        "inputs": _describe_inputs(model),
        "modules": [] if isinstance(model.module, AotiPackage) else _describe_module("", model.module, 0),
        "parameters": [
            {"name": name, "shape": one.shape, "dtype": one.dtype, "trainable": named[name].requires_grad}
            for name, one in parameters.items()
        ],
        "config": (_describe_config(model.module) or {}) | {"tensor_plan": describe_tensor_plan(model.module)},
        "full_layer_count": model.full_layer_count,
        "stripped_prefixes": model.stripped_prefixes,
        "unloaded_parameters": model.unloaded_parameters,
    }
