"""Helpers for all CUDA graphs: when one may be replayed, and what state a capture must restore."""

from __future__ import annotations

import contextlib
import enum
import itertools
import weakref
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sized
from contextvars import ContextVar
from typing import Any, Protocol

import torch
from torch import nn

from tunebench._errors import CaptureError, SettingsError, UnsupportedSettingError
from tunebench._graphs import cuda
from tunebench._tree import leaves, map_each_once, named_tensors

MAX_GRAPHS = 256  # of one module or step

# While set, modules run their Python code instead of replaying a graph, so that hooks can observe them.
suspended: ContextVar[bool] = ContextVar("tunebench_graphs_suspended", default=False)
# While set, a call that finds no room for its graph runs the module's code. A script's shapes are not ours to pad.
may_overflow: ContextVar[bool] = ContextVar("tunebench_graphs_may_overflow", default=False)


class Holder(Protocol):
    def release(self) -> None:
        """Drops its graphs and their memory. It captures again at its next call."""


# Every object that holds captured graphs. They must be released when the weights move.
holders: weakref.WeakSet[Holder] = weakref.WeakSet()

_CONSTANTS = (type(None), bool, int, float, str, bytes, enum.Enum, torch.dtype, torch.device)


def is_constant(leaf: object) -> bool:
    return isinstance(leaf, _CONSTANTS) or (isinstance(leaf, list | tuple | Mapping) and not leaf)


def require_plain(node: Any, role: str) -> None:
    """Raises unless every leaf is a GPU tensor or a constant: a replay runs no Python, so it ignores other objects."""
    for path, leaf in leaves(node):
        if isinstance(leaf, torch.Tensor) and not cuda.is_gpu(leaf.device):
            raise UnsupportedSettingError(
                f"CUDA graphs need every tensor on the GPU, but the {role} {path} is on {leaf.device}. Move it there."
            )
        if not isinstance(leaf, torch.Tensor) and not is_constant(leaf):
            raise UnsupportedSettingError(
                f"A CUDA graph cannot follow the {role} {path}, a {type(leaf).__name__}. Pass tensors and plain "
                "values; for a transformers model, set use_cache=False."
            )


def signature(call: Any) -> Hashable:
    """The graph cache key of a call: shapes, constants, aliasing among inputs, and autocast and grad modes."""
    positions: dict[int, int] = {}
    parts: list[Any] = [
        (path, leaf.shape, leaf.dtype, leaf.device, leaf.requires_grad, positions.setdefault(id(leaf), len(positions)))
        if isinstance(leaf, torch.Tensor)
        else (path, type(leaf), repr(leaf))
        for path, leaf in leaves(call)
    ]
    autocast: Any = torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda")
    return (*parts, autocast, torch.is_grad_enabled(), torch.is_inference_mode_enabled())


def module_signature(module: nn.Module) -> Hashable:
    """The graph cache key of a module: its mode and, to be cheap on every call, only its first weight's address."""
    first = next(module.parameters(), None)
    return module.training, None if first is None else (first.data_ptr(), first.requires_grad)


def distinct_tensors(node: Any) -> list[torch.Tensor]:
    return list({id(tensor): tensor for tensor in named_tensors(node).values()}.values())


def with_tensors(template: Any, tensors: Any) -> Any:
    """`template` with its distinct tensors replaced, in order."""
    remaining = iter(tensors)
    return map_each_once(lambda _: next(remaining), template)


def device_of(call: Any, others: Iterable[torch.Tensor]) -> torch.device:
    first = next(itertools.chain(named_tensors(call).values(), others), None)
    if first is None or not cuda.is_gpu(first.device):
        raise UnsupportedSettingError("cuda_graph.impl needs the model and its inputs on an NVIDIA GPU.")
    return first.device


def has_room(graphs: Sized) -> bool:
    """Whether another graph may be captured. Raises instead of saying no, unless `may_overflow` is set."""
    if len(graphs) >= MAX_GRAPHS and not may_overflow.get():
        raise UnsupportedSettingError(
            f"Each shape or value of the arguments needs a CUDA graph of its own, and there are over {MAX_GRAPHS}. "
            "Pad the inputs to a few sizes, and pass changing numbers as tensors."
        )
    return len(graphs) < MAX_GRAPHS


@contextlib.contextmanager
def restoring_buffers(modules: Iterable[nn.Module]) -> Iterator[None]:
    """Wraps warm-up and capture: restores the buffers afterwards, and turns capture failures into CaptureError."""
    saved = [(module, name, buffer, buffer.clone()) for module in modules for name, buffer in module.named_buffers()]
    try:
        yield
    except (SettingsError, torch.OutOfMemoryError):
        raise
    except RuntimeError as error:
        cause = error
        while isinstance(cause.__context__, RuntimeError):  # ending a broken capture raises again
            cause = cause.__context__
        if "captur" not in str(cause):
            raise
        raise CaptureError(str(cause)).with_traceback(cause.__traceback__) from error
    for module, name, buffer, before in saved:
        if module.get_buffer(name) is not buffer:
            raise UnsupportedSettingError(
                f"The model assigns a new tensor to its buffer {name}, which a replay would not. Change it in place."
            )
        buffer.data.copy_(before)  # through .data, as an earlier pass may have saved it for its backward
