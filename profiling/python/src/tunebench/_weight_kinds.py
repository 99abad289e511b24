"""Recognises what a change of dtype must leave alone: quantized weights with their scales, and peft's adapters."""

from __future__ import annotations

import itertools

import torch
from torch import nn


def is_packed(tensor: torch.Tensor) -> bool:
    """Whether a weight holds codes and not values. bitsandbytes may store its codes in any dtype."""
    return type(tensor).__name__ in ("Params4bit", "Int8Params") or (
        tensor.is_floating_point() and tensor.dtype.itemsize == 1
    )


def quantized_tensors(model: nn.Module) -> list[torch.Tensor]:
    """All but the bias of each layer whose weight is quantized."""
    found: list[torch.Tensor] = []
    for module in model.modules():
        own = dict(itertools.chain(module.named_parameters(recurse=False), module.named_buffers(recurse=False)))
        if "qweight" in own or any(map(is_packed, own.values())):
            found += [tensor for name, tensor in own.items() if "bias" not in name]
    return found


def dequantize_to(model: nn.Module, dtype: torch.dtype) -> None:
    """Has 4-bit layers compute in `dtype`, as they do in a model that was loaded in it."""
    for module in model.modules():
        if type(weight := module._parameters.get("weight")).__name__ == "Params4bit":
            vars(module).update(compute_dtype=dtype, compute_type_is_set=True)
            if (state := vars(weight).get("quant_state")) is not None:
                state.dtype = dtype


def adapter_weights(model: nn.Module) -> list[torch.Tensor]:
    """The weights that peft keeps in float32 over a 16-bit base. Its modules_to_save follow the base."""
    layers = (one for one in model.modules() if any(kind.__name__ == "BaseTunerLayer" for kind in type(one).__mro__))
    parts = (getattr(layer, name) for layer in layers for name in getattr(layer, "adapter_layer_names", ()))
    return [weight for part in parts if isinstance(part, nn.Module) for weight in part.parameters()]
