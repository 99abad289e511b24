"""Extracts the comparable values from whatever a model returns."""

from __future__ import annotations

import gc
from types import ModuleType
from typing import Any

import torch

from tunebench._tree import leaves

# The path suffix of Python integers, which an exported model cannot return.
INTEGERS = " (integers)"
_DEEPEST_SEARCH = 4
_MAX_SEARCHED = 10_000


def _is_array(leaf: object) -> bool:
    return type(leaf).__module__ == "numpy" and getattr(getattr(leaf, "dtype", None), "kind", "O") in "biufc"


def _holds_a_tensor(leaf: object, known: set[int]) -> bool:
    """Whether an opaque object, such as a closure, refers to an unknown tensor. Modules and globals are skipped."""
    layer = [leaf]
    for _ in range(_DEEPEST_SEARCH):
        layer = [one for one in layer if not isinstance(one, torch.nn.Module | type | ModuleType)]
        layer = [one for one in layer if not (isinstance(one, dict) and "__name__" in one)]
        layer = gc.get_referents(*layer)[:_MAX_SEARCHED]
        if any(type(one) is torch.Tensor and id(one) not in known for one in layer):
            return True
    return False


def comparable(outputs: Any) -> tuple[dict[str, torch.Tensor], list[str]]:
    """Tensors, arrays and numbers by their paths, and the paths of objects whose tensors are out of reach."""
    found: dict[str, torch.Tensor] = {}
    numbers: dict[str, list[float]] = {}
    in_containers = {path for path, _ in leaves(outputs)}
    everything = list(leaves(outputs, inside=()))
    known = {id(leaf) for _, leaf in everything}
    unreachable = []
    for path, leaf in everything:
        if isinstance(leaf, torch.Tensor):
            found[path or "output"] = leaf.detach().to_dense()
        elif _is_array(leaf):
            found[path or "output"] = torch.tensor(leaf.copy())
        elif isinstance(leaf, float | int):
            # An object's single numbers are its settings or its bookkeeping. A list of them is one output.
            if path in in_containers or path.endswith("]"):
                name = path.rstrip("0123456789[]") if path.endswith("]") else path
                numbers.setdefault((name or "output") + (INTEGERS if isinstance(leaf, int) else ""), []).append(leaf)
        elif _holds_a_tensor(leaf, known):
            unreachable.append(path or "output")
    for name, values in numbers.items():
        whole = name.endswith(INTEGERS)
        values = [one % 2**63 for one in values] if whole else values
        found[name] = torch.tensor(values, dtype=torch.int64 if whole else torch.float64)
    return found, unreachable


def without_padding(tensor: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    """Zeroes the values at padded positions, which nothing reads, and which differ between attention kernels."""
    for axis in (1, 2):  # a cache has its heads first
        if tensor.dim() > axis + 1 and (tensor.shape[0], tensor.shape[axis]) == mask.shape:
            shape = [size if at in (0, axis) else 1 for at, size in enumerate(tensor.shape)]
            return tensor.masked_fill((mask == 0).reshape(shape).to(tensor.device), 0)
    return tensor
