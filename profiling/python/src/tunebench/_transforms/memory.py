"""The memory format of convolutions, and activation checkpointing."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from tunebench._errors import UnsupportedSettingError
from tunebench._layers import repeated_layers
from tunebench._transforms.base import Target, transform


def has_convolutions(model: nn.Module) -> bool:
    kinds = nn.Conv2d | nn.Conv3d | nn.ConvTranspose2d | nn.ConvTranspose3d
    return any(isinstance(module, kinds) for module in model.modules())


@transform("memory_format")
def use_channels_last(target: Target) -> Iterator[None]:
    """Converts convolution weights to channels-last. Outputs follow the weights' format, so inputs need no change."""
    model = target.module
    yield
    if not target.settings.memory_format:
        for module in filter(has_convolutions, model.modules()):
            module._apply(lambda tensor: tensor.contiguous() if tensor.dim() in (4, 5) else tensor, recurse=False)
        return
    if not has_convolutions(model):
        warnings.warn("memory_format has no effect: the model has no Conv2d or Conv3d.", stacklevel=4)
    nn.utils.convert_conv2d_weight_memory_format(model, torch.channels_last)
    nn.utils.convert_conv3d_weight_memory_format(model, torch.channels_last_3d)


def can_checkpoint(model: nn.Module) -> bool:
    return bool(getattr(model, "supports_gradient_checkpointing", False) or repeated_layers(model))


def _layers_to_checkpoint(target: Target) -> list[nn.Module]:
    """A model's repeated layers, but for those that an entry spares. An entry's module may itself be the layer."""
    layers = repeated_layers(target.module)
    if target.outer and (not layers or target.module in repeated_layers(target.whole_model())):
        layers = [target.module]
    layers = [layer for layer in layers if target.shares(layer, "checkpointing")]
    if not all(target.shares(part, "checkpointing") for layer in layers for part in layer.modules()):
        raise UnsupportedSettingError(
            "A layer is recomputed as a whole, so no part of it can go without checkpointing. Name the layer."
        )
    return layers


@transform("checkpointing")
def checkpoint_layers(target: Target) -> Iterator[None]:
    model = target.module
    if not target.settings.checkpointing:
        yield
        for module in model.modules():
            if getattr(module, "gradient_checkpointing", False) is True:
                vars(module)["gradient_checkpointing"] = False
        return
    if not target.outer and not can_checkpoint(model):
        raise UnsupportedSettingError(
            "training.activation_checkpointing needs a ModuleList or Sequential of identical blocks, and this model "
            "has none. Call torch.utils.checkpoint in it."
        )
    layers = _layers_to_checkpoint(target)
    yield
    if getattr(model, "supports_gradient_checkpointing", False):  # as the Trainer does it, by its new name or its old
        enable: Any = getattr(model, "activation_checkpointing_enable", None) or model.gradient_checkpointing_enable
        enable({"use_reentrant": False})
        return
    if any(getattr(module, "track_running_stats", False) for layer in layers for module in layer.modules()):
        warnings.warn("Under activation checkpointing, each step updates running statistics twice.", stacklevel=4)
    for layer in dict.fromkeys(layers):
        if any(kind.__name__ == "GradientCheckpointingLayer" for kind in type(layer).__mro__):  # it minds its cache
            vars(layer).update(gradient_checkpointing=True, _gradient_checkpointing_func=_recomputed)
        else:  # not a closure, so that a copy of the model calls its own weights
            layer.forward = functools.partial(_recomputed, layer.forward)


def _recomputed(forward: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Calls `checkpoint` from a frame of our own, since Dynamo does not start tracing in torch's code."""
    return checkpoint(forward, *args, use_reentrant=False, **kwargs)
