"""Freezes the parameters that workload.frozen and workload.frozen_parts name."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Sequence

from torch import nn

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.protocol.failures import KnownError

# By the names in a module's path. The first that fits decides, since a projector may lie inside its tower.
_PARTS = {
    "projector": re.compile(r"(^|\.)(\w*projector|connector|merger\w*|\w*_merger_list|embed_(vision|audio))(\.|$)"),
    "vision": re.compile(r"(^|\.)(vision_\w+|visual|image_(encoder|tower))(\.|$)"),
    "audio": re.compile(r"(^|\.)(audio|speech)_(tower|model|encoder)(\.|$)"),
}


def _part_of_each(model: nn.Module) -> dict[str, str | None]:
    """Each module's part, by its path. Only beside another part is the rest the language model."""
    paths = [path for path, _ in model.named_modules(remove_duplicate=False)]
    parts = {path: next((part for part, names in _PARTS.items() if names.search(path)), None) for path in paths}
    rest = "language" if any(parts.values()) else None
    return {path: part or rest for path, part in parts.items()}


def modules_of_parts(model: nn.Module, parts: Sequence[str]) -> list[str]:
    """The paths of the modules in the given towers, projector or language model."""
    return [path for path, part in _part_of_each(model).items() if path and part in parts]


def _in_parts(model: nn.Module, parts: Sequence[str]) -> set[nn.Parameter]:
    modules = [model.get_submodule(path) for path in modules_of_parts(model, parts)]
    modules += [one for one in model.modules() if "embeddings" in parts and isinstance(one, nn.Embedding)]
    return {weight for module in modules for weight in module.parameters(recurse=False)}


def _matching(model: nn.Module, pattern: str) -> set[nn.Parameter]:
    """The parameters in whose path the pattern matches whole names: layers.1 is not in layers.10."""
    matches = re.compile(fnmatch.translate(f"*.{pattern.strip('.')}.*")).match
    named = list(model.named_parameters(remove_duplicate=False))
    found = {one for name, one in named if matches(f".{name}.") or matches(f".{name.replace('.base_layer', '')}.")}
    if not found:
        example = f". One parameter is {named[len(named) // 2][0]}" if named else ""
        raise KnownError("nothing_to_freeze", f"{pattern} matches nothing{example}")
    return found


def freeze(model: nn.Module, workload: WorkloadSpec, *, has_adapter: bool) -> None:
    """With an adapter the parts are frozen already, and what peft trains of them was asked for by name."""
    patterns = workload.frozen or ()
    if not patterns and not workload.frozen_parts:
        return
    chosen = set() if has_adapter else _in_parts(model, workload.frozen_parts)
    chosen = chosen.union(*(_matching(model, one) for one in patterns if not one.startswith("!")))
    for weight in chosen.difference(*(_matching(model, one[1:]) for one in patterns if one.startswith("!"))):
        weight.requires_grad_(False)
    if not any(weight.requires_grad for weight in model.parameters()):
        raise KnownError("all_frozen", "")
