"""Keeps a part of each module's output, in the order in which the modules finish, to find where two runs part."""

from __future__ import annotations

import functools

import torch
from torch import nn

from tunebench._tree import named_tensors

_MOST_VALUES = 1 << 16  # of one module


def watch(model: nn.Module) -> dict[str, torch.Tensor]:
    """The dict fills as the model runs. Call it before the model is compiled or captured."""
    outputs: dict[str, torch.Tensor] = {}

    def keep(path: str, _module: nn.Module, _inputs: object, output: object) -> None:
        floats = [tensor for tensor in named_tensors(output).values() if tensor.is_floating_point()]
        if floats:
            values = floats[0].detach().flatten()
            outputs[path] = values[:: values.numel() // _MOST_VALUES + 1].clone()

    for path, module in model.named_modules():
        if path:
            module.register_forward_hook(functools.partial(keep, path))
    return outputs
