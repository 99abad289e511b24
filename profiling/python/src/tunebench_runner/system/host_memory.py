"""The host's memory: what this process holds, and what it may still take."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

# For each version of cgroups: the file with the limit, and the memory.stat key of the usage. The page cache does not
# count, as it is reclaimed on demand.
_UNIFIED = ("memory.max", "anon")
_VERSION_1 = ("memory.limit_in_bytes", "total_rss")


def _field(file: Path, key: str) -> int | None:
    with contextlib.suppress(OSError):
        if found := re.search(rf"^{key}:?\s+(\d+)( kB)?", file.read_text(), re.MULTILINE):
            return int(found[1]) * (1024 if found[2] else 1)
    return None


def resident_bytes(pid: int | str = "self") -> int:
    return _field(Path(f"/proc/{pid}/status"), "VmRSS") or 0


def peak_bytes(pid: int | str = "self") -> int:
    return _field(Path(f"/proc/{pid}/status"), "VmHWM") or resident_bytes(pid)


def forget_peak() -> None:
    with contextlib.suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _cgroup_rooms(root: Path) -> Iterator[int]:
    """The bytes left under each cgroup limit, from this process's group up: Slurm sets a job's limit on a parent."""
    for line in (root / "proc/self/cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        limit_file, used_key = _VERSION_1 if controllers else _UNIFIED
        own = Path(path.lstrip("/"))
        for group in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controllers / group
            with contextlib.suppress(OSError, ValueError):  # outside a container's view, or "max"
                yield int((folder / limit_file).read_text()) - (_field(folder / "memory.stat", used_key) or 0)


def free_bytes(root: Path = Path("/")) -> int | None:
    rooms = [_field(root / "proc/meminfo", "MemAvailable")]
    with contextlib.suppress(OSError):
        rooms += _cgroup_rooms(root)
    return min((room for room in rooms if room is not None), default=None)
