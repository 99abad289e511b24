"""Fails if a source file includes or imports one from a folder above its own, or if Python modules form a cycle."""

from __future__ import annotations

import ast
import graphlib
import re
import sys
from pathlib import Path

PYTHON = "profiling/python/src"


def under(parent: str, names: str) -> list[str]:
    return [f"{parent}/{name}" for name in names.split()]


CORE = [
    *under("core", "base document findings model hardware settings/schema settings/sections backends"),
    *under("core", "settings/rules settings/study results sharding trace/nvtx trace/store trace/import tables"),
    "core/trace/analysis",
    *under("core/measure", "facts findings verdict schedule"),
    *under("core", "machines targets search report workflows"),
]
UI = under("ui", "base theme widgets charts state timeline machines pages shell")
HOST = ["profiling/collector", *under("profiling/host", "process protocol local ssh slurm"), "profiling/host"]
PACKAGE = [f"{PYTHON}/tunebench"]
RUNNER = under(
    f"{PYTHON}/tunebench_runner",
    "startup remote_end.py protocol system compiler loading workloads checks profiling runtimes probe.py calls.py "
    "distributed scripts process build_native.py self_test",
)
# Each from the bottom up. A folder may use those before it in any of them.
STACKS = [
    [*CORE, *HOST, "app/cli"],
    [*CORE, *UI, "app/gui"],
    [*HOST, "app/gui"],
    ["core/trace/nvtx", "profiling/collector", "profiling/native"],
    [*PACKAGE, *RUNNER],
]


def layer_of(path: str) -> str:
    """The longest that holds it; or else the path itself, which may then use nothing."""
    holders = [layer for stack in STACKS for layer in stack if f"{path}/".startswith(f"{layer}/")]
    return max(holders, key=len, default=path)


def imported_by(file: str) -> list[str]:
    """The files of our own modules, wherever in the source the import stands."""
    modules: list[list[str]] = []
    for node in ast.walk(ast.parse(Path(file).read_text())):
        if isinstance(node, ast.Import):
            modules += [[alias.name] for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            modules += [[f"{node.module}.{alias.name}", str(node.module)] for alias in node.names]
    found = []
    for names in modules:
        files = [f"{PYTHON}/{name.replace('.', '/')}{end}" for name in names for end in (".py", "/__init__.py")]
        found += [one for one in files if Path(one).is_file()][:1]
    return found


def included_by(file: str) -> list[str]:
    return re.findall(r'^#include "(\w+/[^"]+)"', Path(file).read_text(), re.MULTILINE)


def main(files: list[str]) -> int:
    uses = {file: imported_by(file) if file.endswith(".py") else included_by(file) for file in files}
    faults = []
    for file, used in uses.items():
        own = layer_of(file)
        allowed = {below for stack in STACKS if own in stack for below in stack[: stack.index(own) + 1]}
        faults += [
            f"{file}: {one} is not below {own} in tools/layers.py." for one in used if layer_of(one) not in allowed
        ]
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        faults.append("These form a cycle: " + " <- ".join(error.args[1]))
    print(*faults, sep="\n", end="\n" * bool(faults), file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
