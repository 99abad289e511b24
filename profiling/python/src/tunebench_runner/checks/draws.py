"""Makes two candidates draw the same random numbers, whatever their dtypes, layouts and compilers.

Dropout cannot be replayed, since compiled and fused kernels draw other masks from the same seed, so it is turned off.
Modules stay in training mode: all else that they do there is still checked.
"""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

_DROPOUTS = (
    *(functional.dropout, functional.dropout1d, functional.dropout2d, functional.dropout3d),
    *(functional.alpha_dropout, functional.feature_alpha_dropout, torch.dropout),
)
# The position of dropout_p among each function's arguments.
_ATTENTIONS = {functional.scaled_dot_product_attention: 4, functional.multi_head_attention_forward: 10}
_LIKES = (torch.randn_like, torch.rand_like)
_FACTORIES = (torch.randn, torch.rand)
_FILLS = (torch.Tensor.normal_, torch.Tensor.uniform_, torch.Tensor.exponential_)
_NARROW = (torch.bfloat16, torch.float16)


class DeterministicRandomMode(TorchFunctionMode):
    """Makes a forward method's random draws repeatable: no dropout, and the rest in float32 in element order."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        kwargs = kwargs or {}
        if func in _DROPOUTS and args:
            return args[0]
        if func in _ATTENTIONS:
            at = _ATTENTIONS[func]
            if len(args) > at:
                return func(*args[:at], 0.0, *args[at + 1 :], **kwargs)
            return func(*args, **{**kwargs, "dropout_p": 0.0})
        if func in _FACTORIES and kwargs.get("dtype") in _NARROW:
            return func(*args, **{**kwargs, "dtype": torch.float32}).to(kwargs["dtype"])
        if (func in _LIKES or func in _FILLS) and args and args[0].dtype in (*_NARROW, torch.float32):
            wide = torch.empty(args[0].shape, dtype=torch.float32, device=args[0].device)
            if func in _FILLS:
                return args[0].copy_(func(wide, *args[1:], **kwargs))
            return func(wide, **{**kwargs, "dtype": torch.float32}).to(kwargs.get("dtype") or args[0].dtype)
        return func(*args, **kwargs)


def _rates(model: nn.Module) -> Iterator[tuple[nn.Module, str, float]]:
    """Finds the modules' dropout rate attributes, which third-party attention kernels read too."""
    for module in model.modules():
        for name, value in vars(module).items():
            named = "dropout" in name or (name == "p" and isinstance(module, nn.modules.dropout._DropoutNd))
            if named and isinstance(value, float) and 0 < value < 1 and "keep" not in name:
                yield module, name, value


@contextlib.contextmanager
def dropout_off(model: nn.Module) -> Iterator[None]:
    """Sets every dropout rate to zero, and makes compiled code use eager's random number generator."""
    from torch._inductor import config

    rates = list(_rates(model))
    strict, warns = torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    try:
        for module, name, _ in rates:
            setattr(module, name, 0.0)
        # Compiled code is guarded on this flag and not on Inductor's, so it compiles anew even if no rate has changed.
        torch._C._set_deterministic_algorithms(strict, warn_only=strict or not warns)
        with config.patch(fallback_random=True):
            yield
    finally:
        torch._C._set_deterministic_algorithms(strict, warn_only=warns)
        for module, name, rate in rates:
            setattr(module, name, rate)
