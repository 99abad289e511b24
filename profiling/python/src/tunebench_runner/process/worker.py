"""The main loop of a worker: one call at a time, each answered by a reply or a failure."""

from __future__ import annotations

import faulthandler
import itertools
import os
import signal
import sys
import traceback
from pathlib import Path

from tunebench_runner.calls import Calls
from tunebench_runner.protocol import ranks
from tunebench_runner.protocol.channel import Channel
from tunebench_runner.system import processes


def _calls_type(*, is_rank: bool) -> type[Calls]:
    if not is_rank:
        return Calls
    from tunebench_runner.distributed.rank_calls import RankCalls

    return RankCalls


def main(descriptor: str, scratch: str, stack_file: str) -> None:
    os.set_inheritable(int(descriptor), False)
    stacks = os.open(stack_file, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
    faulthandler.enable(stacks, all_threads=False)
    faulthandler.register(signal.SIGUSR1, stacks, all_threads=False)
    # A model file may parse its arguments.
    del sys.argv[1:]

    channel = Channel(int(descriptor), int(descriptor))
    first = channel.wait()
    if first and ranks.need_conductor(first[0]):
        from tunebench_runner.process.conductor import Conductor

        processes.adopt_orphans()
        Conductor(channel, Path(scratch), Path(stack_file).with_suffix(".json")).serve(first)
        os._exit(0)
    if first and ranks.runs_command(first[0]):
        from tunebench_runner.scripts.conductor import ScriptConductor

        processes.adopt_orphans()
        ScriptConductor(channel, Path(scratch)).serve(first)
        os._exit(0)
    calls = _calls_type(is_rank=bool(first) and "rank" in first[0])(channel.send, Path(scratch), channel.wait)
    for request in itertools.chain(first, channel):
        try:
            channel.send({"event": "reply", "result": getattr(calls, request["call"])(**request["arguments"])})
        except BaseException as error:  # sys.exit() in a model is a failure too
            traceback.print_exc()
            channel.send({"event": "failure", **calls.describe_failure(error)})
    os._exit(0)
