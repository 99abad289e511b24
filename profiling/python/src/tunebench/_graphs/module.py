"""The callable that replays a module's forward method from CUDA graphs."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import nn

from tunebench._errors import UnsupportedSettingError
from tunebench._graphs import capture, cuda
from tunebench._settings.schema import Settings
from tunebench._tree import clone_tensors, map_each_once

Call = tuple[tuple[Any, ...], dict[str, Any]]

_CHECKPOINTED = (
    "A module with a CUDA graph of its own cannot run under activation checkpointing or offloading. "
    "Turn that off, or use cuda_graph.impl: full_iteration."
)


class InferenceGraph:
    def __init__(self, plain: Callable[..., Any], call: Call, pool: cuda.Pool, warm_ups: int) -> None:
        with torch.inference_mode(False), torch.no_grad():  # inference tensors keep no version
            args, kwargs = clone_tensors(call)
        self._inputs = capture.distinct_tensors((args, kwargs))
        versions = [tensor._version for tensor in self._inputs]
        self._replay, self._outputs = pool.capture(lambda: plain(*args, **kwargs), warm_ups)
        capture.require_plain(self._outputs, "output")
        self._changed = [index for index, tensor in enumerate(self._inputs) if tensor._version != versions[index]]

    def __call__(self, call: Call) -> Any:
        given = capture.distinct_tensors(call)
        with torch.no_grad():
            for static, tensor in zip(self._inputs, given, strict=True):
                static.copy_(tensor)
            self._replay()
            for index in self._changed:
                given[index].copy_(self._inputs[index])
            return map_each_once(torch.clone, self._outputs)  # the next replay overwrites them


class _Unhooked(nn.Module):
    """Lets functional_call swap a module's parameters without going through its hooks or its graphed forward."""

    def __init__(self, inner: nn.Module, plain: Callable[..., Any]) -> None:
        super().__init__()
        self.inner = inner
        self._plain = plain

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._plain(*args, **kwargs)


class _TensorsOnly(nn.Module):
    """A module as make_graphed_callables wants it: no hooks or keywords, and only tensors in and out."""

    def __init__(self, function: Callable[..., tuple[torch.Tensor, ...]]) -> None:
        super().__init__()
        self._function = function

    def forward(self, *tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
        return self._function(*tensors)


class _Lease:
    """Marks a graph as in use. Autograd holds it while the replay's activations await their backward pass."""

    returned = False


class _CopyOut(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, lease: _Lease, *outputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        ctx.lease = lease
        return tuple(output.clone() for output in outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        if ctx.lease.returned:
            raise UnsupportedSettingError("A CUDA graph's backward pass can run only once. Remove retain_graph.")
        ctx.lease.returned = True
        return None, *gradients


class TrainingGraph:
    def __init__(self, module: nn.Module, plain: Callable[..., Any], call: Call, settings: Settings) -> None:
        named = dict(module.named_parameters())
        self._parameters = list(named.values())
        self._lease: Callable[[], _Lease | None] = lambda: None
        self._outputs: Any = None
        static_call = clone_tensors(call)
        inputs = capture.distinct_tensors(static_call)
        versions = [tensor._version for tensor in inputs]
        device = capture.device_of(call, self._parameters).type
        casting, dtype = torch.is_autocast_enabled(device), torch.get_autocast_dtype(device)
        unhooked = _Unhooked(module, plain)

        def run(*tensors: torch.Tensor) -> tuple[torch.Tensor, ...]:
            weights = {f"inner.{name}": tensor for name, tensor in zip(named, tensors[len(inputs) :], strict=True)}
            with torch.autocast(device, dtype, enabled=casting, cache_enabled=False):
                outputs = torch.func.functional_call(unhooked, weights, *capture.with_tensors(static_call, tensors))
            capture.require_plain(outputs, "output")
            self._outputs = map_each_once(torch.detach, outputs)
            return tuple(capture.distinct_tensors(outputs))

        # Aliases of the weights keep their gradient accumulators, and DDP's hooks on those, out of the capture.
        aliases = [parameter.detach().requires_grad_(parameter.requires_grad) for parameter in self._parameters]
        with torch.autocast(device, enabled=False):  # as for an eager backward pass
            self._graphed = cuda.capture_with_backward(
                _TensorsOnly(run),
                (*inputs, *aliases),
                max(1, settings.graph_warm_ups),  # libraries cannot set themselves up during a capture
                transformer_engine=settings.graph_impl == "transformer_engine",
            )
        if versions != [tensor._version for tensor in inputs]:
            raise UnsupportedSettingError(
                f"{type(module).__name__} changes an input in place, so it cannot train from a CUDA graph of its own. "
                "Use cuda_graph.impl: full_iteration."
            )

    def is_free(self) -> bool:
        lease = self._lease()
        return lease is None or lease.returned

    def __call__(self, call: Call) -> Any:
        lease = _Lease()
        self._lease = weakref.ref(lease)
        outputs = self._graphed(*capture.distinct_tensors(call), *self._parameters)
        return capture.with_tensors(self._outputs, _CopyOut.apply(lease, *outputs))


class SharedPool:
    """One pool and stream for all of a model's inference graphs, whose outputs are copied out after each replay.

    Graphs for training cannot share theirs, as each keeps its activations until its backward pass.
    """

    def __init__(self) -> None:
        self._pools: dict[torch.device, cuda.Pool] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {"_pools": {}}

    def on(self, device: torch.device) -> cuda.Pool:
        if device not in self._pools:
            self._pools[device] = cuda.Pool(device)
        return self._pools[device]

    def release(self) -> None:
        self._pools.clear()


class GraphedModule:
    """A forward method that captures a graph per call signature. Not a closure, so a copied model captures its own."""

    def __init__(
        self,
        module: nn.Module,
        plain: Callable[..., Any],
        settings: Settings,
        pool: SharedPool,
        *,
        inference: bool,
        training: bool,
    ) -> None:
        self._module = module
        self.__wrapped__ = plain  # for inspect.signature
        self._settings = settings
        self._in_inference = inference
        self._in_training = training
        self._pool = pool
        self._inference_graphs: dict[Hashable, InferenceGraph] = {}
        self._training_graphs: dict[Hashable, list[TrainingGraph]] = {}
        self._own_gradients: dict[int, weakref.ref[torch.Tensor]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_inference_graphs": {}, "_training_graphs": {}, "_own_gradients": {}}

    def has_graphs(self) -> bool:
        return bool(self._inference_graphs or self._training_graphs)

    def release(self) -> None:
        self._inference_graphs.clear()
        self._training_graphs.clear()
        self._pool.release()

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        call = (args, kwargs)
        tensors = itertools.chain(self._module.parameters(), capture.distinct_tensors(call))
        trains = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        if capture.suspended.get() or not (self._in_training if trains else self._in_inference):
            return self.__wrapped__(*args, **kwargs)
        capture.require_plain(call, "argument")
        key = (capture.signature(call), capture.module_signature(self._module))
        return self._train(key, call) if trains else self._infer(key, call)

    def _infer(self, key: Hashable, call: Call) -> Any:
        if key not in self._inference_graphs:
            if not capture.has_room(self._inference_graphs):
                return self.__wrapped__(*call[0], **call[1])
            capture.holders.add(self)
            pool = self._pool.on(capture.device_of(call, self._module.parameters()))
            with capture.restoring_buffers([self._module]):
                graph = InferenceGraph(self.__wrapped__, call, pool, max(1, self._settings.graph_warm_ups))
            self._inference_graphs[key] = graph
        return self._inference_graphs[key](call)

    def _train(self, key: Hashable, call: Call) -> Any:
        with contextlib.ExitStack() as hooks:
            try:
                hooks.enter_context(torch.autograd.graph.disable_saved_tensors_hooks(_CHECKPOINTED))
            except RuntimeError:
                raise UnsupportedSettingError(_CHECKPOINTED) from None
        self._keep_gradients()
        # A module that runs twice before its backward pass needs two graphs.
        graph = next((graph for graph in self._training_graphs.get(key, []) if graph.is_free()), None)
        if graph is None:
            if not capture.has_room(list(itertools.chain(*self._training_graphs.values()))):
                return self.__wrapped__(*call[0], **call[1])
            capture.holders.add(self)
            with capture.restoring_buffers([self._module]):
                graph = TrainingGraph(self._module, self.__wrapped__, call, self._settings)
            self._training_graphs.setdefault(key, []).append(graph)
        return graph(call)

    def _keep_gradients(self) -> None:
        """Clones gradients that may alias a graph's static buffer, so that accumulation survives the next replay."""
        for index, parameter in enumerate(self._module.parameters()):
            own = self._own_gradients.get(index)
            if parameter.grad is not None and (own is None or own() is not parameter.grad):
                parameter.grad = parameter.grad.clone()
                self._own_gradients[index] = weakref.ref(parameter.grad)
