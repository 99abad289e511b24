"""What torchrun starts for each rank: a server with one worker, which is named by its rank."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from tunebench_runner.process.child import Child
from tunebench_runner.process.server import Server
from tunebench_runner.protocol.channel import Channel, address_in
from tunebench_runner.protocol.messages import Message
from tunebench_runner.system import processes

# Names the node's private folder, in which it listens.
FOLDER_VARIABLE = "TUNEBENCH_NODE_FOLDER"


class _RankServer(Server):
    def __init__(self, node: Channel, scratch: Path, rank: int) -> None:
        super().__init__(node, scratch)
        self._rank = rank
        self._fork = True  # safe: it was forked from a fork-safe server, or has not imported torch

    def _obey(self, request: Message) -> None:
        if request["op"] != "pause":
            super()._obey(request | {"worker": self._rank, "rank": self._rank})
        elif self._rank in self._children:
            self._children[self._rank].pause()
            self._host.send({"event": "paused", "worker": self._rank})

    def _on_answer(self, child: Child) -> None:
        """Leaves the worker running: the conductor pauses it once every rank has answered."""


def main() -> None:
    rank, folder = int(os.environ["RANK"]), Path(os.environ[FOLDER_VARIABLE])
    scratch = folder / f"rank-{rank}"
    scratch.mkdir()
    link = socket.socket(socket.AF_UNIX)
    with address_in(folder) as address:
        link.connect(address)
    descriptor = link.detach()
    processes.supervise(_RankServer(Channel(descriptor, descriptor), scratch, rank).serve, scratch)


if __name__ == "__main__":
    main()
