"""Checks which implementation of the optimizer runs, and that its update is correct."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.optim import Optimizer
from torch.utils._python_dispatch import TorchDispatchMode

from tunebench._settings.schema import Applied
from tunebench._transforms.optimizer import kind_of
from tunebench_runner.compiler.compile_events import CompileEvents
from tunebench_runner.system.device import local

_MAX_VALUES = 1 << 14  # checked in each parameter
_CONSTANTS = ("betas", "eps", "weight_decay", "momentum", "alpha")


class _Operators(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.names: set[str] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.names.add(func.__name__)
        return func(*args, **kwargs or {})


def _places(values: torch.Tensor) -> torch.Tensor:
    return torch.arange(0, values.numel(), values.numel() // _MAX_VALUES + 1, device=values.device)


def _excerpt(tensor: torch.Tensor) -> torch.Tensor:
    """Evenly spaced elements of a tensor, or of this rank's shard, as float64 on the CPU."""
    values = local(tensor).detach()
    return values.take(_places(values)).to("cpu", torch.float64)


def _overwrite(tensor: torch.Tensor, excerpt: torch.Tensor) -> None:
    values = local(tensor).detach()
    values.put_(_places(values), excerpt.to(values))


class OptimizerWatch:
    """Checks an optimizer's implementation and update. Create it before the first step."""

    def __init__(self, optimizer: Optimizer, events: CompileEvents) -> None:
        self._optimizer = optimizer
        self._graphs: Callable[[], int] | None = None
        if kind_of(optimizer) == "compiled":
            vars(optimizer)["step"], self._graphs = events.counted_separately(optimizer.step)

    def facts(self) -> Applied:
        """Steps once more on the last gradients, and reports the implementation and its error against float64.

        The weights that are followed are zero meanwhile, or so small an update would be lost in their rounding.
        """
        group = self._optimizer.param_groups[0]
        for parameter in group["params"]:
            if parameter.grad is not None:
                parameter.grad.nan_to_num_(0, 0, 0)  # a scaled loss may have overflowed, and its step been skipped
        followed = [one for one in group["params"] if one.grad is not None and not one.is_complex()]
        weights = [_excerpt(one) for one in followed]
        for parameter, excerpt in zip(followed, weights, strict=True):
            _overwrite(parameter, torch.zeros_like(excerpt))
        rate = float(group["lr"])
        self._set_rate(max(rate, *(torch.finfo(one.dtype).tiny for one in followed)))
        reference = self._in_float64(followed)
        kind = self._step()
        self._set_rate(rate)
        reference.step()
        expected = torch.cat(reference.param_groups[0]["params"])
        update = torch.cat([_excerpt(one) for one in followed])
        for parameter, excerpt in zip(followed, weights, strict=True):
            _overwrite(parameter, excerpt)
        finite = expected.isfinite()  # training that has diverged is reported as that
        gap, size = (update.nan_to_num(1e9, 1e9, -1e9) - expected)[finite].norm(), expected[finite].norm()
        return {"optimizer": kind, "update_error": float(gap) / (float(size) or 1.0) if finite.any() else None}

    def _in_float64(self, parameters: list[torch.Tensor]) -> Optimizer:
        """The same algorithm in float64, on excerpts of the same weights, gradients and state."""
        group = self._optimizer.param_groups[0]
        copies = [_excerpt(one) for one in parameters]
        constants = {name: group[name] for name in _CONSTANTS if name in group}
        algorithm: Any = type(self._optimizer)
        reference: Optimizer = algorithm(copies, lr=float(group["lr"]), foreach=False, **constants)
        for parameter, copy in zip(parameters, copies, strict=True):
            assert parameter.grad is not None
            copy.grad = _excerpt(parameter.grad)
            reference.state[copy] = {name: _excerpt(one) for name, one in self._optimizer.state[parameter].items()}
        return reference

    def _set_rate(self, rate: float) -> None:
        group = self._optimizer.param_groups[0]
        group["lr"] = group["lr"].fill_(rate) if torch.is_tensor(group["lr"]) else rate

    def _step(self) -> str:
        if self._graphs is not None:
            self._optimizer.step()
            return "compiled" if self._graphs() > 0 else "uncompiled"
        with _Operators() as operators:
            self._optimizer.step()
        for kind in ("fused", "foreach"):
            if any(name.startswith(f"_{kind}_") for name in operators.names):
                return kind
        return "for_loop"
