"""The optional packages that settings may need. core/settings/backends.cpp has the same commands."""

from __future__ import annotations

import importlib
import importlib.metadata
from typing import Any

from tunebench._errors import UnsupportedSettingError

# What follows `pip install`, by module.
INSTALL = {
    "flash_attn": "flash-attn --no-build-isolation",
    "onnxruntime": "onnxruntime onnxscript",
    "onnxscript": "onnxscript",
    "openvino": "openvino",
    "torch_tensorrt": "torch-tensorrt",
    "torch_xla": "torch-xla",
    "torchao": "torchao",
    "tvm": "apache-tvm",
}
OF_BACKEND = {
    "tensorrt": "torch_tensorrt",
    "torch_tensorrt": "torch_tensorrt",
    "openxla": "torch_xla",
    "openxla_eval": "torch_xla",
    "openvino": "openvino",
    "tvm": "tvm",
}
_OTHER_DISTRIBUTIONS = {"onnxruntime": "onnxruntime-gpu", "tvm": "apache-tvm"}


def require(module: str, setting: str, install: str | None = None) -> Any:
    try:
        return importlib.import_module(module)
    except (ImportError, OSError, RuntimeError) as error:  # the last two from one built for another torch or CUDA
        raise UnsupportedSettingError(
            f"{setting} needs {module}: `pip install {install or INSTALL[module]}`. Importing it gave: {error}"
        ) from error


def version(module: str) -> str | None:
    for distribution in (module, _OTHER_DISTRIBUTIONS.get(module, module)):
        for found in importlib.metadata.distributions(name=distribution):
            return found.version
    return None
