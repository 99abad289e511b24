"""The agent on a remote machine: stores uploaded files, runs commands, and starts the runner's modules.

Its source arrives on standard input before anything else is on that machine, so it imports only Python's own library.
It answers one JSON request a line, and ends with its input, or once the host has been silent for too long.
"""

from __future__ import annotations

import base64
import contextlib
import json
import os
import platform
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

Message = dict[str, Any]

LINKS_FILE = ".tunebench-links.json"  # in a tree: the path, size and time of each file that was linked, not sent

_CHUNK_BYTES = 1 << 20
_KEPT_FOR_S = 30 * 86_400
_IN_USE_FOR_S = 86_400
_CACHE_GIB = 50
_COMMAND_TIMEOUT_S = 120
_TIME_TO_TIDY_UP_S = 5
_POLL_S = 0.1


class HostGoneError(Exception):
    pass


class Link:
    """The connection to the host, over the standard streams. The host sends empty lines as a heartbeat."""

    def __init__(self, patience_s: float) -> None:
        self.number = 0  # of the current request
        self._patience_s = patience_s
        self._heard_at = time.monotonic()
        self._unread = bytearray()

    def send(self, message: Message) -> None:
        # A module that was killed may have left half a line.
        sys.stdout.write("\n" + json.dumps(message | {"number": self.number}) + "\n")
        sys.stdout.flush()

    def read_line(self) -> bytes:
        """Returns the next line, or nothing if no whole line arrives within a short wait."""
        if b"\n" not in self._unread:
            self._receive()
        return self._take(self._unread.find(b"\n") + 1)

    def read_bytes(self, most: int) -> bytes:
        if not self._unread:
            self._receive()
        return self._take(most)

    def _take(self, count: int) -> bytes:
        taken = bytes(self._unread[:count])
        del self._unread[:count]
        return taken

    def _receive(self) -> None:
        if select.select([0], [], [], _POLL_S)[0]:
            chunk = os.read(0, _CHUNK_BYTES)
            if not chunk:
                raise HostGoneError
            self._unread += chunk
            self._heard_at = time.monotonic()
        elif time.monotonic() - self._heard_at > self._patience_s:
            raise HostGoneError  # sshd itself may take hours to notice, and the models hold the GPU meanwhile


def _user_folder(variable: str, below_home: str) -> Path:
    chosen = Path(os.environ.get(variable, ""))
    return ((chosen if chosen.is_absolute() else Path.home() / below_home) / "tunebench").resolve()


def _is_same_file(path: Path, size: int, modified_s: int) -> bool:
    try:
        found = path.stat()
    except OSError:
        return False
    return (found.st_size, int(found.st_mtime)) == (size, modified_s)


def changed_links(tree: Path) -> list[str]:
    links = json.loads((tree / LINKS_FILE).read_bytes())
    return [path for path, size, modified_s in links if not _is_same_file(Path(path), size, modified_s)]


def _end_session(leader: subprocess.Popen[bytes]) -> None:
    leader.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        leader.wait(_TIME_TO_TIDY_UP_S)
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if os.getsid(int(process.name)) == leader.pid:
                os.kill(int(process.name), signal.SIGKILL)


class Requests:
    """Each public method is a request. A file is stored once, under its digest, and linked into each tree."""

    def __init__(self, link: Link) -> None:
        self._link = link
        sent = _user_folder("XDG_CACHE_HOME", ".cache") / "sent"
        self._files, self._trees = sent / "files", sent / "trees"
        self._linked: dict[str, tuple[str, int, int]] = {}  # by digest
        self._jobs = _user_folder("XDG_DATA_HOME", ".local/share") / "jobs"

    def describe(self) -> Message:
        named = sys.argv[1]  # it may be a script that prepares an environment, which a job must go through too
        return {
            "architecture": platform.machine(),
            "libc": platform.libc_ver()[1],
            "python": str(Path(named).absolute()) if "/" in named else sys.executable,
            "tunebench": shutil.which("tunebench"),
            "user": str(os.getuid()),
            "trees": str(self._trees),
            "jobs": str(self._jobs),
        }

    def lacks(self, tree: str, files: list[Message]) -> list[str]:
        if (self._trees / tree).is_dir():
            return []
        for folder in (self._files, self._trees):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._remove_unused(keep={file["digest"] for file in files})
        for file in (one for one in files if "path" in one):
            stored, version = self._files / file["digest"], (file["path"], file["size"], file["modified_s"])
            # A large file on a shared file system is linked instead of uploaded.
            if _is_same_file(Path(file["path"]), *version[1:]):
                with contextlib.suppress(FileExistsError):
                    stored.symlink_to(file["path"])
                self._linked |= {file["digest"]: version} if stored.is_symlink() else {}
            elif stored.is_symlink():
                stored.unlink()
        return [file["digest"] for file in files if not (self._files / file["digest"]).exists()]

    def store(self, digest: str, size: int) -> None:
        """Stores a file under its digest. Its `size` bytes follow the request."""
        descriptor, partial = tempfile.mkstemp(dir=self._files)
        try:
            with os.fdopen(descriptor, "wb") as file:
                while size:
                    size -= file.write(self._link.read_bytes(size))
            Path(partial).chmod(0o500)
            Path(partial).replace(self._files / digest)
        finally:
            Path(partial).unlink(missing_ok=True)

    def assemble(self, tree: str, digests: dict[str, str]) -> None:
        root = self._trees / tree
        if not root.is_dir():
            partial = Path(tempfile.mkdtemp(dir=self._trees))
            for name, digest in digests.items():
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                try:
                    os.link(self._files / digest, partial / name, follow_symlinks=False)
                except OSError:  # some file systems have no links between folders
                    shutil.copy(self._files / digest, partial / name, follow_symlinks=False)
            if links := [self._linked[digest] for digest in digests.values() if digest in self._linked]:
                (partial / LINKS_FILE).write_text(json.dumps(links))
            with contextlib.suppress(OSError):  # another connection may have assembled it first
                partial.rename(root)
            shutil.rmtree(partial, ignore_errors=True)
        os.utime(root)

    def _remove_unused(self, keep: set[str]) -> None:
        """Evicts expired trees, then the oldest until the cache fits its limit. Trees that a job uses are kept."""
        limit = float(os.environ.get("TUNEBENCH_SENT_CACHE_GIB") or _CACHE_GIB) * 2**30
        with contextlib.suppress(OSError):  # another connection may be doing the same
            orders = "".join(file.read_text(errors="replace") for file in self._jobs.glob("*/*.json"))
            held = self._remove_loose_files(keep)
            for tree in sorted(self._trees.iterdir(), key=lambda one: one.lstat().st_mtime):
                idle_s = time.time() - tree.lstat().st_mtime
                if idle_s > (_IN_USE_FOR_S if held > limit else _KEPT_FOR_S) and tree.name not in orders:
                    shutil.rmtree(tree)
                    held = self._remove_loose_files(keep)

    def _remove_loose_files(self, keep: set[str]) -> int:
        """Deletes files that no tree uses or is about to use. Returns the size of the rest in bytes."""
        held = 0
        for path in self._files.iterdir():
            found = path.lstat()
            if found.st_nlink == 1 and path.name not in keep and time.time() - found.st_mtime > _IN_USE_FOR_S:
                path.unlink()
            else:
                held += found.st_size
        return held

    def start(self, command: list[str], folder: str) -> None:
        """Starts a process, and relays the host's lines to it until it exits."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        process = subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, start_new_session=True)
        assert process.stdin is not None
        try:
            while process.poll() is None:
                if (line := self._link.read_line()).strip():
                    with contextlib.suppress(BrokenPipeError):
                        process.stdin.write(line)
                        process.stdin.flush()
        finally:
            _end_session(process)

    def run(self, command: list[str]) -> Message:
        try:
            done = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, errors="replace", timeout=_COMMAND_TIMEOUT_S
            )
        except FileNotFoundError:
            return {"missing": True, "errors": f"{command[0]} is not on the PATH"}
        except subprocess.TimeoutExpired:
            return {"errors": f"{command[0]} did not answer within {_COMMAND_TIMEOUT_S} s"}
        return {"ok": done.returncode == 0, "output": done.stdout, "errors": done.stderr}

    # The names below are relative to the folder of jobs.

    def write(self, name: str, text: str) -> None:
        self._jobs.mkdir(mode=0o700, parents=True, exist_ok=True)
        (self._jobs / name).parent.mkdir(exist_ok=True)
        (self._jobs / name).write_text(text, encoding="utf-8")

    def stamps(self, name: str) -> dict[str, str]:
        """A change stamp (inode, size and modification time) for each file under the folder."""
        stamps = {}
        for folder, _, files in os.walk(self._jobs / name):
            for path in (Path(folder, file) for file in files if not file.startswith(".")):
                with contextlib.suppress(OSError):
                    found = path.stat()
                    stamp = f"{found.st_ino} {found.st_size} {found.st_mtime_ns}"
                    stamps[str(path.relative_to(self._jobs / name))] = stamp
        return stamps

    def read(self, name: str) -> bool:
        """Sends a file to the host in parts. False if it does not exist."""
        with contextlib.suppress(FileNotFoundError), (self._jobs / name).open("rb") as file:
            while chunk := file.read(_CHUNK_BYTES):
                self._link.send({"event": "part", "base64": base64.b64encode(chunk).decode()})
            return True
        return False

    def remove(self, name: str) -> None:
        if (self._jobs / name).resolve().parent == self._jobs.resolve():
            shutil.rmtree(self._jobs / name, ignore_errors=True)


def _leave_allocation() -> None:
    """Clears Slurm's variables: a new job would inherit the enclosing job's resources, and squeue its filters."""
    for name in list(os.environ):
        if name.startswith(("SLURM_", "SQUEUE_", "SCANCEL_")) and not name.startswith(("SLURM_CONF", "SLURM_JWT")):
            del os.environ[name]
    # With these, sbatch would start several jobs, block, or submit to a cluster that squeue does not show.
    for name in ("SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_CLUSTERS"):
        os.environ.pop(name, None)


def main(patience_s: float, for_slurm: bool) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    if for_slurm:
        _leave_allocation()
    link = Link(patience_s)
    requests = Requests(link)
    with contextlib.suppress(HostGoneError, ConnectionError):
        link.send({"event": "connected", "result": requests.describe()})
        while True:
            line = link.read_line().strip()
            request = json.loads(line) if line else {}
            if "request" not in request:
                continue  # it was for a module that has ended
            link.number = request["number"]
            try:
                result = getattr(requests, request["request"])(**request["arguments"])
            except OSError as error:
                link.send({"event": "refused", "message": str(error)})
                return
            link.send({"event": "answer", "result": result})
