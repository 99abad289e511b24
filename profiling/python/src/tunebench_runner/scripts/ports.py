"""Gives each running copy of a command its own ports for torch.distributed, whichever ones it names."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path
from typing import Any

import torch.distributed as dist

from tunebench_runner.system import processes


def _own_port(table: Path, port: int) -> int:
    """The same answer in each process of a copy. A link is made whole or not at all, so the first to ask decides."""
    if port == 0 or str(port) in (str(link.readlink()) for link in table.iterdir()):
        return port
    with contextlib.suppress(FileExistsError):
        (table / str(port)).symlink_to(str(processes.free_port()))
    return int(str((table / str(port)).readlink()))


def remap(table: Path) -> None:
    if not dist.is_available():
        return

    original: Any = vars(dist)["TCPStore"]

    class Store(original):  # type: ignore[misc]
        def __init__(self, host_name: str, port: int, *args: Any, **kwargs: Any) -> None:
            listens_already = kwargs.get("master_listen_fd") is not None
            super().__init__(host_name, port if listens_already else _own_port(table, port), *args, **kwargs)
            with contextlib.suppress(FileExistsError):  # the system may have chosen it, and others will be told
                (table / f"bound-{self.port}").symlink_to(str(self.port))

    for name, module in list(sys.modules.items()):
        if name.startswith("torch.distributed") and vars(module).get("TCPStore") is original:
            vars(module)["TCPStore"] = Store
