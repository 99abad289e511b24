"""Which modules get CUDA graphs of their own, in Megatron-Core's vocabulary."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass

from torch import nn

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._graphs import cuda
from tunebench._layers import repeated_layers
from tunebench._settings.schema import Settings

# Searched for in "attribute:ClassName", in lower case. The first that matches decides.
_PARTS = {
    "norm": "norm",
    "moe": "moe",
    "mamba": "mamba|mixer",
    "attn": "attn|attention",
    "mlp": "mlp|ffn|feed_?forward",
}
_ROUTER = "router|^gate:"


@dataclass(frozen=True)
class Graphed:
    module: nn.Module
    inference: bool
    training: bool


def _label(name: str, module: nn.Module) -> str:
    return f"{name}:{type(module).__name__}".lower()


def _parts(parent: nn.Module) -> Iterator[tuple[str, nn.Module]]:
    for name, child in parent.named_children():
        part = next((part for part, pattern in _PARTS.items() if re.search(pattern, _label(name, child))), None)
        if part is None or isinstance(child, nn.ModuleList | nn.ModuleDict):
            yield from _parts(child)
        elif any(True for _ in child.parameters()):
            yield part, child
        if part == "moe":
            yield from (
                ("moe_router", one) for key, one in child.named_children() if re.search(_ROUTER, _label(key, one))
            )


def _chosen_parts(layers: list[nn.Module], wanted: tuple[str, ...]) -> list[nn.Module]:
    found = [(part, module) for layer in layers for part, module in _parts(layer)]
    present = {part for part, _ in found} - {"norm"}
    if missing := [part for part in wanted if part not in present]:
        choices = f"Choose from {', '.join(sorted(present))}, or leave" if present else "Leave"
        raise UnsupportedSettingError(
            f"cuda_graph.modules: no module of this model's layers is named like {' or '.join(missing)}. "
            f"{choices} the list empty to capture whole layers."
        )
    return [module for part, module in found if part in wanted]


def _blocks(module: nn.Module, layers: set[nn.Module]) -> list[nn.Module]:
    """The modules whose forward runs a stack of layers. A ModuleList has no forward, so its parent is taken."""
    lists = [child for child in module.children() if isinstance(child, nn.ModuleList)]
    if any(layers.intersection(parent.children()) for parent in (module, *lists)):
        return [module]
    return [block for child in module.children() for block in _blocks(child, layers)]


def check_combination(settings: Settings) -> None:
    impl = settings.graph_impl
    if impl == "full_iteration" and settings.graph_modules:
        raise SettingsError("cuda_graph.modules does not go with full_iteration, which captures all. Remove it.")
    if impl not in (None, "local") and settings.graph_scope:
        raise SettingsError(f"cuda_graph.inference_scope: {settings.graph_scope} does not go with {impl}. Remove it.")
    if impl not in (None, "full_iteration") and settings.checkpointing:
        raise SettingsError("A layer's CUDA graph keeps its activations, so it cannot go with checkpointing.")
    if {"moe", "moe_router"} <= set(settings.graph_modules):
        raise SettingsError("cuda_graph.modules has moe, which includes moe_router. Keep one of them.")


def plan(model: nn.Module, settings: Settings, layers: list[nn.Module] | None = None) -> list[Graphed]:
    """Lists the modules to capture under the local and transformer_engine impls, without changing the model."""
    impl = settings.graph_impl
    if impl not in ("local", "transformer_engine"):
        return []
    if impl == "transformer_engine" and not cuda.has_transformer_engine():
        raise UnsupportedSettingError("Transformer Engine is not installed. Install it, or use cuda_graph.impl: local.")
    if settings.compile and (settings.scope != "layer" or settings.graph_modules):
        raise UnsupportedSettingError(
            f"cuda_graph.impl: {impl} cannot capture inside compiled code. Use compile.scope: layer with whole "
            "layers, or full_iteration."
        )
    layers = layers or repeated_layers(model)
    if not layers:
        raise UnsupportedSettingError(
            f"cuda_graph.impl: {impl} needs a ModuleList or Sequential of identical blocks, and this model has none. "
            "Use full_iteration."
        )
    parts = _chosen_parts(layers, settings.graph_modules) if settings.graph_modules else layers
    by_block = settings.graph_scope == "block"
    graphed = [
        Graphed(part, inference=impl == "local" and not by_block, training=True) for part in dict.fromkeys(parts)
    ]
    blocks = _blocks(model, set(layers)) if by_block else []
    return graphed + [Graphed(block, inference=True, training=False) for block in blocks]
