"""AdamW in each of its implementations."""

from __future__ import annotations

from types import MethodType
from typing import Any

import torch
from torch.optim import AdamW, Optimizer

from tunebench._errors import SettingsError

_FLAGS: dict[str, dict[str, Any]] = {
    "for_loop": {"foreach": False},
    "foreach": {"foreach": True},
    "fused": {"fused": True},
}


def make(groups: list[dict[str, Any]], kind: str | None, arguments: dict[str, Any]) -> Optimizer:
    if kind is None:
        return AdamW(groups, **arguments)
    if given := arguments.keys() & {"foreach", "fused"}:
        raise SettingsError(f"training.optimizer is {kind}, so make_optimizer cannot also take {min(given)}.")
    if kind != "compiled":
        return AdamW(groups, **arguments | _FLAGS[kind])
    rate = torch.as_tensor(arguments.pop("lr", 1e-3))  # or each new rate would compile again
    optimizer = AdamW(groups, lr=rate, **arguments)
    # A method, which is what schedulers expect to wrap.
    vars(optimizer).update(step=MethodType(torch.compile(_update), optimizer), _tunebench_compiled=True)
    return optimizer


def _update(optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
    return type(optimizer).step(optimizer, *args, **kwargs)


def kind_of(optimizer: Optimizer) -> str | None:
    """None where torch chooses, or the groups differ."""
    if getattr(optimizer, "_tunebench_compiled", False):
        return "compiled"
    for kind, flags in reversed(_FLAGS.items()):
        if all(group.get(name) is value for group in optimizer.param_groups for name, value in flags.items()):
            return kind
    return None
