"""Lets a script save and convert tensors whose dtype or layout a setting has changed. Each would otherwise raise."""

from __future__ import annotations

import contextlib
import functools
import importlib
from typing import Any

import torch


@functools.cache
def let_numpy_take_bfloat16() -> None:
    kind: Any = torch.Tensor
    to_numpy = kind.numpy

    def numpy(tensor: torch.Tensor, **options: Any) -> Any:
        return to_numpy(tensor.float() if tensor.dtype == torch.bfloat16 else tensor, **options)

    kind.numpy = numpy


@functools.cache
def let_safetensors_take_channels_last() -> None:
    """Copies in `state_dict()` would not do: code that averages weights writes through it."""

    def with_contiguous(flatten: Any) -> Any:
        def call(tensors: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
            packed = {name: one.contiguous() for name, one in tensors.items() if getattr(one, "ndim", 0) in (4, 5)}
            return flatten({**tensors, **packed}, *args, **kwargs)

        return call

    with contextlib.suppress(ImportError):
        names = vars(importlib.import_module("safetensors.torch"))
        # The script holds `save_file` by name already. It calls one of these, by the version.
        names.update({name: with_contiguous(names[name]) for name in ("_flatten", "_flatten_as_ptr") if name in names})
