"""A script's models as a Workload, whose step repeats one recorded call of each, while the script itself is held."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer

from tunebench._settings.schema import Settings
from tunebench._transforms.base import device_type_of
from tunebench._tree import named_tensors
from tunebench_runner.loading import losses
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.system.device import Device, local
from tunebench_runner.workloads.decoding import Choices, Teacher, Watch
from tunebench_runner.workloads.placement import Named, Placement
from tunebench_runner.workloads.workload import Workload

Context = Callable[[], contextlib.AbstractContextManager[Any]]


@dataclass(frozen=True)
class RecordedCall:
    called: nn.Module  # the model, or the script's compiled wrapper of it
    inputs: tuple[Any, dict[str, Any]]
    has_gradients: bool
    autocast: torch.dtype | None  # what the script's block around the call asks for
    choices: Choices | None = None  # for a call of generate(): the tokens of the first copy of the model to make it


def _outputs_of(call: RecordedCall, args: Any, kwargs: dict[str, Any]) -> Any:
    if call.choices is None:
        return call.called(*args, **kwargs)
    model: Any = call.called
    teacher = Teacher(call.choices)
    with Watch(Device("cpu"), teacher=teacher).around(model):
        model.generate(*args, **(kwargs | ({"streamer": None} if "streamer" in kwargs else {})))
    return teacher.logits


class Models(nn.Module):
    """Holds the models by name. Its input is the arguments of each recorded call, and its output their outputs."""

    def __init__(self, models: dict[str, nn.Module], calls: dict[str, RecordedCall], around: Context) -> None:
        super().__init__()
        self._modules.update(models)  # a name may have a dot, which add_module refuses
        self._calls = calls
        self._around = around

    def forward(self, inputs: dict[str, Any]) -> dict[str, Any]:
        outputs = {}
        with self._around():
            for name, call in self._calls.items():
                autocast = torch.autocast(device_type_of(call.called), call.autocast, enabled=call.autocast is not None)
                with autocast, torch.set_grad_enabled(call.has_gradients):
                    outputs[name] = _outputs_of(call, *inputs[name])
        return outputs


class Replay(Workload):
    def __init__(
        self,
        models: dict[str, nn.Module],
        calls: dict[str, RecordedCall],
        optimizers: list[Optimizer],
        device: Device,
        around: Context = contextlib.nullcontext,
    ) -> None:
        """Unlike other workloads, it takes the models as they are: placed, configured and in the script's modes."""
        self.device = device
        self.module = Models(models, calls, around)
        self.samples = [({name: call.inputs for name, call in calls.items()},)]
        self.placement = Placement(LoadedModel(self.module, [], "custom"), device, Settings())
        self.trains = any(call.has_gradients for call in calls.values())
        self._models, self._calls, self._optimizers = models, calls, optimizers

    def with_copies(self, copies: dict[str, nn.Module], around: Context) -> Replay:
        for name, model in copies.items():
            for theirs, ours in zip(model.modules(), self._models[name].modules(), strict=False):
                theirs.training = ours.training
        calls = {name: replace(call, called=copies[name]) for name, call in self._calls.items()}
        return Replay(copies, calls, [], self.device, around)

    @contextlib.contextmanager
    def apart_from_script(self) -> Iterator[None]:
        """Puts aside the script's gradients, and the modes in which it is held."""
        gradients = {weight: weight.grad for weight in self.module.parameters()}
        self.module.zero_grad(set_to_none=True)
        try:
            with torch.inference_mode(False):
                yield
        finally:
            for weight, gradient in gradients.items():
                weight.grad = gradient

    def step(self, sample: Any) -> Any:
        self.module.zero_grad(set_to_none=True)
        outputs = self.module(*sample)
        for output in outputs.values():
            if any(one.requires_grad for one in named_tensors(output, in_objects=True).values()):
                with torch.enable_grad():
                    loss = losses.own_loss(output)
                    (losses.stand_in(output)[1] if loss is None else loss).backward()
        return outputs

    def gradients(self) -> Named:
        return ((name, local(one.grad)) for name, one in self.module.named_parameters() if one.grad is not None)

    def drop_gradients(self) -> None:
        """Leaves them: the script may still read them after its update."""

    def training_state(self) -> list[torch.Tensor]:
        states = [list(optimizer.state.values()) for optimizer in self._optimizers]
        return [*named_tensors(states).values(), *(gradient for _, gradient in self.gradients())]

    def has_diverged(self) -> bool:
        return not all(local(one).isfinite().all() for one in self.module.parameters() if one.requires_grad)


def copy_on_host(model: nn.Module) -> nn.Module:
    """A deep copy that takes no device memory."""
    copies = {
        id(one): nn.Parameter(one.detach().to("cpu", copy=True), one.requires_grad)
        for one in model.parameters()
        if type(one) is nn.Parameter
    }
    return copy.deepcopy(model, copies)
