"""Follows a running script: its models' calls, its backward passes and its optimizers' updates."""

from __future__ import annotations

import collections
import contextlib
import functools
import itertools
import os
import threading
import traceback
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from tunebench._modules import is_set_anywhere
from tunebench._script.names import name_of
from tunebench._script.session import Call, Listener, Session
from tunebench._tree import clone_tensors
from tunebench_runner.checks import process_flags
from tunebench_runner.checks.sketch import Keeper
from tunebench_runner.loading.models import seed_everything
from tunebench_runner.scripts import orders, updates
from tunebench_runner.scripts.batches import FLAGS_FILE, Batches
from tunebench_runner.scripts.generating import Generations, without_early_stop
from tunebench_runner.scripts.own_settings import OwnSettings
from tunebench_runner.scripts.recording import StepRecord
from tunebench_runner.scripts.replay import RecordedCall, copy_on_host
from tunebench_runner.scripts.step_finder import Event
from tunebench_runner.scripts.stopwatch import Stopwatch
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.decoding import Teacher, Watch

# A loss scale that starts higher overflows, and so skips updates, in the very steps that are checked.
_LARGEST_FIRST_SCALE = 1024.0


class CallKind(NamedTuple):
    model: str
    has_gradients: bool
    is_training: bool


@dataclass
class Checking:
    """The state of the check, which lasts from the start of the process to its warm-up."""

    record: StepRecord | None = None
    around_call: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    has_drawn: bool = False  # whether a model's call has drawn random numbers
    untouched: dict[str, nn.Module] = field(default_factory=dict)  # copies from before a setting that cannot be undone
    flags: process_flags.Flags = field(default_factory=dict)  # as the script had them
    undo_rates: Callable[[], None] = lambda: None


class Observer(Listener):
    def __init__(self, session: Session, on_event: Callable[[Event, object], None], *, checks: bool) -> None:
        """`on_event` is called before each call of a model and after each update, and may hold the script there."""
        self.session = session
        self.watch = Stopwatch()
        self.own = OwnSettings(session)
        self.batches = Batches(orders.folder() / FLAGS_FILE, lambda: self.watch.part("data"))
        self.checking = Checking() if checks else None
        self.models = weakref.WeakValueDictionary[str, nn.Module]()
        self.optimizers = weakref.WeakValueDictionary[str, Optimizer]()
        self.calls = collections.Counter[CallKind]()  # since the start
        self.recorded: dict[str, RecordedCall] | None = {}  # one call of each model, until it is set to None
        self.update_errors: list[float | None] | None = None  # updates are checked while this is a list
        self.generations = Generations()
        self.repeats_after: int | None = None  # the script's last call of generate(), after which all are made again
        self.has_gone_backward = False
        self.device = Device("cpu")
        self.on_model: Callable[[], None] = lambda: None
        self.on_error: Callable[[BaseException], None] = lambda _: None
        self._on_event = on_event
        self._names = weakref.WeakKeyDictionary[object, str]()
        self._owner: tuple[int, int] | None = None
        self._to_repeat: list[tuple[nn.Module, Call, Any]] = []
        self._update_check: updates.UpdateCheck | None = None
        self._updates = self._calls_since_update = 0
        self._hook_backward()
        self._lower_first_loss_scale()

    def found_model(self, model: nn.Module) -> None:
        name = self._names[model] = self.session.names[model]
        self.models[name] = model
        self.own.see_model(model)
        if (
            not self.device.is_cuda
            and (weight := next((one for one in model.parameters() if one.is_cuda), None)) is not None
        ):
            with torch.cuda.device(weight.device):  # which puts the script's current device back
                self.device = Device(str(weight.device))
        settings = self.session.choices.settings
        if self.checking:
            self.checking.flags = process_flags.read(process_flags.names_in(settings)) | self.checking.flags
            if is_set_anywhere(settings, "weights", "attention_implementation"):
                with contextlib.suppress(Exception), torch.inference_mode(False):  # then modules cannot be compared
                    self.checking.untouched[name] = copy_on_host(model)
        self.on_model()

    def found_loader(self, loader: DataLoader[Any]) -> None:
        self.own.see_loader(loader)

    def found_optimizer(self, optimizer: Optimizer) -> None:
        name = self._names[optimizer] = name_of(optimizer, {*self.models, *self.optimizers})
        self.optimizers[name] = optimizer
        self.own.see_optimizer(optimizer)

    def call_model(self, model: nn.Module, called: nn.Module | None, call: Call, args: Any, kwargs: Any) -> Any:
        if not self._is_owner():
            return call(*args, **kwargs)
        name = self._names[model]
        self._on_event(Event(False, name), model)
        self.calls[CallKind(name, torch.is_grad_enabled(), model.training)] += 1
        if self.recorded is not None and called is not None:
            self._record_call(self.recorded, name, called, (args, kwargs))
        try:
            if self.checking:
                return self._checked_call(self.checking, name, call, args, kwargs)
            with self.watch.part("forward", name):
                return call(*args, **kwargs)
        except Exception as error:  # a launcher may catch it before Python's own hook does
            self.on_error(error)
            raise

    def call_generate(self, model: nn.Module, call: Call, args: Any, kwargs: Any) -> Any:
        if not self._is_owner():
            return call(*args, **kwargs)
        self.generations.models.add(self._names[model])
        if not self.session.optimizers:  # a job that trains on its samples needs them as they are
            kwargs = without_early_stop(model, kwargs)
        if self.repeats_after is not None:
            self._to_repeat.append((model, call, clone_tensors((args, kwargs))))
        outputs = self._generate(model, call, args, kwargs)
        if len(self._to_repeat) == self.repeats_after:
            for again, its_call, inputs in itertools.cycle(self._to_repeat):  # until the conductor ends the process
                self._generate(again, its_call, *clone_tensors(inputs))
        return outputs

    def before_update(self, optimizer: Optimizer, closure: Call | None) -> Call | None:
        if not self._is_owner():
            return closure
        self.watch.enter("optimizer")
        if self.checking:
            self.checking.undo_rates = updates.stop_learning(optimizer)
        if closure is None:
            self._see_gradients(optimizer)
            return None

        def watched() -> Any:  # the gradients come into being here
            with self.watch.part("other"):
                loss = closure()
            self._see_gradients(optimizer)
            return loss

        return watched

    def after_update(self, optimizer: Optimizer) -> None:
        if not self._is_owner():
            return
        self.watch.leave()
        if self._update_check is not None and self.update_errors is not None:
            self.update_errors.append(self._update_check.error())
        self._update_check = None
        self._updates, self._calls_since_update = self._updates + 1, 0
        if self.checking:
            self.checking.undo_rates()
            self._reseed()
        self._on_event(Event(True, self._names[optimizer]), optimizer)

    def _generate(self, model: nn.Module, call: Call, args: Any, kwargs: Any) -> Any:
        name = self._names[model]
        self._on_event(Event(False, name), model)
        self.calls[CallKind(name, False, model.training)] += 1
        if self.recorded is not None and name not in self.recorded:
            self._record_call(self.recorded, name, model, (args, kwargs), generates=True)
        checking = self.checking
        record = checking.record if checking else None
        teacher = Teacher(record.choices_for(name), Keeper()) if record else None
        watch = Watch(self.device, self.generations.compilations, teacher, names_ranges=self.watch.names_ranges)
        if checking:
            self._reseed()
        if record:
            record.align_inputs(name, (args, kwargs))
        try:
            with self.watch.part("forward", name), watch.around(model):
                outputs = call(*args, **kwargs)
        except Exception as error:
            self.on_error(error)
            raise
        self.generations.add(watch, (args, kwargs))
        if record and teacher:
            record.add_outputs(name, teacher.logits or outputs)
        return outputs

    def _is_owner(self) -> bool:
        """Whether this is the thread that ran the first model. A process that is forked after that is not."""
        if self._owner is None:
            self._owner = os.getpid(), threading.get_ident()
            self.watch.follow_this_thread()
        return self._owner == (os.getpid(), threading.get_ident())

    def _record_call(
        self, recorded: dict[str, RecordedCall], name: str, called: nn.Module, inputs: Any, *, generates: bool = False
    ) -> None:
        if name in recorded and recorded[name].has_gradients >= torch.is_grad_enabled():
            return
        has_gradients, asked_for = torch.is_grad_enabled() and not generates, self.session.precision.asked_for
        with contextlib.suppress(Exception), torch.inference_mode(False):  # an input may refuse to be copied
            recorded[name] = RecordedCall(
                called, clone_tensors(inputs), has_gradients, next(reversed(asked_for), None), [] if generates else None
            )

    def _reseed(self) -> None:
        """Compiled code draws other amounts of random numbers, which must not shift the script's own later draws."""
        self._calls_since_update += 1
        seed_everything(hash((self._updates, self._calls_since_update, int(os.environ.get("RANK", 0)))) % (1 << 32))

    def _checked_call(self, checking: Checking, name: str, call: Call, args: Any, kwargs: Any) -> Any:
        self._reseed()
        before = self.device.random_state() if checking.record else None
        if checking.record:
            checking.record.align_inputs(name, (args, kwargs))
        with checking.around_call():
            outputs = call(*args, **kwargs)
        if checking.record:
            checking.has_drawn |= before != self.device.random_state()
            checking.record.add_outputs(name, outputs)
        self._reseed()
        return outputs

    def _see_gradients(self, optimizer: Optimizer | None) -> None:
        if self.checking and self.checking.record:
            names = {id(one): f"{name}.{path}" for name, m in self.models.items() for path, one in m.named_parameters()}
            groups = [one["params"] for one in optimizer.param_groups] if optimizer else None
            lists = groups or [list(model.parameters()) for model in self.models.values()]
            self.checking.record.add_gradients(names, [one for weights in lists for one in weights], optimizer)
        if optimizer is not None and self.update_errors is not None:
            try:
                self._update_check = updates.UpdateCheck(optimizer)
            except Exception:  # an optimizer of the script's own may not survive being copied
                traceback.print_exc()

    def _hook_backward(self) -> None:
        backward = torch.autograd.backward

        @functools.wraps(backward)
        def watched(*args: Any, **kwargs: Any) -> None:
            if torch.compiler.is_compiling():
                return backward(*args, **kwargs)
            with self.watch.part("backward"):
                backward(*args, **kwargs)
            self.has_gone_backward = True
            if not self.session.optimizers:  # the script updates its weights by hand
                self._see_gradients(None)
            return None

        vars(torch.autograd)["backward"] = watched

    @staticmethod
    def _lower_first_loss_scale() -> None:
        kind: Any = torch.amp.GradScaler
        begin = kind._lazy_init_scale_growth_tracker

        def begin_lower(scaler: Any, device: torch.device) -> None:
            scaler._init_scale = min(scaler._init_scale, _LARGEST_FIRST_SCALE)
            begin(scaler, device)

        kind._lazy_init_scale_growth_tracker = begin_lower
