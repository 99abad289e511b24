"""Finds and replaces tensors in nested inputs and outputs. torch's pytree does not enter plain dataclasses."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import torch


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


def leaves(node: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Everything that is not a container, with a path such as `extras.states[1]`."""
    children = _children(node)
    if not children:
        yield path, node
    for key, child in children:
        yield from leaves(child, _join(path, key))


def named_tensors(node: Any) -> dict[str, torch.Tensor]:
    return {path: leaf for path, leaf in leaves(node) if isinstance(leaf, torch.Tensor)}


def map_tensors(change: Callable[[str, torch.Tensor], torch.Tensor], node: Any, path: str = "") -> Any:
    """Containers keep their types, and are copied only where something inside them changed."""
    if isinstance(node, torch.Tensor):
        return change(path, node)
    changed = {}
    for key, child in _children(node):
        replacement = map_tensors(change, child, _join(path, key))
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


def map_each_once(change: Callable[[torch.Tensor], torch.Tensor], node: Any) -> Any:
    """A tensor that appears twice stays one tensor: attention takes its fast path only if `query is key`."""
    replacements: dict[int, torch.Tensor] = {}

    def replace(_: str, tensor: torch.Tensor) -> torch.Tensor:
        if id(tensor) not in replacements:
            replacements[id(tensor)] = change(tensor)
        return replacements[id(tensor)]

    return map_tensors(replace, node)


def clone_tensors(node: Any) -> Any:
    return map_each_once(lambda tensor: tensor.detach().clone().requires_grad_(tensor.requires_grad), node)


def as_call(sample: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A sample is a mapping of keyword arguments, a tuple of positional ones, or a single argument."""
    if isinstance(sample, Mapping):
        return (), dict(sample)
    return (sample if isinstance(sample, tuple) else (sample,)), {}
