"""Loads a backend through tunebench.aitune, and tunes a small model with it on the CPU if asked."""

import sys
from importlib.machinery import ModuleSpec
from unittest import mock

import torch
from exchange import serve

import tunebench.aitune

# AITune imports TensorRT, whose libraries are not on PyPI. The backends tried here never call it.
sys.modules["tensorrt"] = mock.MagicMock(
    __version__="10.3.0", __spec__=ModuleSpec("tensorrt", None), IOutputAllocator=object, ILogger=object
)


def answer(job):
    backend = tunebench.aitune.load_backend(job["file"])
    found = {"describe": backend.describe(), "key": backend.key()}
    if job.get("tune"):
        if job.get("afresh"):
            sys.modules["aitune.torch.module_registry"].MODULE_REGISTRY.clear()
        torch.manual_seed(0)
        model, inner = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.ReLU()).eval(), []
        expected = model(torch.ones(2, 8)).detach()
        model[0].register_forward_hook(lambda module, inputs, output: inner.append(output.dtype))
        graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
        tuned = tunebench.aitune.tune(model, job["file"], [torch.ones(8)] * 4, name=job["tune"], device="cpu")
        found["error"] = (tuned(torch.ones(2, 8)).float() - expected).abs().max().item()
        found["inner_dtype"] = inner[-1]
        found["graphs"] = torch._dynamo.utils.counters["stats"]["unique_graphs"] - graphs
    return found


serve(answer)
