"""Imports the optional packages that settings may need."""

from __future__ import annotations

import importlib
import importlib.metadata
from typing import Any

from tunebench._errors import UnsupportedSettingError

_OTHER_DISTRIBUTIONS = {"onnxruntime": "onnxruntime-gpu", "tvm": "apache-tvm"}


def require(module: str, setting: str, install: str) -> Any:
    """Imports `module`, or raises an error that names `setting` and suggests `pip install <install>`."""
    try:
        return importlib.import_module(module)
    except (ImportError, OSError, RuntimeError) as error:  # the last two from one built for another torch or CUDA
        raise UnsupportedSettingError(
            f"{setting} needs {module}: `pip install {install}`. Importing it gave: {error}"
        ) from error


def version(module: str) -> str | None:
    for distribution in (module, _OTHER_DISTRIBUTIONS.get(module, module)):
        for found in importlib.metadata.distributions(name=distribution):
            return found.version
    return None
