"""What every kind of workload has: a configured model, its samples, and a step."""

from __future__ import annotations

import abc
import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, ClassVar

import torch

from tunebench._graphs import capture
from tunebench._settings.schema import Applied, Settings
from tunebench._tree import clone_tensors, named_tensors
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.loading.models import seed_everything
from tunebench_runner.loading.samples import steps_in_pass
from tunebench_runner.system.device import Device, byte_count
from tunebench_runner.workloads.placement import Named, Placement, local_state

# A few models change a parameter, such as a codebook, in forward. The smallest are saved, up to this total.
_KEPT_PARAMETER_BYTES = 32 << 20


class Workload(abc.ABC):
    """A configured model with its samples and its step. The default methods suit inference."""

    has_backward: ClassVar[bool] = False  # if true, modules are in training mode, and cannot be exported
    optimizer: torch.optim.Optimizer | None = None
    accumulation = 1
    is_padded = False
    traits: Sequence[str] = ()  # what it adds to the model's, for a search
    # The runtime sets these two.
    shared: Path  # a folder that the run's workers share
    compilations: Callable[[], int] = int  # how often Dynamo has compiled

    def __init__(
        self, model: LoadedModel, device: Device, settings: Settings, placement: type[Placement] = Placement
    ) -> None:
        self.device = device
        self.is_padded = model.workload.padding is not None
        self.module = model.module.train(self.has_backward)
        self.placement = placement(model, device, settings)
        self.samples: list[Any] = self.placement.samples
        self.stand_ins: Applied = {}  # substitutes for what only the real job has, such as its loss
        self.placement.configure(self.module)

    @abc.abstractmethod
    def step(self, sample: Any) -> Any: ...

    def call_model(self, /, *args: Any, **kwargs: Any) -> Any:
        """The least that runs all of the model's forward code."""
        return self.module(*args, **kwargs)

    def checked_step(self, sample: Any, name: str, keep: Callable[[torch.Tensor], torch.Tensor]) -> Any:
        """The step whose outputs are compared. `name` is the sample's; `keep` shrinks an output that must wait."""
        return self.step_without_update(sample)

    def step_without_update(self, sample: Any) -> Any:
        """Runs the timed step without the optimizer's update. Returns the outputs, and leaves the gradients."""
        return self.step(sample)

    def timed_step(self, sample: Any) -> dict[str, tuple[Any, Any]]:
        """Runs a step, and returns the device's start and end marks for each timed series."""
        before = self.device.mark()
        self.step(sample)
        return {"step": (before, self.device.mark())}

    def repeats_in(self, series: str) -> int:
        """How many of the things that a series times lie between its marks."""
        return 1

    def facts(self) -> Applied:
        """What the steps so far have shown."""
        return self.stand_ins

    def is_in_captured_part(self) -> bool:
        """Whether the code that is running now is what a CUDA graph would hold."""
        return True

    def traced_step(self, sample: Any) -> None:
        """Runs a step with a profiler range around each of its phases."""
        self.step(sample)

    def gradients(self) -> Named:
        return iter(())

    def drop_gradients(self) -> None:
        self.module.zero_grad(set_to_none=True)

    def training_state(self) -> list[torch.Tensor]:
        """The tensors that training keeps between steps beside the weights, on whose values no step's time depends."""
        return list(named_tensors(list(self.optimizer.state.values())).values()) if self.optimizer else []

    def loss_scale(self) -> float:
        return 1.0

    def loss_scale_overflowed(self) -> bool:
        """Whether the last step would have been skipped, and the scale lowered."""
        return False

    def trainable_bytes(self) -> int:
        """The bytes of trainable weights on this device. Gradients take as much again."""
        return 0

    def optimizer_bytes(self) -> int:
        """About how much the optimizer will keep on this device."""
        return 0

    def has_diverged(self) -> bool:
        """Whether steps have left NaN or infinity in the weights, which a check from restored weights cannot see."""
        return False

    def steps_in_pass(self) -> int:
        return steps_in_pass(len(self.samples), self.accumulation)

    def fresh_step(self, index: int) -> Any:
        """What a pass's step of this number takes."""
        return self.fresh_sample(index)

    def repeated(self, sample: Any) -> Any:
        """What a step takes to show in one sample all that it does."""
        return sample

    def fresh_sample(self, index: int) -> Any:
        """A copy of a sample, since models may change their inputs in place."""
        return clone_tensors(self.samples[index % len(self.samples)])

    def state(self) -> dict[str, torch.Tensor]:
        return local_state(self.module)

    def remember_state(self) -> dict[str, torch.Tensor]:
        """Copies the buffers and small parameters, which a step without an update may change, for reset()."""
        state, buffers = self.state(), {name for name, _ in self.module.named_buffers()}
        weights = sorted(state.keys() - buffers, key=lambda name: (byte_count(state[name]), name))
        totals = itertools.accumulate(byte_count(state[name]) for name in weights)
        kept = buffers | {name for name, total in zip(weights, totals, strict=True) if total <= _KEPT_PARAMETER_BYTES}
        return {name: tensor.detach().to("cpu", copy=True) for name, tensor in state.items() if name in kept}

    def reset(self, remembered: dict[str, torch.Tensor]) -> None:
        """Restores the remembered state, and reseeds the random number generators."""
        with torch.no_grad():
            for name, tensor in self.state().items():
                if name in remembered and remembered[name].shape == tensor.shape:
                    tensor.copy_(remembered[name])
        seed_everything()

    @contextlib.contextmanager
    def uncaptured(self) -> Iterator[None]:
        token = capture.suspended.set(True)
        try:
            yield
        finally:
            capture.suspended.reset(token)

    @contextlib.contextmanager
    def eager(self) -> Iterator[None]:
        """Steps are neither compiled nor captured."""
        with self.uncaptured(), torch.compiler.set_stance("force_eager"):
            yield

    def release_graphs(self) -> None:
        for holder in capture.holders:
            holder.release()
