"""Gives a process a copy-on-write view of the file system, which needs no privileges and ends with its last process.

Each folder is covered by an overlay whose upper layer is in a private tmpfs. The kernel refuses an overlay on a folder
that has mounts below it, so such folders are rebuilt in the tmpfs, entry by entry.
"""

from __future__ import annotations

import collections
import contextlib
import ctypes
import getpass
import itertools
import os
import re
import shutil
import stat
import struct
import tempfile
from pathlib import Path

_CLONE_NEWNS, _CLONE_NEWUSER = 0x20000, 0x10000000
_MS_BIND, _MS_REC, _MS_PRIVATE = 0x1000, 0x4000, 0x40000
_SYS_MOUNT_SETATTR = 442  # on every architecture
_AT_FDCWD, _AT_RECURSIVE, _MOUNT_ATTR_RDONLY = -100, 0x8000, 1
_LARGEST_COPY = 16 << 20
_MAX_PREPARED_FOLDERS = 2000
_SHARED_MEMORY = Path("/dev/shm")

_libc = ctypes.CDLL(None, use_errno=True)


def _check(status: int, action: str) -> None:
    if status != 0:
        raise OSError(ctypes.get_errno(), f"{action}: {os.strerror(ctypes.get_errno())}")


def _mount(source: Path | str, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    words = map(os.fsencode, (source, target, kind))
    _check(_libc.mount(*words, ctypes.c_ulong(flags), options.encode()), f"mounting {kind or source}")


def _bind(source: Path, target: Path, *, writable: bool) -> None:
    _mount(source, target, flags=_MS_BIND | _MS_REC)
    if not writable:
        change = struct.pack("4Q", _MOUNT_ATTR_RDONLY, 0, 0, 0)
        where = ctypes.c_long(_AT_FDCWD), os.fsencode(target), ctypes.c_long(_AT_RECURSIVE)
        status = _libc.syscall(ctypes.c_long(_SYS_MOUNT_SETATTR), *where, change, ctypes.c_long(len(change)))
        _check(status, f"making {source} read-only")


def _unshare() -> bool:
    """Enters a mount namespace of its own. Returns whether that took a user namespace too."""
    if _libc.unshare(_CLONE_NEWNS) == 0:
        return False
    user, group = os.geteuid(), os.getegid()
    _check(_libc.unshare(_CLONE_NEWUSER | _CLONE_NEWNS), "making a user namespace")
    for name, text in (("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1")):
        Path("/proc/self", name).write_text(text)
    return True


def _mount_points() -> set[Path]:
    escaped = (line.split()[4] for line in Path("/proc/self/mountinfo").read_bytes().splitlines())
    return {Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), one))) for one in escaped}


def shared_caches(working: Path) -> list[Path]:
    """The caches of the Hub, of data sets and of the compilers, created if need be. Writes to these are real."""

    def named(variable: str, otherwise: Path) -> Path:
        return working / Path(os.environ.get(variable) or otherwise).expanduser()

    home, temporary = Path.home(), Path(tempfile.gettempdir())
    cache = named("XDG_CACHE_HOME", home / ".cache")
    hub = named("HF_HOME", cache / "huggingface")
    try:
        user = getpass.getuser()
    except (KeyError, OSError):
        user = f"uid_{os.getuid()}"
    wanted = [
        named("HF_HUB_CACHE", named("HUGGINGFACE_HUB_CACHE", hub / "hub")),
        *(named(f"HF_{part.upper()}_CACHE", hub / part) for part in ("datasets", "xet", "modules")),
        named("TORCH_HOME", cache / "torch") / "hub" / "checkpoints",
        named("TORCH_EXTENSIONS_DIR", cache / "torch_extensions"),
        named("TORCHINDUCTOR_CACHE_DIR", temporary / f"torchinductor_{re.sub(r'[^-.a-zA-Z0-9_]', '_', user)}"),
        *([named("TRITON_CACHE_DIR", home / ".triton" / "cache")] if _may_have_gpu() else []),
        *([named("CUDA_CACHE_PATH", home / ".nv" / "ComputeCache")] if _may_have_gpu() else []),
    ]
    found = []
    for path in map(Path.resolve, wanted):
        # A variable may name a folder that holds more than a cache.
        if not any(one.resolve().is_relative_to(path) for one in (working, home, temporary)):
            with contextlib.suppress(OSError):
                path.mkdir(parents=True, exist_ok=True)
                found.append(path)
    return found


def _may_have_gpu() -> bool:
    return Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists()


def _folders_to_prepare(working: Path) -> list[Path]:
    """The folders that a script is likely to write in, and whose owner or group a user namespace does not know.

    An overlay cannot copy such a folder up, so it is given one of ours from the start.
    """
    found = [
        folder for start in (working, Path.home(), Path(tempfile.gettempdir())) for folder in (start, *start.parents)
    ]
    waiting = collections.deque([working])
    while waiting and len(found) < _MAX_PREPARED_FOLDERS:
        with contextlib.suppress(OSError), os.scandir(waiting.popleft()) as entries:
            some = itertools.islice(entries, _MAX_PREPARED_FOLDERS)
            below = [Path(one) for one in some if one.is_dir(follow_symlinks=False) and not one.name.startswith(".")]
            found += below
            waiting += below
    ours = os.geteuid(), os.getegid()
    return [one for one in found if one.is_dir() and (one.stat().st_uid, one.stat().st_gid) != ours]


class _View:
    def __init__(self, stage: Path, working: Path, *, in_user_namespace: bool, prepared: list[Path]) -> None:
        self.root = stage / "root"
        self._stage = stage
        self._working = working
        self._options = ",userxattr" if in_user_namespace else ""
        self._prepared = prepared if in_user_namespace else []
        self._above_mounts = {parent for point in _mount_points() for parent in point.parents}
        self._layers = itertools.count()

    def cover(self, path: Path) -> None:
        target = self.root / path.relative_to("/")
        target.mkdir(exist_ok=True)
        if path in (Path("/proc"), Path("/sys"), Path("/dev")):
            _bind(path, target, writable=True)
        elif path == Path("/run") and not self._working.is_relative_to(path):  # an overlay would cut its sockets off
            _bind(path, target, writable=False)
        elif path in self._above_mounts:
            self._rebuild(path, target)
        else:
            try:
                self.overlay(path, self._stage)
            except OSError:
                if self._working.is_relative_to(path):
                    raise
                with contextlib.suppress(PermissionError):
                    _bind(path, target, writable=False)

    def overlay(self, path: Path, store: Path) -> None:
        upper, work = (store / f"layer-{next(self._layers)}" for _ in range(2))
        for folder in (upper, work):
            folder.mkdir()
        upper.chmod(stat.S_IMODE(path.stat().st_mode) | stat.S_IRWXU)
        for folder in (one for one in self._prepared if one.is_relative_to(path)):
            (upper / folder.relative_to(path)).mkdir(parents=True, exist_ok=True)
        # By descriptor, since a name with a comma or a colon would split the options.
        layers = {name: os.open(one, os.O_PATH) for name, one in (("lower", path), ("upper", upper), ("work", work))}
        try:
            options = ",".join(f"{name}dir=/proc/self/fd/{descriptor}" for name, descriptor in layers.items())
            _mount("overlay", self.root / path.relative_to("/"), "overlay", options=options + self._options)
        finally:
            for descriptor in layers.values():
                os.close(descriptor)

    def _rebuild(self, path: Path, target: Path) -> None:
        if os.access(path, os.R_OK):
            entries = list(path.iterdir())
        else:  # it can be passed through, but not listed
            known = (*_mount_points(), self._working, Path.home())
            entries = list({one for point in known for one in (point, *point.parents) if one.parent == path != one})
        for entry in entries:
            copy = target / entry.name
            try:
                status = entry.lstat()
            except OSError:  # gone, or another user's mount
                continue
            if stat.S_ISLNK(status.st_mode):
                copy.symlink_to(entry.readlink())
            elif stat.S_ISDIR(status.st_mode):
                self.cover(entry)
            elif self._is_worth_copying(entry, status):
                shutil.copy2(entry, copy)
            else:
                copy.touch()
                with contextlib.suppress(FileNotFoundError):
                    _bind(entry, copy, writable=False)

    def _is_worth_copying(self, file: Path, status: os.stat_result) -> bool:
        is_small = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_COPY
        return is_small and file.is_relative_to(self._working) and os.access(file, os.R_OK | os.W_OK)


def enter(stage: Path, shared: list[Path], limit_bytes: int) -> None:
    """Moves this process, which must have one thread, into the view. `stage` is an empty folder. Raises OSError."""
    working = Path.cwd()
    prepared = _folders_to_prepare(working)  # first, while the owners can still be told apart
    in_user_namespace = _unshare()
    _mount("none", Path("/"), flags=_MS_REC | _MS_PRIVATE)
    view = _View(stage, working, in_user_namespace=in_user_namespace, prepared=prepared)
    _mount("tmpfs", stage, "tmpfs", options=f"size={limit_bytes},nr_inodes=0")
    view.cover(Path("/"))
    if _SHARED_MEMORY.is_dir() and not _SHARED_MEMORY.is_symlink():
        # As large as the real one, so that loader workers that would fill that do so here.
        (store := stage / "shm").mkdir()
        _mount("tmpfs", store, "tmpfs", options=f"size={max(1 << 20, shutil.disk_usage(_SHARED_MEMORY).free)}")
        view.overlay(_SHARED_MEMORY, store)
    for path in shared:
        _bind(path, view.root / path.relative_to("/"), writable=True)
    os.chroot(view.root)
    os.chdir(working)
