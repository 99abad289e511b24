"""What a transform is, and the wrapper with which one changes a module's calls."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from tunebench._allocator import pin_malloc_settings
from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._settings.schema import Settings


@dataclass(frozen=True)
class Target:
    """A module, which may be the whole model, and the settings that are chosen for it."""

    module: nn.Module
    settings: Settings
    example_inputs: Any = None
    is_trained: bool = False  # known only of a script's models


@dataclass(frozen=True)
class Transform:
    """Applies some settings, as a generator: it validates up to its one `yield`, and makes its changes after it."""

    phases: Callable[[Target], Iterator[None]]
    attributes: tuple[str, ...]  # it runs if one of these settings is not at its default
    only: tuple[str, ...]  # and, if there are any, has one of these values

    def is_asked_for(self, settings: Settings) -> bool:
        changed = [value for name in self.attributes if (value := getattr(settings, name)) != getattr(Settings(), name)]
        return any(not self.only or str(value).lower().replace("-", "_") in self.only for value in changed)


def transform(*attributes: str, only: tuple[str, ...] = ()) -> Callable[[Callable[..., Any]], Transform]:
    return lambda phases: Transform(phases, attributes, only)


def run_transforms(transforms: Iterable[Transform], targets: list[Target]) -> None:
    """Runs every transform's validation before any change, so that a rejected setting leaves the model untouched."""
    for target in targets:
        require_unconfigured(target.module)
    if torch.cuda.device_count() == 0:  # otherwise the model may yet move to a GPU, and its first call finds out
        pin_malloc_settings()
    begun = [one.phases(target) for one in transforms for target in targets if one.is_asked_for(target.settings)]
    for phases in begun + begun:
        next(phases, None)


def require_unconfigured(module: nn.Module) -> None:
    if getattr(module.forward, "is_configured", False):
        raise SettingsError("Settings were already applied to this model. Start from a fresh one.")


def device_type_of(module: nn.Module) -> str:
    tensor: torch.Tensor | None = next(module.parameters(), None)
    tensor = next(module.buffers(), None) if tensor is None else tensor
    return "cpu" if tensor is None else tensor.device.type


def refuse_data_parallel() -> None:
    """Rejects nn.DataParallel, whose replicas would share the wrapper and so the first device's weights."""
    raise UnsupportedSettingError("A configured model cannot run under nn.DataParallel. Use DistributedDataParallel.")


class Wrapper:
    """Replaces a module's forward. It is an object, not a closure, so that a copied model uses its own weights."""

    is_configured = True
    _was_called = False

    def __init__(self, target: Target) -> None:
        self.module, self.settings, self.inner = target.module, target.settings, target.module.forward

    def install(self) -> None:
        vars(self.module).update(forward=self, _replicate_for_data_parallel=refuse_data_parallel)

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        return self.inner(*args, **kwargs)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if not torch.compiler.is_compiling() and not self._was_called:
            self._was_called = True
            if device_type_of(self.module) == "cpu":
                pin_malloc_settings()
        return self.run(*args, **kwargs)

    @property
    def __signature__(self) -> inspect.Signature:
        """The wrapped forward's signature, which trainers read to decide which dataset columns to pass."""
        return inspect.signature(self.inner)

    def __getattr__(self, name: str) -> Any:
        if name in ("__code__", "__name__"):  # torch.export takes forward for a function
            return getattr(self.inner, name)
        if name == "__wrapped__":  # Accelerate follows it back to the model's own forward
            return self.inner
        raise AttributeError(name)
