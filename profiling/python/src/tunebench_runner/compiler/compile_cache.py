"""Keeps Inductor's disk cache sound when a worker is stopped while it compiles.

The linker writes a kernel's library in place, and Inductor trusts any that exists. An empty one would fail every later
compilation of that kernel, in the user's own jobs too.
"""

from __future__ import annotations

import functools
import os
import shlex
from pathlib import Path


@functools.cache
def write_atomically() -> None:
    """Makes Inductor's C++ compiler write to a temporary name, and renames the file on success."""
    from torch._inductor import cpp_builder

    run = getattr(cpp_builder, "run_compile_cmd", None)
    if run is None:  # it is private to torch
        return

    def run_and_rename(cmd_line: str, cwd: str) -> None:
        words = shlex.split(cmd_line)
        if "-o" not in words[:-1]:
            run(cmd_line, cwd)
            return
        output = words.index("-o") + 1
        target = Path(cwd, words[output])
        words[output] += f".{os.getpid()}.partial"
        run(shlex.join(words), cwd)
        Path(cwd, words[output]).replace(target)

    cpp_builder.run_compile_cmd = run_and_rename
