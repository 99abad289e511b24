"""Finds the user's own line in a stack."""

from __future__ import annotations

import linecache
import os
import re
import sysconfig
from collections.abc import Iterable
from pathlib import Path

from tunebench_runner.protocol.messages import Location

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_OURS = str(Path(__file__).parents[2])
_LIBRARY = re.compile(r"[/\\](site|dist)-packages[/\\]")


def _is_machinery(file: str) -> bool:
    if _LIBRARY.search(file):
        return "-packages/torch/" in file
    generated = os.environ.get("TORCHINDUCTOR_CACHE_DIR") or "<"  # Inductor sets it, if the user has not
    return file.startswith(("<", _OURS, generated.rstrip("/") + "/", sysconfig.get_path("stdlib")))


def place(file: str, line: int | None) -> Location:
    return {"file": file, "line": line, "source": linecache.getline(file, line or 0).strip()}


def user_location(innermost_first: Iterable[tuple[str, int | None]]) -> Location:
    """The innermost frame outside torch, its generated code, Python's library and tunebench; empty if there is none."""
    for file, line in innermost_first:
        if not _is_machinery(file):
            return place(file, line)
    return {}


def printed_frames(text: str) -> list[tuple[str, int]]:
    """The frames of a printed stack, in the order printed."""
    return [(file, int(line)) for file, line in _FRAME.findall(text)]
