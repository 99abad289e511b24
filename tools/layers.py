"""Fails if a source file includes one from a folder above its own."""

import re
import sys
from pathlib import Path

CORE = [
    f"core/{name}"
    for name in (
        *("base", "document", "model", "settings", "results", "sharding", "trace", "import", "analysis"),
        *("tuning", "targets", "search", "report", "opening"),
    )
]
UI = [
    f"ui/{name}" for name in ("base", "theme", "widgets", "charts", "state", "timeline", "machines", "pages", "shell")
]
HOST = ["profiling/collector", "profiling/host"]
# Each from the bottom up. A folder may include those before it in any of them.
STACKS = [
    [*CORE, *HOST, "app/cli"],
    [*CORE, *UI, "app/gui"],
    [*HOST, "app/gui"],
    ["profiling/collector", "profiling/native"],
]


def folder_of(path: str) -> str:
    return "/".join(path.split("/")[:2])


def main(files: list[str]) -> int:
    status = 0
    for file in files:
        own = folder_of(file)
        allowed = {below for stack in STACKS if own in stack for below in stack[: stack.index(own) + 1]}
        for included in re.findall(r'^#include "(\w+/[^"]+)"', Path(file).read_text(), re.MULTILINE):
            if folder_of(included) not in allowed:
                print(f"{file}: {included} is not below {own} in tools/layers.py.", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
