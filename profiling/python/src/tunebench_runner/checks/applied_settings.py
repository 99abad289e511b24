"""Watches a configured model take one step, to see which settings took effect. docs/results.md lists the facts."""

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
from tunebench._modules import is_set_anywhere
from tunebench._script.models import restricted_attention
from tunebench._settings.schema import Applied, Settings
from tunebench._transforms import memory
from tunebench._tree import as_call, clone_tensors, named_tensors
from tunebench_runner.checks.entry_facts import EntryWatch
from tunebench_runner.loading.models import dtype_name

_CONVOLUTIONS = (torch.conv2d, torch.conv3d, torch.conv_transpose2d, torch.conv_transpose3d)
_PRODUCTS = ("linear", "addmm", "matmul", "__matmul__", "mm", "bmm", "baddbmm", "einsum", "conv1d", "conv2d", "conv3d")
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
    def __init__(self, entries: EntryWatch) -> None:
        self._entries = entries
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
            self._entries.see("channels_last_convolutions", self.convolutions[-1])
        elif func is nn.functional.scaled_dot_product_attention:
            self.attends = True
            for kernel in restricted_attention() or ["any"]:
                self._entries.see("attention_kernels", kernel)
        if getattr(func, "__name__", "") in _PRODUCTS and isinstance(result, torch.Tensor):
            self._entries.see("matmul_dtypes", dtype_name(result.dtype))
        return result


@contextlib.contextmanager
def _attention_functions(called: set[str], entries: EntryWatch) -> Iterator[None]:
    """Records in `called` which attention functions a transformers model takes from its registry."""
    registry = getattr(sys.modules.get("transformers.modeling_utils"), "ALL_ATTENTION_FUNCTIONS", {})
    originals = {name: registry[name] for name in _IMPLEMENTATIONS if name in registry}

    def call(name: str, module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        called.add(name)
        entries.see("attention_implementations", name)
        if name == "flex_attention" and len(args) >= 3:  # uncompiled, it would hold every score: give only the shape
            query, _, value = args[:3]
            return query.new_zeros(len(query), query.shape[2], query.shape[1], value.shape[3]), None
        return originals[name](module, *args, **kwargs)

    registry.update({name: functools.partial(call, name) for name in originals})
    try:
        yield
    finally:
        registry.update(originals)


def _recomputed(model: nn.Module, outputs: Any) -> set[nn.Module]:
    """The modules that run again in a backward pass."""
    modules: set[nn.Module] = set()
    losses = [tensor.float().sum() for tensor in named_tensors(outputs).values() if tensor.requires_grad]
    with nn.modules.module.register_module_forward_pre_hook(lambda module, _: modules.add(module)):
        torch.autograd.backward(losses)
    model.zero_grad(set_to_none=True)
    return modules


def _take_step(model: nn.Module, call: Callable[[], Any], settings: Settings, *, backward: bool) -> Applied:
    """Runs one step and counts its calls. It is eager, since compiled code or a graph would hide them or keep hooks."""
    entries = EntryWatch(model, settings)
    calls, attention = _Calls(entries), set[str]()
    token = capture.suspended.set(True)
    try:
        with (
            torch.compiler.set_stance("force_eager"),
            torch.set_grad_enabled(backward),
            _attention_functions(attention, entries),
        ):
            with entries.following(), calls:
                outputs = call()
            recomputed = _recomputed(model, outputs) if backward else None
    finally:
        capture.suspended.reset(token)
    sizes = [(one.numel(), is_quantized(one)) for one in model.parameters()]
    return {
        "modules": entries.facts(recomputed),
        "quantized_share": sum(size for size, quantized in sizes if quantized) / max(1, sum(size for size, _ in sizes)),
        "quantized_layers": sum(calls.linear.values()),
        "linear_layers": len(calls.linear),
        "channels_last_convolutions": sum(calls.convolutions),
        "convolutions": len(calls.convolutions),
        "attention_implementations": sorted(attention) or (["sdpa"] if calls.attends else []),
        "recomputed_modules": len(recomputed or ()),
    }


def watch(
    model: nn.Module, sample: Any, settings: Settings, *, has_backward: bool, method: Callable[..., Any] | None = None
) -> Applied:
    """Reports which settings took effect in one step, with None for each if it fails. It may change the buffers.

    `method` is called with the sample, in place of the model.
    """
    unknown: Applied = {}
    if settings.quantization:
        unknown |= {"quantized_layers": None, "linear_layers": None, "quantized_share": None}
    if settings.modules:
        unknown |= {"modules": None}
    if settings.memory_format:
        unknown |= {"channels_last_convolutions": None, "convolutions": None}
    if settings.attention_implementation:
        unknown |= {"attention_implementations": None}
    if settings.checkpointing and has_backward:
        unknown |= {"recomputed_modules": None}
    try:
        backward = has_backward and is_set_anywhere(settings, "checkpointing")
        args, kwargs = as_call(clone_tensors(sample))
        call = functools.partial(method or model, *args, **kwargs)
        seen = _take_step(model, call, settings, backward=backward) if unknown else {}
    except torch.OutOfMemoryError:
        raise  # the host may try again with more room
    except Exception:  # if the model is at fault, its own first step says so
        print("The model could not be instrumented:", traceback.format_exc(), sep="\n")
        return unknown
    return cast(Applied, {fact: value for fact, value in seen.items() if fact in unknown})
