"""ctypes bindings for a few NVML calls, so that the runner needs no package but torch."""

from __future__ import annotations

import ctypes
import os

_SUCCESS = 0
_SM_CLOCK = 1
_EXCLUSIVE_PROCESS = 3
_NOT_AVAILABLE = 2**64 - 1
_MAX_PROCESSES = 1024
_BUSY_PERCENT = 5  # a desktop takes less
_THROTTLE_REASONS = {
    0x04: "power_cap",
    0x08: "hardware_slowdown",
    0x20: "thermal",
    0x40: "thermal",
    0x80: "power_brake",
}


class _Process(ctypes.Structure):
    """nvmlProcessInfo_v2_t."""

    _fields_ = (
        ("pid", ctypes.c_uint),
        ("memory_bytes", ctypes.c_ulonglong),
        ("gpu_instance", ctypes.c_uint),
        ("compute_instance", ctypes.c_uint),
    )


class _Utilisation(ctypes.Structure):
    """nvmlProcessUtilizationSample_t."""

    _fields_ = (
        ("pid", ctypes.c_uint),
        ("time_us", ctypes.c_ulonglong),
        *((f"{unit}_percent", ctypes.c_uint) for unit in ("sm", "memory", "encoder", "decoder")),
    )


def _library() -> ctypes.CDLL | None:
    try:
        library = ctypes.CDLL(os.environ.get("TUNEBENCH_NVML_LIBRARY") or "libnvidia-ml.so.1")
    except OSError:
        return None
    return library if library.nvmlInit_v2() == _SUCCESS else None


def driver_cuda_version() -> tuple[int, int] | None:
    """The newest CUDA version that the driver supports. None without a driver or a GPU."""
    library, count, version = _library(), ctypes.c_uint(), ctypes.c_int()
    if library is None or library.nvmlDeviceGetCount_v2(ctypes.byref(count)) != _SUCCESS or count.value == 0:
        return None
    if library.nvmlSystemGetCudaDriverVersion(ctypes.byref(version)) != _SUCCESS:
        return None
    return version.value // 1000, version.value % 1000 // 10


class Gpu:
    """One GPU, as NVML sees it. Each reading is None if the GPU or driver does not offer it."""

    def __init__(self, library: ctypes.CDLL, handle: ctypes.c_void_p) -> None:
        self._library = library
        self._handle = handle

    @classmethod
    def open(cls, uuid: str) -> Gpu | None:
        """Finds a GPU by UUID, since NVML's indices ignore CUDA_VISIBLE_DEVICES."""
        handle, library = ctypes.c_void_p(), _library()
        if library is not None:
            for prefix in ("GPU-", "MIG-"):
                if library.nvmlDeviceGetHandleByUUID((prefix + uuid).encode(), ctypes.byref(handle)) == _SUCCESS:
                    return cls(library, handle)
        return None

    def clock_mhz(self) -> int | None:
        clock = ctypes.c_uint()
        return clock.value if self._ask("nvmlDeviceGetClockInfo", _SM_CLOCK, ctypes.byref(clock)) else None

    def throttling(self) -> set[str] | None:
        bits = ctypes.c_ulonglong()
        names = ("nvmlDeviceGetCurrentClocksEventReasons", "nvmlDeviceGetCurrentClocksThrottleReasons")
        if not any(self._ask(name, ctypes.byref(bits)) for name in names):
            return None
        return {reason for bit, reason in _THROTTLE_REASONS.items() if bits.value & bit}

    def energy_joules(self) -> float | None:
        """The energy used since the driver loaded. The counter updates at intervals of up to 100 ms."""
        energy = ctypes.c_ulonglong()
        return energy.value / 1000 if self._ask("nvmlDeviceGetTotalEnergyConsumption", ctypes.byref(energy)) else None

    def is_exclusive(self) -> bool:
        """Whether its compute mode lets only one process use it at a time."""
        mode = ctypes.c_int()
        return self._ask("nvmlDeviceGetComputeMode", ctypes.byref(mode)) and mode.value == _EXCLUSIVE_PROCESS

    def process_ids(self) -> list[int] | None:
        """The ids of the compute processes on this GPU, in the machine's PID namespace rather than a container's."""
        processes = self._processes()
        return None if processes is None else [process.pid for process in processes]

    def busy_process_ids(self, since_us: int) -> list[int] | None:
        """The ids of the processes that have run kernels since `since_us`, in microseconds of Unix time."""
        count, samples = ctypes.c_uint(_MAX_PROCESSES), (_Utilisation * _MAX_PROCESSES)()
        if not self._ask("nvmlDeviceGetProcessUtilization", samples, ctypes.byref(count), ctypes.c_ulonglong(since_us)):
            return None
        return sorted({one.pid for one in samples[: count.value] if _BUSY_PERCENT < one.sm_percent <= 100})

    def process_bytes(self, pid: int) -> int | None:
        found = (process.memory_bytes for process in self._processes() or [] if process.pid == pid)
        return next((int(held) for held in found if held != _NOT_AVAILABLE), None)

    def _processes(self) -> list[_Process] | None:
        count, processes = ctypes.c_uint(_MAX_PROCESSES), (_Process * _MAX_PROCESSES)()
        if not self._ask("nvmlDeviceGetComputeRunningProcesses_v2", ctypes.byref(count), processes):
            return None
        return processes[: count.value]

    def _ask(self, name: str, *arguments: object) -> bool:
        function = getattr(self._library, name, None)
        return function is not None and function(self._handle, *arguments) == _SUCCESS
