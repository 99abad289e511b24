"""Samples: the names of their inputs, whether passed by position or by keyword, and the steps that they fill."""

from __future__ import annotations

import contextlib
import inspect
import math
from typing import Any

import torch

from tunebench._tree import as_call, named_tensors


def by_name(module: torch.nn.Module, sample: object) -> dict[str, Any]:
    args, kwargs = as_call(sample)
    with contextlib.suppress(TypeError, ValueError):  # the first call reports inputs that do not fit
        return dict(inspect.signature(module.forward).bind_partial(*args).arguments) | kwargs
    return {"args": args} | kwargs


def named_inputs(module: torch.nn.Module, sample: object) -> dict[str, torch.Tensor]:
    return named_tensors(by_name(module, sample))


def steps_in_pass(samples: int, accumulation: int) -> int:
    """The fewest steps, of `accumulation` batches each, that take every sample equally often."""
    return samples // math.gcd(samples, accumulation)
