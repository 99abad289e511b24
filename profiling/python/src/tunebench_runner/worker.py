"""The main loop of a worker: one call at a time, each answered by a reply or a failure."""

from __future__ import annotations

import faulthandler
import os
import signal
import sys
import traceback
from pathlib import Path

from tunebench_runner.allocator import steady_allocator
from tunebench_runner.calls import Calls
from tunebench_runner.failures import describe_failure
from tunebench_runner.protocol import Channel


def main(descriptor: str, scratch: str, stack_file: str) -> None:
    os.set_inheritable(int(descriptor), False)
    stacks = os.open(stack_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    faulthandler.enable(stacks, all_threads=False)
    faulthandler.register(signal.SIGUSR1, stacks, all_threads=False)
    steady_allocator()
    # A model file may parse its arguments.
    del sys.argv[1:]

    channel = Channel(int(descriptor), int(descriptor))
    calls = Calls(channel.send, Path(scratch))
    for request in channel:
        try:
            channel.send({"event": "reply", "result": getattr(calls, request["call"])(**request["arguments"])})
        except BaseException as error:  # sys.exit() in a model is a failure too
            traceback.print_exc()
            channel.send({"event": "failure", **describe_failure(error), **calls.failure_context()})
    os._exit(0)
