"""One module for each backend from a third-party package. Each has a C++ counterpart in core/backends.

A module has `PACKAGES`, the optional modules that it needs; its transforms; and, if it can tell after the first steps
whether it took effect, `facts(settings)`.
"""

from __future__ import annotations

import importlib
import pkgutil
from types import ModuleType

from tunebench._settings.schema import Applied, Settings


def _modules() -> list[ModuleType]:
    return [importlib.import_module(f"{__name__}.{one.name}") for one in pkgutil.iter_modules(__path__)]


def optional_packages() -> list[str]:
    return sorted(package for module in _modules() for package in module.PACKAGES)


def backend_facts(settings: Settings) -> Applied:
    found: Applied = {}
    for own in (module.facts(settings) for module in _modules() if hasattr(module, "facts")):
        versions = found.get("versions", {}) | own.pop("versions", {})
        found.update(own | ({"versions": versions} if versions else {}))
    return found
