"""Adds input checks to an exported model, so that it rejects inputs on which it would give wrong results."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.jit._trace import TracerWarning


@contextlib.contextmanager
def in_packages() -> Iterator[None]:
    """Forces AOTInductor's input checks on. By default they run only if an environment variable is set at run time."""
    from torch._inductor import config
    from torch._inductor.codegen.cpp_wrapper_cpu import CppWrapperCpu

    wrapper: Any = CppWrapperCpu
    original = wrapper.generate_input_output_runtime_checks

    def always(self: Any) -> None:
        self.prefix.writeline('#define getenv(name) "1"')
        original(self)
        self.prefix.writeline("#undef getenv")

    # A dynamic axis is assumed to be 2 or more, but the code is right for 1.
    bounds = {"aot_inductor.check_lowerbound": False} if hasattr(config.aot_inductor, "check_lowerbound") else {}
    wrapper.generate_input_output_runtime_checks = always
    try:
        with config.patch(bounds):
            yield
    finally:
        wrapper.generate_input_output_runtime_checks = original


def _checked(tensor: torch.Tensor, sizes: list[int]) -> torch.Tensor:
    fits = tensor.dim() == len(sizes)
    for axis in range(min(tensor.dim(), len(sizes))):
        fits = fits and (sizes[axis] < 0 or sizes[axis] == tensor.size(axis))
    if not fits:
        raise RuntimeError(f"This model was traced for an input of shape {sizes}, and got {tensor.shape}.")
    return tensor


class _Guarded(nn.Module):
    def __init__(self, traced: nn.Module, shapes: list[list[int]]) -> None:
        super().__init__()
        self.model, self._shapes, self._check = traced, shapes, torch.jit.script(_checked)

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.model(*(self._check(one, shape) for one, shape in zip(tensors, self._shapes, strict=True)))


def trace(module: nn.Module, inputs: tuple[torch.Tensor, ...], samples: list[list[torch.Tensor]]) -> Any:
    """Traces `module`. After a TracerWarning, which may mean a frozen size, guards the axes that no sample varies."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", TracerWarning)
        traced = torch.jit.trace(module, inputs, check_trace=False)
    for one in caught:
        warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
    if not any(issubclass(one.category, TracerWarning) for one in caught):
        return traced
    shapes = [
        [sizes[0] if len(set(sizes)) == 1 else -1 for sizes in zip(*(one.shape for one in alike), strict=True)]
        for alike in zip(*samples, strict=True)
    ]
    return torch.jit.trace(_Guarded(traced, shapes).eval(), inputs, check_trace=False)
