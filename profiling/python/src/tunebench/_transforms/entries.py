"""The boundaries of a module that has settings of its own. Dynamo may trace these, so they keep to plain code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch._compile import _disable_dynamo
from torch.utils._pytree import tree_leaves, tree_map_only

from tunebench._errors import UnsupportedSettingError
from tunebench._transforms.base import Target, Wrapper, device_type_of, transform
from tunebench._transforms.precision import dtype_in_force, own_autocast

# Each module that splits a graph can leave a frame before it and one after it, to be compiled for that module alone.
_FRAMES_FOR_EACH = 2


class PrecisionBoundary(Wrapper):
    """Casts what comes in to the module's dtype, sets autocast for it, and casts what goes out to the outer dtype."""

    def __init__(self, target: Target) -> None:
        """Must run before the weights are cast."""
        super().__init__(target)
        self._sets_autocast = target.asks_for("autocast")
        self._autocast = getattr(torch, target.settings.autocast) if target.settings.autocast else None
        self._dtype, self._outer_dtype = dtype_in_force(target), dtype_in_force(target.outer or target)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        tensors = [one for one in tree_leaves((args, kwargs)) if isinstance(one, torch.Tensor)]
        device = tensors[0].device.type if tensors else device_type_of(self.module)
        around = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else None
        inside = self._autocast if self._sets_autocast else around

        def cast_in(tensor: torch.Tensor) -> torch.Tensor:
            is_foreign = tensor.dtype in (self._outer_dtype, around) and tensor.dtype != inside
            return tensor.to(self._dtype) if is_foreign else tensor

        def cast_out(tensor: torch.Tensor) -> torch.Tensor:
            is_foreign = tensor.dtype in (self._dtype, inside) and tensor.dtype != around
            return tensor.to(self._outer_dtype) if is_foreign else tensor

        args, kwargs = tree_map_only(torch.Tensor, cast_in, (args, kwargs))
        with own_autocast(device, inside):
            outputs = self.inner(*args, **kwargs)
        return tree_map_only(torch.Tensor, cast_out, outputs)


@transform("modules")
def bound_precision(target: Target) -> Iterator[None]:
    differs = target.asks_for("autocast") or target.asks_for("weights")
    # A whole model needs it only to leave a script's own autocast block.
    needed = differs if target.outer else "autocast" in target.own and not target.settings.autocast
    boundary = PrecisionBoundary(target) if needed else None
    yield
    if boundary is not None:
        boundary.inner = target.module.forward
        boundary.install()


class CompileBoundary(Wrapper):
    """Keeps the compiler of an outer module, or of the script, out of this one."""

    __call__ = _disable_dynamo(Wrapper.__call__)  # the public function would import Dynamo at once


@transform("modules")
def bound_compiling(target: Target) -> Iterator[None]:
    needed = target.has_own_compiling()
    outer = target.outer.settings if needed and target.outer else None
    if outer and outer.compile and outer.fullgraph and outer.scope == "model":
        raise UnsupportedSettingError(
            f"{target.path} has compile settings of its own, which breaks the graph. Turn compile.fullgraph off."
        )
    yield
    if needed:
        CompileBoundary(target).install()
        if target.settings.recompile_limit is None:
            config: Any = torch._dynamo.config
            config.recompile_limit += _FRAMES_FOR_EACH
            config.accumulated_recompile_limit += _FRAMES_FOR_EACH
