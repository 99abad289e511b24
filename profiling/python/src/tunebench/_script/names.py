"""Names a script's model or optimizer as the script does: by the variable that holds it."""

from __future__ import annotations

import sys
import sysconfig
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torch import nn

from tunebench._script.models import unwrapped

_MAX_ATTRIBUTES = 500
_OURS = str(Path(__file__).parents[1])  # the runner's folder starts in the same way


def _is_machinery(file: str) -> bool:
    if file.startswith((f"{_OURS}/", f"{_OURS}_runner/")) or "-packages/" in file:
        return "-packages/torch/" in file or file.startswith(_OURS)
    return file.startswith(("<frozen", sysconfig.get_path("stdlib")))


def _variables() -> Iterator[tuple[str, Any]]:
    """Those of the stack's frames, innermost first, and the user's own before a library's."""
    stack = [frame for frame, _ in traceback.walk_stack(sys._getframe())]
    outside = [frame for frame in stack if not _is_machinery(frame.f_code.co_filename)]
    for frame in sorted(outside, key=lambda frame: "-packages/" in frame.f_code.co_filename):
        yield from (*frame.f_locals.items(), *frame.f_globals.items())


def _is(value: object, wanted: object) -> bool:
    return value is wanted or (issubclass(type(value), nn.Module) and unwrapped(value) is wanted)  # type: ignore[arg-type]


def _members(value: Any) -> Iterator[tuple[str, Any]]:
    if issubclass(type(value), nn.Module):
        yield from value.named_modules()
    elif not issubclass(type(value), type | type(sys)):
        try:
            yield from list(object.__getattribute__(value, "__dict__").items())[:_MAX_ATTRIBUTES]
        except (AttributeError, TypeError):
            return


def name_of(wanted: object, taken: set[str]) -> str:
    variables = [(name, value) for name, value in _variables() if not name.startswith("_")]
    direct = (name for name, value in variables if name != "self" and _is(value, wanted))
    inside = (str(key) for _, value in variables for key, member in _members(value) if key and _is(member, wanted))
    name = next(direct, None) or next(inside, None) or type(wanted).__name__
    return next(one for one in (name, *(f"{name} {n}" for n in range(2, len(taken) + 3))) if one not in taken)
