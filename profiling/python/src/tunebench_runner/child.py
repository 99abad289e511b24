"""The server's handle on one worker process."""

from __future__ import annotations

import codecs
import contextlib
import os
import signal
import socket
import sys
import time
import traceback
from pathlib import Path

from tunebench_runner import frames, processes
from tunebench_runner.protocol import READ_BYTES, Channel, Message

_STACK_WAIT_S = 1.0
_SPAWN = """import sys
sys.path[:] = [sys.argv[1], *filter(None, sys.path)]
from tunebench_runner.worker import main
main(*sys.argv[2:])"""


class Child:
    """The worker leads its own process group, and is stopped between calls so that it cannot disturb another."""

    def __init__(self, name: int, scratch: Path, *, fork: bool, private: list[int]) -> None:
        """`private` lists the server's descriptors, which a forked worker must not keep open."""
        self._stack_file = scratch / f"stack-{name}.txt"
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        ours, theirs = (end.detach() for end in socket.socketpair())
        self.output, output_end = os.pipe()
        sys.stdout.flush()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                os.setpgid(0, 0)
                processes.signal_on_parent_death(signal.SIGKILL)
                os.dup2(output_end, 1)
                os.dup2(output_end, 2)
                for descriptor in {*private, ours, self.output, output_end}:
                    os.close(descriptor)
                _become_worker([str(theirs), str(scratch), str(self._stack_file)], fork=fork)
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(1)
        with contextlib.suppress(OSError):  # the child may have got there first
            os.setpgid(self.pid, self.pid)
        os.close(theirs)
        os.close(output_end)
        os.set_blocking(self.output, False)
        self.channel = Channel(ours, ours)

    def call(self, request: Message) -> None:
        processes.signal_group(self.pid, signal.SIGCONT)
        with contextlib.suppress(ConnectionError):  # it has died, which is reported when it is reaped
            self.channel.send(request)

    def pause(self) -> None:
        processes.signal_group(self.pid, signal.SIGSTOP)

    def read_output(self) -> str | None:
        """What it has printed since the last read, or None once nothing can print any more."""
        try:
            chunk = os.read(self.output, READ_BYTES)
        except BlockingIOError:
            return ""
        return self._decoder.decode(chunk) if chunk else None

    def dump_stack(self) -> None:
        os.kill(self.pid, signal.SIGUSR1)
        deadline = time.monotonic() + _STACK_WAIT_S
        while not self._stack() and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.05)  # the rest of the frames

    def kill(self) -> None:
        processes.signal_group(self.pid, signal.SIGKILL)

    def describe_exit(self, wait_status: int) -> Message:
        code = os.waitstatus_to_exitcode(wait_status)
        names = {number.value: number.name for number in signal.Signals}
        ending = {"signal": names.get(-code, f"signal {-code}")} if code < 0 else {"exit_code": code}
        stack = self._stack()
        return {**ending, "stack": stack, **frames.user_location(frames.printed_frames(stack))}

    def close(self) -> None:
        os.close(self.channel.incoming)
        os.close(self.output)

    def _stack(self) -> str:
        try:
            return self._stack_file.read_text(errors="replace").partition("\nExtension modules:")[0]
        except FileNotFoundError:
            return ""


def _become_worker(arguments: list[str], *, fork: bool) -> None:
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)
    if fork:
        from tunebench_runner.worker import main

        main(*arguments)
    else:
        os.set_inheritable(int(arguments[0]), True)
        os.execv(sys.executable, [sys.executable, "-u", "-c", _SPAWN, str(Path(__file__).parent.parent), *arguments])
