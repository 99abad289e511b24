"""Finds the layers that a model repeats."""

from __future__ import annotations

from torch import nn


def repeated_layers(module: nn.Module) -> list[nn.Module]:
    """The members of the outermost stacks of identical blocks, such as a transformer's decoder layers."""
    children = list(module.children())
    if isinstance(module, nn.ModuleList | nn.Sequential):
        kinds = [type(child) for child in children]
        blocks = [child for child in children if kinds.count(type(child)) > 1 and any(True for _ in child.children())]
        # A list is never called, so compiling one would do nothing.
        if blocks and not any(isinstance(block, nn.ModuleList | nn.ModuleDict) for block in blocks):
            return blocks
    return [layer for child in children for layer in repeated_layers(child)]
