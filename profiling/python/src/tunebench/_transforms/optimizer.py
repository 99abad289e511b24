"""Selects an optimizer's implementation. The algorithm and parameter groups stay as the job made them."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Iterable, Iterator
from types import MethodType
from typing import Any

import torch
from torch.optim import Optimizer
from torch.optim.optimizer import register_optimizer_step_pre_hook

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._transforms.base import Target, transform

_FLAGS: dict[str, dict[str, Any]] = {
    "for_loop": {"foreach": False},
    "foreach": {"foreach": True},
    "fused": {"fused": True},
}

# The implementation that each configured model's settings ask for.
_wanted: weakref.WeakKeyDictionary[torch.nn.Module, str] = weakref.WeakKeyDictionary()


def _by_mesh(parameters: list[torch.Tensor]) -> list[dict[str, Any]]:
    """Groups parameters by device mesh: on a GPU one kernel updates a whole group, which cannot span meshes."""
    groups: dict[object, list[torch.Tensor]] = {}
    for parameter in parameters:
        groups.setdefault(getattr(parameter, "device_mesh", None), []).append(parameter)
    return [{"params": group} for group in groups.values()]


def new_optimizer(
    model: torch.nn.Module | Iterable[Any], kind: str | None, algorithm: type[Optimizer], arguments: dict[str, Any]
) -> Optimizer:
    groups = (
        [one for one in model.parameters() if one.requires_grad] if isinstance(model, torch.nn.Module) else [*model]
    )
    if not groups:
        raise ValueError("The model has no trainable parameters. Unfreeze some, or use it for inference.")
    if kind is not None and (given := arguments.keys() & {"foreach", "fused"}):
        raise SettingsError(f"training.optimizer is {kind}, so make_optimizer cannot also take {min(given)}.")
    flags = _FLAGS.get(kind or "", {})
    if not flags.keys() <= inspect.signature(algorithm).parameters.keys():
        raise _lacks(algorithm, str(kind))
    optimizer = algorithm(_by_mesh(groups) if torch.is_tensor(groups[0]) else groups, **arguments | flags)
    if kind == "compiled":
        _compile_step(optimizer)
    elif kind == "fused":
        optimizer.register_load_state_dict_post_hook(match_layouts)
    return optimizer


def _lacks(algorithm: type[Optimizer], kind: str) -> UnsupportedSettingError:
    return UnsupportedSettingError(
        f"training.optimizer is {kind}, and {algorithm.__name__} has no such implementation. Remove that setting."
    )


def _compile_step(optimizer: Optimizer) -> None:
    for group in optimizer.param_groups:
        group["lr"] = torch.as_tensor(group["lr"]).clone()  # or each new rate would compile again
    # A method, which is what schedulers expect to wrap.
    vars(optimizer).update(step=MethodType(torch.compile(_update), optimizer), _tunebench_compiled=True)


def _update(optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
    return type(optimizer).step(optimizer, *args, **kwargs)


def kind_of(optimizer: Optimizer) -> str | None:
    """The optimizer's implementation, such as "fused". None if torch chooses, or the groups differ."""
    if getattr(optimizer, "_tunebench_compiled", False):
        return "compiled"
    for kind, flags in reversed(_FLAGS.items()):
        if all(group.get(name) is value for group in optimizer.param_groups for name, value in flags.items()):
            return kind
    return None


@transform("optimizer")
def choose_optimizer(target: Target) -> Iterator[None]:
    """Converts whichever optimizer the job makes for this model to the chosen implementation, at its first step."""
    yield
    _wanted[target.module] = str(target.settings.optimizer)
    _watch_steps()


@functools.cache
def _watch_steps() -> None:
    register_optimizer_step_pre_hook(_before_step)


def _before_step(optimizer: Optimizer, *_: object) -> None:
    if torch.compiler.is_compiling() or getattr(optimizer, "_tunebench_seen", False):
        return
    own = {id(parameter) for group in optimizer.param_groups for parameter in group["params"]}
    for model, kind in list(_wanted.items()):
        if kind != kind_of(optimizer) and any(id(parameter) in own for parameter in model.parameters()):
            convert(optimizer, kind)
    vars(optimizer)["_tunebench_seen"] = True


def can_convert(optimizer: Optimizer, kind: str | None) -> bool:
    is_damped = kind == "fused" and any(group.get("dampening") for group in optimizer.param_groups)  # see below
    return not is_damped and _FLAGS.get(kind or "", {}).keys() <= optimizer.defaults.keys()


def _start_momentum(optimizer: Optimizer, *_: object) -> None:
    """Fused SGD fails on weights that are unfrozen later. Without dampening, a zero buffer is as good as none."""
    for group in optimizer.param_groups:
        for parameter in group["params"] if group["fused"] and group["momentum"] else ():
            if parameter.requires_grad and optimizer.state[parameter].get("momentum_buffer") is None:
                optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)


def match_layouts(optimizer: Optimizer) -> None:
    """Gives state from a checkpoint its weight's memory format: a fused step pairs their elements by address."""
    for parameter, state in optimizer.state.items():
        for name, value in state.items() if torch.is_tensor(parameter) and parameter.dim() in (4, 5) else ():
            if torch.is_tensor(value) and value.shape == parameter.shape and value.stride() != parameter.stride():
                state[name] = torch.empty_like(parameter, dtype=value.dtype, device=value.device).copy_(value)


def convert(optimizer: Optimizer, kind: str | None) -> None:
    """Switches an existing optimizer's implementation. With None, torch chooses."""
    if kind == "compiled":
        _compile_step(optimizer)
        return
    if not can_convert(optimizer, kind):
        raise _lacks(type(optimizer), str(kind))
    if hasattr(optimizer, "grad_scale"):  # a scaler has left the unscaling to its fused step
        raise UnsupportedSettingError(f"training.optimizer is {kind}, and this optimizer is fused. Remove one of them.")
    match_layouts(optimizer)
    if kind == "fused" and isinstance(optimizer, torch.optim.SGD):
        optimizer.register_step_pre_hook(_start_momentum)
    for group in optimizer.param_groups:
        group.update({name: None for name in ("foreach", "fused") if name in group} | _FLAGS.get(kind or "", {}))
        for parameter in group["params"] if kind == "fused" else ():
            state = optimizer.state.get(parameter, {})
            if torch.is_tensor(state.get("step")):  # from a checkpoint; a fused step counts on the device
                state["step"] = state["step"].to(parameter.device, torch.float32)
