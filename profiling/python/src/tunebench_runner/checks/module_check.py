"""Compares a candidate with the baseline module by module, so that rounding errors cannot compound.

It takes three steps, and keeps each module's output and gradient in the host's memory meanwhile:

1. The baseline's outputs are recorded.
2. Each of the candidate's outputs is compared with the baseline's, and replaced by it, in the candidate's dtype. The
   gradients that come back are recorded.
3. The baseline goes forward through those same values. Each of its gradients is compared with the candidate's, and
   replaced by it. So are its integer outputs, which flip on near ties unless both sides start from equal values.

So all the code between two modules' outputs is judged, on both sides' equal inputs and incoming gradients.
"""

from __future__ import annotations

import collections
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

from tunebench_runner.checks import taps
from tunebench_runner.checks.output_comparison import StepOutputs, drain, gradient_rows, output_rows
from tunebench_runner.checks.sketch import Sketch, distance, sketch, sketch_output
from tunebench_runner.protocol.messages import Distance

# Runs a step from the initial weights, with the listener on each module. Before each attempt, it calls the second
# argument with the loss scale.
Stepper = Callable[[taps.Listener, Callable[[float], None]], StepOutputs]

# Calls are matched in order unless another is this many times closer: checkpointing repeats, compilers reorder.
_FAR_NEARER = 4


@dataclass
class _Call:
    value: torch.Tensor
    sketch: Sketch


class _Tape:
    def __init__(self, room_bytes: float) -> None:
        self._room_bytes = room_bytes
        self._bytes = 0
        self._calls: dict[str, list[_Call]] = collections.defaultdict(list)
        self._seen: collections.Counter[str] = collections.Counter()

    def rewind(self) -> None:
        self._seen.clear()

    def clear(self) -> None:
        self._calls.clear()
        self._bytes = 0

    def record(self, name: str, tensor: torch.Tensor, made: Sketch) -> None:
        self._bytes += tensor.nbytes
        if self._bytes > self._room_bytes:
            raise MemoryError("the modules' outputs do not fit in the host's memory")
        self._calls[name].append(_Call(tensor.to("cpu", copy=True), made))

    def find(self, name: str, tensor: torch.Tensor) -> tuple[_Call, Sketch] | None:
        """Returns the recorded call that matches this tensor, and the tensor's sketch. None if no shape matches."""
        calls = self._calls.get(name, [])
        turn, self._seen[name] = self._seen[name], self._seen[name] + 1
        alike = [one for one in calls if one.value.shape == tensor.shape]
        if not alike:
            return None
        found = calls[turn % len(calls)]
        if len(calls) > 1:
            own = sketch(tensor)

            def gap(call: _Call) -> float:
                return float(distance(own, call.sketch).get("error", 1e30))

            if gap(found) > 0.1 or turn >= len(calls):
                nearest = min(alike, key=gap)
                found = nearest if _FAR_NEARER * gap(nearest) < gap(found) else found
        return (found, sketch_output(tensor, found.sketch)) if found.value.shape == tensor.shape else None


def _gain(actual: Sketch, expected: Sketch) -> float:
    """The relative error along the expected value: a scaling bias, which adds up over modules as rounding does not."""
    ours, theirs = actual.values.double(), expected.values.double()
    return float((ours - theirs).dot(theirs) / theirs.dot(theirs)) if theirs.any() else 0.0


class _Check:
    def __init__(self, room_bytes: float) -> None:
        self.rows: dict[str, Distance] = {}  # in the order in which they were met
        self._outputs, self._gradients, self._integers = (_Tape(room_bytes / 2) for _ in range(3))
        self._loss_scale = 1.0

    def begin_recording(self, _loss_scale: float) -> None:
        self._outputs.clear()

    def record(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        if not name.endswith(taps.GRADIENT):
            self._outputs.record(name, tensor, sketch_output(tensor))
        return tensor

    def begin_candidate(self, loss_scale: float) -> None:
        self._loss_scale = loss_scale
        self.rows.clear()
        self._outputs.rewind()
        self._gradients.clear()
        self._integers.clear()

    def lead_candidate(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        if name.endswith(taps.GRADIENT):
            unscaled = tensor if self._loss_scale == 1 else tensor.float() / self._loss_scale
            self._gradients.record(name, unscaled, sketch(unscaled))
            return tensor
        if (found := self._outputs.find(name, tensor)) is None:
            return tensor
        call, own = found
        if own.values.is_floating_point():
            self._note(name, own, call.sketch)
        else:
            self._integers.record(name, tensor, own)
        call.value = call.value.to(tensor.dtype)
        return call.value

    def begin_baseline(self, loss_scale: float) -> None:
        self._loss_scale = loss_scale
        for tape in (self._outputs, self._gradients, self._integers):
            tape.rewind()

    def lead_baseline(self, name: str, tensor: torch.Tensor) -> torch.Tensor:
        if name.endswith(taps.GRADIENT):
            found = self._gradients.find(name, tensor.float() / self._loss_scale if self._loss_scale != 1 else tensor)
            if found is None:
                return tensor
            self._note(name, found[0].sketch, found[1])
            return found[0].value if self._loss_scale == 1 else found[0].value.float() * self._loss_scale
        if theirs := self._integers.find(name, tensor):
            self._note(name, theirs[0].sketch, theirs[1])
        found = self._outputs.find(name, tensor)
        return tensor if found is None else found[0].value

    def _note(self, name: str, actual: Sketch, expected: Sketch) -> None:
        """Records a module's distance from the baseline. Of several calls, the worst is kept."""
        gradient = name.endswith(taps.GRADIENT)
        module = name.replace(taps.GRADIENT, "").partition("[")[0]
        row: Distance = {"path": module, "of_module": True, "gradient": gradient, **distance(actual, expected)}
        earlier = self.rows.get(name)
        repeated = not gradient and torch._C._current_graph_task_id() != -1  # under checkpointing
        gain = (_gain(actual, expected) if "finite_alike" in row and not repeated else 0) + (
            earlier["gain"] if earlier else 0
        )
        self.rows[name] = max(earlier or row, row, key=_badness) | {"gain": gain}


def _badness(row: Distance) -> Any:
    return not row["same_shape"], row.get("finite_alike") is False, row.get("error", 0)


def compare(baseline: Stepper, candidate: Stepper, room_bytes: float) -> list[Distance]:
    """Runs the three steps. Returns rows for module outputs, model outputs, and gradients from the loss backwards."""
    check = _Check(room_bytes)
    exact = drain(baseline(check.record, check.begin_recording).outputs)
    led = candidate(check.lead_candidate, check.begin_candidate)
    outputs = drain(led.outputs, exact)
    expected = baseline(check.lead_baseline, check.begin_baseline)
    integers = {path: one for path, one in drain(expected.outputs).items() if not one.values.is_floating_point()}
    modules = list(check.rows.values())
    parameters = gradient_rows(led.gradients, expected.gradients)[::-1]
    return [
        *(row for row in modules if not row["gradient"]),
        *output_rows(outputs, exact | integers),
        *(row for row in modules if row["gradient"]),
        *parameters,
    ]


def worst_of(checks: list[list[Distance]]) -> list[Distance]:
    """Merges samples or ranks: each row at its worst, with the gains of the check whose total gain is largest."""
    worst: dict[tuple[Any, ...], Distance] = {}
    gains: dict[tuple[Any, ...], float] = {}
    for rows in sorted(checks, key=lambda rows: abs(sum(row.get("gain", 0) for row in rows))):
        gains.clear()
        for row in rows:
            key = (row["path"], row.get("gradient", False), row.get("of_module", False), row["floating"])
            worst[key] = max(worst.get(key, row), row, key=_badness)
            gains[key] = gains.get(key, 0) + row.get("gain", 0)
    return [row | {"gain": gains.get(key, 0)} for key, row in worst.items()]
