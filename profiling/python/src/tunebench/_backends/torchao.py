"""Quantizes linear layers and experts with torchao."""

from __future__ import annotations

import contextlib
import copy
import inspect
import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn

from tunebench._errors import UnsupportedSettingError
from tunebench._modules import is_set_anywhere
from tunebench._packages import require, version
from tunebench._settings.schema import Applied, Settings
from tunebench._transforms.base import Target, transform

PACKAGES = ("torchao",)
# By scheme: torchao's config class, its arguments, and the minimum compute capability.
_SCHEMES: dict[str, tuple[str, dict[str, Any], tuple[int, int] | None]] = {
    "int8wo": ("Int8WeightOnlyConfig", {}, None),
    "int8dq": ("Int8DynamicActivationInt8WeightConfig", {}, None),
    "fp8wo": ("Float8WeightOnlyConfig", {}, None),
    "fp8dq": ("Float8DynamicActivationFloat8WeightConfig", {}, (8, 9)),
    "int4wo": ("Int4WeightOnlyConfig", {"group_size": 128, "int4_packing_format": "tile_packed_to_4d"}, (8, 0)),
}


def is_quantized(tensor: object) -> bool:
    return type(tensor).__module__.startswith("torchao.")


def unpacked(named: Iterable[tuple[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    """Replaces each quantized tensor with its inner tensors, since it reports its unquantized size."""
    plain: dict[str, torch.Tensor] = {}
    for name, tensor in named:
        if is_quantized(tensor):
            parts = tensor.__tensor_flatten__()[0]  # type: ignore[attr-defined]
            plain |= unpacked((f"{name}.{part}", getattr(tensor, part)) for part in parts)
        else:
            plain[name] = tensor
    return plain


def _layers_read_directly(module: nn.Module) -> list[nn.Module]:
    """The children whose weight the module multiplies by itself, as Mamba does: quantized, it suits only `linear`."""
    source = ""
    for kind in type(module).__mro__[:-2]:
        for name, method in vars(kind).items():
            with contextlib.suppress(OSError, TypeError):
                source += inspect.getsource(method) if "forward" in name else ""
    names = re.findall(r"self\.(\w+)\.weight\b(?!\.(?:dtype|device|shape|size)|, torch\.Tensor\))", source)
    return [child for name, child in module.named_children() if name in names]


def _weights_to_quantize(target: Target) -> dict[nn.Module, list[str]]:
    """By module, the names of the parameters that a linear layer or an expert multiplies by."""
    kinds = {type(one): one for one in target.whole_model().modules() if next(one.children(), None) is not None}
    readers = {kind for kind, one in kinds.items() if _layers_read_directly(one)}
    parents = (one for one in target.whole_model().modules() if type(one) in readers)
    left_out = {child for parent in parents for child in _layers_read_directly(parent)}
    found: dict[nn.Module, list[str]] = {}
    for module in target.module.modules():
        if module in left_out or not target.shares(module, "quantization"):
            continue
        if isinstance(module, nn.Linear) and type(module).__name__ != "NonDynamicallyQuantizableLinear":
            found[module] = ["weight"]
        elif getattr(module, "is_transposed", None) is False:  # the mark of transformers' experts
            found[module] = [name for name, one in module.named_parameters(recurse=False) if one.dim() == 3]
    return found


@transform("quantization")
def quantize(target: Target) -> Iterator[None]:
    settings = target.settings
    if settings.quantization is None:
        return
    setting = f"precision.quantization: {settings.quantization}"
    if settings.quantization not in _SCHEMES:
        raise UnsupportedSettingError(f"This version cannot apply {setting}. Use one of {', '.join(_SCHEMES)}.")
    name, arguments, capability = _SCHEMES[settings.quantization]
    require("torchao", setting, "torchao")
    from torchao import quantization

    chosen = _weights_to_quantize(target)
    weights = [getattr(module, name) for module, names in chosen.items() for name in names]
    if any(map(is_quantized, weights)):
        raise UnsupportedSettingError("The model is quantized already. Start from a fresh one.")
    if capability and not all(
        one.is_cuda and torch.cuda.get_device_capability(one.device) >= capability for one in weights
    ):
        raise UnsupportedSettingError(
            f"{setting} needs the model on a GPU of compute capability {capability[0]}.{capability[1]} or more."
        )
    dtypes = {getattr(torch, settings.weights) if settings.weights else one.dtype for one in weights}
    if settings.quantization == "int4wo" and dtypes - {torch.bfloat16}:
        raise UnsupportedSettingError(f"{setting} starts from bfloat16 weights. Set precision.weights: bfloat16.")
    config = getattr(quantization, name)(**arguments)
    yield
    precision = torch.get_float32_matmul_precision()
    for module, names in chosen.items():
        if any(is_quantized(getattr(module, name)) for name in names):  # by an outer target
            continue
        if isinstance(module, nn.Linear):
            quantization.quantize_(module, config)
        else:
            quantization.quantize_(module, quantization.FqnToConfig(dict.fromkeys(names, config)), filter_fn=None)
            experts: Any = module
            experts.config = copy.copy(experts.config)  # only the loop over experts takes quantized weights
            experts.config._experts_implementation = "eager"
    if torch.get_float32_matmul_precision() != precision:  # older releases turn TF32 on
        torch.set_float32_matmul_precision(precision)
    if not any(map(is_quantized, target.module.parameters())):
        warnings.warn(f"{setting} has no effect: the model has no nn.Linear that it suits.", stacklevel=4)


def facts(settings: Settings) -> Applied:
    return {"versions": {"torchao": version("torchao")}} if is_set_anywhere(settings, "quantization") else {}
