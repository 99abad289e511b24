"""Starts a worker for each candidate and relays its messages, all over the standard streams.

It runs no user code and no tensor work, and has one thread: that keeps it safe to fork.
"""

from __future__ import annotations

import os
import select
import sys
import time
from pathlib import Path

from tunebench_runner.process import preload
from tunebench_runner.process.child import Child
from tunebench_runner.protocol.channel import VERSION, Channel
from tunebench_runner.protocol.messages import Message
from tunebench_runner.system import processes

# A dead worker's descriptors stay open if it forked, so deaths are also polled for.
_REAP_INTERVAL_S = 0.2
_DYING_INTERVAL_S = 0.002
_LAST_WAIT_S = 3.0  # the host allows the server five seconds to exit


class Server:
    """Relays between the host and the workers, and suspends each worker between its calls."""

    def __init__(self, host: Channel, scratch: Path) -> None:
        self._host = host
        self._scratch = scratch
        self._children: dict[int, Child] = {}
        self._closed: set[int] = set()  # descriptors at end of file, whose worker is not yet reaped
        self._fork = False
        self._exclusive: Child | None = None  # while it times something, the others are stopped

    def serve(self) -> None:
        while True:
            watched = [descriptor for descriptor in self._descriptors() if descriptor not in self._closed]
            interval = _DYING_INTERVAL_S if self._closed else _REAP_INTERVAL_S
            ready = select.select([self._host.incoming, *watched], [], [], interval)[0]
            for name, child in self._children.items():
                if child.output in ready:
                    self._relay_output(name, child)
                if child.channel.incoming in ready:
                    self._relay_messages(name, child)
            self._reap()
            if self._host.incoming in ready:
                requests = self._host.read()
                if requests is None:
                    return
                for request in requests:
                    self._obey(request)

    def let_ranks_end(self) -> None:
        """Asks the conductors to stop and waits briefly, since ranks on other nodes cannot be killed from here."""
        conductors = [child for child in self._children.values() if child.conducts]
        for child in conductors:
            child.stop(dump_stack=False)
        deadline = time.monotonic() + _LAST_WAIT_S
        for child in conductors:
            while os.waitpid(child.pid, os.WNOHANG)[0] == 0 and time.monotonic() < deadline:
                time.sleep(_DYING_INTERVAL_S)

    def _descriptors(self) -> list[int]:
        return [end for child in self._children.values() for end in (child.output, child.channel.incoming)]

    def _obey(self, request: Message) -> None:
        operation, name = request["op"], request.get("worker", 0)
        child = self._children.get(name)
        if operation == "preload":
            self._preload(request["parts"])
        elif operation == "start":
            private = [self._host.incoming, self._host.outgoing, *self._descriptors()]
            self._children[name] = Child(name, self._scratch, fork=self._fork, private=private)
        elif child is None:
            pass  # it has died, and the host has been told
        elif operation == "call":
            child.call(request)
            if self._exclusive is not None:
                child.pause()
        elif operation == "stop":
            child.stop(dump_stack=bool(request.get("dump_stack")))

    def _preload(self, parts: list[str]) -> None:
        try:
            preload.preload(parts)
        except Exception as error:
            missing = isinstance(error, ModuleNotFoundError) and error.name == "torch"
            kind = "no_torch" if missing else "broken_torch"
            self._host.send({"event": "failure", "kind": kind, "message": f"{type(error).__name__}: {error}"})
            return
        self._fork = may_fork()
        self._host.send({"event": "reply", "result": {"start_method": "fork" if self._fork else "spawn"}})

    def _relay_output(self, name: int, child: Child) -> None:
        text = child.read_output()
        if text is None:
            self._closed.add(child.output)
        elif text:
            self._host.send({"event": "log", "worker": name, "text": text})

    def _relay_messages(self, name: int, child: Child) -> None:
        messages = child.channel.read()
        if messages is None:
            self._closed.add(child.channel.incoming)
        for message in messages or []:
            if message["event"] == "exclusive":
                self._run_only(child if message["on"] else None)
                child.call({"op": "go_on"})
                continue
            if message["event"] in ("reply", "failure"):
                child.busy = False
                self._on_answer(child)
                self._relay_output(name, child)
            self._host.send({**message, "worker": name})

    def _run_only(self, exclusive: Child | None) -> None:
        self._exclusive = exclusive
        for child in self._children.values():
            if exclusive is not None and child is not exclusive:
                child.pause()
            elif child.busy:
                child.resume()

    def _on_answer(self, child: Child) -> None:
        child.pause()

    def _reap(self) -> None:
        for name, child in list(self._children.items()):
            pid, status = os.waitpid(child.pid, os.WNOHANG)
            if pid == 0:
                child.kill_if_overdue()
                continue
            child.kill()  # the rest of its group
            self._relay_output(name, child)
            self._host.send({"event": "exit", "worker": name, **child.describe_exit(status)})
            self._closed -= {child.output, child.channel.incoming}
            child.close()
            del self._children[name]
            if child is self._exclusive:
                self._run_only(None)


def may_fork() -> bool:
    return os.environ.get("TUNEBENCH_START_METHOD") != "spawn" and preload.can_fork()


def main() -> None:
    host = Channel.take_standard_streams()
    scratch = processes.make_scratch()
    server = Server(host, scratch)

    def work() -> None:
        host.send({"event": "hello", "protocol": VERSION, "python": sys.version.split()[0]})
        server.serve()

    processes.supervise(work, scratch, server.let_ranks_end)
