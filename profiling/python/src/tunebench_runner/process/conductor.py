"""Gives each of the host's calls to every rank, and answers once for them all."""

from __future__ import annotations

import json
import select
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tunebench_runner.process.cluster import Cluster, NodeLostError
from tunebench_runner.protocol import answers
from tunebench_runner.protocol.channel import Channel
from tunebench_runner.protocol.failures import KnownError, describe_failure
from tunebench_runner.protocol.messages import Message

# A rank's crash makes its peers fail too, and their reports may arrive first.
_GRACE_S = 1.0
_STACK_WAIT_S = 10.0


class _StoppedError(Exception):
    def __init__(self, *, dump_stack: bool) -> None:
        self.dump_stack = dump_stack


class Conductor:
    """Stands in for a candidate's worker: gives each call to every rank, and merges their answers."""

    def __init__(self, server: Channel, scratch: Path, ending_file: Path) -> None:
        """`ending_file` receives the ranks' stacks if they are stopped with a stack dump."""
        self._server = server
        self._ending_file = ending_file
        self._cluster = Cluster(scratch, private=[server.incoming])
        self._requests: list[Message] = []
        self._ranks = 0
        self._running = False
        self._line_starts: dict[int, str] = {}

    def serve(self, requests: list[Message]) -> None:
        """Answers calls until told to stop, and returns once every rank has exited."""
        self._queue(requests)
        try:
            while True:
                while not self._requests:
                    self._queue(self._server.read())
                self._server.send(self._answer(self._next_call()))
        except _StoppedError as stop:
            if stop.dump_stack and self._running:
                self._ending_file.write_text(json.dumps(answers.hang(self._stacks())))
        finally:
            self._end_ranks()

    def _queue(self, requests: list[Message] | None) -> None:
        self._requests += [{"op": "stop"}] if requests is None else requests

    def _next_call(self) -> Message:
        self._check_for_stop()
        return self._requests.pop(0)

    def _check_for_stop(self) -> None:
        for request in self._requests:
            if request["op"] == "stop":
                raise _StoppedError(dump_stack=bool(request.get("dump_stack")))

    def _answer(self, call: Message) -> Message:
        try:
            if not self._ranks:
                self._start(call["arguments"]["workload"]["ranks"])
            answer = self._gather(call)
        except NodeLostError as error:
            answer = {"event": "failure", "kind": "ranks_lost", "message": str(error)}
        except KnownError as error:
            answer = {"event": "failure", **describe_failure(error)}
        if answer["event"] == "failure":  # the others may be spinning in a collective
            self._end_ranks()
        return answer

    def _start(self, ranks: int) -> None:
        self._ranks = ranks
        self._cluster.start(ranks, self._events)
        self._cluster.send({"op": "start"})
        self._running = True

    def _gather(self, call: Message) -> Message:
        self._cluster.send(call)
        said: dict[int, Message] = {}
        for event in self._answers():
            said[event["worker"]] = event
            if event["event"] != "reply":
                return self._failure(said)
            if len(said) == self._ranks:
                break
        # Only now: a rank that has answered may still have data to send to one that has not.
        self._cluster.send({"op": "pause"})
        for count, event in enumerate(self._answers(), start=1):
            if event["event"] != "paused":
                return self._failure({event["worker"]: event})
            if count == self._ranks:
                break
        return {"event": "reply", "result": answers.merged([said[rank]["result"] for rank in sorted(said)])}

    def _failure(self, said: dict[int, Message]) -> Message:
        """Waits briefly for the other ranks, then picks the failure to report. `said` is in order of arrival."""
        later = self._answers(time.monotonic() + _GRACE_S)
        while len(said) < self._ranks and not any(one["event"] == "exit" for one in said.values()):
            if (event := next(later, None)) is None:
                break
            said[event["worker"]] = event
        failure = answers.failure(list(said.values()), self._ranks)
        if failure["kind"] == "crash":
            self._print(failure["rank"], failure["details"] + "\n")
        return failure

    def _stacks(self) -> list[Message]:
        self._requests.clear()
        exits: list[Message] = []
        try:
            self._cluster.send({"op": "stop", "dump_stack": True})
            for event in self._answers(time.monotonic() + _STACK_WAIT_S):
                exits += [event] if event["event"] == "exit" else []
                if len(exits) == self._ranks:
                    break
        except (NodeLostError, _StoppedError):
            pass  # the stacks so far are better than none
        return exits

    def _answers(self, deadline: float | None = None) -> Iterator[Message]:
        """Yields the ranks' answers. Logs, file chunks and rank 0's phases are forwarded instead."""
        for event in self._events(deadline):
            if event["event"] == "log":
                self._print(event["worker"], event["text"])
            elif event["event"] == "chunk" or (event["event"] == "phase" and event["worker"] == 0):
                self._server.send(event)
            elif event["event"] != "phase":
                yield event

    def _events(self, deadline: float | None = None) -> Iterator[Message]:
        """Yields the nodes' events until `deadline`. Raises if the host says stop, or a node is lost."""
        while True:
            while (event := self._cluster.take()) is not None:
                yield event
            wait = None if deadline is None else max(0.0, deadline - time.monotonic())
            ready = select.select([self._server.incoming, *self._cluster.descriptors()], [], [], wait)[0]
            if not ready or wait == 0:
                return
            if self._server.incoming in ready:
                self._queue(self._server.read())
                self._check_for_stop()
            self._cluster.read(ready)

    def _print(self, rank: int, text: str) -> None:
        """Prints a rank's output in whole lines, so that the output of two ranks does not mix."""
        *lines, rest = (self._line_starts.pop(rank, "") + text).replace("\r", "\n").split("\n")
        sys.stderr.write("".join(f"[rank {rank}] {line}\n" for line in lines))
        sys.stderr.flush()
        if rest:
            self._line_starts[rank] = rest

    def _end_ranks(self) -> None:
        for rank in list(self._line_starts):
            self._print(rank, "\n")
        self._cluster.end()
        self._running = False
