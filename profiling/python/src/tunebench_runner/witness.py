"""Watches a configured model take one step, to see which settings took effect. docs/backends.md lists the facts."""

from __future__ import annotations

import contextlib
import functools
import gc
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from tunebench import _capture, _memory, _packages
from tunebench._quantization import is_quantized
from tunebench._tree import as_call, clone_tensors, named_tensors
from tunebench_runner.protocol import Message

_CONVOLUTIONS = (torch.conv2d, torch.conv3d, torch.conv_transpose2d, torch.conv_transpose3d)
_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}
_IMPLEMENTATIONS = ("sdpa", "flash_attention_2", "flex_attention")


def traits(model: nn.Module) -> list[str]:
    """Which settings could apply, for a search to know."""
    found = {
        "convolutions": _memory.has_convolutions(model),
        "layers": _memory.can_checkpoint(model),
        "transformers": hasattr(model, "set_attn_implementation"),
    }
    return [trait for trait, present in found.items() if present]


class _Calls(TorchFunctionMode):
    def __init__(self) -> None:
        self.linear: dict[int, bool] = {}  # whether each weight is quantized
        self.convolutions: list[bool] = []  # whether each output is channels-last
        self.attends = False

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = func(*args, **kwargs)
        if func in (nn.functional.linear, torch.addmm):  # GPT-2 multiplies by its weights itself
            weights = [one for one in (*args, *kwargs.values()) if isinstance(one, nn.Parameter) and one.dim() == 2]
            self.linear |= {id(weight): is_quantized(weight) for weight in weights}
        elif func in _CONVOLUTIONS:
            layout = _FORMATS.get(result.dim())
            self.convolutions.append(layout is not None and result.is_contiguous(memory_format=layout))
        self.attends |= func is nn.functional.scaled_dot_product_attention
        return result


@contextlib.contextmanager
def _attention_functions(called: set[str]) -> Iterator[None]:
    """Notes those that transformers models take from their registry."""
    registry = getattr(sys.modules.get("transformers.modeling_utils"), "ALL_ATTENTION_FUNCTIONS", {})
    originals = {name: registry[name] for name in _IMPLEMENTATIONS if name in registry}

    def call(name: str, module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        called.add(name)
        if name == "flex_attention" and len(args) >= 3:  # uncompiled, it would hold every score: give only the shape
            query, _, value = args[:3]
            return query.new_zeros(len(query), query.shape[2], query.shape[1], value.shape[3]), None
        return originals[name](module, *args, **kwargs)

    registry.update({name: functools.partial(call, name) for name in originals})
    try:
        yield
    finally:
        registry.update(originals)


def _recomputed(model: nn.Module, outputs: Any) -> int:
    """How many modules run again in a backward pass."""
    modules: set[nn.Module] = set()
    losses = [tensor.float().sum() for tensor in named_tensors(outputs).values() if tensor.requires_grad]
    with nn.modules.module.register_module_forward_pre_hook(lambda module, _: modules.add(module)):
        torch.autograd.backward(losses)
    model.zero_grad(set_to_none=True)
    return len(modules)


def _take_step(model: nn.Module, sample: Any, *, backward: bool) -> Message:
    """Uncompiled and uncaptured, since either would hide the calls, and keep what the watchers add."""
    calls, attention = _Calls(), set[str]()
    args, kwargs = as_call(clone_tensors(sample))
    token = _capture.suspended.set(True)
    try:
        with (
            torch.compiler.set_stance("force_eager"),
            torch.set_grad_enabled(backward),
            _attention_functions(attention),
        ):
            with calls:
                outputs = model(*args, **kwargs)
            recomputed = _recomputed(model, outputs) if backward else 0
    finally:
        _capture.suspended.reset(token)
    return {
        "quantized_layers": sum(calls.linear.values()),
        "linear_layers": len(calls.linear),
        "channels_last_convolutions": sum(calls.convolutions),
        "convolutions": len(calls.convolutions),
        "attention_implementations": sorted(attention) or (["sdpa"] if calls.attends else []),
        "recomputed_modules": recomputed,
    }


def watch(model: nn.Module, sample: Any, settings: Message, *, training: bool) -> Message:
    """The facts that the settings call for, each None if the step fails. It may change the model's buffers."""
    quantizes = "quantization" in settings.get("precision", {})
    checkpoints = training and settings.get("training", {}).get("activation_checkpointing", False)
    asked = {
        ("quantized_layers", "linear_layers"): quantizes,
        ("channels_last_convolutions", "convolutions"): "memory_format" in settings,
        ("attention_implementations",): "implementation" in settings.get("attention", {}),
        ("recomputed_modules",): checkpoints,
    }
    wanted = [fact for facts, needed in asked.items() if needed for fact in facts]
    try:
        seen = _take_step(model, sample, backward=checkpoints) if wanted else {}
    except torch.OutOfMemoryError:
        raise  # the host may try again with more room
    except Exception:  # if the model is at fault, its own first step says so
        print("The model could not be watched:", traceback.format_exc(), sep="\n")
        seen = {}
    versions = {"versions": {"torchao": _packages.version("torchao")}} if quantizes else {}
    return {fact: seen.get(fact) for fact in wanted} | versions


def count_engines(settings: Message) -> Message:
    """After compiling. Where Torch-TensorRT cannot convert a graph, it only logs that, and hands it back to PyTorch."""
    section = settings.get("compile", {})
    if not section.get("enabled") or _packages.OF_BACKEND.get(section.get("backend")) != "torch_tensorrt":
        return {}
    gc.collect()
    engines = sum(type(one).__name__.endswith("TorchTensorRTModule") for one in gc.get_objects())
    return {"tensorrt_engines": engines, "versions": {"torch_tensorrt": _packages.version("torch_tensorrt")}}
