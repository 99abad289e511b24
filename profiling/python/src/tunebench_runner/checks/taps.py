"""Lets a function read and replace each module's output, and the gradient that comes back to it.

The tap is an operator of its own, so it runs inside compiled code too.
"""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

# The name suffix of a tap in the backward pass.
GRADIENT = " gradient"

Listener = Callable[[str, torch.Tensor], torch.Tensor]

_listeners: list[Listener] = []


@torch.library.custom_op("tunebench::tap", mutates_args=(), tags=[torch.Tag.cudagraph_unsafe])
def _tap(tensor: torch.Tensor, name: str) -> torch.Tensor:
    return torch.empty_like(tensor).copy_(_listeners[-1](name, tensor))


def _keep_name(ctx: Any, inputs: tuple[torch.Tensor, str], output: torch.Tensor) -> None:
    ctx.tap_name = inputs[1]


_tap.register_fake(lambda tensor, _name: torch.empty_like(tensor))
_tap.register_autograd(
    lambda ctx, gradient: (_tapped(gradient, ctx.tap_name + GRADIENT), None), setup_context=_keep_name
)


def _tapped(output: Any, name: str) -> Any:
    """Taps each tensor in `output`. Dynamo traces this, so it enters only plain tuples and lists."""
    if type(output) is tuple or type(output) is list:
        return type(output)([_tapped(one, f"{name}[{index}]") for index, one in enumerate(output)])
    if not isinstance(output, torch.Tensor) or output.layout != torch.strided or output.is_nested:
        return output
    return output if hasattr(output, "placements") else _tap(output, name)


def _hook(path: str, _module: nn.Module, _inputs: object, output: Any) -> Any:
    return _tapped(output, path)


@contextlib.contextmanager
def on_each_module(model: nn.Module, listener: Listener) -> Iterator[None]:
    """Taps every module. The listener gets its path and a tensor, and returns a replacement of the same shape."""
    cached = torch.is_autocast_cache_enabled()
    with contextlib.ExitStack() as undo:
        for path, module in model.named_modules():
            if path and not isinstance(module, torch.jit.ScriptModule):
                undo.enter_context(module.register_forward_hook(functools.partial(_hook, path)))
        _listeners.append(listener)
        undo.callback(_listeners.pop)
        # Dynamo does not guard on hooks, so force a recompile by flipping this flag, which changes no result.
        torch.set_autocast_cache_enabled(not cached)
        undo.callback(torch.set_autocast_cache_enabled, cached)
        yield
