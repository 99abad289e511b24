"""torch.compile backends that need nothing but the import of their package."""

from __future__ import annotations

from collections.abc import Iterator

from tunebench._packages import require
from tunebench._transforms.base import Target, transform

PACKAGES = ("openvino", "torch_xla", "tvm")
# By backend: the module to import, and its pip package.
_COMPILER_PACKAGES = {
    "openvino": ("openvino", "openvino"),
    "openxla": ("torch_xla", "torch-xla"),
    "openxla_eval": ("torch_xla", "torch-xla"),
    "tvm": ("tvm", "apache-tvm"),
}


@transform("backend", only=("openvino", "openxla", "openxla_eval", "tvm"))
def register_compiler(target: Target) -> Iterator[None]:
    module, install = _COMPILER_PACKAGES[target.settings.backend.lower().replace("-", "_")]
    if target.settings.compile:
        require(module, f"compile.backend: {target.settings.backend}", install)
    yield
