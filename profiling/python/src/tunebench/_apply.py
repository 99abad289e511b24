from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any, TypeVar

from torch import nn

from tunebench import _attention, _casts, _compile, _flags, _graph_plan, _graphed_step, _memory, _onnx, _quantization
from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._forward import ConfiguredForward
from tunebench._graphed_module import GraphedModule, SharedPool
from tunebench._settings import Settings, SettingsSource, load
from tunebench._sharding import Sharding, names_a_size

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
    if chosen.runtime == "onnxruntime":
        return _on_onnx_runtime(model, settings, example_inputs)
    if chosen.runtime != "python":
        raise UnsupportedSettingError(f"runtime: {chosen.runtime} runs outside Python. Call tunebench.export_model.")
    return configure(model, chosen, example_inputs)


def _on_onnx_runtime(model: Model, settings: SettingsSource, example_inputs: Any) -> Model:
    from tunebench._export import export_model  # which needs this module

    if example_inputs is None:
        raise SettingsError("runtime: onnxruntime exports the model, and so needs example_inputs.")
    chosen, device = load(settings), _onnx.device_of(model)
    _onnx.check_provider(chosen, device)
    form = _onnx.CallForm(model.eval(), example_inputs[0] if isinstance(example_inputs, list) else example_inputs)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        export_model(model, settings, file, example_inputs=example_inputs)
        model.forward = _onnx.OnnxForward(form, _onnx.Session(file, chosen, device))
    return model


def configure(model: Model, chosen: Settings, example_inputs: Any) -> Model:
    if isinstance(model.forward, ConfiguredForward | _onnx.OnnxForward):
        raise SettingsError("Settings were already applied to this model. Start from a fresh one.")

    # What can be refused comes first, so that a refusal leaves the model as it was.
    flags = [(*_flags.find_flag(name, value), value) for name, value in chosen.torch_config.items()]
    arguments = _compile.compile_arguments(chosen) if chosen.compile else None
    sharding = Sharding(model, chosen) if names_a_size(chosen) else None
    _check_scope(model, chosen)
    _graph_plan.check_combination(chosen)
    graphed = _graph_plan.plan(model, chosen)
    quantize = _quantization.plan(model, chosen) if chosen.quantization else None
    checkpoint = _memory.plan_checkpointing(model) if chosen.checkpointing else None
    casts = _casts.plan(model, chosen, example_inputs)
    if chosen.attention_implementation is not None:
        _attention.set_implementation(model, chosen.attention_implementation)

    if casts.weights is not None:
        _casts.cast_weights(model, casts.weights)
    if chosen.memory_format is not None:
        _memory.use_channels_last(model)
    for change in filter(None, (quantize, checkpoint)):
        change()
    for owner, attribute, value in flags:  # after torchao, which sets some of its own
        setattr(owner, attribute, value)
    if chosen.tf32 is not None:
        _flags.set_tf32(chosen.tf32)
    if arguments is not None:
        _compile.configure_dynamo(chosen)
    pool = SharedPool()
    for part in graphed:
        # Under a graph, a layer is compiled inside it.
        plain = part.module.forward
        if arguments is not None and part.training:
            plain = _compile.LazilyCompiled(plain, arguments)
        part.module.forward = GraphedModule(
            part.module, plain, chosen, pool, inference=part.inference, training=part.training
        )
    if chosen.graph_impl == "full_iteration":
        _graphed_step.models.add(model)
    wraps = chosen.compile or chosen.attention_backends or chosen.grad_scaler or chosen.graph_impl
    if wraps or casts.autocast or casts.weights:
        model.forward = ConfiguredForward(model, chosen, casts, None if graphed else arguments)
        vars(model)["_replicate_for_data_parallel"] = _refuse_data_parallel
    if sharding is not None:
        sharding.apply()
    return model


def _refuse_data_parallel() -> None:
    """Replicas would share the configured forward, and with it the first device's weights."""
    raise UnsupportedSettingError("A configured model cannot run under nn.DataParallel. Use DistributedDataParallel.")


def _check_scope(model: nn.Module, settings: Settings) -> None:
    if settings.compile and settings.scope == "layer" and not _compile.repeated_layers(model):
        raise UnsupportedSettingError(
            "compile.scope: layer needs a ModuleList or Sequential of like blocks, and this model has none. "
            "Use scope: model."
        )
