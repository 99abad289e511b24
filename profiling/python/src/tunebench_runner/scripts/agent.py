"""Runs inside a script's process: finds its steps, and holds it between them while it serves the conductor."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import socket
import sys
import traceback
from collections.abc import Generator
from types import TracebackType
from typing import Any

import torch

from tunebench._script import session
from tunebench_runner.loading.models import seed_everything
from tunebench_runner.protocol.channel import Channel, address_in
from tunebench_runner.protocol.failures import describe_failure
from tunebench_runner.scripts import orders, ports
from tunebench_runner.scripts.observer import Observer
from tunebench_runner.scripts.script_calls import ScriptCalls, Steps
from tunebench_runner.scripts.step_finder import Event, StepFinder


class _Agent:
    def __init__(self) -> None:
        self._order = order = orders.read_order()
        own = session.start()
        self._observer = own.listener = observer = Observer(own, self._on_event, checks=order["purpose"] == "checking")
        observer.on_error = self.report_failure
        self._calls = ScriptCalls(observer, order)
        self._plan = order["plan"]
        observer.repeats_after = self._plan and self._plan["repeats_after"]
        self._finder = StepFinder(
            lambda: len(own.optimizers), may_train=session.seems_to_train(), must_train=order["must_train"]
        )
        self._passed = 0
        self._channel: Channel | None = None
        self._running: Steps[Any] | None = None
        self._pid = 0

    def report_failure(self, error: BaseException) -> None:
        """Leaves a description for the conductor, which reads it only if the command then fails."""
        with contextlib.suppress(Exception):
            failure = describe_failure(error) | ({"kind": "asks_for_input"} if isinstance(error, EOFError) else {})
            if failure["kind"] == "out_of_memory":
                with contextlib.suppress(Exception):  # it may have no model yet
                    failure["held"] = self._calls.held_when_full()
            (orders.folder() / f"failure-{os.getpid()}.json").write_text(json.dumps(failure))

    def at_exit(self) -> None:
        if self._channel is not None and self._pid == os.getpid():
            if self._calls.unfinished is not None:
                self._channel.send({"event": "reply", "result": self._calls.unfinished()})
        elif (
            self._plan is None
            and self._order["marker"] is None
            and (plan := self._finder.at_the_end(self._observer.generations.models))
        ):
            (orders.folder() / orders.FOUND_FILE).write_text(json.dumps(plan))

    def _on_event(self, event: Event, source: object) -> None:
        self._calls.history.note(event, self._observer.calls)
        if self._plan is None:
            marker = self._order["marker"]
            names = (event.name.lower(), type(source).__name__.lower())
            self._plan = self._finder.add(event, is_marker=None if marker is None else marker.lower() in names)
            if self._plan is None:
                return
            self._passed = self._plan["held_at"] - 1
        if event != (self._plan["is_update"], self._plan["name"]):
            return
        self._passed += 1
        if not self._observer.checking:  # so that each candidate meets the same batches, whatever it has drawn
            torch.default_generator.manual_seed(self._passed << 16 | int(os.environ.get("RANK", 0)))
        if self._passed >= self._plan["held_at"]:
            with self._observer.session.inside():
                self._serve(self._channel or self._connect(self._plan))

    def _connect(self, plan: orders.StepPlan) -> Channel:
        link = socket.socket(socket.AF_UNIX)
        with address_in(orders.folder()) as address:
            link.connect(address)
        descriptor = link.detach()
        self._channel, self._pid = Channel(descriptor, descriptor), os.getpid()
        self._channel.send({"event": "hello", "result": self._calls.hello(plan)})
        return self._channel

    def _serve(self, channel: Channel) -> None:
        """Answers calls until one needs the script to take a step."""
        while True:
            try:
                if self._running is None:
                    requests = channel.wait() or os._exit(0)
                    result: Any = getattr(self._calls, requests[0]["call"])(**requests[0]["arguments"])
                    self._running = result if isinstance(result, Generator) else None
                if self._running is not None:
                    next(self._running)
                    return
            except StopIteration as end:
                result = end.value
            except Exception as error:
                traceback.print_exc()
                self._running = None
                channel.send({"event": "failure", **describe_failure(error)})
                continue
            self._running = None
            self._observer.device.synchronize()  # no collective may be pending while the ranks are held
            channel.send({"event": "reply", "result": result})


def start() -> None:
    """Called once torch is imported, in each Python process of the command."""
    seed_everything(int(os.environ.get("RANK", 0)))
    ports.remap(orders.folder() / "ports")
    agent, show = _Agent(), sys.excepthook

    def on_exception(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        agent.report_failure(error)
        show(kind, error, trace)

    sys.excepthook = on_exception
    atexit.register(agent.at_exit)
