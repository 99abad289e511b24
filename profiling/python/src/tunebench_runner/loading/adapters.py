"""Puts a LoRA adapter into a model with peft: a new one from workload.adapter, or a saved one."""

from __future__ import annotations

import dataclasses
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tunebench_runner.loading import frozen, quantized
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.loading.weights import read_state, require_match
from tunebench_runner.protocol.failures import KnownError, require_package
from tunebench_runner.protocol.messages import Document

# From the keys of workload.adapter to LoraConfig's.
_ARGUMENTS = {
    "rank": "r",
    "alpha": "lora_alpha",
    "dropout": "lora_dropout",
    "targets": "target_modules",
    "modules_to_save": "modules_to_save",
    "use_dora": "use_dora",
    "use_rslora": "use_rslora",
}
# With these, peft trains a classifier's head too, and keeps "all-linear" off it.
PEFT_TASKS = {
    "causal_lm": "CAUSAL_LM",
    "seq2seq_lm": "SEQ_2_SEQ_LM",
    "sequence_classification": "SEQ_CLS",
    "token_classification": "TOKEN_CLS",
    "question_answering": "QUESTION_ANS",
    "feature_extraction": "FEATURE_EXTRACTION",
}
_NAME = "default"
# How large a new adapter's change to a weight is: about a tenth of a trained weight.
_LINEAR_CHANGE = 0.2  # as a share of A's values
_EMBEDDING_CHANGE = 0.002


@dataclasses.dataclass(frozen=True)
class SavedAdapter:
    config: Document  # adapter_config.json
    weights: Path | None  # None if they are not wanted
    trusted: bool


def _import_peft() -> Any:
    require_package("peft")
    quantized.import_without_hub_kernel()  # or peft would import it
    import peft

    return peft


def _arguments(model: LoadedModel, saved: SavedAdapter | None, known: set[str]) -> dict[str, Any]:
    given = {_ARGUMENTS[key]: value for key, value in (model.workload.adapter or {}).items() if key in _ARGUMENTS}
    if saved is None:
        excluded = frozen.modules_of_parts(model.module, model.workload.frozen_parts)
        return given | {"task_type": PEFT_TASKS.get(model.task), "exclude_modules": excluded or None}
    if given:
        raise KnownError("bad_adapter", "the model is a saved adapter, so workload.adapter can only quantize its base")
    # One names a module to import. The others only matter to how the first weights were found, which can take hours.
    dropped = ("megatron_", "init_lora_weights", "loftq_", "eva_", "corda_", "lora_ga_", "inference_mode", "runtime_")
    return {key: value for key, value in saved.config.items() if key in known and not key.startswith(dropped)}


def _load(wrapped: Any, saved: SavedAdapter, is_cut: bool) -> None:
    import peft

    assert saved.weights is not None
    try:
        report = peft.set_peft_model_state_dict(wrapped, read_state(saved.weights, trusted=saved.trusted))
    except (RuntimeError, KeyError) as error:
        raise KnownError("unmatched_weights", " ".join(str(error).split())) from error
    require_match((key for key in report.missing_keys if "lora_" in key), () if is_cut else report.unexpected_keys, ())


def _zero_factors(module: nn.Module) -> Iterator[tuple[torch.Tensor, float]]:
    """The factors that start at zero, each with the deviation that gives the adapter its wanted effect."""
    from peft.tuners.lora import LoraLayer

    for layer in module.modules():
        if isinstance(layer, LoraLayer) and _NAME in layer.r:
            gain = layer.scaling[_NAME] * math.sqrt(layer.r[_NAME]) or 1.0
            if _NAME in layer.lora_B:
                yield layer.lora_B[_NAME].weight, _LINEAR_CHANGE / gain
            if _NAME in layer.lora_embedding_A:
                yield layer.lora_embedding_A[_NAME], _EMBEDDING_CHANGE / gain


def _make_visible(module: nn.Module) -> None:
    """Fills the zero factors as training would. With them, no output and no gradient of A could show a fault."""
    generator = torch.Generator().manual_seed(0)
    for factor, deviation in _zero_factors(module):
        if not factor.is_meta and not factor.any():
            factor.detach().copy_(torch.randn(factor.shape, generator=generator) * deviation)


def _described(config: Any, model: LoadedModel) -> Document:
    values = {key: getattr(config, argument) for key, argument in _ARGUMENTS.items()}
    values = {key: sorted({*value}) if isinstance(value, set | list) else value for key, value in values.items()}
    if (model.workload.adapter or {}).get("targets") == "all-linear":  # peft has replaced it by the names
        values["targets"] = "all-linear"
    return values | {"quantization": quantized.scheme_of(model.module)}


def add(model: LoadedModel, saved: SavedAdapter | None = None) -> None:
    """Changes the module in place, and leaves PeftModel off, so that it keeps its class, signature and paths."""
    peft = _import_peft()
    arguments = _arguments(model, saved, {field.name for field in dataclasses.fields(peft.LoraConfig) if field.init})
    is_outline = all(one.is_meta for one in model.module.parameters())
    torch.manual_seed(0)
    try:
        with torch.device("meta" if is_outline else "cpu"):
            wrapped = peft.get_peft_model(model.module, peft.LoraConfig(**arguments))
    except (ValueError, TypeError, NotImplementedError, re.error) as error:
        if "specify `target_modules`" in str(error):
            raise KnownError("no_adapter_targets", type(model.module).__name__) from error
        raise KnownError("bad_adapter", " ".join(str(error).split())) from error
    if saved is not None and saved.weights is not None:
        _load(wrapped, saved, model.full_layer_count is not None)
    model.module = wrapped.get_base_model()
    _make_visible(model.module)
    model.adapter = _described(wrapped.peft_config[_NAME], model)
