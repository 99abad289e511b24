"""ctypes bindings for the collector, tunebench's CUPTI and NVTX tracing library."""

from __future__ import annotations

import ctypes
import os
import tempfile
from pathlib import Path

from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.system import native_files
from tunebench_runner.system.device import Device

_UNAVAILABLE = "collector_unavailable"


class Collector:
    """The loaded collector library and its spool, the folder of raw records. Every failure is a KnownError."""

    def __init__(self, scratch: Path) -> None:
        self.file = native_files.collector()
        self.spool = Path(tempfile.mkdtemp(prefix="spool-", dir=scratch))
        try:
            self._library = ctypes.CDLL(str(self.file))
        except OSError as error:
            raise KnownError(_UNAVAILABLE, str(error)) from error
        self._library.tunebench_collector_error.restype = ctypes.c_char_p

    @classmethod
    def attach(cls, scratch: Path, device: Device) -> Collector:
        """Loads the collector into this process; begin() starts recording. Call it before the first NVTX call."""
        collector = cls(scratch)
        os.environ["NVTX_INJECTION64_PATH"] = str(collector.file)
        collector._require("start", collector.spool)
        if device.is_cuda:
            collector._require("attach_gpu")
        return collector

    def begin(self) -> None:
        self._library.tunebench_collector_begin()

    def stop(self) -> None:
        self._library.tunebench_collector_stop()
        if not self._library.tunebench_collector_has_nvtx():
            raise KnownError(_UNAVAILABLE, "NVTX did not load it.")

    def export(self, destination: Path) -> None:
        """Writes the spool folder as a Chrome trace, whichever process recorded it."""
        self._require("export", self.spool, destination)

    def _require(self, call: str, *paths: Path) -> None:
        if getattr(self._library, f"tunebench_collector_{call}")(*map(os.fsencode, paths)) != 0:
            raise KnownError(_UNAVAILABLE, self._library.tunebench_collector_error().decode(errors="replace"))
