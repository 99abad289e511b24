"""Loads a transformers model by Hub id or folder, running code and pickles only when trusted."""

from __future__ import annotations

import importlib.util
import re
from typing import Any

import torch

from tunebench_runner.failures import KnownError
from tunebench_runner.hub_inputs import make_inputs
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.protocol import Message

# A task, the pattern of its architectures' names, and the class that loads them.
_TASKS = (
    ("causal_lm", r"ForCausalLM$|LMHeadModel$", "AutoModelForCausalLM"),
    ("masked_lm", r"ForMaskedLM$", "AutoModelForMaskedLM"),
    ("sequence_classification", r"ForSequenceClassification$", "AutoModelForSequenceClassification"),
    ("image_classification", r"ForImageClassification(WithTeacher)?$", "AutoModelForImageClassification"),
)
_PICKLED_WEIGHTS = ("pytorch_model.bin", "pytorch_model.bin.index.json")
_SAFE_WEIGHTS = ("model.safetensors", "model.safetensors.index.json")


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0]


def _names_hub_kernel(node: Any, under_implementation: bool = False) -> bool:
    """An implementation such as "someone/kernel" makes transformers fetch that repository and import it."""
    if isinstance(node, dict):
        return any(_names_hub_kernel(v, under_implementation or "_implementation" in k) for k, v in node.items())
    return under_implementation and isinstance(node, str) and "/" in node


def _read_config(location: str, trusted: bool) -> Any:
    import transformers

    try:
        raw = transformers.PretrainedConfig.get_config_dict(location)[0]
    except (OSError, ValueError) as error:
        raise KnownError("model_not_found", _first_line(error)) from error
    if not raw:
        raise KnownError("model_not_found", "it has no config.json")
    built_in = raw.get("model_type") in transformers.CONFIG_MAPPING
    if not trusted and (_names_hub_kernel(raw) or ("auto_map" in raw and not built_in)):
        raise KnownError("untrusted", "comes with Python code of its own")
    if not built_in and "auto_map" not in raw:
        raise KnownError("unsupported_model", f"this transformers does not know the model type {raw.get('model_type')}")
    return transformers.AutoConfig.from_pretrained(location, trust_remote_code=trusted)


def _find_task(config: Any) -> tuple[str, Any]:
    import transformers

    architectures = config.architectures or []
    for task, pattern, loader in _TASKS:
        if any(re.search(pattern, name) for name in architectures):
            return task, getattr(transformers, loader)
    raise KnownError(
        "unsupported_model", f"its architecture is {', '.join(architectures) or 'not named in config.json'}"
    )


def _has_file(location: str, names: tuple[str, ...]) -> bool:
    from transformers.utils import cached_file, has_file

    def exists(name: str) -> bool:
        try:
            cached_file(location, name, local_files_only=True)
        except OSError:
            try:
                return bool(has_file(location, name))
            except OSError:
                return False
        return True

    return any(map(exists, names))


def _load_weights(loader: Any, location: str, config: Any, trusted: bool) -> torch.nn.Module:
    # Asked for safetensors that a repository lacks, transformers would have the Hub convert it: look first.
    safe = _has_file(location, _SAFE_WEIGHTS)
    if not safe and not _has_file(location, _PICKLED_WEIGHTS):
        raise KnownError("model_not_found", "it has a config.json but no weights")
    if not safe and not trusted:
        raise KnownError("untrusted", "keeps its weights in a pickle, which can run code")
    module: torch.nn.Module = loader.from_pretrained(
        location, config=config, trust_remote_code=trusted, use_safetensors=safe
    )
    return module


def load_hub_model(location: str, workload: Message, *, trusted: bool, weights: bool) -> LoadedModel:
    """Without `weights` the module is built on the meta device, and only config.json is fetched."""
    if importlib.util.find_spec("transformers") is None:
        raise KnownError("no_transformers", "")
    from transformers.utils import logging

    logging.disable_progress_bar()  # its redrawn lines would fill the log
    config = _read_config(location, trusted)
    task, loader = _find_task(config)
    config.use_cache = False  # a step is one whole forward pass, not generation
    if task == "sequence_classification" and getattr(config, "pad_token_id", None) is None:
        config.pad_token_id = 0  # decoders refuse a batch without one
    inputs, batch_size, sequence_length = make_inputs(task, config, workload)
    if weights:
        module = _load_weights(loader, location, config, trusted)
    else:
        with torch.device("meta"):
            module = loader.from_config(config, trust_remote_code=trusted)
    return LoadedModel(module, [inputs], task, batch_size, sequence_length)
