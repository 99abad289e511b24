"""Reads settings leniently. A test checks that this reader agrees with `tunebench validate`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._modules import variants
from tunebench._settings.declare import Declaration, declarations
from tunebench._settings.file import read_settings_file
from tunebench._settings.schema import Settings

SettingsSource: TypeAlias = "str | os.PathLike[str] | Mapping[str, Any] | Settings"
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


def _key(given: object) -> str:
    return str(given).strip().lower().replace("-", "_")


def _flag(value: object) -> bool:
    if isinstance(value, int) and value in (0, 1):
        return bool(value)
    if isinstance(value, str) and value.strip().lower() in _WORDS:
        return _WORDS[value.strip().lower()]
    raise ValueError("true or false")


def _count(value: object, minimum: int = 1) -> int:
    text = str(value).strip().removesuffix(".0")
    if text.isdecimal() and int(text) >= minimum:
        return int(text)
    raise ValueError("a whole number above 0" if minimum else "a whole number")


def _name(value: object) -> str:
    if isinstance(value, str) and value.strip():
        return value.strip()
    raise ValueError("a name")


def _mapping(value: object) -> dict[str, Any]:
    if isinstance(value, Mapping):
        return dict(value)
    raise ValueError("a mapping")


def _choice(value: object, choices: tuple[str, ...]) -> str:
    word = _key(value).removeprefix("torch.")
    word = _SPELLINGS.get(word, word)
    if word not in choices:
        raise ValueError("one of " + ", ".join(choices))
    return word


def _choices(value: object, choices: tuple[str, ...]) -> tuple[str, ...]:
    words = value if isinstance(value, list | tuple) else str(value).split(",")
    return tuple(dict.fromkeys(_choice(word, choices) for word in words))


def _sizes(value: object) -> tuple[int, ...]:
    if isinstance(value, list | tuple):
        return tuple(int(size) if size in (1, -1, "-1") else _count(size) for size in value)
    raise ValueError("a list of sizes")


_DECLARED = {one.key: one for one in declarations(Settings)}
_SECTIONS = {key.partition(".")[0] for key in _DECLARED if "." in key}
_SWITCHES = ("compile.enabled", "cuda_graph.impl")  # without these, the rest of their sections has no effect


def _says_off(value: object) -> bool:
    return value is None or value is False or _WORDS.get(_key(value)) is False


def _entry(pattern: object, written: object) -> dict[str, Any]:
    """One entry of `modules`, by attribute. A default that it spells out is kept, as it turns the outer value off."""
    if written is not None and not isinstance(written, Mapping):
        raise SettingsError(f"In modules, {pattern} must be a mapping of settings, not {written!r}.")
    given = {_key(key): value for key, value in (written or {}).items()}
    off = {key for key, value in given.items() if key in _SECTIONS and _says_off(value)}
    switches = (key for key, one in _DECLARED.items() if one.scope == "module" and key.partition(".")[0] in off)
    flat = {key: None for key in switches if key in _SWITCHES or not key.startswith(("compile.", "cuda_graph."))}
    entry = {}
    for key, value in (flat | _flatten({key: value for key, value in given.items() if key not in off})).items():
        if (declared := _DECLARED.get(key)) is None or declared.scope != "module":
            raise SettingsError(f"In modules, {pattern} has {key}, which is not a setting for a single module.")
        is_off = _is_unset(declared, value) or (declared.kind != "Flag" and _says_off(value))
        entry[declared.attribute] = declared.default if is_off else _checked(declared, value)
    return entry


def _checked(declared: Declaration, value: object) -> object:
    try:
        return _read(declared, value)
    except SettingsError:
        raise
    except ValueError as expected:
        raise SettingsError(f"{declared.key} must be {expected}, not {value!r}.") from None


def _read(declared: Declaration, value: object) -> object:
    if declared.attribute == "modules":
        return {str(pattern): _entry(pattern, entry) for pattern, entry in _mapping(value).items()}
    if declared.attribute == "axis_dims":
        return _sizes(value)
    if declared.attribute == "quantization":  # one of AITune's other schemes is valid, though it cannot be applied
        return _key(value)
    readers: dict[object, Callable[[], object]] = {
        "Flag": lambda: _flag(value),
        "Count": lambda: _count(value, declared.minimum),
        "Choice": lambda: _choice(value, declared.choices),
        "ChoiceList": lambda: _choices(value, declared.choices),
        "Backend": lambda: _name(value),
        "Mode": lambda: _name(value).lower().replace("_", "-"),
        "Mapping": lambda: _mapping(value),
        "Any": lambda: tuple(value) if isinstance(value, list) else value,
    }
    return readers[declared.kind]()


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


def _is_unset(declared: Declaration, value: object) -> bool:
    word = _key(value).replace("_", " ")
    return word in ("none", "null", "", declared.unset.lower()) or (declared.unset, word) == ("Off", "false")


def changed_keys(settings: Settings) -> set[str]:
    """The dotted keys of the settings that are not at their defaults."""
    return {key for key, one in _DECLARED.items() if getattr(settings, one.attribute) != one.default}


def written_values(source: SettingsSource) -> dict[str, Any]:
    """The values that the source spells out, by dotted key, as they are written."""
    if isinstance(source, Settings):
        keys = {one.attribute: key for key, one in _DECLARED.items()}
        entries = {pattern: {keys[name]: one[name] for name in one} for pattern, one in source.modules.items()}
        values = {key: getattr(source, _DECLARED[key].attribute) for key in changed_keys(source)}
        return values | ({"modules": entries} if entries else {})
    document = source if isinstance(source, Mapping) else read_settings_file(source)
    if "model" in document or "candidates" in document or "command" in document:
        raise SettingsError("This is a study or a result. Write one candidate's settings with `tunebench export`.")
    return _flatten(document)


def load(source: SettingsSource) -> Settings:
    if isinstance(source, Settings):
        return source
    values: dict[str, Any] = {}
    for path, value in written_values(source).items():
        if path == "version":
            if str(value) != str(FORMAT_VERSION):
                raise SettingsError(f"The settings are version {value}; this package reads version 1. Upgrade it.")
        elif (declared := _DECLARED.get(path)) is None:
            raise SettingsError(f"{path} is not a setting. `tunebench validate FILE` suggests a correction.")
        elif _is_unset(declared, value):
            continue
        elif not declared.supported:
            raise UnsupportedSettingError(f"This version cannot apply {path}: {value}. Remove that setting.")
        else:
            values[declared.attribute] = _checked(declared, value)
    if "compile" not in values and values.keys() & {"backend", "mode", "options", "fullgraph", "dynamic", "scope"}:
        warnings.warn("The compile settings have no effect without compile.enabled: true.", stacklevel=3)
    settings = Settings(**values)
    if settings.provider and settings.runtime != "onnxruntime":
        warnings.warn("onnxruntime.provider has no effect without runtime: onnxruntime.", stacklevel=3)
    if any(one.compile and one.options and one.mode not in (None, "default") for one in variants(settings)):
        raise SettingsError("torch.compile takes compile.mode or compile.options, not both. Remove one.")
    return settings
