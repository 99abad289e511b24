"""Translates the compile section into calls of torch.compile."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from tunebench import _packages
from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._settings import Settings


def compile_arguments(settings: Settings) -> dict[str, Any]:
    if package := _packages.OF_BACKEND.get(settings.backend.lower().replace("-", "_")):
        _packages.require(package, f"compile.backend: {settings.backend}")  # importing it may register the backend
    known = torch.compiler.list_backends(())
    backend = settings.backend if settings.backend in known else settings.backend.lower().replace("-", "_")
    if backend not in known:
        raise UnsupportedSettingError(
            f"compile.backend: {settings.backend} is not registered. Install its package, or use inductor."
        )
    arguments: dict[str, Any] = {"backend": backend, "fullgraph": settings.fullgraph, "dynamic": settings.dynamic}
    if settings.options:
        arguments["options"] = settings.options
    elif settings.mode not in (None, "default"):
        arguments["mode"] = settings.mode
    if arguments.keys() & {"mode", "options"} and backend.startswith(("eager", "aot_", "cudagraphs")):
        warnings.warn(f"The {backend} backend ignores compile.mode and compile.options.", stacklevel=3)
    try:
        torch.compile(_nothing, **arguments)  # compiles nothing yet, but refuses bad modes and options
    except RuntimeError as error:
        raise SettingsError(f"torch.compile refuses these settings: {str(error)[:300]}") from error
    return arguments


class LazilyCompiled:
    """Compiles at the first call, and again in a copy of the model, which must not call the original's weights."""

    def __init__(self, function: Callable[..., Any], arguments: dict[str, Any]) -> None:
        self.__wrapped__ = function
        self._arguments = arguments
        self._compiled: Callable[..., Any] | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        self._compiled = self._compiled or torch.compile(self.__wrapped__, **self._arguments)
        return self._compiled(*args, **kwargs)


def uses_cuda_graphs(settings: Settings) -> bool:
    by_option = (settings.options or {}).get("triton.cudagraphs", False)
    by_name = settings.mode in ("reduce-overhead", "max-autotune") or settings.backend == "cudagraphs"
    return settings.compile and (by_name or by_option)


def _nothing() -> None:
    pass


def configure_dynamo(settings: Settings) -> None:
    config: Any = torch._dynamo.config
    if settings.recompile_limit is not None:
        config.recompile_limit = settings.recompile_limit
        config.accumulated_recompile_limit = max(config.accumulated_recompile_limit, settings.recompile_limit)
    if settings.capture_scalar_outputs is not None:
        config.capture_scalar_outputs = settings.capture_scalar_outputs


def repeated_layers(module: nn.Module) -> list[nn.Module]:
    """The members of the outermost stacks of like blocks, such as a transformer's decoder layers."""
    children = list(module.children())
    if isinstance(module, nn.ModuleList | nn.Sequential):
        kinds = [type(child) for child in children]
        blocks = [child for child in children if kinds.count(type(child)) > 1 and any(True for _ in child.children())]
        # A list is never called, so compiling one would do nothing.
        if blocks and not any(isinstance(block, nn.ModuleList | nn.ModuleDict) for block in blocks):
            return blocks
    return [layer for child in children for layer in repeated_layers(child)]
