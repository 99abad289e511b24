"""Makes the tensor that one entry of workload.inputs describes. The host has checked the entry's form."""

from __future__ import annotations

import torch

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.protocol.messages import Document

_DTYPE_SPELLINGS = {"bf16": "bfloat16", "fp16": "float16", "fp32": "float32"}


def listed_samples(workload: WorkloadSpec) -> list[list[Document]]:
    inputs = workload.inputs or []
    return inputs if all(isinstance(item, list) for item in inputs) else [inputs]


def _dtype(spec: Document, label: str, own: torch.Tensor | None) -> torch.dtype:
    if spec.get("dtype") is None:
        return torch.float32 if own is None else own.dtype
    name = str(spec["dtype"]).lower().removeprefix("torch.")
    dtype = getattr(torch, _DTYPE_SPELLINGS.get(name, name), None)
    if not isinstance(dtype, torch.dtype):
        raise KnownError("bad_input_spec", f"{label} has the unknown dtype {name}")
    return dtype


def _integers(shape: list[int], dtype: torch.dtype, low: float, high: float, label: str) -> torch.Tensor:
    least, most = (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    if low != int(low) or high != int(high) or not least <= low < high <= most + 1:
        name = str(dtype).removeprefix("torch.")
        raise KnownError("bad_input_spec", f"{label} is {name}, which has no range from {low} up to {high}")
    return torch.randint(int(low), int(high), shape).to(dtype)


def make_input(spec: Document, label: str, own: torch.Tensor | None = None) -> torch.Tensor:
    """Makes an input with torch's global generator. Fields that `spec` omits come from `own`, the input it replaces."""
    dtype, shape, low, high = _dtype(spec, label, own), spec.get("shape"), spec.get("low"), spec.get("high")
    if shape is None:
        if own is None:
            raise KnownError("bad_input_spec", f"{label} is new, and so needs a shape")
        shape = list(own.shape)
    ranged = low is not None or high is not None
    if own is not None and not ranged and shape == list(own.shape):
        return own.to(dtype)
    if not dtype.is_floating_point and not dtype.is_complex:
        # The model's own values are the only ones known to be valid indices.
        known = own is not None and own.numel() > 0 and not own.is_floating_point()
        least, most = (int(own.min()), int(own.max())) if own is not None and known else (0, 1)
        low = low if low is not None else least if high is None and least >= 0 else 0
        return _integers(shape, dtype, low, max(most, low) + 1 if high is None else high, label)
    if not ranged:
        return torch.randn(shape).to(dtype)
    low = low or 0
    high = low + 1 if high is None else high
    if not low < high:
        raise KnownError("bad_input_spec", f"{label} has no range from {low} up to {high}")
    return torch.empty(shape).uniform_(low, high).to(dtype)
