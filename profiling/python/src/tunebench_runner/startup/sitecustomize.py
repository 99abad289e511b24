"""Runs at the start of each Python that a user's command starts, since this folder is on its PYTHONPATH.

It imports nothing heavy, so the script can still set variables before it imports torch. TUNEBENCH_ON_IMPORT maps the
names of modules to the "module:function" to call once each is imported.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.machinery
import importlib.util
import json
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any


class _AfterImport:
    def __init__(self, hooks: dict[str, str]) -> None:
        self._hooks = hooks
        self._searching: set[str] = set()

    def find_spec(self, name: str, *_: Any) -> importlib.machinery.ModuleSpec | None:
        if name not in self._hooks or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.remove(name)
        loader: Any = spec and spec.loader
        if not hasattr(loader, "exec_module"):
            return spec
        execute = loader.exec_module

        def execute_and_hook(module: ModuleType) -> None:
            del loader.exec_module
            if name == "torch":  # tells whoever started the command that this file was found
                with contextlib.suppress(OSError):
                    Path(os.environ.get("TUNEBENCH_UNHOOKED", "")).unlink()
            execute(module)
            home, _, function = self._hooks[name].partition(":")
            getattr(importlib.import_module(home), function)()

        loader.exec_module = execute_and_hook
        return spec


def _install() -> None:
    here = Path(__file__).parent
    sys.path[:] = [str(here.parents[1]) if entry == str(here) else entry for entry in sys.path]
    sys.meta_path.insert(0, _AfterImport(json.loads(os.environ.get("TUNEBENCH_ON_IMPORT", "{}"))))
    # The environment may have a module of this name too, which this one has hidden.
    hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
    if hidden is not None and hidden.loader is not None and hidden.origin != __file__:
        hidden.loader.exec_module(importlib.util.module_from_spec(hidden))


_install()
