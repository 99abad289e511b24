"""Loads what `tunebench export --target aitune` writes. AITune has no file loader, and its own JSON loses dtypes.

model = tunebench.aitune.tune(model, "backend.yaml", dataset)
"""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping
from typing import Any

import torch

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._settings.file import read_settings_file

__all__ = ["load_backend", "tune"]


def _import(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise UnsupportedSettingError(f"AITune cannot be imported ({error}). Install it: pip install aitune") from error


def _dtype(name: object) -> torch.dtype | None:
    if name is None or isinstance(name, torch.dtype):
        return name
    dtype = getattr(torch, str(name).removeprefix("torch."), None)
    if not isinstance(dtype, torch.dtype):
        raise SettingsError(f"autocast_dtype must be torch.bfloat16, torch.float16 or null, not {name!r}.")
    return dtype


def load_backend(source: str | os.PathLike[str] | Mapping[str, Any]) -> Any:
    """The AITune backend that a file or a mapping `{"type": class name, "config": fields}` describes.

    Raises:
        SettingsError: it describes no backend, or AITune refuses the config.
        UnsupportedSettingError: AITune is not installed.
    """
    document = source if isinstance(source, Mapping) else read_settings_file(source)
    name, given = document.get("type"), document.get("config") or {}
    if not isinstance(name, str) or not isinstance(given, Mapping):
        raise SettingsError("This needs a `type` and a `config`. Write it with `tunebench export --target aitune`.")
    config = dict(given)
    if "autocast_dtype" in config:
        config["autocast_dtype"] = _dtype(config["autocast_dtype"])
    backends = _import("aitune.torch.backend")
    if not name.endswith("Backend") or not hasattr(backends, name + "Config"):
        raise SettingsError(f"AITune has no backend called {name}. `tunebench validate FILE` lists them.")
    try:
        return getattr(backends, name)(getattr(backends, name + "Config").from_dict(config))
    except (TypeError, ValueError) as error:
        raise SettingsError(f"AITune rejects this config: {error}") from error


def tune(
    model: torch.nn.Module,
    source: str | os.PathLike[str] | Mapping[str, Any],
    dataset: Any,
    *,
    name: str = "model",
    **arguments: Any,
) -> Any:
    """Wrap `model`, tune it with that backend and no other, and return the wrapper.

    Where AITune would quietly go back to eager, because the gain is small or the build fails, this keeps the backend
    or raises. `arguments` go to `aitune.torch.tune`: `batch_sizes`, `device` and so on.

    Raises:
        UnsupportedSettingError: AITune already holds another module, whose tuning this would undo.
    """
    if _import("aitune.torch.module_registry").MODULE_REGISTRY.modules:
        raise UnsupportedSettingError(
            "AITune tunes all of a process's modules at once, and it already holds one. "
            "Wrap each with a strategy from load_backend(), and call aitune.torch.tune once."
        )
    strategy = _import("aitune.torch.tune_strategy").OneBackendStrategy(load_backend(source))
    strategy.enable_performance_validation(False)
    strategy.enable_find_max_batch_size(False)  # the sweep serves only that validation
    aitune = _import("aitune.torch")
    wrapped = aitune.Module(model, name, strategy=strategy)
    aitune.tune(wrapped, dataset, **{"ignore_failing_modules": False, **arguments})
    return wrapped
