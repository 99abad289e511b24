"""Tells the host how far a download has come, as a phase. Each report also restarts the phase's timeout."""

from __future__ import annotations

import contextlib
import io
import time
from collections.abc import Callable, Iterator
from typing import Any

_QUIET_SECONDS = 1.0
_LONGEST_SILENCE_SECONDS = 30.0

_listener: Callable[[str], None] | None = None


def report_to(on_phase: Callable[[str], None] | None) -> None:
    """Sets the callback that receives download progress, for the rest of this process."""
    global _listener
    _listener = on_phase


def _size(count: float) -> str:
    return f"{count / 2**30:.1f} GiB" if count >= 2**30 else f"{count / 2**20:.1f} MiB"


class _Download:
    def __init__(self, subject: str) -> None:
        self._subject = subject
        self._percent = -1
        self.reported_at: float | None = None

    def advance(self, done: float, total: float | None) -> None:
        percent = min(100, int(100 * done / total)) if total else -1
        if self.reported_at is not None:
            # Xet counts bytes twice, as they arrive and as they are written: only the count that leads is shown.
            wait = _QUIET_SECONDS if percent > self._percent else _LONGEST_SILENCE_SECONDS
            if time.monotonic() - self.reported_at < wait:
                return
        self._percent, self.reported_at = max(percent, self._percent), time.monotonic()
        if _listener is not None:
            amount = f"{self._percent}% of {_size(total)}" if total else _size(done)
            _listener(f"downloading {self._subject}, {amount}")  # core/model/download.h reads this


@contextlib.contextmanager
def reporting(subject: str) -> Iterator[Any]:
    """Yields a replacement for the tqdm class that reports progress to the host."""
    from tqdm import tqdm

    download = _Download(subject)

    class Bar(tqdm):  # type: ignore[misc]
        monitor_interval = 0  # its thread would outlive the download, and wake during timing

        def __init__(self, *args: Any, **kwargs: Any) -> None:
            kwargs.pop("name", None)
            self.received = kwargs.get("initial", 0)
            super().__init__(*args, **kwargs | {"file": io.StringIO(), "disable": False})

        def update(self, n: float = 1) -> None:
            self.received += n
            download.advance(self.received, self.total)

    yield Bar
    if download.reported_at is not None and _listener is not None:
        _listener("loading")
