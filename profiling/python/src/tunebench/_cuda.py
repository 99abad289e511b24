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
    """A cached cast would be made once, outside the graph, and go stale when the weights change."""
    enabled = torch.is_autocast_cache_enabled()
    torch.clear_autocast_cache()
    torch.set_autocast_cache_enabled(False)
    try:
        yield
    finally:
        torch.set_autocast_cache_enabled(enabled)


class Pool:
    """Memory for graphs that never run at once, and whose results are taken before the next one runs."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._handle = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream(device)

    def capture(self, body: Callable[[], Result], warm_ups: int) -> tuple[Callable[[], None], Result]:
        """Gives the replay, and what `body` returned while captured, which each replay fills."""
        with torch.cuda.device(self._device), _without_autocast_cache():
            torch.cuda.synchronize()
            # On the capture's own stream: libraries allocate a workspace for each, and autograd remembers it.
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
    """A differentiable stand-in for `module`, from a forward graph and a backward graph with a pool of their own."""
    library: Any = importlib.import_module("transformer_engine.pytorch") if transformer_engine else torch.cuda
    with torch.cuda.device(inputs[0].device), _without_autocast_cache():
        graphed = library.make_graphed_callables(module, inputs, num_warmup_iters=warm_ups, allow_unused_input=True)
    # Calling the module would run global hooks. It must live on, since from torch 2.16 its forward holds it weakly.
    return lambda *tensors: graphed.forward(*tensors)
