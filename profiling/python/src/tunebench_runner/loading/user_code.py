"""Imports a function of the user's, from a file or from an installed module."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from tunebench_runner.protocol.failures import KnownError


def _run_file(path: Path, name: str, failure: str) -> ModuleType:
    if not path.is_file() or path.suffix != ".py":
        raise KnownError(failure, f"{path} is not a Python file")
    return _run_once(path, path.read_bytes(), name)


@functools.cache  # a file that registers an operator or a backend cannot be run again for a second copy of the model
def _run_once(path: Path, source: bytes, name: str) -> ModuleType:
    root = path.parent
    while (root / "__init__.py").is_file() and root.name.isidentifier():  # so that it can import from its package
        name, root = f"{root.name}.{name}", root.parent
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = importlib.util.module_from_spec(spec)
    if root == path.parent:  # a package needs no __init__.py: it lies in the working folder, or else in its parent
        base = Path.cwd() if Path.cwd() in root.parents else root.parent
        module.__spec__, module.__package__ = None, ".".join(root.relative_to(base).parts)
        sys.path += [str(base), str(root.parent)]
    sys.modules[name] = module
    sys.path[:0] = dict.fromkeys([str(path.parent), str(root)])  # the first as when it is run as a script
    # Compiled here: cached bytecode would hide an edit made within the same second.
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


def _import_module(name: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # one that it imports in turn
            raise
        raise KnownError("no_module", name) from None


def import_function(location: str, function: str, *, role: str) -> Callable[..., Any]:
    """Imports `function` from `location`, an absolute path or a module's name. `role` is "model" or "loss"."""
    path, failure = Path(location), f"bad_{role}_file"
    # Not under the file's own name, which may be that of a module already imported.
    module = _run_file(path, f"tunebench_{role}", failure) if path.is_absolute() else _import_module(location)
    found: Callable[..., Any] | None = getattr(module, function, None)
    if not callable(found):
        raise KnownError(failure, f"{path.name} defines no function {function}()")
    return found
