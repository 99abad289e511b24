"""How dtypes change: of the weights, and on the way into and out of the model."""

from __future__ import annotations

import fnmatch
import inspect
import itertools
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from tunebench._settings import Settings
from tunebench._tree import as_call, clone_tensors, map_each_once, named_tensors

# Rounded, a regression's targets would be other targets. A cache is the model's own, and is changed in place.
_UNCAST = ("label", "labels", "targets", "past_key_values", "cache_params")


def needed_gradients(error: RuntimeError) -> bool:
    """Whether a forward pass failed under no_grad because it calls autograd itself, as for forces from an energy."""
    return "does not require grad" in str(error)


@dataclass
class Casts:
    autocast: torch.dtype | None = None
    weights: torch.dtype | None = None
    original: torch.dtype = torch.float32
    uncast_positions: tuple[int, ...] = ()
    # By output path, where example inputs allowed a plain run.
    plain_outputs: dict[str, torch.dtype] = field(default_factory=dict)

    def cast_inputs(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        given: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
        chosen = {key: value for key, value in given.items() if key not in (*self.uncast_positions, *_UNCAST)}
        given |= map_each_once(self._cast_input, chosen, in_objects=True)
        return tuple(given[index] for index in range(len(args))), {name: given[name] for name in kwargs}

    def _cast_input(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.weights) if tensor.dtype == self.original else tensor

    def cast_back(self, path: str, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype not in (self.autocast, self.weights):
            return tensor
        return tensor.to(self.plain_outputs.get(path) or torch.promote_types(tensor.dtype, self.original))


def plan(model: nn.Module, settings: Settings, example_inputs: Any) -> Casts:
    dtypes = [parameter.dtype for parameter in model.parameters() if parameter.is_floating_point()]
    casts = Casts(original=dtypes[0] if dtypes else torch.float32)
    if settings.autocast is not None:
        casts.autocast = getattr(torch, settings.autocast)
    if settings.weights is not None and set(dtypes) != {getattr(torch, settings.weights)}:
        casts.weights = getattr(torch, settings.weights)
        names = inspect.signature(model.forward).parameters if inspect.ismethod(model.forward) else ()
        casts.uncast_positions = tuple(index for index, name in enumerate(names) if name in _UNCAST)
    if example_inputs is not None and (casts.autocast or casts.weights):
        casts.plain_outputs = _plain_output_dtypes(model, example_inputs)
    return casts


def _kept_by_transformers(model: nn.Module, dtype: torch.dtype) -> list[torch.Tensor]:
    """What from_pretrained(dtype=…) leaves in float32. Rounded, rotary frequencies spoil long sequences."""
    kept: list[torch.Tensor] = []
    for part in model.modules() if dtype.itemsize < torch.float32.itemsize else ():
        if not any(kind.__name__ == "PreTrainedModel" for kind in type(part).__mro__):
            continue
        lists = ["_keep_in_fp32_modules_strict", *(["_keep_in_fp32_modules"] if dtype == torch.float16 else [])]
        patterns = ["inv_freq", *(one for name in lists for one in getattr(part, name, None) or ())]
        for name, tensor in itertools.chain(part.named_parameters(), part.named_buffers()):
            kept += [tensor] if any(fnmatch.fnmatchcase(name, f"*{one}*") for one in patterns) else []
    return kept


def cast_weights(model: nn.Module, dtype: torch.dtype) -> None:
    """Unlike Module.to, it also leaves complex tensors whole."""
    kept = {id(tensor) for tensor in _kept_by_transformers(model, dtype)}
    model._apply(lambda one: one.to(dtype) if one.is_floating_point() and id(one) not in kept else one)


def _plain_output_dtypes(model: nn.Module, example_inputs: Any) -> dict[str, torch.dtype]:
    """Leaves the inputs, the buffers and the random state as they were."""
    sample = example_inputs[0] if isinstance(example_inputs, list) else example_inputs

    def call() -> Any:
        args, kwargs = as_call(clone_tensors(sample))
        return model(*args, **kwargs)

    saved = {name: buffer.clone() for name, buffer in model.named_buffers()}
    gpus = {parameter.device.index for parameter in model.parameters() if parameter.is_cuda}
    with torch.no_grad(), torch.random.fork_rng(devices=list(gpus)):
        try:
            outputs = call()
        except RuntimeError as error:
            if not needed_gradients(error):
                raise
            outputs = torch.enable_grad()(call)()
        for name, buffer in model.named_buffers():
            if name in saved and saved[name].shape == buffer.shape:
                buffer.copy_(saved[name])
    return {path: tensor.dtype for path, tensor in named_tensors(outputs).items()}
