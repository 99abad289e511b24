"""The conductor's handle on the nodes: this machine, or those of the Slurm allocation that it is in."""

from __future__ import annotations

import collections
import contextlib
import os
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tunebench_runner.process import node
from tunebench_runner.protocol.channel import Channel
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.protocol.messages import Message, Rendezvous
from tunebench_runner.protocol.ranks import RUN_VARIABLE
from tunebench_runner.system import processes

_ENDING_S = 20.0
# srun would take these from a step that the server itself runs in.
_STEP_VARIABLES = ("SLURM_CPU_BIND", "SLURM_DISTRIBUTION", "SLURM_NTASKS", "SLURM_NPROCS", "SLURM_LABELIO")


class NodeLostError(Exception):
    pass


@dataclass
class _Node:
    link: socket.socket
    channel: Channel
    has_ended: Callable[[], bool]


def _node_count(ranks: int) -> int:
    allocated = os.environ.get("SLURM_JOB_NUM_NODES", "") if "SLURM_JOB_ID" in os.environ else ""
    nodes = min(ranks, int(allocated)) if allocated.isdecimal() else 1
    if ranks % nodes:
        raise KnownError("uneven_ranks", f"{ranks} ranks cannot be spread evenly over the allocation's {nodes} nodes")
    return nodes


def _srun(index: int) -> list[str]:
    """The srun command for one task on a whole node, overlapping with the other candidates and the server."""
    options = ["--overlap", "--whole", "--nodes=1", "--ntasks=1", f"--relative={index}", "--cpu-bind=none"]
    return ["srun", *options, "--mpi=none", "--export=ALL", "--quiet", *processes.module_command("process.node")]


class Cluster:
    def __init__(self, scratch: Path, private: list[int]) -> None:
        """`private` lists the descriptors that a forked node must not keep open."""
        self._scratch = scratch
        self._private = private
        self._nodes: list[_Node] = []
        self._events: collections.deque[Message] = collections.deque()

    def start(self, ranks: int, events: Callable[[], Iterator[Message]]) -> None:
        """Starts the nodes, and returns once every rank is connected. `events` is a blocking iterator over take()."""
        os.environ[RUN_VARIABLE] = str(self._scratch)
        count = _node_count(ranks)
        for index in range(count):
            ours, theirs = socket.socketpair()
            with theirs:
                has_ended = self._fork(ours, theirs) if count == 1 else self._through_srun(index, theirs)
            self._nodes.append(_Node(ours, Channel(ours.fileno(), ours.fileno()), has_ended))
        heard = events()
        # Rank 0 keeps the baseline's outputs for the next candidate, so it must be on the server's node.
        hellos = sorted((next(heard) for _ in self._nodes), key=lambda one: (not one["has_scratch"], one["node"]))
        if not hellos[0]["has_scratch"]:
            raise NodeLostError("tunebench itself does not run on any of the nodes that have the ranks")
        meeting: Rendezvous = {"host": hellos[0]["host"] if count > 1 else "127.0.0.1", "port": hellos[0]["port"]}
        for position, hello in enumerate(hellos):
            order: Message = {"nodes": count, "position": position, "ranks": ranks // count, **meeting}
            self._send_to(self._nodes[hello["node"]], order)
        for _ in self._nodes:
            next(heard)

    def _fork(self, ours: socket.socket, theirs: socket.socket) -> Callable[[], bool]:
        channel = Channel(theirs.fileno(), theirs.fileno())
        pid = processes.fork(lambda: node.serve(channel, has_torch=True), close=[*self._private, ours.fileno()])
        return lambda: os.waitpid(pid, os.WNOHANG)[0] != 0

    def _through_srun(self, index: int, theirs: socket.socket) -> Callable[[], bool]:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_STEP_VARIABLES)}
        channel = theirs.fileno()
        try:
            # In a session of its own, so that it is not suspended with us, and can answer Slurm.
            srun = subprocess.Popen(
                _srun(index), stdin=channel, stdout=channel, env=environment, start_new_session=True
            )
        except OSError as error:
            raise NodeLostError(f"srun cannot be started: {error.strerror}") from error
        return lambda: srun.poll() is not None

    def descriptors(self) -> list[int]:
        return [one.channel.incoming for one in self._nodes]

    def read(self, ready: list[int]) -> None:
        for index, one in enumerate(self._nodes):
            if one.channel.incoming not in ready:
                continue
            events = one.channel.read(skip_noise=True)  # a task prolog or a wrapper of Python may print
            if events is None:
                events = [{"event": "lost", "message": "its process ended"}]
            self._events += [event | {"node": index} for event in events]

    def take(self) -> Message | None:
        event = self._events.popleft() if self._events else None
        if event is not None and event["event"] == "lost":
            where = f"on node {event['node']}, " if len(self._nodes) > 1 else ""
            raise NodeLostError(where + event["message"])
        return event

    def send(self, request: Message) -> None:
        if not self._nodes:
            raise NodeLostError("they have been ended")
        for one in self._nodes:
            self._send_to(one, request)

    @staticmethod
    def _send_to(one: _Node, request: Message) -> None:
        with contextlib.suppress(ConnectionError):  # it has gone, which the next read shows
            one.channel.send(request)

    def end(self) -> None:
        """Closes the links and waits for the nodes to exit, freeing their memory. Killing srun could leave its step."""
        for one in self._nodes:
            one.link.close()
        deadline = time.monotonic() + _ENDING_S
        while self._nodes and time.monotonic() < deadline:
            time.sleep(0.002)
            self._nodes = [one for one in self._nodes if not one.has_ended()]
        self._nodes.clear()
        processes.kill_descendants()
