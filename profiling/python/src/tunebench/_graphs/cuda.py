"""Every call that this package makes into torch.cuda."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import torch

Result = TypeVar("Result")


def is_gpu(device: torch.device) -> bool:
    return device.type == "cuda"


def has_transformer_engine() -> bool:
    return importlib.util.find_spec("transformer_engine") is not None


@contextlib.contextmanager
def _without_autocast_cache() -> Iterator[None]:
    """Disables autocast's cache: a cached cast would be made outside the graph, and go stale as weights change."""
    enabled = torch.is_autocast_cache_enabled()
    torch.clear_autocast_cache()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(enabled)


class Pool:
    """A memory pool and stream for graphs that run one at a time, each one's results being read before the next."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._handle = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)

    def capture(self, body: Callable[[], Result], warm_ups: int) -> tuple[Callable[[], None], Result]:
        """Warms up and captures `body`. Returns the replay function and the static outputs that each replay fills."""
        with torch.cuda.device(self._device), _without_autocast_cache():
            torch.cuda.synchronize()
            # Warm up on the capture stream: libraries allocate workspaces per stream, and autograd records it.
            with torch.cuda.stream(self._stream):
                for _ in range(warm_ups):
                    body()
            torch.cuda.synchronize()
            graph = torch.cuda.CUDAGraph()
            # Thread-local, so that a data loader's pinning thread does not break the capture.
            with torch.cuda.graph(graph, self._handle, self._stream, capture_error_mode="thread_local"):
                result = body()
        return graph.replay, result


def capture_with_backward(
    module: torch.nn.Module, inputs: tuple[torch.Tensor, ...], warm_ups: int, *, transformer_engine: bool
) -> Callable[..., Any]:
    """Captures `module` as a forward and a backward graph in a private pool. Returns a differentiable callable."""
    library: Any = importlib.import_module("transformer_engine.pytorch") if transformer_engine else torch.cuda
    with torch.cuda.device(inputs[0].device), _without_autocast_cache():
        graphed = library.make_graphed_callables(module, inputs, num_warmup_iters=warm_ups, allow_unused_input=True)
    # Calling the module would run global hooks. It must live on, since from torch 2.16 its forward holds it weakly.
    return lambda *tensors: graphed.forward(*tensors)
