"""Applies a model's settings in its generate(), where only the decoding step is compiled unless the prefill is too."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any

import torch

from tunebench._decoder import Passes, cache_in, decoder_of, passes_arguments_on, token_argument
from tunebench._errors import UnsupportedSettingError
from tunebench._settings.schema import Settings
from tunebench._transforms.attention import allow_only
from tunebench._transforms.base import Target, Wrapper, device_type_of, transform
from tunebench._transforms.compiling import LazilyCompiled, compile_arguments, keyed_compile_caches, uses_cuda_graphs
from tunebench._transforms.precision import loaded_dtype, new_weights_dtype, own_autocast
from tunebench._tree import map_each_once, named_tensors

_passes: ContextVar[Passes | None] = ContextVar("tunebench_passes", default=None)
_WITHOUT_GRAPHS = {"reduce-overhead": "default", "max-autotune": "max-autotune-no-cudagraphs"}


class Decoding(Wrapper):
    """Within generate(), runs the prefill or a decoding step in place of the other wrappers, whose work it has done."""

    def __init__(self, target: Target) -> None:
        """Must run before any wrapper is installed."""
        super().__init__(target)
        self.step: Callable[..., Any] = self.inner
        self.prefill: Callable[..., Any] = self.inner

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        passes = None if torch.compiler.is_compiling() else _passes.get()
        if passes is None:
            return self.inner(*args, **kwargs)
        if passes.next_is_decoding(kwargs):
            return self.step(*args, **kwargs)
        outputs = self.prefill(*args, **kwargs)
        if self.settings.compile_prefill and uses_cuda_graphs(self.settings):
            # transformers marks a cache only if it is made eagerly, and a graph may write only to marked inputs.
            for tensor in named_tensors(cache_in(kwargs), in_objects=True).values():
                torch._dynamo.mark_static_address(tensor)
        return outputs


class CompiledEncoder(Wrapper):
    def __init__(self, target: Target, arguments: dict[str, Any]) -> None:
        super().__init__(target)
        self._compiled = LazilyCompiled(self.inner, arguments)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        is_generating = not torch.compiler.is_compiling() and _passes.get() is not None
        return (self._compiled if is_generating else self.inner)(*args, **kwargs)


class Generate:
    """Replaces a model's generate(). Precision and attention hold for all of it, as an encoder runs outside forward."""

    def __init__(self, target: Target, decoding: Decoding) -> None:
        """Must run before the weights are cast."""
        self.module, self.settings, self.decoding = target.module, target.settings, decoding
        self.__wrapped__: Any = target.module.generate
        self._loaded, self._weights = loaded_dtype(target), new_weights_dtype(target)
        self._sets_autocast, self._takes_options = target.asks_for("autocast"), passes_arguments_on(target.module)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        settings = self.settings
        if settings.graph_impl not in (None, "full_iteration"):
            raise UnsupportedSettingError(
                "A layer's CUDA graph cannot follow the cache of generate(). Use cuda_graph.impl: full_iteration."
            )
        if self._weights is not None:
            args, kwargs = map_each_once(self._cast, (args, kwargs))
        if self._takes_options:
            if settings.cache and cache_in(kwargs) is None:
                kwargs = kwargs | {"cache_implementation": settings.cache, "use_cache": True}
            if settings.cache or settings.compile or settings.graph_impl:  # or it would compile by itself on a GPU
                kwargs = kwargs | {"disable_compile": True}
        with contextlib.ExitStack() as undo:
            undo.callback(_passes.reset, _passes.set(Passes()))
            if self._sets_autocast:
                dtype = getattr(torch, settings.autocast) if settings.autocast else None
                undo.enter_context(own_autocast(device_type_of(self.module), dtype))
            if settings.attention_backends:
                undo.enter_context(allow_only(settings.attention_backends))
            if settings.compile:
                undo.enter_context(keyed_compile_caches(settings))
            return self.__wrapped__(*args, **kwargs)

    def _cast(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self._weights) if tensor.dtype == self._loaded else tensor


def _prefill_arguments(settings: Settings) -> dict[str, Any]:
    """Without CUDA graphs: the prefill allocates the cache, which the next replay would overwrite."""
    arguments = compile_arguments(settings)
    if "mode" in arguments:
        arguments["mode"] = _WITHOUT_GRAPHS.get(arguments["mode"], arguments["mode"])
    if "options" in arguments and "triton.cudagraphs" in arguments["options"]:
        arguments["options"] = arguments["options"] | {"triton.cudagraphs": False}
    return arguments | ({"backend": "aot_eager"} if arguments["backend"] == "cudagraphs" else {})


@transform("cache", "compile_prefill", "compile", "graph_impl", "autocast", "weights", "attention_backends")
def configure_generation(target: Target) -> Iterator[None]:
    model, settings = target.module, target.settings
    decoder = decoder_of(model) if target.outer is None and token_argument(model) else None
    if target.outer is None and settings.cache and not (decoder is not None and passes_arguments_on(model)):
        raise UnsupportedSettingError("generation.cache is for the generate() of a transformers model. Remove it.")
    if decoder is None:
        if target.outer is None and settings.compile_prefill:
            raise UnsupportedSettingError("generation.compile_prefill needs a model with generate(). Remove it.")
        return
    decoding = Decoding(Target(decoder, settings))
    generate = Generate(target, decoding)
    yield
    if settings.compile and settings.scope == "model":
        decoding.step = LazilyCompiled(decoding.step, compile_arguments(settings))
    if settings.compile and settings.compile_prefill:
        decoding.prefill = LazilyCompiled(decoding.prefill, _prefill_arguments(settings))
        if getattr(getattr(decoder, "config", None), "is_encoder_decoder", False):
            transformers_model: Any = decoder
            CompiledEncoder(Target(transformers_model.get_encoder(), settings), _prefill_arguments(settings)).install()
    decoding.inner = decoder.forward
    decoding.install()
    vars(model)["generate"] = generate
