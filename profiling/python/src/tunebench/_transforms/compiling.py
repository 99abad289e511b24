"""The compile section, as calls of torch.compile."""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._layers import repeated_layers
from tunebench._modules import overlaid
from tunebench._settings.schema import Settings
from tunebench._transforms.base import Target, Wrapper, transform

# The attention.backends under which this process's compiled code was traced; None before the first compiled call.
_traced_choice: str | None = None


def compile_arguments(settings: Settings) -> dict[str, Any]:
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
    by_option = settings.options.get("triton.cudagraphs", False)
    by_name = settings.mode in ("reduce-overhead", "max-autotune") or settings.backend == "cudagraphs"
    return settings.compile and (by_name or by_option)


@contextlib.contextmanager
def keyed_compile_caches(settings: Settings) -> Iterator[None]:
    """Keys compiled code by attention backend, which neither Dynamo's guards nor the disk cache take into account."""
    global _traced_choice
    backends = ",".join(settings.attention_backends)
    if _traced_choice not in (None, backends):
        warnings.warn(
            "attention.backends differs from that of the last compiled model, so compiled code is discarded. "
            "Give models that take turns in one process the same backends.",
            stacklevel=2,
        )
        torch.compiler.reset()
    _traced_choice = backends
    if not backends:
        yield
        return
    from torch.compiler import config

    users_tag = config.cache_key_tag
    config.cache_key_tag = f"{users_tag}|attention={backends}"
    try:
        yield
    finally:
        config.cache_key_tag = users_tag


def _graph_count() -> int:
    return int(torch._dynamo.utils.counters["stats"]["unique_graphs"])


class CompileWrapper(Wrapper):
    """Compiles at the first call, and again in a copied model. With no `arguments`, the graphed layers compile."""

    def __init__(self, target: Target, arguments: dict[str, Any] | None) -> None:
        super().__init__(target)
        self._arguments = arguments
        self._compiled: Callable[..., Any] | None = None
        self.graphs: int | None = None  # made by the first of its calls to make any; None before a call

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_compiled": None}

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.settings.scope == "layer" and uses_cuda_graphs(self.settings):
            torch.compiler.cudagraph_mark_step_begin()  # or each layer would start a step, and free its own input
        with keyed_compile_caches(self.settings):
            self._compiled = self._compiled or self._compile()
            if self.graphs:
                return self._compiled(*args, **kwargs)
            before = _graph_count()
            outputs = self._compiled(*args, **kwargs)
            self.graphs = _graph_count() - before
            return outputs

    def _compile(self) -> Callable[..., Any]:
        if self._arguments is None:
            return self.inner
        if self.settings.scope == "model":
            return torch.compile(self.inner, **self._arguments)
        for layer in repeated_layers(self.module):
            layer.compile(**self._arguments)
        return self.inner


def configure_dynamo(settings: Settings) -> None:
    config: Any = torch._dynamo.config
    if settings.recompile_limit is not None:
        config.recompile_limit = settings.recompile_limit
        config.accumulated_recompile_limit = max(config.accumulated_recompile_limit, settings.recompile_limit)
    if settings.capture_scalar_outputs is not None:
        config.capture_scalar_outputs = settings.capture_scalar_outputs


def _require_one_choice_of_kernels(target: Target) -> None:
    """A choice inside compiled code is part of its graph, but one around it is not, so all must have the same."""
    first = next(one for one in target.in_force.values() if one.compile)
    if first.attention_backends != target.settings.attention_backends:
        raise UnsupportedSettingError(
            f"{target.path} is compiled apart, with other attention.backends than the rest. Give all the same."
        )


@transform("compile")
def compile_module(target: Target) -> Iterator[None]:
    if not target.settings.compile:
        return
    if (
        target.outer and target.settings.scope == "layer" and "scope" not in target.own
    ):  # the model's layers, not its own
        target = dataclasses.replace(target, settings=overlaid(target.settings, {"scope": "model"}))
    settings, arguments = target.settings, compile_arguments(target.settings)
    if target.outer:
        _require_one_choice_of_kernels(target)
    if arguments.keys() & {"mode", "options"} and arguments["backend"].startswith(("eager", "aot_", "cudagraphs")):
        warnings.warn(f"The {arguments['backend']} backend ignores compile.mode and compile.options.", stacklevel=4)
    try:
        torch.compile(lambda: None, **arguments)  # compiles nothing yet, but refuses bad modes and options
    except RuntimeError as error:
        raise SettingsError(f"torch.compile rejects these settings: {str(error)[:300]}") from error
    if settings.scope == "layer" and not repeated_layers(target.module):
        raise UnsupportedSettingError(
            "compile.scope: layer needs a ModuleList or Sequential of identical blocks, and this model has none. "
            "Use scope: model."
        )
    yield
    configure_dynamo(settings)
    CompileWrapper(target, arguments if settings.graph_impl in (None, "full_iteration") else None).install()
