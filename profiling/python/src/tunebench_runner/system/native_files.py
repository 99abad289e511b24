"""Finds the compiled parts that run beside a model: the native runner, and the collector."""

from __future__ import annotations

import os
from pathlib import Path

import torch

from tunebench_runner.protocol.failures import KnownError

COLLECTOR = "libtunebench_collector.so"

# Not resolved: in a build folder, share/tunebench/python is a link to the sources.
SHARED_FOLDER = Path(__file__).absolute().parents[3]


def build_folder() -> Path:
    """Where `tunebench build-native` builds for this torch."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return cache / "tunebench" / "native" / str(torch.__version__)


def _folders() -> list[Path]:
    if chosen := os.environ.get("TUNEBENCH_NATIVE_FOLDER"):
        return [Path(chosen).absolute()]
    return [prefix / "lib" / "tunebench" for prefix in (SHARED_FOLDER.parent.parent, build_folder())]


def collector() -> Path:
    for folder in _folders():
        if (folder / COLLECTOR).is_file():
            return folder / COLLECTOR
    raise KnownError("collector_unavailable", "It is not built. Run `tunebench build-native`.")


def runner() -> Path:
    stamps = [folder / "torch-version.txt" for folder in _folders()]
    built_for = {stamp.read_text().strip(): stamp.parent for stamp in reversed(stamps) if stamp.is_file()}
    if str(torch.__version__) in built_for:
        return built_for[str(torch.__version__)] / "tunebench-native"
    reason = f"it was built for torch {' and '.join(built_for)}" if built_for else "it is not built"
    raise KnownError("no_native_runner", f"{reason}, and the torch in use is {torch.__version__}")
