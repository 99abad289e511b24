"""Finds and replaces tensors in nested inputs and outputs. torch's pytree does not enter plain dataclasses."""

from __future__ import annotations

import copy
import dataclasses
import enum
from collections.abc import Callable, Iterator, Mapping
from types import FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import torch

_NOT_DATA = (torch.Tensor, torch.nn.Module, type, enum.Enum, FunctionType, MethodType, ModuleType)
_DEEPEST_OBJECT = 6

# The ids of the plain objects that a walk has entered. None means enter none, as for a CUDA graph or an export.
Inside = tuple[int, ...] | None


def _attributes(node: Any) -> list[tuple[str, Any]]:
    slots = (name for kind in type(node).__mro__ for name in vars(kind) if name in vars(kind).get("__slots__", ()))
    return [*getattr(node, "__dict__", {}).items(), *((name, getattr(node, name, None)) for name in slots)]


def _enter(node: Any, inside: Inside) -> tuple[list[tuple[Any, Any]], Inside]:
    if (children := _children(node)) or inside is None:
        return children, inside
    if isinstance(node, (*_NOT_DATA, Mapping, list, tuple)) or id(node) in inside or len(inside) == _DEEPEST_OBJECT:
        return [], inside
    return _attributes(node), (*inside, id(node))


def _children(node: Any) -> list[tuple[Any, Any]]:
    if isinstance(node, Mapping):
        return list(node.items())
    if isinstance(node, list | tuple):
        return list(enumerate(node))
    if dataclasses.is_dataclass(node) and not isinstance(node, type):
        return [(field.name, getattr(node, field.name, None)) for field in dataclasses.fields(node)]
    if isinstance(node, SimpleNamespace):
        return list(vars(node).items())
    return []


def _join(path: str, key: Any) -> str:
    if isinstance(key, str):
        return f"{path}.{key}" if path else key
    return f"{path}[{key}]"


def leaves(node: Any, path: str = "", inside: Inside = None) -> Iterator[tuple[str, Any]]:
    """Everything that is not a container, with a path such as `extras.states[1]`."""
    children, inside = _enter(node, inside)
    if not children:
        yield path, node
    for key, child in children:
        yield from leaves(child, _join(path, key), inside)


def named_tensors(node: Any, *, in_objects: bool = False) -> dict[str, torch.Tensor]:
    return {path: leaf for path, leaf in leaves(node, "", () if in_objects else None) if isinstance(leaf, torch.Tensor)}


def map_tensors(
    change: Callable[[str, torch.Tensor], torch.Tensor], node: Any, path: str = "", inside: Inside = None
) -> Any:
    """Applies `change` to each tensor. Containers keep their types, and are copied only if their contents change."""
    if isinstance(node, torch.Tensor):
        return change(path, node)
    changed = {}
    children, inside = _enter(node, inside)
    for key, child in children:
        replacement = map_tensors(change, child, _join(path, key), inside)
        if replacement is not child:
            changed[key] = replacement
    if not changed:
        return node
    if isinstance(node, tuple):
        items = [changed.get(index, item) for index, item in enumerate(node)]
        return type(node)(*items) if hasattr(node, "_fields") else type(node)(items)
    duplicate = copy.copy(node)
    for key, replacement in changed.items():
        if isinstance(node, Mapping | list):
            duplicate[key] = replacement
        else:
            object.__setattr__(duplicate, key, replacement)  # the dataclass may be frozen
    return duplicate


def map_each_once(change: Callable[[torch.Tensor], torch.Tensor], node: Any, *, in_objects: bool = False) -> Any:
    """Maps each distinct tensor once, keeping aliases: attention takes its fast path only if `query is key`."""
    replacements: dict[int, torch.Tensor] = {}

    def replace(_: str, tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in replacements:
            replacements[id(tensor)] = change(tensor)
        return replacements[id(tensor)]

    return map_tensors(replace, node, "", () if in_objects else None)


def clone_tensors(node: Any) -> Any:
    return map_each_once(lambda one: one.detach().clone().requires_grad_(one.requires_grad), node, in_objects=True)


def as_call(sample: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """Converts a sample (a mapping of keywords, a tuple of positional arguments or one argument) to args and kwargs."""
    if isinstance(sample, Mapping):
        return (), dict(sample)
    return (sample if isinstance(sample, tuple) else (sample,)), {}
