"""Linux process control: whatever a model starts ends with the run."""

from __future__ import annotations

import contextlib
import ctypes
import fcntl
import os
import shutil
import signal
import socket
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import FrameType

_SCRATCH_PREFIX = "tunebench-"
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# The working folder is taken off the path, so that a file there cannot shadow a module.
_BOOTSTRAP = (
    "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)]; "
    "from tunebench_runner.{} import main; main(*sys.argv[2:])"
)


def module_command(module: str) -> list[str]:
    """The command line that runs main() of a runner module. Append its arguments."""
    return [sys.executable, "-u", "-c", _BOOTSTRAP.format(module), str(Path(__file__).absolute().parents[2])]


def fork(work: Callable[[], object], close: Iterable[int]) -> int:
    """Runs `work` in a forked child, with `close` closed and default signal handlers. Returns the child's pid."""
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


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("", 0))
        return int(probe.getsockname()[1])


def thread_count() -> int:
    return sum(1 for _ in Path("/proc/self/task").iterdir())


def _children() -> list[int]:
    return _having(1, {os.getpid()})


def in_groups(groups: set[int]) -> list[int]:
    return _having(2, groups)


def _having(field: int, values: set[int]) -> list[int]:
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError, IndexError):
            # The fields after the name, which may itself hold brackets, are the state, the parent and the group.
            if int(stat.read_bytes().rpartition(b")")[2].split()[field]) in values:
                found.append(int(stat.parent.name))
    return found


def kill_descendants() -> None:
    """Kills all descendants, a generation at a time. It relies on adopt_orphans() to inherit each next one."""
    while children := _children():
        for child in children:
            os.kill(child, signal.SIGKILL)
        for child in children:
            os.waitpid(child, 0)


def make_scratch() -> Path:
    """Creates the run's scratch folder, locked while any of its processes lives. Removes those of killed runs."""
    for lock in Path(tempfile.gettempdir()).glob(f"{_SCRATCH_PREFIX}*/{_lock_name()}"):
        with contextlib.suppress(OSError), lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if lock.parent.lstat().st_uid == os.getuid():
                shutil.rmtree(lock.parent)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH_PREFIX))
    with contextlib.suppress(OSError):  # some file systems have no locks
        fcntl.flock(os.open(scratch / "new.lock", os.O_CREAT | os.O_WRONLY, 0o600), fcntl.LOCK_EX)
        (scratch / "new.lock").rename(scratch / _lock_name())
    return scratch


def _lock_name() -> str:
    """The lock file's name. It includes the host's, since a lock on a shared file system may be local to a host."""
    return f"run-on-{os.uname().nodename}.lock"


def supervise(work: Callable[[], object], scratch: Path, before_killing: Callable[[], object] = lambda: None) -> None:
    """Runs `work` until it ends, a signal arrives or the parent dies. Then kills descendants, cleans up and exits."""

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
        pass  # the other end has closed
    except Exception:
        traceback.print_exc()
        end(1)
    end()
