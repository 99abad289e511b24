"""CUDA graphs on a CPU. As on a GPU, a replay runs no Python: it repeats operators on the same memory."""

import contextlib

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from tunebench._graphs import cuda


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if torch.is_tensor(leaf)]


class Graph(TorchDispatchMode):
    def __init__(self, num_rng_states=None):  # torch 2.16 passes it
        super().__init__()
        self.operators = []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        if torch.Tag.data_dependent_output in func.tags:
            raise RuntimeError("CUDA error: operation not permitted when stream is capturing")
        results = func(*args, **(kwargs or {}))
        given = {tensor.untyped_storage().data_ptr() for tensor in tensors_in((args, kwargs))}
        made = [one.data if one.untyped_storage().data_ptr() not in given else None for one in tensors_in(results)]
        if func._schema.is_mutable or any(one is not None for one in made):
            self.operators.append((func, tree_map_only(torch.Tensor, lambda one: one.data, (args, kwargs or {})), made))
        return results

    def spoil(self):
        """A capture computes nothing."""
        for _, _, made in self.operators:
            for tensor in made:
                if tensor is not None and tensor.is_floating_point():
                    tensor.fill_(torch.nan)

    def replay(self):
        self.calls.append("replay")
        with torch.inference_mode(), torch.autocast("cpu", enabled=False):
            for func, (args, kwargs), made in self.operators:
                for place, result in zip(made, tensors_in(func(*args, **kwargs)), strict=True):
                    if place is not None:
                        place.copy_(result)


def install(monkeypatch):
    """Gives the list to which the calls into torch.cuda are appended."""
    calls = []

    @contextlib.contextmanager
    def stream(_):
        calls.append("side stream")
        yield
        calls.append("main stream")

    @contextlib.contextmanager
    def capture(graph, *_, **__):
        calls.append("capture")
        with graph:
            yield
        graph.spoil()
        calls.append("captured")

    replacements = {
        "CUDAGraph": type("CUDAGraph", (Graph,), {"calls": calls}),
        "graph": capture,
        "Stream": type("Stream", (), {"__init__": lambda *_: None}),
        "stream": stream,
        "device": lambda _: contextlib.nullcontext(),
        "synchronize": lambda: calls.append("synchronize"),
        "graph_pool_handle": lambda: (0, 1),
    }
    for name, replacement in replacements.items():
        monkeypatch.setattr(torch.cuda, name, replacement)
    monkeypatch.setattr(torch.cuda.graphs, "graph_pool_handle", replacements["graph_pool_handle"])
    monkeypatch.setattr(cuda, "is_gpu", lambda _: True)
    return calls
