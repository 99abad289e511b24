"""The entries of `modules`: which modules a pattern names, and what is in force in each.

core/model/module_tree.cpp matches patterns in the same way.
"""

from __future__ import annotations

import copy
import fnmatch
from collections.abc import Iterable
from typing import Any

from torch import nn

from tunebench._errors import SettingsError
from tunebench._settings.schema import Settings


def path_matches(pattern: list[str], path: list[str]) -> bool:
    """Each wildcard stays within one name, except that ** stands for any number of them."""
    reached = {0}  # how many names the parts so far can match
    for part in pattern:
        if part == "**":
            reached = set(range(min(reached, default=len(path) + 1), len(path) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(path) and fnmatch.fnmatchcase(path[at], part)}
    return len(path) in reached


def _callable_parts(modules: Iterable[nn.Module]) -> list[nn.Module]:
    """A list is never called, so it stands for its members."""
    found: list[nn.Module] = []
    for module in modules:
        found += _callable_parts(module.children()) if isinstance(module, nn.ModuleList | nn.ModuleDict) else [module]
    return list(dict.fromkeys(found))


def matching(model: nn.Module, pattern: str, name: str = "", *, anchored: bool = False) -> list[nn.Module]:
    """The modules whose whole path matches or, if there are none, whose path ends so. `name` starts every path."""
    named = model.named_modules(prefix=name, remove_duplicate=False)
    paths = [(path.split("."), module) for path, module in named if path]
    parts = pattern.strip().split(".")
    found = [module for path, module in paths if path_matches(parts, path)]
    if not found and not anchored:
        found = [module for path, module in paths if path_matches(["**", *parts], path)]
    return _callable_parts(found)


def changes_by_module(model: nn.Module, settings: Settings, name: str = "") -> dict[nn.Module, dict[str, Any]]:
    """Where entries overlap, the later one decides. A script's model has a name, and need not have every entry's."""
    changes: dict[nn.Module, dict[str, Any]] = {}
    for pattern, entry in settings.modules.items():
        found = matching(model, pattern, name, anchored=bool(name))
        if not found and not name:
            raise SettingsError(f'In modules, no path matches "{pattern}". `tunebench inspect` lists the modules.')
        for module in found:
            changes[module] = changes.get(module, {}) | entry
    return changes


def overlaid(settings: Settings, changes: dict[str, Any]) -> Settings:
    result = copy.copy(settings)
    vars(result).update(changes)
    return result


def variants(settings: Settings) -> list[Settings]:
    """The model's settings, and then those in force under each entry."""
    return [settings, *(overlaid(settings, entry) for entry in settings.modules.values())]


def is_set_anywhere(settings: Settings, *attributes: str) -> bool:
    return any(getattr(one, attribute) for one in variants(settings) for attribute in attributes)
