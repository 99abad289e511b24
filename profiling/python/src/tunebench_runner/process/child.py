"""The server's handle on one worker process."""

from __future__ import annotations

import codecs
import contextlib
import importlib
import json
import os
import re
import signal
import socket
import sys
import time
from pathlib import Path

from tunebench_runner.protocol import frames, ranks
from tunebench_runner.protocol.channel import READ_BYTES, Channel
from tunebench_runner.protocol.messages import Exit, Message
from tunebench_runner.system import processes

_STACK_WAIT_S = 1.0
# How faulthandler writes a letter beyond ASCII in a file's name.
_ESCAPE = re.compile(r"\\(x[89a-f][0-9a-f]|u(?!d[89a-f])[0-9a-f]{4}|U000[0-9a-f]{5})")
_WORKER = "process.worker"  # by name: it is the program that a child runs, and it imports torch
_ENDING_S = 40.0  # for a conductor, which waits up to 30 for its ranks


class Child:
    """A worker process. It leads its own process group, and is suspended between calls so as to disturb no other."""

    def __init__(self, name: int, scratch: Path, *, fork: bool, private: list[int]) -> None:
        """`private` lists the server's descriptors, which a forked worker must not keep open."""
        self._stack_file = scratch / f"stack-{name}.txt"
        self.conducts = False  # whether it is a conductor, of several ranks or of a command
        self.busy = False  # whether a call is in progress
        self._kill_at: float | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        ours, theirs = (end.detach() for end in socket.socketpair())
        self.output, output_end = os.pipe()
        arguments = [str(theirs), str(scratch), str(self._stack_file)]
        self.pid = processes.fork(
            lambda: _become_worker(arguments, output_end, fork=fork), close=[*private, ours, self.output]
        )
        with contextlib.suppress(OSError):  # the child may have got there first
            os.setpgid(self.pid, self.pid)
        os.close(theirs)
        os.close(output_end)
        os.set_blocking(self.output, False)
        self.channel = Channel(ours, ours)

    def call(self, request: Message) -> None:
        self.conducts |= ranks.need_conductor(request) or ranks.runs_command(request)
        self.busy = True
        self.resume()
        with contextlib.suppress(ConnectionError):  # it has died, which is reported when it is reaped
            self.channel.send(request)

    def resume(self) -> None:
        processes.signal_group(self.pid, signal.SIGCONT)

    def pause(self) -> None:
        processes.signal_group(self.pid, signal.SIGSTOP)

    def read_output(self) -> str | None:
        """What it has printed since the last read, or None once nothing can print any more."""
        try:
            chunk = os.read(self.output, READ_BYTES)
        except BlockingIOError:
            return ""
        return self._decoder.decode(chunk) if chunk else None

    def stop(self, *, dump_stack: bool) -> None:
        if self.conducts:  # it runs no user code, and ends once its ranks have
            self._kill_at = self._kill_at or time.monotonic() + _ENDING_S
            self.call({"op": "stop", "dump_stack": dump_stack})
            return
        if dump_stack:
            self._dump_stack()
        self.kill()

    def kill_if_overdue(self) -> None:
        if self._kill_at is not None and time.monotonic() > self._kill_at:
            self.kill()

    def _dump_stack(self) -> None:
        os.kill(self.pid, signal.SIGUSR1)
        deadline = time.monotonic() + _STACK_WAIT_S
        while not self._stack() and time.monotonic() < deadline:
            time.sleep(0.01)
        time.sleep(0.05)  # the rest of the frames

    def kill(self) -> None:
        processes.signal_group(self.pid, signal.SIGKILL)

    def describe_exit(self, wait_status: int) -> Exit:
        code = os.waitstatus_to_exitcode(wait_status)
        names = {number.value: number.name for number in signal.Signals}
        ending: Exit = {"signal": names.get(-code, f"signal {-code}")} if code < 0 else {"exit_code": code}
        with contextlib.suppress(OSError, ValueError):  # a conductor writes its ranks' stacks to this file
            ranks_ending: Exit = json.loads(self._stack_file.with_suffix(".json").read_bytes())
            return ending | ranks_ending
        stack = self._stack()
        return {**ending, "stack": stack, **frames.user_location(frames.printed_frames(stack))}

    def close(self) -> None:
        os.close(self.channel.incoming)
        os.close(self.output)

    def _stack(self) -> str:
        try:
            stack = self._stack_file.read_text(errors="replace").partition("\nExtension modules:")[0]
        except FileNotFoundError:
            return ""
        return _ESCAPE.sub(lambda escape: codecs.decode(escape[0], "unicode_escape"), stack)


def _become_worker(arguments: list[str], output: int, *, fork: bool) -> None:
    os.setpgid(0, 0)
    processes.signal_on_parent_death(signal.SIGKILL)
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    if fork:
        importlib.import_module(f"tunebench_runner.{_WORKER}").main(*arguments)
    else:
        os.set_inheritable(int(arguments[0]), True)
        os.execv(sys.executable, [*processes.module_command(_WORKER), *arguments])
