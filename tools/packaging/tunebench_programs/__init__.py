"""Starts the programs that a wheel installs into this folder."""

import os
import signal
import sys
from typing import NoReturn


def _start(name: str) -> NoReturn:
    os.environ["TUNEBENCH_INSTALLED_FOR"] = sys.executable
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and a job would inherit that
        signal.signal(number, signal.SIG_DFL)
    program = f"{__path__[0]}/bin/{name}"
    os.execv(program, [program, *sys.argv[1:]])


def command_line() -> NoReturn:
    _start("tunebench")


def window() -> NoReturn:
    _start("tunebench-gui")
