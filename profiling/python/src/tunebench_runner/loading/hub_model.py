"""Loads a transformers model by Hub id or folder, running code and pickles only when trusted."""

from __future__ import annotations

import copy
import re
from pathlib import Path
from typing import Any

import torch

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading import quantized
from tunebench_runner.loading import weights as weight_files
from tunebench_runner.loading.hub_files import Repository
from tunebench_runner.loading.hub_inputs import InputMaker, position_limit
from tunebench_runner.loading.hub_tasks import bind_task
from tunebench_runner.loading.library_model import load_timm_repository
from tunebench_runner.loading.loaded_model import LoadedModel, require_generate
from tunebench_runner.loading.padding import padded_batches
from tunebench_runner.protocol.failures import KnownError, require_package

_LAYER_COUNTS = ("num_hidden_layers", "num_decoder_layers", "decoder_layers")


def _names_hub_kernel(node: Any, under_implementation: bool = False) -> bool:
    """Whether a config names an implementation such as "someone/kernel", which transformers would fetch and import."""
    if isinstance(node, dict):
        return any(_names_hub_kernel(v, under_implementation or "_implementation" in k) for k, v in node.items())
    return under_implementation and isinstance(node, str) and "/" in node


def _read_config(repository: Repository, trusted: bool) -> Any:
    import transformers

    location, revision = repository.location, repository.revision
    # config.json may defer to another file.
    raw = transformers.PretrainedConfig.get_config_dict(location, revision=revision)[0]
    model_type = raw.get("model_type")
    built_in = isinstance(model_type, str) and model_type in transformers.CONFIG_MAPPING
    if not trusted and (_names_hub_kernel(raw) or ("auto_map" in raw and not built_in)):
        raise KnownError("untrusted", "comes with Python code of its own")
    if model_type is None and "auto_map" not in raw:
        raise KnownError("bad_config", "it has no model_type")
    if not built_in and "auto_map" not in raw:
        raise KnownError(
            "unknown_model_type", f"transformers {transformers.__version__} has no model type {model_type}"
        )
    try:
        return transformers.AutoConfig.from_pretrained(location, revision=revision, trust_remote_code=trusted)
    except Exception as error:  # each config class validates in its own way
        if not built_in:
            raise
        raise KnownError("bad_config", " ".join(str(error).split())) from error


def _cut_layers(config: Any, wanted: int) -> int:
    """Cuts the encoder and decoder, but no vision tower, to `wanted` layers. Returns the original count."""
    text = config.get_text_config()
    counts = {key: count for key in _LAYER_COUNTS if isinstance(count := getattr(text, key, None), int)}
    full = max(counts.values(), default=0)
    if wanted > full > 0:
        raise KnownError("bad_workload", f"workload.layers is {wanted}, but the model has only {full}")
    for key, value in list(vars(text).items()):
        if "layer" in key and isinstance(value, list) and len(value) == full:  # an entry for each layer
            setattr(text, key, value[:wanted])
    try:
        for key, count in counts.items():
            setattr(text, key, min(count, wanted))
    except (AttributeError, NotImplementedError):  # worked out from other keys
        counts = {}
    if not counts or any(getattr(text, key) > wanted for key in counts):
        raise KnownError("bad_workload", f"workload.layers is set, but {text.model_type} has no single layer count")
    return full


def _build(loader: Any, config: Any, trusted: bool) -> Any:
    """Builds the model from its config, with random weights."""
    config = copy.deepcopy(config)  # building writes its choices into the config
    if hasattr(loader, "from_config"):
        return loader.from_config(config, trust_remote_code=trusted)
    return loader._from_config(config)


def _load_state(model: LoadedModel, options: dict[str, Any], path: Path, trusted: bool, layers: int | None) -> None:
    """Loads a weights file through transformers, which maps the names on disk to those in memory."""
    state = weight_files.read_state(path, trusted=trusted)
    state, model.stripped_prefixes = weight_files.strip_prefixes(state, model.module.state_dict())
    kind: Any = type(model.module)
    model.module, report = kind.from_pretrained(
        None, state_dict=state, output_loading_info=True, ignore_mismatched_sizes=True, **options
    )

    def is_cut(key: str) -> bool:
        index = re.search(r"(?:^|\.)(\d+)\.", key)
        return layers is not None and index is not None and int(index[1]) >= layers

    weight_files.require_match(
        report["missing_keys"],
        (key for key in report["unexpected_keys"] if not is_cut(key)),
        (key for key, *_ in report["mismatched_keys"]),
    )


def _load_own_weights(
    model: LoadedModel, repository: Repository, loader: Any, options: dict[str, Any], trusted: bool, layers: int | None
) -> None:
    # Asked for safetensors that a repository lacks, transformers would have the Hub convert it: look first.
    path = repository.weights(trusted=trusted)
    safe = "safetensors" in path.name
    # Reading them names a damaged file. transformers would take wrapped keys for unknown ones, and load nothing.
    if safe and weight_files.has_wrapper_prefix(weight_files.read_state(path, trusted=False)):
        _load_state(model, options, path, trusted, layers)
        return
    model.module, report = loader.from_pretrained(
        repository.location,
        revision=repository.revision or "main",
        trust_remote_code=trusted,
        use_safetensors=safe,
        output_loading_info=True,
        **options,
    )
    if weight_files.has_wrapper_prefix(report["unexpected_keys"]):
        _load_state(model, options, path, trusted, layers)
    else:
        model.unloaded_parameters = sorted(report["missing_keys"])


def load_hub_model(
    repository: Repository, workload: WorkloadSpec, *, trusted: bool, weights: bool, device: torch.device | None = None
) -> LoadedModel:
    """Loads the model, with any random weights on `device`. Without `weights` it stays on meta and fetches none."""
    raw = repository.config()
    if "model_type" not in raw and "architecture" in raw:
        return load_timm_repository(repository, workload, trusted=trusted, weights=weights)
    require_package("transformers")
    from transformers.utils import logging

    logging.disable_progress_bar()  # its redrawn lines would fill the log
    config = _read_config(repository, trusted)
    if getattr(config, "quantization_config", None):
        quantized.import_without_hub_kernel()
    task, loader = bind_task(config, workload.model_task)
    generates = workload.task == "generation"
    keeps_cache = task == "causal_lm" and workload.task == "inference" and getattr(config, "use_cache", False)
    for part in () if keeps_cache or generates else (config, config.get_text_config()):
        part.use_cache = False  # a step is one whole forward pass, not generation
    if task == "sequence_classification" and getattr(config, "pad_token_id", None) is None:
        config.pad_token_id = 0  # decoders refuse a batch without one
    layers = workload.layers
    full_layer_count = None if layers is None else _cut_layers(config, layers)

    # The inputs come first, so that a workload that does not fit costs no download.
    with torch.device("meta"):
        outline = _build(loader, config, trusted)
    if generates:
        require_generate(outline)
    maker = InputMaker(outline, task, labelled=workload.has_loss, new_tokens=workload.new_tokens if generates else 0)
    length = workload.sequence_length
    if length and workload.padding == "longest":  # a job's length then only truncates, and may exceed the model's
        length = min(length, position_limit(config.get_text_config()) or length)
    batch = maker.make(workload.batch_size, length)
    if weights and not (batch.inputs or workload.inputs or workload.inputs_file):
        raise KnownError("no_inputs", type(outline).__name__)
    batches = padded_batches(maker, batch, workload) if workload.padding else [batch]
    model = LoadedModel(
        outline, [], task, full_layer_count=full_layer_count, keeps_cache=keeps_cache, revision=repository.commit
    )

    given, quantizing = workload.weights, quantized.loading_options(workload, config, device)
    options = {"config": config, **quantizing}
    if not weights:
        if given is not None:
            state = weight_files.read_state(Path(given), trusted=trusted)
            model.stripped_prefixes = weight_files.strip_prefixes(state, outline.state_dict())[1]
        if quantizing:
            quantized.outline(outline, quantizing)
    elif given is not None:
        _load_state(model, options, Path(given), trusted, layers)
    elif workload.random_weights and quantizing:  # drawn on the host: whole, they may not fit on the GPU
        kind: Any = type(outline)
        model.module = kind.from_pretrained(None, state_dict=_build(loader, config, trusted).state_dict(), **options)
    elif workload.random_weights:
        with device or torch.device("cpu"):  # a CPU takes 40 s to draw 7 billion
            model.module = _build(loader, config, trusted)
    else:
        _load_own_weights(model, repository, loader, options, trusted, layers)

    if batch.inputs:
        dtype = model.module.dtype
        model.samples = [_cast(one.inputs, dtype) for one in batches]
        model.batch_size, model.sequence_length = batch.size, batch.length
        model.resize = lambda size, length: _cast(maker.make(size, length).inputs, dtype)
    return model


def _cast(inputs: dict[str, torch.Tensor], dtype: Any) -> dict[str, torch.Tensor]:
    """Casts image and audio inputs to the weights' dtype, as convolutions require."""
    return {
        name: tensor.to(dtype) if tensor.is_floating_point() and name != "labels" else tensor
        for name, tensor in inputs.items()
    }
