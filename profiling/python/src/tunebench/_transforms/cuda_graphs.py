"""The cuda_graph section: a graph for each layer or part of one, or one for a whole step."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import torch

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._graphs import plan, step
from tunebench._graphs.decoding import GraphedDecoding
from tunebench._graphs.module import GraphedModule, SharedPool
from tunebench._layers import repeated_layers
from tunebench._transforms.base import Target, Wrapper, transform
from tunebench._transforms.compiling import LazilyCompiled, compile_arguments, uses_cuda_graphs
from tunebench._transforms.generation import Generate

_GRAPH_SETTINGS = ("graph_impl", "graph_modules", "graph_scope", "graph_warm_ups")


def _parts_of(target: Target) -> list[plan.Graphed]:
    """The modules that get graphs of their own, but for those that an entry decides for."""
    settings, outer = target.settings, target.outer
    if outer and outer.settings.graph_impl == "full_iteration":
        raise UnsupportedSettingError(f"A full_iteration graph holds {target.path} too. Remove its cuda_graph section.")
    if outer and settings.graph_impl and outer.settings.compile and not target.has_own_compiling():
        raise UnsupportedSettingError(
            f"{target.path} cannot be captured inside compiled code. Turn compiling off for it."
        )
    is_layer = outer and (not repeated_layers(target.module) or target.module in repeated_layers(target.whole_model()))
    if is_layer and settings.graph_impl in ("local", "transformer_engine") and not settings.graph_modules:
        parts = [plan.Graphed(target.module, inference=settings.graph_impl == "local", training=True)]
    else:
        parts = plan.plan(target.module, settings, [target.module] if is_layer else None)
    parts = [part for part in parts if target.shares(part.module, *_GRAPH_SETTINGS)]
    if not all(target.shares(one, *_GRAPH_SETTINGS) for part in parts for one in part.module.modules()):
        raise UnsupportedSettingError("A layer is captured as a whole, so no part of it can differ. Name the layer.")
    return parts


@transform("graph_impl", "graph_modules", "graph_scope", "graph_warm_ups")
def capture_parts(target: Target) -> Iterator[None]:
    settings = target.settings
    if settings.graph_impl and uses_cuda_graphs(settings):
        raise SettingsError("cuda_graph.impl and the compiler would both capture CUDA graphs. Keep one of them.")
    plan.check_combination(settings)
    parts = _parts_of(target)
    yield
    pool = SharedPool()
    for part in parts:
        plain = part.module.forward
        if settings.compile and part.training:  # a layer is compiled inside its graph
            plain = LazilyCompiled(plain, compile_arguments(settings))
        part.module.forward = GraphedModule(
            part.module, plain, settings, pool, inference=part.inference, training=part.training
        )
    if parts:
        Wrapper(target).install()


class WholeGraphWrapper(Wrapper):
    """Replays inference from one graph. In training it defers to GraphedStep, which captures the backward pass too."""

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.graphed = GraphedModule(
            self.module, self.inner, self.settings, SharedPool(), inference=True, training=False
        )
        step.models.add(self.module)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        step.models.add(self.module)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        if step.is_capturing():
            return self.inner(*args, **kwargs)
        if torch.is_grad_enabled():
            warnings.warn("full_iteration takes effect only under no_grad or in tunebench.wrap_step.", stacklevel=3)
        return self.graphed(*args, **kwargs)


@transform("graph_impl", only=("full_iteration",))
def capture_whole(target: Target) -> Iterator[None]:
    yield
    WholeGraphWrapper(target).install()


@transform("graph_impl", only=("full_iteration",))
def capture_decoding(target: Target) -> Iterator[None]:
    yield
    if isinstance(generate := vars(target.module).get("generate"), Generate):
        decoding = generate.decoding
        decoding.step = GraphedDecoding(decoding.module, decoding.step, target.settings.graph_warm_ups)
