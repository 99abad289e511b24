"""Replays a decoding step from a CUDA graph that writes straight into the static cache."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any

import torch
from torch import nn

from tunebench._decoder import CACHE_ARGUMENTS, cache_in
from tunebench._errors import UnsupportedSettingError
from tunebench._graphs import capture
from tunebench._graphs.module import InferenceGraph, SharedPool
from tunebench._tree import leaves, named_tensors

# Each generate() makes a new cache, to which the allocator mostly gives the addresses of one of the last few.
_MAX_GRAPHS = 8
# A step writes these at its own position only, so running it twice does no harm.
_WRITTEN_IN_PLACE = (".keys", ".values")


def _layout(cache: Any) -> Hashable:
    """Where a cache's tensors lie, and what else it holds. A replay is right only for the layout of its capture."""
    return tuple(
        (path, one.data_ptr(), one.shape, one.dtype) if isinstance(one, torch.Tensor) else (path, one)
        for path, one in leaves(cache, inside=())
        if isinstance(one, torch.Tensor | int)
    )


def _without_cache(outputs: Any, cache: Any) -> Any:
    if cache is None or not isinstance(outputs, Mapping):
        return outputs
    return type(outputs)(**{name: value for name, value in outputs.items() if value is not cache})


class GraphedDecoding:
    def __init__(self, module: nn.Module, plain: Callable[..., Any], warm_ups: int) -> None:
        self._module, self._plain, self._warm_ups = module, plain, max(1, warm_ups)
        self._pool = SharedPool()
        self._graphs: dict[Hashable, tuple[InferenceGraph, str | None]] = {}
        self._last: tuple[Callable[[], Any], Hashable] = (lambda: None, ())  # a cache, and its layout

    def __reduce__(self) -> tuple[Any, ...]:
        return GraphedDecoding, (self._module, self._plain, self._warm_ups)

    def release(self) -> None:
        self._graphs.clear()
        self._pool.release()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if capture.suspended.get():
            return self._plain(*args, **kwargs)
        cache = cache_in(kwargs)
        if cache is not None and self._last[0]() is not cache:
            if not getattr(cache, "is_compileable", False) or "Dynamic" in type(cache).__name__:
                raise UnsupportedSettingError(
                    "A CUDA graph cannot follow a cache that grows. Set generation.cache: static."
                )
            self._last = weakref.ref(cache), _layout(cache)
        bound = {name: kwargs.pop(name) for name in CACHE_ARGUMENTS if name in kwargs}
        capture.require_plain((args, kwargs), "argument")
        layout = () if cache is None else self._last[1]
        key = capture.signature((args, kwargs)), capture.module_signature(self._module), layout
        if key not in self._graphs:
            if len(self._graphs) == _MAX_GRAPHS:
                del self._graphs[next(iter(self._graphs))]
            self._graphs[key] = self._captured((args, kwargs), bound)
        graph, returned_as = self._graphs[key]
        outputs = graph((args, kwargs))
        return outputs if returned_as is None else type(outputs)(**outputs, **{returned_as: cache})

    def _captured(self, call: Any, bound: dict[str, Any]) -> tuple[InferenceGraph, str | None]:
        """Returns the graph, and the name under which the step returns its cache. The cache is left as it was."""
        cache, runs, returned_as = cache_in(bound), 0, None
        layout, tensors = _layout(cache), named_tensors(cache, in_objects=True)
        saved = [(one, one.clone()) for path, one in tensors.items() if not path.endswith(_WRITTEN_IN_PLACE)]

        def restore() -> None:
            for tensor, before in saved:
                tensor.copy_(before)

        def step(*args: Any, **kwargs: Any) -> Any:
            nonlocal runs, returned_as
            outputs = self._plain(*args, **kwargs, **bound)
            if _layout(cache) != layout:
                raise UnsupportedSettingError(
                    "This model's cache keeps count in Python, which a CUDA graph cannot follow. "
                    "Use compile.mode: reduce-overhead."
                )
            if (runs := runs + 1) <= self._warm_ups:
                restore()
            if cache is not None and isinstance(outputs, Mapping):
                returned_as = next((name for name, value in outputs.items() if value is cache), None)
            return _without_cache(outputs, cache)

        capture.holders.add(self)
        pool = self._pool.on(capture.device_of(call, self._module.parameters()))
        with capture.restoring_buffers([self._module]):
            graph = InferenceGraph(step, call, pool, self._warm_ups)
        restore()
        return graph, returned_as
