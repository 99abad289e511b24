"""Tunes glibc's malloc so that CPU speed does not depend on earlier allocations, in a job or a measurement."""

import ctypes
import os
from contextvars import ContextVar

# Set by the runner and by a script's session, which each tune malloc at a moment of their own.
is_managed: ContextVar[bool] = ContextVar("tunebench_allocator_managed", default=False)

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
    """Environment variables that give a child process the malloc settings that the functions below give this one."""
    return {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 62)} if on_cpu and not _is_tuned() else {}


def fix_thresholds() -> None:
    """Pins glibc's mmap and trim thresholds, unless the user has set malloc options.

    glibc raises them whenever a larger block is freed, up to the value set here. Until then it returns a step's
    temporaries to the kernel and faults them in again, which can cost a third of a CPU step. Two processes with equal
    settings would differ by that much, in every round alike, so that no statistic could tell it from a real gain.
    """
    _set(_M_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)
    _set(_M_TRIM_THRESHOLD, _NEVER)


def keep_large_blocks() -> None:
    """Turns off mmap for blocks above the threshold too, so that they stay in the heap and are reused.

    For a model on the CPU, once it is loaded: what loading frees should still go back to the system.
    """
    _set(_M_MMAP_MAX, 0)


def pin_malloc_settings() -> None:
    """Applies both malloc settings for a model on the CPU, unless the runner manages them."""
    if not is_managed.get():
        fix_thresholds()
        keep_large_blocks()


def stop_heap_growth() -> None:
    """Turns mmap back on for large blocks, in a process that will be traced and not timed again.

    A tracer's small records settle beside each freed block and keep the next from fitting there, so the heap would grow
    by every temporary. A large block that finds no gap is mapped in its place, and goes back when it is freed.
    """
    _set(_M_MMAP_MAX, _DEFAULT_MMAP_MAX)
    _set(_M_MMAP_THRESHOLD, _LARGE_BLOCK)


def return_free_blocks() -> None:
    """Returns free heap pages to the system. Using them again costs page faults."""
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    if trim is not None:
        trim(0)
