"""A base model whose linear layers bitsandbytes quantizes, as for QLoRA."""

from __future__ import annotations

import importlib
import importlib.util
import logging
import math
import sys
from typing import Any, NamedTuple

import torch
from torch import nn

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.protocol.failures import require_package


def import_without_hub_kernel() -> None:
    """Imports bitsandbytes, if it is installed. On some CPUs it would fetch a kernel from the Hub, and run it."""
    if "bitsandbytes" in sys.modules or importlib.util.find_spec("bitsandbytes") is None:
        return
    modules: dict[str, Any] = sys.modules
    kernels, modules["kernels"] = modules.get("kernels"), None  # which makes importing it fail
    logging.getLogger("bitsandbytes.backends.cpu.ops").setLevel(logging.ERROR)
    try:
        importlib.import_module("bitsandbytes")
    finally:
        del modules["kernels"]
        modules.update({"kernels": kernels} if kernels else {})


def loading_options(workload: WorkloadSpec, config: Any, device: torch.device | None) -> dict[str, Any]:
    """The arguments with which from_pretrained quantizes. Empty unless workload.adapter asks for that."""
    scheme = (workload.adapter or {}).get("quantization")
    if scheme is None or getattr(config, "quantization_config", None):  # a checkpoint's own scheme stays
        return {}
    require_package("bitsandbytes")
    import_without_hub_kernel()
    from transformers import BitsAndBytesConfig

    if scheme == "int8":
        chosen = BitsAndBytesConfig(load_in_8bit=True)
    else:
        chosen = BitsAndBytesConfig(
            load_in_4bit=True,
            bnb_4bit_quant_type=scheme,
            bnb_4bit_use_double_quant=workload.adapter.get("double_quantization", False),
            bnb_4bit_compute_dtype=getattr(config, "dtype", None) or torch.float32,
        )
    return {"quantization_config": chosen, "device_map": {"": device or torch.device("cpu")}}


def outline(module: Any, options: dict[str, Any]) -> None:
    """Gives a model on the meta device the layers that from_pretrained would."""
    from transformers.quantizers import AutoHfQuantizer

    quantizer = AutoHfQuantizer.from_config(options["quantization_config"], pre_quantized=False)
    quantizer.preprocess_model(module, device_map=options["device_map"])
    quantizer.postprocess_model(module)


def _scheme(parameter: torch.Tensor) -> str | None:
    kind = type(parameter).__name__
    return "int8" if kind == "Int8Params" else vars(parameter).get("quant_type") if kind == "Params4bit" else None


def scheme_of(module: nn.Module) -> str | None:
    return next(filter(None, map(_scheme, module.parameters())), None)


class Stored(NamedTuple):
    shape: list[int]
    dtype: str
    nbytes: int

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def stored(parameter: torch.Tensor) -> Stored:
    """A parameter's shape before any packing, so that its values count as peft counts them, and its packed size."""
    if (scheme := _scheme(parameter)) is None:
        return Stored(list(parameter.shape), str(parameter.dtype).removeprefix("torch."), parameter.nbytes)
    shape = list((vars(parameter).get("quant_state") or parameter).shape)
    return Stored(shape, scheme, math.prod(shape) // (1 if scheme == "int8" else 2))
