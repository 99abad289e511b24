"""Finds a script's models, optimizers and loaders as it uses them, and applies the settings to each.

`tunebench launch`, `tunebench.attach` and a measurement all go through here. A measurement adds a Listener.
"""

from __future__ import annotations

import atexit
import collections
import contextlib
import dataclasses
import functools
import inspect
import json
import os
import re
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from types import MethodType
from typing import Any

import torch
from torch import nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader, get_worker_info

from tunebench import _allocator
from tunebench._decoder import token_argument
from tunebench._errors import SettingsError
from tunebench._graphs import capture
from tunebench._modules import variants
from tunebench._script import precision
from tunebench._script.choices import Choices
from tunebench._script.compiling import OwnCompiles
from tunebench._script.loaders import configure_loader
from tunebench._script.models import as_written, configure_model, unwrapped, without_replication
from tunebench._script.names import name_of
from tunebench._script.optimizers import configure_optimizer
from tunebench._settings.reader import SettingsSource, written_values
from tunebench._transforms.compiling import uses_cuda_graphs
from tunebench._transforms.generation import Generate
from tunebench._transforms.optimizer import can_convert
from tunebench._tree import map_each_once

SETTINGS_VARIABLE = "TUNEBENCH_SETTINGS"
# The first steps, by whose end every setting must be in effect. A model that first runs later is left as it is, so that
# no setting can fail hours into a job.
_FIRST_UPDATES = 8
_FIRST_CALLS = 50
_SIGNS_OF_TRAINING = re.compile(rb"\.backward\(|\.train\(\s*(\)|resume)|\.fit\(|\boptim\b")

Call = Callable[..., Any]


class Listener:
    """Is told what the script does. `called` is the model as the script calls it, or None in a compiled function."""

    def found_model(self, model: nn.Module) -> None:
        """Comes before the model is configured."""

    def found_loader(self, loader: DataLoader[Any]) -> None:
        """Comes before the loader is configured."""

    def found_optimizer(self, optimizer: Optimizer) -> None:
        """Comes before its first update, and before it is converted."""

    def call_model(self, model: nn.Module, called: nn.Module | None, call: Call, args: Any, kwargs: Any) -> Any:
        return call(*args, **kwargs)

    def call_generate(self, model: nn.Module, call: Call, args: Any, kwargs: Any) -> Any:
        return call(*args, **kwargs)

    def before_update(self, optimizer: Optimizer, closure: Call | None) -> Call | None:
        return closure

    def after_update(self, optimizer: Optimizer) -> None:
        pass


class _Nesting(threading.local):
    depth = 0


def _with_own_outputs(call: Call, /, *args: Any, **kwargs: Any) -> Any:
    """The next replay of a compiled CUDA graph overwrites its outputs, which a script may be collecting."""
    return map_each_once(torch.clone, call(*args, **kwargs))


def seems_to_train() -> bool:
    """Whether the main script's source has a sign of training, which may then come after an evaluation."""
    with contextlib.suppress(OSError):
        return bool(_SIGNS_OF_TRAINING.search(Path(getattr(sys.modules["__main__"], "__file__", "")).read_bytes()))
    return False


class Session:
    """The hooks in one process. Creating it installs them for good."""

    def __init__(self, written: dict[str, Any]) -> None:
        self.listener = Listener()
        self.optimizers = weakref.WeakKeyDictionary[Optimizer, "Call | None"]()  # each with its step, once converted
        self.attached: dict[str, Any] = {}  # what the script itself has given to attach()
        self.names = weakref.WeakKeyDictionary[nn.Module, str]()  # of the models
        self._given = written
        self._calls = weakref.WeakKeyDictionary[nn.Module, int]()  # by model
        self._others = weakref.WeakSet[nn.Module]()  # called by the script, but no models
        self._nesting = _Nesting()
        self._counts = collections.Counter[str]()
        self._is_settled = False
        self._choose(written)
        _allocator.is_managed.set(True)  # so that malloc is the same whichever transforms apply; see _model_of
        capture.may_overflow.set(True)
        self.compiles = OwnCompiles(self)
        self.precision = precision.OwnPrecision(lambda: self.choices)
        self._hook_modules()
        self._hook_generate()
        self._hook_optimizers()
        self._hook_loaders()
        for owner, name in ((torch.jit, "script"), (torch.jit, "trace"), (torch.export, "export")):
            self._hook_exporter(owner, name)
        atexit.register(self._warn_of_unused_settings)

    def add_own(self, written: dict[str, Any]) -> None:
        """Takes settings that the script attaches itself. Those that it was launched with have precedence."""
        if self._calls:
            raise SettingsError("A model has run already. Call tunebench.attach at the top of the script.")
        self.attached |= written
        self._choose(self.attached | self._given)

    def is_inside(self) -> bool:
        return self._nesting.depth > 0

    @contextlib.contextmanager
    def inside(self) -> Iterator[None]:
        """Calls of modules and of torch.compile in this block are not the script's own top-level ones."""
        self._nesting.depth += 1
        try:
            yield
        finally:
            self._nesting.depth -= 1

    def is_trained(self, model: nn.Module) -> bool:
        updated = {id(one) for each in self.optimizers for group in each.param_groups for one in group["params"]}
        return any(id(one) in updated and one.requires_grad for one in model.parameters())

    def require_all_in_effect(self) -> None:
        self.choices.require_all_in_effect(self.names.values())

    def call_compiled(self, modules: list[nn.Module], call: Call, args: Any, kwargs: Any) -> Any:
        models = [] if self._is_nested() else [one for one in map(self._model_of, modules) if one is not None]
        return self._call_model(models[0], None, call, args, kwargs) if models else call(*args, **kwargs)

    def _choose(self, written: dict[str, Any]) -> None:
        self.choices = Choices(written)
        compiled = (dataclasses.replace(one, compile=True) for one in variants(self.choices.settings))
        self._adds_cuda_graphs = any(map(uses_cuda_graphs, compiled))
        if self.choices.turns_off("training.activation_checkpointing"):
            precision.turn_checkpointing_off()

    def _hook_modules(self) -> None:
        def on_call(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
            if torch.compiler.is_compiling():
                return module._call_impl(*args, **kwargs)
            if torch._C._is_tracing():  # as in the older ONNX exporter
                with as_written(module):
                    return module._call_impl(*args, **kwargs)
            model = None if self._is_nested() else self._model_of(module)
            if model is None:
                return module._call_impl(*args, **kwargs)
            return self._call_model(model, without_replication(module), module._call_impl, args, kwargs)

        # A module calls this attribute if it is set. A model's parts get None of their own, and so cost nothing.
        nn.Module._compiled_call_impl = on_call

    def _hook_generate(self) -> None:
        """A generate() is one call of its model, though it calls the encoder first and forward for each token."""
        seen: set[type] = set()

        def hook(owner: type) -> None:
            generate = vars(owner)["generate"]

            @functools.wraps(generate)
            def on_generate(module: Any, /, *args: Any, **kwargs: Any) -> Any:
                return self._generate(module, MethodType(generate, module), *args, **kwargs)

            setattr(owner, "generate", on_generate)  # noqa: B010

        def on_registration(module: nn.Module, _name: str, _child: object) -> None:
            for owner in () if type(module) in seen else type(module).__mro__:
                if owner not in seen and inspect.isfunction(vars(owner).get("generate")):
                    hook(owner)
                seen.add(owner)

        nn.modules.module.register_module_module_registration_hook(on_registration)

    def _generate(self, module: Any, generate: Call, /, *args: Any, **kwargs: Any) -> Any:
        is_own = not torch.compiler.is_compiling() and not self._is_nested() and isinstance(module, nn.Module)
        is_new = is_own and module not in self._calls
        model = self._model_of(module) if is_own and token_argument(module) else None
        if model is None:
            return generate(*args, **kwargs)
        if is_new and "generate" in vars(model):  # the settings have just replaced it
            generate = model.generate  # type: ignore[assignment]
        self._count_call(model)
        with self.inside():
            return self.listener.call_generate(model, generate, args, kwargs)

    def _is_nested(self) -> bool:
        in_backward = torch._C._current_graph_task_id() != -1
        return self.is_inside() or in_backward or get_worker_info() is not None

    def _model_of(self, module: nn.Module) -> nn.Module | None:
        """The model behind a module that the script calls, configured if it is new. None for a loss or the like."""
        model = unwrapped(module)
        if model in self._calls:
            return model
        if model in self._others:
            return None
        if next(model.parameters(), None) is None or self._is_part(model):
            self._others.add(model)
            vars(module).setdefault("_compiled_call_impl", None)
            return None
        self._calls[model] = 0
        self.names[model] = name_of(model, {*self.names.values()})
        if next(model.parameters()).device.type == "cpu":
            _allocator.fix_thresholds()
        self.leave_parts_unhooked(model)
        with self.inside():
            self.listener.found_model(model)
            if not self._is_settled:
                is_compiled, is_trained = self.compiles.covers(model), self.is_trained(model)
                configure_model(
                    without_replication(module),
                    self.names[model],
                    self.choices,
                    is_compiled=is_compiled,
                    is_trained=is_trained,
                )
        if isinstance(configured := vars(model).get("generate"), Generate):  # which the class's hook would be inside
            vars(model)["generate"] = functools.update_wrapper(
                functools.partial(self._generate, model, configured), configured, updated=()
            )
        return model

    def _is_part(self, module: nn.Module) -> bool:
        return any(part is module for model in self._calls for part in model.modules())

    def leave_parts_unhooked(self, model: nn.Module) -> None:
        for part in model.modules():
            if part not in self._calls:
                vars(part).setdefault("_compiled_call_impl", None)

    def _count_call(self, model: nn.Module) -> None:
        self._calls[model] += 1
        if self._calls[model] == _FIRST_CALLS and not self.optimizers:
            self._settle(may_yet_train=seems_to_train())

    def _call_model(self, model: nn.Module, called: nn.Module | None, call: Call, args: Any, kwargs: Any) -> Any:
        self._count_call(model)
        if self._adds_cuda_graphs:
            call = functools.partial(_with_own_outputs, call)
        self._nesting.depth += 1
        try:
            return self.listener.call_model(model, called, call, args, kwargs)
        finally:
            self._nesting.depth -= 1

    def _hook_optimizers(self) -> None:
        kind: Any = Optimizer
        create = kind.__init__

        @functools.wraps(create)
        def on_create(optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
            create(optimizer, *args, **kwargs)
            self.optimizers[optimizer] = None
            self._is_settled &= self._counts["updates"] > 0  # what ran so far was an evaluation
            vars(optimizer)["step"] = MethodType(self._hooked_step, optimizer)  # a method, as schedulers expect

        kind.__init__ = on_create

    @functools.cached_property
    def _hooked_step(self) -> Call:
        # The script may compile its optimizer's step, and the hooks must still run at each call.
        before, after = torch.compiler.disable(self._before_update), torch.compiler.disable(self._after_update)

        def step(optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
            update, args, kwargs = before(optimizer, args, kwargs)
            is_done = False
            try:
                result = update(optimizer, *args, **kwargs)
                is_done = True
            finally:
                after(optimizer, is_done)
            return result

        return step

    def _before_update(self, optimizer: Optimizer, args: Any, kwargs: Any) -> tuple[Call, Any, Any]:
        update = self.optimizers[optimizer] = self.optimizers.get(optimizer) or self._converted(optimizer)
        self._counts["open updates"] += 1
        if self._counts["open updates"] == 1:  # and not an optimizer that another one wraps
            closure = args[0] if args else kwargs.get("closure")
            if (watched := self.listener.before_update(optimizer, closure)) is not closure:
                args, kwargs = ((watched, *args[1:]), kwargs) if args else (args, kwargs | {"closure": watched})
        return update, args, kwargs

    def _after_update(self, optimizer: Optimizer, is_done: bool) -> None:
        self._counts["open updates"] -= 1
        if is_done and not self._counts["open updates"]:
            self._counts["updates"] += 1
            if self._counts["updates"] == _FIRST_UPDATES:
                self._settle(may_yet_train=False)
            self.listener.after_update(optimizer)

    def _converted(self, optimizer: Optimizer) -> Call:
        self.listener.found_optimizer(optimizer)
        if self._is_settled:
            return type(optimizer).step
        if any(can_convert(one, self.choices.settings.optimizer) for one in self.optimizers):
            self.choices.took_effect("training.optimizer")
        with self.inside():
            return configure_optimizer(optimizer, self.choices)

    def _hook_loaders(self) -> None:
        kind: Any = DataLoader
        iterate = kind.__iter__
        known = weakref.WeakSet[DataLoader[Any]]()
        kinds: set[type] = set()  # of the first data sets, since a script may make a new loader in each epoch

        @functools.wraps(iterate)
        def on_iterate(loader: DataLoader[Any]) -> Any:
            if loader not in known and get_worker_info() is None:
                if not self._is_settled:
                    self.listener.found_loader(loader)
                    kinds.add(type(loader.dataset))
                if type(loader.dataset) in kinds:
                    configure_loader(loader, self.choices)
            known.add(loader)
            return iterate(loader)

        kind.__iter__ = on_iterate

    def _hook_exporter(self, owner: object, name: str) -> None:
        """Lets a job export its model at its end, as it would without settings."""
        export = getattr(owner, name)

        @functools.wraps(export)
        def on_export(*args: Any, **kwargs: Any) -> Any:
            if name == "script":  # It looks up the names that a class uses in its caller's frame.
                kwargs["_frames_up"] = kwargs.get("_frames_up", 0) + 1
            with as_written(next(iter([*args, *kwargs.values()]), None)), self.inside():
                return export(*args, **kwargs)

        setattr(owner, name, on_export)

    def _settle(self, *, may_yet_train: bool) -> None:
        self._is_settled = True
        if not may_yet_train:
            self.require_all_in_effect()

    def _warn_of_unused_settings(self) -> None:
        """For a script that ends within its first steps."""
        try:
            if self._counts["updates"] < _FIRST_UPDATES and self._calls and not hasattr(sys, "last_value"):
                self.require_all_in_effect()
        except SettingsError as error:
            print(f"tunebench: {error}", file=sys.stderr)


_session: Session | None = None


def start() -> Session:
    """Starts this process's session, with the settings that `tunebench launch` has put in the environment, if any."""
    global _session
    _session = _session or Session(written_values(json.loads(os.environ.get(SETTINGS_VARIABLE, "{}"))))
    return _session


def attach(settings: SettingsSource) -> None:
    """Apply settings to the models, optimizers and DataLoaders of this script, as `tunebench launch` does.

    Call it at the top of the script. Only what the settings spell out changes, and a null or false turns the script's
    own setting off.

    Args:
        settings: the path of a YAML or JSON settings file, or the same content as a mapping.

    Raises:
        SettingsError: the settings are malformed, or a model has run already.
        UnsupportedSettingError: a setting cannot take effect. This may come from any of the script's first steps.
    """
    start().add_own(written_values(settings))
