"""Settings as typed values. A test holds this reader to the same answers as `tunebench validate`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._settings_file import read_settings_file

SettingsSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any]"
FORMAT_VERSION = 1

_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_SPELLINGS = {
    "bf16": "bfloat16",
    "fp16": "float16",
    "half": "float16",
    "fp32": "float32",
    "float": "float32",
    "flash_attention": "flash",
    "efficient_attention": "efficient",
    "mem_efficient": "efficient",
    "cudnn_attention": "cudnn",
}


@dataclass(frozen=True)
class Settings:
    """None means that PyTorch is left alone."""

    runtime: str = "python"
    compile: bool = False
    backend: str = "inductor"
    mode: str | None = None
    fullgraph: bool = False
    dynamic: bool | None = None
    options: dict[str, Any] | None = None
    recompile_limit: int | None = None
    capture_scalar_outputs: bool | None = None
    scope: str = "model"
    attention_backends: tuple[str, ...] = ()
    attention_implementation: str | None = None
    autocast: str | None = None
    weights: str | None = None
    tf32: bool | None = None
    grad_scaler: bool = False
    quantization: str | None = None
    memory_format: str | None = None
    optimizer: str | None = None
    checkpointing: bool = False
    provider: str | None = None
    graph_impl: str | None = None
    graph_modules: tuple[str, ...] = ()
    graph_scope: str | None = None
    graph_warm_ups: int = 3
    axis_dims: tuple[int, ...] = (1, -1, 1, 1, 1)
    axis_names: object = ("dp", "fsdp", "ep", "tp", "sp")  # checked where a mesh is made
    torch_config: dict[str, Any] = field(default_factory=dict)


def _key(given: object) -> str:
    return str(given).strip().lower().replace("-", "_")


def _flag(value: object) -> bool:
    if isinstance(value, int) and value in (0, 1):
        return bool(value)
    if isinstance(value, str) and value.strip().lower() in _WORDS:
        return _WORDS[value.strip().lower()]
    raise ValueError("true or false")


def _count(value: object) -> int:
    text = str(value).strip().removesuffix(".0")
    if text.isdecimal() and int(text) > 0:
        return int(text)
    raise ValueError("a whole number above 0")


def _name(value: object) -> str:
    if isinstance(value, str) and value.strip():
        return value.strip()
    raise ValueError("a name")


def _mapping(value: object) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise ValueError("a mapping")


def _choice(*choices: str) -> Callable[[object], str]:
    def read(value: object) -> str:
        word = str(value).strip().lower().replace("-", "_").removeprefix("torch.")
        word = _SPELLINGS.get(word, word)
        if word not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return word

    return read


def _choices(*choices: str) -> Callable[[object], tuple[str, ...]]:
    def read(value: object) -> tuple[str, ...]:
        words = value if isinstance(value, list | tuple) else str(value).split(",")
        return tuple(dict.fromkeys(map(_choice(*choices), words)))

    return read


def _or_default(word: str, read: Callable[[object], str]) -> Callable[[object], str | None]:
    return lambda value: None if _key(value).replace(" ", "_") == word else read(value)


def _warm_ups(value: object) -> int:
    """At least one runs, since libraries cannot set themselves up during a capture."""
    return 1 if str(value).strip() == "0" else _count(value)


def _sizes(value: object) -> tuple[int, ...]:
    if isinstance(value, list | tuple):
        return tuple(int(size) if size in (1, -1, "-1") else _count(size) for size in value)
    raise ValueError("a list of sizes")


_READERS: dict[str, tuple[str, Callable[[object], object]]] = {
    "runtime": ("runtime", _choice("python", "torchscript", "aoti", "onnxruntime")),
    "compile.enabled": ("compile", _flag),
    "compile.backend": ("backend", _name),
    "compile.mode": ("mode", lambda value: _name(value).lower().replace("_", "-")),
    "compile.fullgraph": ("fullgraph", _flag),
    "compile.dynamic": ("dynamic", lambda value: None if str(value).lower() == "auto" else _flag(value)),
    "compile.options": ("options", _mapping),
    "compile.recompile_limit": ("recompile_limit", _count),
    "compile.capture_scalar_outputs": ("capture_scalar_outputs", _flag),
    "compile.scope": ("scope", _choice("model", "layer")),
    "attention.backends": ("attention_backends", _choices("flash", "efficient", "cudnn", "math")),
    "attention.implementation": (
        "attention_implementation",
        _choice("eager", "sdpa", "flash_attention_2", "flex_attention"),
    ),
    "precision.autocast": ("autocast", _choice("bfloat16", "float16")),
    "precision.weights": ("weights", _choice("float32", "bfloat16", "float16")),
    "precision.tf32": ("tf32", _flag),
    "precision.grad_scaler": ("grad_scaler", _flag),
    "precision.quantization": ("quantization", _key),
    "memory_format": ("memory_format", _or_default("as_loaded", _choice("channels_last"))),
    "training.optimizer": ("optimizer", _or_default("auto", _choice("for_loop", "foreach", "fused", "compiled"))),
    "training.activation_checkpointing": ("checkpointing", _flag),
    "onnxruntime.provider": ("provider", _or_default("auto", _choice("cpu", "cuda", "tensorrt"))),
    "cuda_graph.impl": ("graph_impl", _choice("local", "transformer_engine", "full_iteration")),
    "cuda_graph.modules": ("graph_modules", _choices("attn", "mlp", "moe", "moe_router", "moe_preprocess", "mamba")),
    "cuda_graph.inference_scope": ("graph_scope", _choice("layer", "block")),
    "cuda_graph.warmup_steps": ("graph_warm_ups", _warm_ups),
    "sharding.axis_dims": ("axis_dims", _sizes),
    "sharding.axis_names": ("axis_names", lambda value: tuple(value) if isinstance(value, list) else value),
    "torch_config": ("torch_config", _mapping),
}
_SECTIONS = ("compile", "attention", "precision", "training", "cuda_graph", "onnxruntime", "sharding")
# Part of the file format, but applied by no function here.
_UNSUPPORTED = ("sharding.dcn_axis_dims", "sharding.rules")


def _flatten(document: Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for given, value in document.items():
        key = _key(given)
        if key not in _SECTIONS:
            flat[key] = value
        elif isinstance(value, Mapping):
            flat |= {f"{key}.{_key(name)}": inner for name, inner in value.items()}
        elif value is not None:
            raise SettingsError(f"{key} must be a mapping of settings, not {value!r}.")
    return flat


def _is_default(path: str, value: object) -> bool:
    word = str(value).strip().lower()
    if word in ("none", "null", ""):
        return True
    return path == "precision.autocast" and word in ("false", "off")


def load(source: SettingsSource) -> Settings:
    document = source if isinstance(source, Mapping) else read_settings_file(source)
    if "model" in document or "candidates" in document:
        raise SettingsError("This is a study or a result. Write one candidate's settings with `tunebench export`.")
    values: dict[str, Any] = {}
    for path, value in _flatten(document).items():
        if path == "version":
            if str(value) != str(FORMAT_VERSION):
                raise SettingsError(f"The settings are version {value}; this package reads version 1. Upgrade it.")
        elif path not in (*_READERS, *_UNSUPPORTED):
            raise SettingsError(f"{path} is not a setting. `tunebench validate FILE` suggests a correction.")
        elif _is_default(path, value):
            continue
        elif path in _UNSUPPORTED:
            raise UnsupportedSettingError(f"This version cannot apply {path}: {value}. Remove that setting.")
        else:
            name, read = _READERS[path]
            try:
                values[name] = read(value)
            except ValueError as expected:
                raise SettingsError(f"{path} must be {expected}, not {value!r}.") from None
    if "compile" not in values and values.keys() & {"backend", "mode", "options", "fullgraph", "dynamic", "scope"}:
        warnings.warn("The compile settings have no effect without compile.enabled: true.", stacklevel=3)
    settings = Settings(**values)
    if settings.provider and settings.runtime != "onnxruntime":
        warnings.warn("onnxruntime.provider has no effect without runtime: onnxruntime.", stacklevel=3)
    if settings.compile and settings.options and settings.mode not in (None, "default"):
        raise SettingsError("torch.compile takes compile.mode or compile.options, not both. Remove one.")
    return settings
