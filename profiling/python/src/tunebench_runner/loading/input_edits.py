"""Overrides the model's example inputs with the study's: first workload.inputs_file, then workload.inputs."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from tunebench._settings.study_schema import WorkloadSpec
from tunebench._tree import as_call, map_each_once
from tunebench_runner.loading.input_files import read_samples
from tunebench_runner.loading.input_specs import listed_samples, make_input
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.loading.samples import by_name, named_inputs
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.protocol.messages import Document

_AXES = {"batch_size": 0, "sequence_length": 1}


class _Editor:
    def __init__(self, model: LoadedModel) -> None:
        self._model = model
        own = named_inputs(model.module, model.samples[0]) if model.samples else {}
        # For each size, the input to read it from: the first that has that size on the expected axis.
        self._carriers = {
            size: next((name for name, one in own.items() if one.shape[axis : axis + 1] == (getattr(model, size),)), "")
            for size, axis in _AXES.items()
        }

    def size_in(self, size: str, shapes: Mapping[str, Any]) -> int | None:
        shape = shapes.get(self._carriers[size]) or ()
        return int(shape[_AXES[size]]) if len(shape) > _AXES[size] else None

    def shapes(self, sample: Any) -> dict[str, Any]:
        return {name: tensor.shape for name, tensor in named_inputs(self._model.module, sample).items()}

    def edit(self, index: int, stored: Any, specs: list[Document]) -> Any:
        model = self._model
        if stored is not None and not isinstance(stored, Mapping):  # by position, and so complete
            sample = stored
        else:
            shapes = self.shapes(stored or {}) | {spec["name"]: spec["shape"] for spec in specs if spec.get("shape")}
            if model.resize is not None:
                sample = model.resize(*(self.size_in(size, shapes) or getattr(model, size) for size in _AXES))
            else:
                sample = model.samples[index % len(model.samples)] if model.samples else {}
            sample = self._with(sample, stored or {})
        own = named_inputs(model.module, sample)
        return self._with(sample, {one["name"]: make_input(one, one["name"], own.get(one["name"])) for one in specs})

    def _with(self, sample: Any, changes: Mapping[str, Any]) -> Any:
        module = self._model.module
        own = named_inputs(module, sample)
        # A tensor that is passed twice changes in both places, unless each has a change of its own.
        replacements = {id(own[name]): value for name, value in changes.items() if name in own}
        sample = map_each_once(lambda tensor: replacements.get(id(tensor), tensor), sample)
        now = named_inputs(module, sample)
        rest = {name: value for name, value in changes.items() if now.get(name) is not value}
        if not rest:
            return sample
        named = by_name(module, sample)
        parameters = inspect.signature(module.forward).parameters
        if as_call(sample)[0] and any(
            name not in parameters or parameters[name].kind != inspect.Parameter.POSITIONAL_OR_KEYWORD for name in named
        ):
            raise KnownError("bad_input_spec", f"{min(rest)} is none of {', '.join(own)}, and no input can be added")
        return named | rest


def _check_names(module: torch.nn.Module, added: set[str]) -> None:
    """Refuses a misspelt input, which a forward that takes **kwargs would ignore."""
    parameters = inspect.signature(module.forward).parameters.values()
    known = [one.name for one in parameters if one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)]
    if known and (unknown := added - {*known}):
        raise KnownError("bad_input_spec", f"the model has no input {min(unknown)}. It takes {', '.join(known)}")


def _by_position(sample: Any) -> Any:
    """Orders named tensors (arr_0, arr_1, …) as positional arguments for an exported model."""
    if not isinstance(sample, Mapping):
        return sample
    names = list(sample) if len(sample) == 1 else [f"arr_{position}" for position in range(len(sample))]
    if {*names} != {*sample}:
        raise KnownError("bad_inputs_file", f"an exported model's inputs go by position, as {', '.join(names)}")
    return tuple(sample[name] for name in names)


def edit_inputs(model: LoadedModel, workload: WorkloadSpec, *, trusted: bool, for_loss: set[str] | None) -> None:
    """Applies the study's inputs to the samples. `for_loss` names the loss function's inputs; None if unknown."""
    file = workload.inputs_file
    # Entries without names are an exported model's positional inputs.
    listed = [[spec for spec in specs if spec.get("name")] for specs in listed_samples(workload)]
    if model.file is not None or not any(listed):
        listed = []
    if file is None and not listed:
        return
    stored = [] if file is None else read_samples(Path(file), trusted=trusted)
    if model.file is not None:
        model.samples = [_by_position(sample) for sample in stored]
        return
    if len(stored) > 1 and len(listed) > 1 and len(stored) != len(listed):
        raise KnownError("bad_input_spec", f"it lists {len(listed)} samples, and the file holds {len(stored)}")

    torch.manual_seed(0)  # building the model drew more numbers with weights than without
    editor = _Editor(model)
    before = {name for sample in model.samples for name in by_name(model.module, sample)}
    count = len(listed) if len(listed) > 1 else len(stored) or len(model.samples) or 1
    samples = [
        editor.edit(
            index, stored[index % len(stored)] if stored else None, listed[index % len(listed)] if listed else []
        )
        for index in range(count)
    ]
    if for_loss is not None:
        _check_names(model.module, {name for one in samples for name in as_call(one)[1]} - before - for_loss)
    for size in _AXES:
        found = {editor.size_in(size, editor.shapes(sample)) for sample in samples}
        if getattr(workload, size) is not None and found - {None, getattr(workload, size)}:
            other = min(one for one in found - {getattr(workload, size)} if one is not None)
            raise KnownError(
                "sizes_disagree", f"workload.{size} is {getattr(workload, size)}, but the inputs have {other}"
            )
        setattr(model, size, found.pop() if len(found) == 1 else None)  # rates need one size for all samples
    model.samples = samples
