"""The calls that a conductor can make to an agent. A generator among them lets the script take a step at each yield."""

from __future__ import annotations

import contextlib
import copy
import dataclasses
import os
import time
import traceback
from collections.abc import Callable, Generator, Iterator
from pathlib import Path
from typing import TypeAlias, TypedDict, TypeVar

import torch
import torch.distributed as dist
from torch import nn
from torch.profiler import record_function

from tunebench._backends import backend_facts
from tunebench._modules import is_set_anywhere, variants
from tunebench._settings.schema import Applied
from tunebench._transforms import compiling
from tunebench._transforms.optimizer import kind_of
from tunebench_runner.checks import applied_settings, draws, hazards, module_check, module_pair
from tunebench_runner.checks.entry_facts import add_compiled_and_captured
from tunebench_runner.checks.output_capture import OutputCapture
from tunebench_runner.compiler import compile_cache
from tunebench_runner.compiler.compile_events import CompileEvents
from tunebench_runner.profiling import allocations, held_memory, tracing
from tunebench_runner.profiling.collector import Collector
from tunebench_runner.profiling.notes import Notes
from tunebench_runner.protocol.failures import KnownError, describe_failure
from tunebench_runner.protocol.messages import CompileFacts, Footprint, OutputCheck, Preparation, Survey, TraceFacts
from tunebench_runner.scripts import description, orders, recording
from tunebench_runner.scripts.generating import token_times_ms
from tunebench_runner.scripts.history import History
from tunebench_runner.scripts.observer import Checking, Observer
from tunebench_runner.scripts.replay import Replay
from tunebench_runner.scripts.step_finder import Event
from tunebench_runner.scripts.stopwatch import Marks, models_ms, parts_ms
from tunebench_runner.system import occupancy
from tunebench_runner.system.device import byte_count
from tunebench_runner.workloads.decoding import Watch
from tunebench_runner.workloads.parking import Parking

Result = TypeVar("Result")
Steps: TypeAlias = Generator[None, None, Result]

_CHECKED_STEPS = 2


class Hello(TypedDict):
    pid: int
    rank: int
    ranks: int
    plan: orders.StepPlan
    gpu: str | None  # its UUID


class TimedStep(TypedDict):
    parts_ms: dict[str, float]
    models_ms: dict[str, float]
    tokens_ms: dict[str, float]  # first_token and token, if it called generate()
    compiled: bool
    evaluated: bool


class Run(TypedDict):
    steps: list[TimedStep]
    workers: int  # of the loader in use
    steps_in_flight: float  # how many steps' batches its workers may have loaded in advance


def _compile_seconds() -> float:
    with contextlib.suppress(AttributeError, KeyError):  # private to torch
        return float(torch._dynamo.utils.calculate_time_spent()["total_wall_time"])
    return 0.0


class ScriptCalls:
    _plan: orders.StepPlan

    def __init__(self, observer: Observer, order: orders.Order) -> None:
        self.history = History()
        self.unfinished: Callable[[], Run] | None = None  # gives the steps so far, should the script end in run()
        self._observer = observer
        self._session = observer.session
        self._order = order
        self._events = CompileEvents()
        self._may_compile = False
        self._seconds_for_checks = 0.0
        self._collector: Collector | KnownError | None = None
        self._parking: Parking | None = None
        self._rank = 0
        observer.on_model = self._prepare_for_model
        observer.generations.compilations = self._events.activity

    def hello(self, plan: orders.StepPlan) -> Hello:
        self._plan = plan
        self.history.settle(Event(plan["is_update"], plan["name"]))
        joined, device = dist.is_available() and dist.is_initialized(), self._observer.device
        self._rank = dist.get_rank() if joined else int(os.environ.get("LOCAL_RANK", 0))
        ranks = int(os.environ.get("LOCAL_WORLD_SIZE") or (dist.get_world_size() if joined else 1))
        gpu = str(torch.cuda.get_device_properties(device.torch_device).uuid) if device.is_cuda else None
        device.synchronize()
        return {"pid": os.getpid(), "rank": self._rank, "ranks": ranks, "plan": plan, "gpu": gpu}

    def describe(self) -> description.Description:
        self._session.require_all_in_effect()
        return description.describe(self._observer, self.history, self._plan)

    def check(self, without_dropout: bool, saves: bool) -> Steps[OutputCheck]:
        """Records the next steps, and saves them as the reference or compares them with it."""
        checking, observer = self._checking(), self._observer
        file = Path(self._order["references"], f"rank-{self._rank}{'-without-dropout' * without_dropout}.pt")
        expected, batches = ([], []) if saves else recording.load(file)
        steps = [recording.StepRecord(None if saves else expected[index]) for index in range(_CHECKED_STEPS)]
        with contextlib.ExitStack() as undo:
            if without_dropout:
                undo.enter_context(self._only_for_the_check())
                undo.enter_context(draws.dropout_off(self._replay().module))
                checking.has_drawn, checking.record = False, recording.StepRecord()
                yield  # shows whether the models are random even so, and only then are their draws replayed
                if checking.has_drawn:
                    checking.around_call = draws.DeterministicRandomMode
            for step in steps:
                checking.record, step.inputs = step, None if observer.has_gone_backward else {}
                yield
        checking.record, checking.around_call = None, contextlib.nullcontext
        facts: OutputCheck = {"uses_randomness": checking.has_drawn, "uses_tf32": self._uses_tf32()}
        if saves:
            recording.save(file, steps, observer.batches.digests)
            return facts
        return facts | {
            "outputs": [row for step in steps for row in step.distances()],
            "unreachable": steps[0].unreachable,
            "other_batches": batches != observer.batches.digests,
        }

    def compare_modules(self, without_dropout: bool) -> OutputCheck:
        """Compares one call of each model, module by module, with a copy that runs as the script has it."""
        own, checking, settings = self._replay(), self._checking(), self._session.choices.settings
        called = {kind.model for kind in self.history.usual}
        if not called <= (self._observer.recorded or {}).keys():
            return {"obstacle": "the script calls its model inside a compiled function"}
        is_changed = is_set_anywhere(settings, "weights", "attention_implementation")
        if is_set_anywhere(settings, "quantization") or (is_changed and not checking.untouched):
            return {"obstacle": "there is no copy of the model as the script had it"}
        try:
            with own.apart_from_script(), self._only_for_the_check():
                other = own.with_copies(self._copies(called, checking), self._session.precision.as_written)
                samples, replays = module_pair.compare(
                    OutputCapture(own, new_inputs=False),
                    OutputCapture(other, new_inputs=False),
                    others_flags=checking.flags,
                    events=self._events,
                    settings=settings,
                    may_compile=self._may_compile,
                    without_dropout=without_dropout,
                )
        except Exception as error:  # hooks can break a model that runs without them, and a second copy may not fit
            traceback.print_exc()
            return {"obstacle": describe_failure(error)["message"].strip().partition("\n")[0]}
        rows = module_check.worst_of(samples)
        if not any(row.get("of_module") and row["path"] not in called for row in rows):
            return {"obstacle": "no module inside the model was seen to run on both sides"}
        return {"outputs": rows + replays}

    def end_check(self) -> Steps[Applied]:
        """Lets the script run freely from here on. Gives the facts that show which settings took effect."""
        observer, settings, replay = self._observer, self._session.choices.settings, self._replay()
        facts: Applied = {}
        if observer.checking and observer.recorded:
            with replay.apart_from_script():
                facts = applied_settings.watch(replay.module, replay.samples[0], settings, has_backward=replay.trains)
            add_compiled_and_captured(facts.get("modules"), replay.module, settings)
        if observer.checking:
            facts |= observer.generations.facts(compiles=settings.compile)
            facts |= backend_facts(settings)
            if settings.workers is not None:
                facts |= {"loader_workers": observer.batches.workers, "other_draws": observer.batches.has_drawn()}
        checks_update = observer.checking is not None and settings.optimizer is not None
        observer.checking = observer.recorded = None
        observer.batches.end_check()
        del replay
        observer.device.release_cache()
        if checks_update:
            errors = observer.update_errors = list[float | None]()
            yield
            observer.update_errors = None
            kinds = [kind_of(one) for one in observer.optimizers.values()]
            facts["optimizer"] = (
                (settings.optimizer if settings.optimizer in kinds else "unchanged") if errors else None
            )
            facts["update_error"] = max((one for one in errors if one is not None), default=None)
        return facts

    def run(self, steps: int, singly: bool = False) -> Steps[Run]:
        """Times the next steps. With `singly`, the device is idle at the end of each."""
        observer, device = self._observer, self._observer.device
        taken: list[tuple[Marks, list[Watch], bool, bool]] = []
        batches = observer.batches.count

        def so_far() -> Run:
            device.synchronize()
            observer.watch.stop()
            observer.generations.timed = None
            in_step = (observer.batches.count - batches) / max(1, len(taken))
            return {
                "steps": [
                    {
                        "parts_ms": parts_ms(device, marks),
                        "models_ms": models_ms(device, marks),
                        "tokens_ms": token_times_ms(device, watches),
                        "compiled": compiled,
                        "evaluated": evaluated,
                    }
                    for marks, watches, compiled, evaluated in taken
                ],
                "workers": observer.batches.workers if in_step else 0,
                "steps_in_flight": observer.batches.in_flight / in_step if in_step else 0,
            }

        self.unfinished = so_far
        device.reset_peak()
        observer.watch.start(device)
        for _ in range(steps):
            before, watches = self._events.activity(), list[Watch]()
            observer.generations.timed = watches
            yield
            if singly:
                device.synchronize()
            taken.append(
                (observer.watch.lap(), watches, self._events.activity() != before, self.history.last_step_evaluated())
            )
        self.unfinished = None
        if self.history.has_updated and not self._plan["is_update"] and self._order["marker"] is None:
            raise KnownError("trains_later", "")
        return so_far()

    def state(self) -> Preparation:
        device = self._observer.device
        footprint = occupancy.footprint(device)
        if device.is_cuda:
            on_host = footprint["host_bytes"] + sum(map(byte_count, self._replay().state().values()))
            footprint |= {"parked_bytes": device.context_bytes(), "parked_host_bytes": on_host}
        seconds = _compile_seconds() - self._seconds_for_checks if self._may_compile else 0
        return {
            **footprint,
            "peak_memory_bytes": device.peak_bytes(),
            "allocation_retries": device.allocation_retries(),
            "compile_s": seconds or None,
            "evidence": self.evidence(),
        }

    def retries(self) -> Preparation:
        return {"allocation_retries": self._observer.device.allocation_retries()}

    def evidence(self) -> CompileFacts:
        return {**self._events.facts(), "diverged": self._replay().has_diverged()}

    def park(self) -> Footprint:
        with torch.inference_mode(False), torch.no_grad():
            self._parked().park()
        return occupancy.now_parked(self._observer.device)

    def unpark(self) -> Footprint:
        with torch.inference_mode(False), torch.no_grad():
            self._parked().unpark()
        return {}

    def trace(self, steps: int, file: str | None) -> Steps[TraceFacts]:
        """Only a rank that is given a file records; the others take the same steps."""
        if isinstance(self._collector, KnownError):
            raise self._collector
        device, replay, steps_ms = self._observer.device, self._replay(), []
        notes = Notes(replay)
        with contextlib.ExitStack() as undo:
            facts: TraceFacts = {}
            if file and self._collector is not None:
                facts = undo.enter_context(tracing.collecting(self._collector, device, Path(file)))
            elif file:
                resident = held_memory.in_all(replay) + held_memory.gradient_bytes(replay)
                profiling = tracing.profiling(
                    device, Path(file), 1, lambda all: resident + allocations.peak_after_first(all)
                )
                facts = undo.enter_context(profiling)
            undo.enter_context(notes.marking(modules=not self._may_compile))
            self._observer.watch.names_ranges = True
            for index in range(steps):
                start = time.perf_counter()
                with record_function(f"ProfilerStep#{index}"):
                    yield
                    device.synchronize()
                steps_ms.append((time.perf_counter() - start) * 1000)
            self._observer.watch.names_ranges = False
        if self._collector is not None:
            with tracing.surveying(Path(file)) if file else contextlib.nullcontext():
                yield
        if file:
            notes.add_to(Path(file), facts, orders.folder())
        return facts | {"steps_ms": steps_ms}

    def held_when_full(self) -> dict[str, int]:
        return held_memory.when_full(self._replay())

    def find_hazards(self) -> Survey:
        replay = self._replay()
        with replay.apart_from_script(), replay.eager():
            return {"hazards": hazards.find(replay)}

    def _prepare_for_model(self) -> None:
        settings, device = self._session.choices.settings, self._observer.device
        compiles = (
            is_set_anywhere(settings, "compile")
            or settings.optimizer == "compiled"
            or self._session.compiles.arguments is not None
        )
        if not self._may_compile and (
            compiles or any(one.attention_implementation == "flex_attention" for one in variants(settings))
        ):
            self._may_compile = True
            self._events.watch_compiler()
            compile_cache.write_atomically()
        # Before any graph is captured, or CUPTI would miss its kernels.
        if self._order["purpose"] == "tracing" and device.is_cuda and self._collector is None:
            try:
                self._collector = Collector.attach(orders.folder(), device)
            except KnownError as error:
                self._collector = error

    def _checking(self) -> Checking:
        assert self._observer.checking is not None
        return self._observer.checking

    def _replay(self) -> Replay:
        observer, usual = self._observer, {kind.model for kind in self.history.usual}
        calls = {name: call for name, call in (observer.recorded or {}).items() if name in usual}
        return Replay(dict(observer.models), calls, list(observer.optimizers.values()), observer.device)

    def _copies(self, names: set[str], checking: Checking) -> dict[str, nn.Module]:
        untouched = {name: one.to(self._observer.device.torch_device) for name, one in checking.untouched.items()}
        return {name: untouched[name] if untouched else copy.deepcopy(self._observer.models[name]) for name in names}

    def _parked(self) -> Parking:
        compiled = (dataclasses.replace(one, compile=True) for one in variants(self._session.choices.settings))
        captures = any(map(compiling.uses_cuda_graphs, compiled))
        captures |= (self._session.compiles.arguments or {}).get("mode") in ("reduce-overhead", "max-autotune")
        self._parking = self._parking or Parking(self._replay(), moves_weights=True, compiler_captures=captures)
        return self._parking

    def _uses_tf32(self) -> bool:
        return self._observer.device.is_cuda and applied_settings.allows_tf32(self._replay().module)

    @contextlib.contextmanager
    def _only_for_the_check(self) -> Iterator[None]:
        before = _compile_seconds()
        with self._events.paused():
            yield
        self._seconds_for_checks += _compile_seconds() - before
