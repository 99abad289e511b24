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
from tunebench._modules import changes_by_module, overlaid
from tunebench._settings.schema import Settings

_COMPILE_ATTRIBUTES = ("compile", "backend", "mode", "fullgraph", "dynamic", "options", "scope")


@dataclass(frozen=True)
class Target:
    """A whole model, or a module that an entry of `modules` matches, and the settings that are in force for it."""

    module: nn.Module
    settings: Settings
    example_inputs: Any = None
    is_trained: bool = False  # known only of a script's models
    path: str = ""  # for a script's model, its name
    outer: Any = None  # the Target around it; None for a whole model
    own: tuple[str, ...] = ()  # the attributes that its entries spell out
    in_force: Any = None  # the Settings of each module of the model, if it has entries

    def asks_for(self, attribute: str) -> bool:
        """Whether this setting begins here: for an entry, even a default does, as it turns the outer value off."""
        value, default = getattr(self.settings, attribute), getattr(Settings(), attribute)
        if attribute == "modules":
            return bool(self.own)
        if attribute == "compile" and self.has_own_compiling():
            return True
        if attribute not in self.own:
            return self.outer is None and value != default
        return self.outer is None or value == default or value != getattr(self.outer.settings, attribute)

    def has_own_compiling(self) -> bool:
        spelled = [name for name in _COMPILE_ATTRIBUTES if name in self.own]
        if self.outer is None or not self.settings.compile:
            return "compile" in spelled
        return any(getattr(self.settings, name) != getattr(self.outer.settings, name) for name in spelled)

    def shares(self, module: nn.Module, *attributes: str) -> bool:
        """Whether these settings of this target's are in force in another module of the model."""
        theirs = self.in_force[module] if self.in_force else self.settings
        return all(getattr(theirs, name) == getattr(self.settings, name) for name in attributes)

    def whole_model(self) -> nn.Module:
        return self.outer.whole_model() if self.outer else self.module


@dataclass(frozen=True)
class Transform:
    """Applies some settings, as a generator: it validates up to its one `yield`, and makes its changes after it."""

    phases: Callable[[Target], Iterator[None]]
    attributes: tuple[str, ...]  # it runs if the target asks for one of these settings
    only: tuple[str, ...]  # and, if there are any, has one of these values

    def is_asked_for(self, target: Target) -> bool:
        asked = [getattr(target.settings, name) for name in self.attributes if target.asks_for(name)]
        return any(not self.only or str(value).lower().replace("-", "_") in self.only for value in asked)


def transform(*attributes: str, only: tuple[str, ...] = ()) -> Callable[[Callable[..., Any]], Transform]:
    return lambda phases: Transform(phases, attributes, only)


def _with_entries(whole: Target) -> list[Target]:
    """The model and each module that has an entry, outer ones first."""
    changes = changes_by_module(whole.module, whole.settings, whole.path)
    if not changes:
        return [whole]
    in_force: dict[nn.Module, Settings] = {}
    targets = []

    def visit(module: nn.Module, path: str, target: Target | None) -> None:
        if module in in_force:  # it is shared, and its first path decides
            return
        if target is None or module in changes:
            own = changes.get(module, {})
            settings = overlaid((target or whole).settings, own)
            inputs = None if target else whole.example_inputs
            target = Target(module, settings, inputs, whole.is_trained, path, target, tuple(own), in_force)
            targets.append(target)
        in_force[module] = target.settings
        for name, child in module.named_children():
            visit(child, f"{path}.{name}" if path else name, target)

    visit(whole.module, whole.path, None)
    return targets


def run_transforms(transforms: Iterable[Transform], model: Target) -> None:
    """Runs every transform's validation before any change, so that a rejected setting leaves the model untouched."""
    targets = _with_entries(model)
    for target in targets:
        require_unconfigured(target.module)
    if torch.cuda.device_count() == 0:  # otherwise the model may yet move to a GPU, and its first call finds out
        pin_malloc_settings()
    begun = [one.phases(target) for one in transforms for target in targets if one.is_asked_for(target)]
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
