"""Starts torchrun on one machine, and relays between the conductor and that machine's ranks."""

from __future__ import annotations

import contextlib
import os
import select
import socket
import sys
import tempfile
from pathlib import Path

from tunebench_runner.process import rank_server, server
from tunebench_runner.protocol.channel import Channel, address_in
from tunebench_runner.protocol.messages import Message
from tunebench_runner.protocol.ranks import RUN_VARIABLE
from tunebench_runner.system import processes

_POLL_INTERVAL_S = 0.5
# Not with -m, which would put the working folder on the path.
_TORCHRUN = """import sys
sys.path[:] = filter(None, sys.path)
from torch.distributed.run import main
main()"""


def _torchrun_arguments(order: Message, folder: Path, *, fork: bool) -> list[str]:
    """torchrun's command line. The rendezvous is static, since an elastic one takes a suspended node for dead."""
    options = {
        "nnodes": order["nodes"],
        "node-rank": order["position"],
        "nproc-per-node": order["ranks"],
        "master-addr": order["host"],
        "master-port": order["port"],
        "max-restarts": 0,
        "monitor-interval": 1,
        "log-dir": folder / "torchrun",
    }
    # Forked ranks have torch and the compiler imported already, which saves seconds for each process of a candidate.
    how = ["--start-method=fork", "--run-path"] if fork else ["--no-python"]
    program, *rest = [rank_server.__file__] if fork else processes.module_command("process.rank_server")
    templates = [word.replace("$", "$$") for word in rest]  # torchrun fills in ${local_rank}
    program = program.replace("$", "$$") if fork else program
    return [*(f"--{name}={value}" for name, value in options.items()), *how, program, *templates]


def _become_torchrun(arguments: list[str], *, fork: bool) -> None:
    if not fork:
        os.execv(sys.executable, [sys.executable, "-u", "-c", _TORCHRUN, *arguments])
    from torch.distributed import run

    run.main(arguments)


class _Node:
    def __init__(self, conductor: Channel, folder: Path) -> None:
        self._conductor = conductor
        self._folder = folder
        self._listener = socket.socket(socket.AF_UNIX)
        self._ranks: list[Channel] = []

    def run(self, *, has_scratch: bool, has_torch: bool) -> None:
        host = os.environ.get("SLURMD_NODENAME") or socket.gethostname()
        self._conductor.send(
            {"event": "hello", "host": host, "port": processes.free_port(), "has_scratch": has_scratch}
        )
        for order in self._conductor.wait():
            self._relay(self._launch(order, fork=has_torch and server.may_fork()), order["ranks"])

    def _launch(self, order: Message, *, fork: bool) -> int:
        with address_in(self._folder) as address:
            self._listener.bind(address)
        self._listener.listen(order["ranks"])
        for name in [name for name in os.environ if name.startswith("PET_")]:  # another job's options for torchrun
            del os.environ[name]
        os.environ[rank_server.FOLDER_VARIABLE] = str(self._folder)
        os.environ.setdefault("OMP_NUM_THREADS", "1")  # as torchrun would, with a warning
        # NCCL's monitor would take a suspended rank for a hung one, and kill it.
        os.environ["TORCH_NCCL_ENABLE_MONITORING"] = "0"
        if order["nodes"] == 1:
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        arguments = _torchrun_arguments(order, self._folder, fork=fork)
        private = [self._conductor.incoming, self._conductor.outgoing, self._listener.fileno()]
        return processes.fork(lambda: _become_torchrun(arguments, fork=fork), close=private)

    def _relay(self, torchrun: int, count: int) -> None:
        while (ended := os.waitpid(torchrun, os.WNOHANG))[0] == 0:
            watched = [self._conductor.incoming, self._listener.fileno(), *(rank.incoming for rank in self._ranks)]
            ready = select.select(watched, [], [], _POLL_INTERVAL_S)[0]
            if self._listener.fileno() in ready:
                link = self._listener.accept()[0].detach()
                self._ranks.append(Channel(link, link))
                if len(self._ranks) == count:
                    self._conductor.send({"event": "ready"})
            for rank in self._ranks:
                events = rank.read() if rank.incoming in ready else []
                if events is None:
                    return self._report_loss("a process that torchrun started has ended")
                for event in events:
                    self._conductor.send(event)
            requests = self._conductor.read() if self._conductor.incoming in ready else []
            if requests is None:
                return None
            for request in requests:
                self._broadcast(request)
        return self._report_loss(f"torchrun ended with status {os.waitstatus_to_exitcode(ended[1])}")

    def _broadcast(self, request: Message) -> None:
        for rank in self._ranks:
            with contextlib.suppress(ConnectionError):  # it has gone, which the next read shows
                rank.send(request)

    def _report_loss(self, message: str) -> None:
        self._conductor.send({"event": "lost", "message": message})


def serve(conductor: Channel, *, has_torch: bool) -> None:
    """Runs a node for the conductor, then exits the process."""
    scratch = Path(os.environ[RUN_VARIABLE])
    has_scratch = scratch.is_dir()
    folder = Path(tempfile.mkdtemp(prefix="tunebench-", dir=scratch if has_scratch else None))
    processes.supervise(lambda: _Node(conductor, folder).run(has_scratch=has_scratch, has_torch=has_torch), folder)


def main() -> None:
    serve(Channel.take_standard_streams(), has_torch=False)
