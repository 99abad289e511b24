"""Applies a candidate's settings to a model."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, TypeVar

from torch import nn

from tunebench._backends import onnxruntime
from tunebench._configure import configure
from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._export import export_model
from tunebench._settings.reader import SettingsSource, load
from tunebench._settings.schema import Settings
from tunebench._transforms.base import Target

Model = TypeVar("Model", bound=nn.Module)


def apply(model: Model, settings: SettingsSource, *, example_inputs: Any = None) -> Model:
    """Configure `model` in place and return it. Its class and `state_dict()` keys stay as they were.

    Call this before making the optimizer or wrapping the model in DistributedDataParallel.

    Args:
        settings: the path of a YAML or JSON settings file, or the same content as a mapping.
        example_inputs: a tuple of positional arguments or a dict of keyword arguments. With reduced precision, one
            plain call on them learns the dtype to which each output is cast back; otherwise that is the weights' dtype.
            `runtime: onnxruntime` exports the model on them; given a list, the axes that differ stay dynamic.

    Raises:
        SettingsError: the settings are malformed, or the model is already configured.
        UnsupportedSettingError: a setting cannot take effect here. Nothing is ever skipped.
    """
    chosen = load(settings)
    if (chosen.workers, chosen.prefetch, chosen.pin_memory) != (None, None, None):
        raise UnsupportedSettingError("The data settings are for a script's loaders. Call tunebench.attach instead.")
    if chosen.runtime == "onnxruntime":
        _run_on_onnx_runtime(model, chosen, example_inputs)
    elif chosen.runtime == "python":
        configure(Target(model, chosen, example_inputs))
    else:
        raise UnsupportedSettingError(f"runtime: {chosen.runtime} runs outside Python. Call tunebench.export_model.")
    return model


def _run_on_onnx_runtime(model: nn.Module, settings: Settings, example_inputs: Any) -> None:
    if example_inputs is None:
        raise SettingsError("runtime: onnxruntime exports the model, and so needs example_inputs.")
    device = onnxruntime.device_of(model)
    onnxruntime.check_provider(settings, device)
    form = onnxruntime.CallForm(model.eval(), example_inputs[0] if isinstance(example_inputs, list) else example_inputs)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        export_model(model, settings, file, example_inputs=example_inputs)
        model.forward = onnxruntime.OnnxForward(form, onnxruntime.Session(file, settings, device))
