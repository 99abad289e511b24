"""Linux process control: whatever a model starts ends with the run."""

from __future__ import annotations

import contextlib
import ctypes
import os
import shutil
import signal
import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FrameType

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# The working folder is taken off the path, so that a file there cannot shadow a module.
_BOOTSTRAP = (
    "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; "
    "from tunebench_runner.{} import main; main(*sys.argv[2:])"
)


def module_command(module: str) -> list[str]:
    """Runs the main() of one of the runner's modules, with whatever arguments follow."""
    return [sys.executable, "-u", "-c", _BOOTSTRAP.format(module), str(Path(__file__).absolute().parent.parent)]


def fork(work: Callable[[], object], close: Iterable[int]) -> int:
    """The child closes these descriptors, takes signals as a new program would, and never returns."""
    sys.stdout.flush()
    if pid := os.fork():
        return pid
    try:
        for number in _ENDING_SIGNALS:
            signal.signal(number, signal.SIG_DFL)
        for descriptor in set(close):
            os.close(descriptor)
        work()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def signal_on_parent_death(number: signal.Signals) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(number), 0, 0, 0)


def adopt_orphans() -> None:
    """Descendants that lose their parent become our children, even those that left their process group."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signal_group(leader: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(leader, number)


def thread_count() -> int:
    return sum(1 for _ in Path("/proc/self/task").iterdir())


def _children() -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            # The fields after the name, which may itself hold brackets, are the state and the parent.
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(stat.parent.name))
    return found


def kill_descendants() -> None:
    """After adopt_orphans(), each generation becomes our children as the one before it dies."""
    while children := _children():
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


def supervise(work: Callable[[], object], scratch: Path, before_killing: Callable[[], object] = lambda: None) -> None:
    """Exits when `work` ends, a signal says so or the parent dies, and leaves neither descendants nor `scratch`."""

    def end(status: int = 0, _: FrameType | None = None) -> None:
        # Not by an exception, which an import in progress could swallow.
        signal.pthread_sigmask(signal.SIG_BLOCK, _ENDING_SIGNALS)
        try:
            with contextlib.suppress(Exception):
                before_killing()
            kill_descendants()
            shutil.rmtree(scratch, ignore_errors=True)
        finally:
            os._exit(status)  # unloading torch takes a second

    for number in _ENDING_SIGNALS:
        signal.signal(number, end)
    signal_on_parent_death(signal.SIGTERM)
    adopt_orphans()
    try:
        work()
    except ConnectionError:
        pass  # whoever it worked for has gone
    except Exception:
        traceback.print_exc()
        end(1)
    end()
