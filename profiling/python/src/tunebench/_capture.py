"""What all CUDA graphs share: when one may be replayed, and what its capture must leave as it was."""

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

from tunebench import _cuda
from tunebench._errors import CaptureError, SettingsError, UnsupportedSettingError
from tunebench._tree import leaves, map_each_once, named_tensors

MOST_GRAPHS = 256  # of one module or step

# While set, modules run their Python in place of a graph, so that they can be watched.
suspended: ContextVar[bool] = ContextVar("tunebench_graphs_suspended", default=False)


class Holder(Protocol):
    def release(self) -> None:
        """Drops its graphs and their memory. It captures again at its next call."""


# Whatever has captured a graph, which is of no use once the weights have moved.
holders: weakref.WeakSet[Holder] = weakref.WeakSet()

_CONSTANTS = (type(None), bool, int, float, str, bytes, enum.Enum, torch.dtype, torch.device)


def is_constant(leaf: object) -> bool:
    return isinstance(leaf, _CONSTANTS) or (isinstance(leaf, list | tuple | Mapping) and not leaf)


def require_plain(node: Any, role: str) -> None:
    """A replay runs no Python, so it could neither read nor update any other object."""
    for path, leaf in leaves(node):
        if isinstance(leaf, torch.Tensor) and not _cuda.is_gpu(leaf.device):
            raise UnsupportedSettingError(
                f"CUDA graphs need every tensor on the GPU, but the {role} {path} is on {leaf.device}. Move it there."
            )
        if not isinstance(leaf, torch.Tensor) and not is_constant(leaf):
            raise UnsupportedSettingError(
                f"A CUDA graph cannot follow the {role} {path}, a {type(leaf).__name__}. Pass tensors and plain "
                "values; for a transformers model, set use_cache=False."
            )


def signature(call: Any) -> Hashable:
    """Equal for calls that may share a graph: shapes, constants, which inputs are one tensor, and torch's modes."""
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
    """Its mode, and where its weights are. Only the first stands for them all, as this runs on every call."""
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
    if first is None or not _cuda.is_gpu(first.device):
        raise UnsupportedSettingError("cuda_graph.impl needs the model and its inputs on an NVIDIA GPU.")
    return first.device


def require_room(graphs: Sized) -> None:
    if len(graphs) >= MOST_GRAPHS:
        raise UnsupportedSettingError(
            f"Each shape or value of the arguments needs a CUDA graph of its own, and there are over {MOST_GRAPHS}. "
            "Pad the inputs to a few sizes, and pass changing numbers as tensors."
        )


@contextlib.contextmanager
def rehearsal(modules: Iterable[nn.Module]) -> Iterator[None]:
    """Around warm-up and capture, which are not steps of the job: buffers are put back, and a failure is named."""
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
