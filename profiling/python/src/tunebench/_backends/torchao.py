"""Quantizes linear layers with torchao."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import torch
from torch import nn

from tunebench._errors import UnsupportedSettingError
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


@transform("quantization")
def quantize(target: Target) -> Iterator[None]:
    model, settings = target.module, target.settings
    setting = f"precision.quantization: {settings.quantization}"
    if settings.quantization not in _SCHEMES:
        raise UnsupportedSettingError(f"This version cannot apply {setting}. Use one of {', '.join(_SCHEMES)}.")
    name, arguments, capability = _SCHEMES[settings.quantization]
    require("torchao", setting, "torchao")
    from torchao import quantization

    weights = [module.weight for module in model.modules() if isinstance(module, nn.Linear)]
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
    quantization.quantize_(model, config)
    if not any(map(is_quantized, model.parameters())):
        warnings.warn(f"{setting} has no effect: the model has no nn.Linear that it suits.", stacklevel=4)


def facts(settings: Settings) -> Applied:
    return {"versions": {"torchao": version("torchao")}} if settings.quantization else {}
