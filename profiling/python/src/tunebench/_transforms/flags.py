"""Sets process-wide torch flags by their dotted names."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from typing import Any

import torch

from tunebench._errors import SettingsError
from tunebench._transforms.base import Target, transform

_PLAIN = (bool, int, float, str, list, tuple, set, dict, type(None))


def find_flag(name: str, value: object) -> tuple[object, str]:
    """Resolves a dotted flag name to its owner and attribute. Raises if it is unknown or `value` has the wrong type."""
    *parents, leaf = name.split(".")
    if parents[:1] != ["torch"] or not ("config" in parents or parents[1:2] == ["backends"]):
        raise SettingsError(f"torch_config: {name} must be under torch.backends or a torch config module.")
    owner: Any = torch
    try:
        for depth, part in enumerate(parents[1:], start=2):
            if part.startswith("__") or leaf.startswith("__"):
                raise AttributeError(part)
            owner = getattr(owner, part, None) or importlib.import_module(".".join(parents[:depth]))
        current = getattr(owner, leaf)
    except (AttributeError, ImportError):
        raise SettingsError(f"torch_config: torch {torch.__version__} has no {name}. Check the spelling.") from None
    if not isinstance(current, _PLAIN):
        raise SettingsError(f"torch_config: {name} is not a flag.")
    # torch stores anything, and the text "false" would count as true.
    if isinstance(current, bool) and isinstance(value, str):
        raise SettingsError(f"torch_config: {name} takes true or false, not the text {value!r}.")
    if isinstance(current, str) and isinstance(value, bool):
        raise SettingsError(f"torch_config: {name} takes text. Put words such as on and off in quotes.")
    return owner, leaf


@transform("torch_config")
def set_flags(target: Target) -> Iterator[None]:
    flags = [(*find_flag(name, value), value) for name, value in target.settings.torch_config.items()]
    yield
    for owner, attribute, value in flags:
        setattr(owner, attribute, value)


@transform("tf32")
def set_tf32(target: Target) -> Iterator[None]:
    yield
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = bool(target.settings.tf32)
