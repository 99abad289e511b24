"""Reads the samples in workload.inputs_file."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from tunebench._tree import clone_tensors, named_tensors
from tunebench_runner.loading.weights import read_pickle, read_safetensors, require_trust
from tunebench_runner.protocol.failures import KnownError, require_package

_FAILURE = "bad_inputs_file"


def _read_arrays(path: Path) -> dict[str, torch.Tensor]:
    require_package("numpy")
    import numpy

    try:
        with numpy.load(path, allow_pickle=False) as arrays:
            return {name: torch.from_numpy(arrays[name]) for name in arrays.files}
    except (ValueError, TypeError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise KnownError(_FAILURE, f"{path.name} is not from numpy.savez, or holds more than numbers") from error


def _group(tensors: dict[str, torch.Tensor]) -> list[Any]:
    """Groups tensors into samples by a numeric prefix: 0.x and 1.x make two. Otherwise all are one sample."""
    if not all(re.match(r"\d+\..", name, re.ASCII) for name in tensors):
        return [tensors]
    samples: dict[int, dict[str, torch.Tensor]] = {}
    for name, tensor in tensors.items():
        number, _, rest = name.partition(".")
        samples.setdefault(int(number), {})[rest] = tensor
    return [samples[number] for number in sorted(samples)]


def read_samples(path: Path, *, trusted: bool) -> list[Any]:
    if not path.is_file():
        raise KnownError(_FAILURE, f"{path} does not exist")
    if path.suffix == ".safetensors":
        samples = _group(read_safetensors(path, _FAILURE))
    elif path.suffix == ".npz":
        samples = _group(_read_arrays(path))
    else:
        require_trust(f"is given inputs that {path.name} keeps", trusted=trusted)
        content = read_pickle(path, _FAILURE)
        samples = content if isinstance(content, list) else [content]
    if not samples or not all(
        isinstance(one, tuple | Mapping | torch.Tensor) and named_tensors(one) for one in samples
    ):
        raise KnownError(_FAILURE, f"{path.name} holds no tensors, or no tuple, dict or list of them")
    return [clone_tensors(sample) for sample in samples]  # so that timing meets no page faults on the mapped file
