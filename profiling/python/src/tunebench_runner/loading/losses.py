"""Finds a module's loss, or attaches one outside its forward, where settings do not apply, as a script would."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch

from tunebench._tree import named_tensors
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.loading.samples import by_name
from tunebench_runner.loading.user_code import import_function
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.system.device import as_real

# A transformers model that is passed these computes a loss of its own, which would be timed too.
_TARGETS = ("labels", "start_positions", "end_positions")


def _trainable(outputs: Any) -> dict[str, torch.Tensor]:
    return {path: one for path, one in named_tensors(outputs, in_objects=True).items() if one.requires_grad}


def own_loss(outputs: Any) -> torch.Tensor | None:
    """The output named loss; or the sum of the scalars that are named like one, have no name, or are all there is."""
    if isinstance(outputs, Mapping) and torch.is_tensor(loss := outputs.get("loss")):
        return loss.mean() if loss.dim() else loss
    found = _trainable(outputs)
    scalars = {path: one for path, one in found.items() if one.dim() == 0 and one.is_floating_point()}
    named = {path: one for path, one in scalars.items() if "loss" in path.lower()}
    totals = [one for path, one in found.items() if path.rpartition(".")[2] in ("loss", "total_loss", "loss_total")]
    unnamed = [one for path, one in scalars.items() if path.endswith("]") or len(scalars) == len(found)]
    parts = [one.mean() if one.dim() else one for one in totals[:1]] or list(named.values()) or unnamed
    return sum(parts[1:], parts[0]) if parts else None


def stand_in(outputs: Any) -> tuple[str, torch.Tensor]:
    """A surrogate loss: the mean square of the first differentiable output. Returns that output's path too."""
    for path, tensor in _trainable(outputs).items():
        return path or "output", as_real(tensor.to_dense()).float().square().mean()
    raise KnownError("bad_workload", "the task is training, but the model returns no tensor that has a gradient")


def read_loss(name: str) -> Callable[..., torch.Tensor]:
    """Imports the loss function that workload.loss names as file.py[:function]."""
    file, colon, function = name.rpartition(".py:")
    return import_function(file + ".py", function, role="loss") if colon else import_function(name, "loss", role="loss")


class _Hooks:
    def __init__(self, loss: Callable[..., torch.Tensor], forward: inspect.Signature, wanted: list[str]) -> None:
        self._loss = loss
        self._forward = forward
        self._wanted = wanted
        self._given: dict[str, Any] = {}

    def before(self, _: torch.nn.Module, args: Any, kwargs: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
        named = dict(self._forward.bind_partial(*args).arguments) | kwargs
        self._given = {name: named[name] for name in self._wanted if name in named}
        return args, {name: value for name, value in kwargs.items() if not self._is_target(name)}

    def _is_target(self, name: str) -> bool:
        parameter = self._forward.parameters.get(name)
        if parameter is None:
            return name in self._wanted or name in _TARGETS
        return name in _TARGETS and parameter.default is not parameter.empty

    def after(self, _: torch.nn.Module, _args: Any, outputs: Any) -> dict[str, Any]:
        loss, self._given = self._loss(outputs, **self._given), {}
        if not (torch.is_tensor(loss) and loss.is_floating_point()):
            raise KnownError("bad_loss_file", f"it returned a {type(loss).__name__}, not a floating-point tensor")
        return {**(outputs if isinstance(outputs, Mapping) else {"output": outputs}), "loss": loss}


def attach(model: LoadedModel, loss: Callable[..., torch.Tensor]) -> None:
    """Hooks the module so that its outputs include `loss`. The function takes the outputs, then inputs by name."""
    parameters = list(inspect.signature(loss).parameters.values())
    if not parameters:
        raise KnownError("bad_loss_file", "the function has no parameter for the outputs")
    wanted = [one for one in parameters[1:] if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]
    for sample in model.samples:
        names = by_name(model.module, sample)
        for one in wanted:
            if one.name not in names and one.default is one.empty:
                raise KnownError("bad_loss_file", f"it takes {one.name}, but the inputs are {', '.join(names)}")
    hooks = _Hooks(loss, inspect.signature(model.module.forward), [one.name for one in wanted])
    model.module.register_forward_pre_hook(hooks.before, with_kwargs=True)
    model.module.register_forward_hook(hooks.after)
