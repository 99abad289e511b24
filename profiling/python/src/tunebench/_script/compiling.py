"""The script's own calls of torch.compile: noted, and changed as far as the settings spell out."""

from __future__ import annotations

import functools
import inspect
import weakref
from collections.abc import Callable
from typing import Any, Protocol

import torch
from torch import nn

from tunebench._script.choices import Choices
from tunebench._script.models import COMPILE_ARGUMENTS, unwrapped
from tunebench._script.precision import hide_hooks_from_dynamo
from tunebench._transforms.compiling import compile_arguments


class Host(Protocol):
    choices: Choices

    def is_inside(self) -> bool: ...

    def call_compiled(self, modules: list[nn.Module], call: Callable[..., Any], args: Any, kwargs: Any) -> Any: ...


def _modules_used(function: Callable[..., Any], arguments: list[Any]) -> list[nn.Module]:
    """The modules with parameters that a function is bound to, is given, or names. Hooks cannot see into its calls."""
    owner = getattr(function, "__self__", None)
    reachable = [owner, *arguments]
    if not isinstance(owner, nn.Module) and (inspect.isfunction(function) or inspect.ismethod(function)):
        names = inspect.getclosurevars(function)
        reachable += [*names.nonlocals.values(), *names.globals.values()]
        reachable += [getattr(owner, "__dict__", {}).get(name) for name in function.__code__.co_names]
    return [one for one in reachable if isinstance(one, nn.Module) and next(one.parameters(), None) is not None]


class OwnCompiles:
    """Takes the place of torch.compile."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._original: Callable[..., Any] = torch.compile
        self._compiled = weakref.WeakSet[nn.Module]()
        self.arguments: dict[str, Any] | None = None  # of the script's first call for a model

        @functools.wraps(self._original)
        def compile(model: Any = None, **arguments: Any) -> Any:
            if torch.compiler.is_compiling():
                return self._original(model, **arguments)
            hide_hooks_from_dynamo()  # only now, as a script that compiles nothing need not import it
            if host.is_inside() or arguments.get("disable"):
                return self._original(model, **arguments)
            if model is None:
                return functools.partial(compile, **arguments)
            if isinstance(model, nn.Module):
                return self._for_module(model, arguments)
            is_torchs = str(getattr(model, "__module__", "")).startswith("torch.") and not inspect.ismethod(model)
            if is_torchs or inspect.isclass(model):
                return self._original(model, **arguments)
            return self._for_function(model, arguments)

        vars(torch)["compile"] = compile

    def covers(self, model: nn.Module) -> bool:
        """Whether the script compiles this model, or parts of it."""
        return any(part in self._compiled for part in model.modules())

    def _note(self, modules: list[nn.Module], arguments: dict[str, Any]) -> dict[str, Any] | None:
        """Records a call, and returns the arguments to make it with; None if it is not to compile."""
        self._compiled.update(map(unwrapped, modules))
        self.arguments = arguments if self.arguments is None else self.arguments
        choices = self._host.choices
        if choices.turns_off("compile.enabled") or choices.settings.scope == "layer":
            return None
        spelled = {name for name, key in COMPILE_ARGUMENTS.items() if choices.spells(key)}
        spelled |= {"mode", "options"} if spelled & {"mode", "options"} else set()  # torch takes only one of the two
        ours = {name: value for name, value in compile_arguments(choices.settings).items() if name in spelled}
        return {name: value for name, value in arguments.items() if name not in spelled} | ours

    def _for_module(self, module: nn.Module, arguments: dict[str, Any]) -> Any:
        chosen = self._note([module], arguments)
        wrapper = self._original(module, **(arguments if chosen is None else chosen))
        if chosen is None:  # the wrapper stays, since its name is in the keys of the script's checkpoints
            vars(wrapper)["forward"] = module.__call__
        return wrapper

    def _for_function(self, function: Callable[..., Any], arguments: dict[str, Any]) -> Callable[..., Any]:
        as_written = self._original(function, **arguments)
        chosen: Callable[..., Any] | None = None
        used: list[weakref.ref[nn.Module]] = []

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            nonlocal chosen
            if torch.compiler.is_compiling():
                return function(*args, **kwargs)
            if chosen is None:  # only now do its globals and arguments show whether it runs a model
                modules = _modules_used(function, [*args, *kwargs.values()])
                used.extend(map(weakref.ref, modules))
                changed = self._note(modules, arguments) if modules else arguments
                chosen = as_written if changed == arguments else function
                chosen = self._original(function, **changed) if changed not in (None, arguments) else chosen
            return self._host.call_compiled([one for ref in used if (one := ref()) is not None], chosen, args, kwargs)

        return call
