"""The cuda_graph section: a graph for each layer or part of one, or one for a whole step."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from typing import Any

import torch

from tunebench._errors import SettingsError
from tunebench._graphs import plan, step
from tunebench._graphs.module import GraphedModule, SharedPool
from tunebench._transforms.base import Target, Wrapper, transform
from tunebench._transforms.compiling import LazilyCompiled, compile_arguments, uses_cuda_graphs


@transform("graph_impl", "graph_modules")
def capture_parts(target: Target) -> Iterator[None]:
    settings = target.settings
    if settings.graph_impl and uses_cuda_graphs(settings):
        raise SettingsError("cuda_graph.impl and the compiler would both capture CUDA graphs. Keep one of them.")
    plan.check_combination(settings)
    parts = plan.plan(target.module, settings)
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
        self._graphed = GraphedModule(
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
        return self._graphed(*args, **kwargs)


@transform("graph_impl", only=("full_iteration",))
def capture_whole(target: Target) -> Iterator[None]:
    yield
    WholeGraphWrapper(target).install()
