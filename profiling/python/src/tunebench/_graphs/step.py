"""Replays the forward and backward passes of a training step from one CUDA graph."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from tunebench._graphs import capture, cuda
from tunebench._tree import clone_tensors

# The models configured for full_iteration. A step is given only a function, and must find their modes and buffers.
models: weakref.WeakSet[nn.Module] = weakref.WeakSet()

_capturing: ContextVar[bool] = ContextVar("tunebench_capturing", default=False)


def is_capturing() -> bool:
    return _capturing.get()


@dataclass
class _Captured:
    replay: Callable[[], None]
    inputs: list[torch.Tensor]
    loss: torch.Tensor
    gradients: list[torch.Tensor | None]


class GraphedStep:
    """Replays forward and backward as one graph. As in Megatron-Core the optimizer stays outside, so any works."""

    def __init__(self, passes: Callable[..., torch.Tensor], parameters: list[torch.Tensor], warm_ups: int) -> None:
        self._passes = passes
        self._parameters = parameters
        self._warm_ups = warm_ups
        self._pool: cuda.Pool | None = None
        self._graphs: dict[Hashable, _Captured] = {}
        ours = set(map(id, parameters))
        self._models = [model for model in models if not ours.isdisjoint(map(id, model.parameters()))]

    def __call__(self, *args: Any, **kwargs: Any) -> torch.Tensor:
        if capture.suspended.get():
            return self._passes(*args, **kwargs)
        call = (args, kwargs)
        capture.require_plain(call, "argument")
        trainable = tuple(parameter.requires_grad for parameter in self._parameters)
        key = (capture.signature(call), trainable, *map(capture.module_signature, self._models))
        if key not in self._graphs:
            if not capture.has_room(self._graphs):
                return self._passes(*args, **kwargs)
            self._graphs[key] = self._capture(call)
        graph = self._graphs[key]
        with torch.no_grad():
            for static, tensor in zip(graph.inputs, capture.distinct_tensors(call), strict=True):
                static.copy_(tensor)
        graph.replay()
        for parameter, gradient in zip(self._parameters, graph.gradients, strict=True):
            parameter.grad = gradient
        return graph.loss

    def release(self) -> None:
        self._graphs.clear()
        self._pool = None

    def _capture(self, call: Any) -> _Captured:
        capture.holders.add(self)
        args, kwargs = clone_tensors(call)

        def body() -> torch.Tensor:
            for parameter in self._parameters:
                parameter.grad = None  # so that the graph writes gradients, and does not add to them
            return self._passes(*args, **kwargs)

        self._pool = self._pool or cuda.Pool(capture.device_of((), self._parameters))
        token = _capturing.set(True)
        try:
            with capture.restoring_buffers(self._models):
                replay, loss = self._pool.capture(body, self._warm_ups)
        finally:
            _capturing.reset(token)
        gradients = [parameter.grad for parameter in self._parameters]
        return _Captured(replay, capture.distinct_tensors((args, kwargs)), loss, gradients)
