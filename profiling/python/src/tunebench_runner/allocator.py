"""Takes the history of a process out of its speed."""

import ctypes
import os

_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_M_MMAP_MAX = -4
_LARGEST_MMAP_THRESHOLD = 32 << 20
_LARGE_BLOCK = 1 << 20
_DEFAULT_MMAP_MAX = 65536
_NEVER = -1


def _is_tuned() -> bool:
    named = {"MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_MAX_"} & os.environ.keys()
    return bool(named) or "glibc.malloc" in os.environ.get("GLIBC_TUNABLES", "")


def _set(parameter: int, value: int) -> None:
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt is not None and not _is_tuned():
        mallopt(parameter, value)


def steady_environment(*, on_cpu: bool) -> dict[str, str]:
    """Does for a new program what the functions below do for this one."""
    thresholds = {"MALLOC_MMAP_THRESHOLD_": str(_LARGEST_MMAP_THRESHOLD), "MALLOC_TRIM_THRESHOLD_": str(1 << 62)}
    return {} if _is_tuned() else thresholds | ({"MALLOC_MMAP_MAX_": "0"} if on_cpu else {})


def steady_allocator() -> None:
    """Fixes glibc's thresholds, unless the user has.

    glibc raises them whenever a larger block is freed, up to the value set here. Until then it returns a step's
    temporaries to the kernel and faults them in again, which can cost a third of a CPU step. Two processes with equal
    settings would differ by that much, in every round alike, so that no statistic could tell it from a real gain.
    """
    _set(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)
    _set(_M_TRIM_THRESHOLD, _NEVER)


def keep_large_blocks() -> None:
    """The same for blocks above the threshold, which are reused only if the heap happens to have such a gap.

    For a model on the CPU, once it is loaded: what loading frees should still go back to the system.
    """
    _set(_M_MMAP_MAX, 0)


def stop_heap_growth() -> None:
    """For a process that is traced, and timed no more.

    A tracer's small records settle beside each freed block and keep the next from fitting there, so the heap would grow
    by every temporary. A large block that finds no gap is mapped in its place, and goes back when it is freed.
    """
    _set(_M_MMAP_MAX, _DEFAULT_MMAP_MAX)
    _set(_M_MMAP_THRESHOLD, _LARGE_BLOCK)


def return_free_blocks() -> None:
    """To the system. Those that are used again are faulted in again."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim is not None:
        trim(0)
