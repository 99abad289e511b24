"""Watches a configured model take one step, to see which settings took effect. docs/backends.md lists the facts."""

from __future__ import annotations

import contextlib
import functools
import sys
import traceback
from collections.abc import Callable, Iterator
from typing import Any, cast

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from tunebench._backends.torchao import is_quantized
from tunebench._graphs import capture
from tunebench._settings.schema import Applied, Settings
from tunebench._transforms import memory
from tunebench._tree import as_call, clone_tensors, named_tensors

_CONVOLUTIONS = (torch.conv2d, torch.conv3d, torch.conv_transpose2d, torch.conv_transpose3d)
_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}
_IMPLEMENTATIONS = ("sdpa", "flash_attention_2", "flex_attention")


def traits(model: nn.Module) -> list[str]:
    """The features of the model that tell a search which settings could apply."""
    found = {
        "convolutions": memory.has_convolutions(model),
        "layers": memory.can_checkpoint(model),
        "transformers": hasattr(model, "set_attn_implementation"),
    }
    return [trait for trait, present in found.items() if present]


def may_use_cudnn(model: nn.Module) -> bool:
    """Whether the model may have convolutions (weights of three or more axes) or recurrent layers."""
    return any(one.dim() > 2 for one in model.parameters()) or any(
        isinstance(one, nn.RNNBase) for one in model.modules()
    )


def allows_tf32(model: nn.Module) -> bool:
    cudnn: Any = torch.backends.cudnn
    convolves = cudnn.conv.fp32_precision == "tf32" and may_use_cudnn(model)
    return convolves or torch.backends.cuda.matmul.fp32_precision == "tf32"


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
    """Records in `called` which attention functions a transformers model takes from its registry."""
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


def _take_step(model: nn.Module, sample: Any, *, backward: bool) -> Applied:
    """Runs one step and counts its calls. It is eager, since compiled code or a graph would hide them or keep hooks."""
    calls, attention = _Calls(), set[str]()
    args, kwargs = as_call(clone_tensors(sample))
    token = capture.suspended.set(True)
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
        capture.suspended.reset(token)
    return {
        "quantized_layers": sum(calls.linear.values()),
        "linear_layers": len(calls.linear),
        "channels_last_convolutions": sum(calls.convolutions),
        "convolutions": len(calls.convolutions),
        "attention_implementations": sorted(attention) or (["sdpa"] if calls.attends else []),
        "recomputed_modules": recomputed,
    }


def watch(model: nn.Module, sample: Any, settings: Settings, *, has_backward: bool) -> Applied:
    """Reports which settings took effect in one step, with None for each if it fails. It may change the buffers."""
    unknown: Applied = {}
    if settings.quantization:
        unknown |= {"quantized_layers": None, "linear_layers": None}
    if settings.memory_format:
        unknown |= {"channels_last_convolutions": None, "convolutions": None}
    if settings.attention_implementation:
        unknown |= {"attention_implementations": None}
    if settings.checkpointing and has_backward:
        unknown |= {"recomputed_modules": None}
    try:
        seen = _take_step(model, sample, backward="recomputed_modules" in unknown) if unknown else {}
    except torch.OutOfMemoryError:
        raise  # the host may try again with more room
    except Exception:  # if the model is at fault, its own first step says so
        print("The model could not be instrumented:", traceback.format_exc(), sep="\n")
        return unknown
    return cast(Applied, {fact: value for fact, value in seen.items() if fact in unknown})
