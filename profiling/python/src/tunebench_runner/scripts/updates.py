"""A script's optimizers during the check: keeping the weights still, and holding an update against a plain one."""

from __future__ import annotations

import collections
import copy
from collections.abc import Callable
from typing import Any

import torch
from torch.optim import Optimizer

from tunebench_runner.system.device import local

_FOLLOWED_BYTES = 64 << 20
# A weight's own rounding may hide a small update, so no update counts as less than this many roundings.
_ROUNDINGS = 20


def _set_rate(group: dict[str, Any], rate: float) -> None:
    group["lr"] = group["lr"].fill_(rate) if torch.is_tensor(group["lr"]) else rate


def stop_learning(optimizer: Optimizer) -> Callable[[], None]:
    """Sets the learning rates to zero, so that each checked step starts from the same weights. Returns the undoing."""
    rates = [(group, float(group["lr"])) for group in optimizer.param_groups if group.get("lr") is not None]
    for group, _ in rates:
        _set_rate(group, 0.0)

    def undo() -> None:
        for group, rate in rates:
            _set_rate(group, rate)

    return undo


def _on_host(value: Any) -> Any:
    return local(value).detach().to("cpu", copy=True) if torch.is_tensor(value) else copy.deepcopy(value)


class UpdateCheck:
    """Repeats an update of the smaller weights with the same algorithm, one by one. Create it before the update."""

    def __init__(self, optimizer: Optimizer) -> None:
        scale, room = getattr(optimizer, "grad_scale", None), _FOLLOWED_BYTES
        self._pairs: list[tuple[torch.Tensor, torch.Tensor]] = []
        groups: list[dict[str, Any]] = []
        state = collections.defaultdict[torch.Tensor, Any](dict)
        for group in optimizer.param_groups:
            plain = {name: _on_host(value) for name, value in group.items() if name not in ("params", "param_names")}
            plain |= {name: False for name in ("foreach", "fused", "capturable") if name in group}
            groups.append(plain | {"params": []})
            for weight in sorted((one for one in group["params"] if one.grad is not None), key=torch.numel):
                if (room := room - local(weight).nbytes) < 0 and self._pairs:
                    break
                twin = _on_host(weight)
                twin.grad = _on_host(weight.grad) / (1 if scale is None else float(scale))
                state[twin] = {name: _on_host(value) for name, value in optimizer.state.get(weight, {}).items()}
                groups[-1]["params"].append(twin)
                self._pairs.append((weight, twin))
        self._reference = object.__new__(type(optimizer))
        self._reference.__setstate__({"defaults": dict(optimizer.defaults), "state": state, "param_groups": groups})

    def error(self) -> float | None:
        """Call it after the update. None if no weight has a finite one."""
        before = [twin.to(torch.float64, copy=True) for _, twin in self._pairs]
        self._reference.step()
        gap = size = 0.0
        for start, (weight, twin) in zip(before, self._pairs, strict=True):
            if twin.isfinite().all():
                rounding = _ROUNDINGS * torch.finfo(twin.dtype).eps * float(start.norm())
                gap += float((_on_host(weight).double().nan_to_num(1e9, 1e9, -1e9) - twin.double()).norm()) ** 2
                size += max(float((twin.double() - start).norm()), rounding) ** 2
        return (gap / size) ** 0.5 if size else None
