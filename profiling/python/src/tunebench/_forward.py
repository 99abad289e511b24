"""The callable that takes the place of a model's forward method."""

from __future__ import annotations

import contextlib
import inspect
import warnings
from collections.abc import Callable
from typing import Any

import torch

from tunebench import _attention, _compile, _graphed_step
from tunebench._casts import Casts
from tunebench._graphed_module import GraphedModule, SharedPool
from tunebench._settings import Settings
from tunebench._training import scaling_is_active
from tunebench._tree import map_tensors


def device_type_of(model: torch.nn.Module) -> str:
    tensor: torch.Tensor | None = next(model.parameters(), None)
    if tensor is None:
        tensor = next(model.buffers(), None)
    return "cpu" if tensor is None else tensor.device.type


class ConfiguredForward:
    """An object, not a closure, so that a copied or pickled model calls its own weights."""

    def __init__(
        self, model: torch.nn.Module, settings: Settings, casts: Casts, compile_arguments: dict[str, Any] | None
    ) -> None:
        self._model = model
        self._plain: Callable[..., Any] = model.forward
        self._settings = settings
        self._casts = casts
        self._compile_arguments = compile_arguments
        self._compiled: Callable[..., Any] | None = None
        self._graphed: GraphedModule | None = None
        if settings.graph_impl == "full_iteration":
            self._graphed = GraphedModule(model, self._run, settings, SharedPool(), inference=True, training=False)

    @property
    def __signature__(self) -> inspect.Signature:
        """Trainers read it to decide which dataset columns to pass."""
        return inspect.signature(self._plain)

    def __getattr__(self, name: str) -> Any:
        if name in ("__code__", "__name__"):  # torch.export takes forward for a function
            return getattr(self._plain, name)
        raise AttributeError(name)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if self._graphed is not None:
            _graphed_step.models.add(self._model)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._graphed is None or _graphed_step.is_capturing():
            return self._run(*args, **kwargs)
        if torch.is_grad_enabled():
            warnings.warn("full_iteration takes effect only under no_grad or in tunebench.wrap_step.", stacklevel=2)
        return self._graphed(*args, **kwargs)

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        settings, casts = self._settings, self._casts
        if settings.grad_scaler and torch.is_grad_enabled() and not scaling_is_active():
            warnings.warn("precision.grad_scaler takes effect only in a step from tunebench.wrap_step.", stacklevel=2)
        if casts.weights is not None:
            args, kwargs = casts.cast_inputs(args, kwargs)
        if settings.scope == "layer" and _compile.uses_cuda_graphs(settings):
            torch.compiler.cudagraph_mark_step_begin()  # or each layer would start a step, and free its own input
        with contextlib.ExitStack() as contexts:
            if settings.attention_backends:
                contexts.enter_context(_attention.allow_only(settings.attention_backends))
            if settings.compile:
                contexts.enter_context(_attention.keyed_compile_caches(settings.attention_backends))
            if casts.autocast is not None:
                # Looked up on each call: the model may be moved after apply().
                contexts.enter_context(torch.autocast(device_type_of(self._model), casts.autocast))
            outputs = self._target()(*args, **kwargs)
        if settings.attention_backends and torch.is_grad_enabled():
            _attention.allow_only_in_backward(settings.attention_backends, outputs)
        if casts.autocast is None and casts.weights is None:
            return outputs
        return map_tensors(casts.cast_back, outputs)

    def _target(self) -> Callable[..., Any]:
        """Compiling waits for the first call, because a copy of the model comes without it."""
        if self._compile_arguments is None:
            return self._plain
        if self._compiled is None and self._settings.scope == "layer":
            for layer in _compile.repeated_layers(self._model):
                layer.compile(**self._compile_arguments)
            self._compiled = self._plain
        elif self._compiled is None:
            self._compiled = torch.compile(self._plain, **self._compile_arguments)
        return self._compiled
