"""Runs an exported model on ONNX Runtime, behind the signature that it had in PyTorch."""

from __future__ import annotations

import inspect
import itertools
import os
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.utils.dlpack import from_dlpack

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._graphs import capture
from tunebench._packages import require
from tunebench._settings.schema import Settings
from tunebench._tree import as_call, clone_tensors, leaves, map_tensors

PACKAGES = ("onnxruntime", "onnxscript")
# Execution providers by priority. Each leaves the operators that it cannot run to those after it.
PROVIDERS = {"tensorrt": "TensorrtExecutionProvider", "cuda": "CUDAExecutionProvider", "cpu": "CPUExecutionProvider"}
_SETTING = "runtime: onnxruntime"
_FOR_GPU = "onnxruntime-gpu onnxscript"


def device_of(model: nn.Module) -> torch.device:
    return next((one.device for one in itertools.chain(model.parameters(), model.buffers())), torch.device("cpu"))


def _runtime(packages: str = "onnxruntime onnxscript") -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # importing it would start telemetry
    return require("onnxruntime", _SETTING, packages)


def built_providers() -> list[str]:
    built = _runtime().get_available_providers()
    return [name for name, theirs in PROVIDERS.items() if theirs in built]


def check_provider(settings: Settings, device: torch.device) -> str:
    """Returns the execution provider that the settings select. Raises if it cannot be used here."""
    provider = settings.provider or ("cuda" if device.type == "cuda" else "cpu")
    runtime = _runtime() if provider == "cpu" else _runtime(_FOR_GPU)
    if not hasattr(runtime.OrtValue, "__dlpack__"):
        raise UnsupportedSettingError(
            f"ONNX Runtime {runtime.__version__} cannot share tensors with torch. Upgrade it."
        )
    if provider not in built_providers():
        raise UnsupportedSettingError(
            f"This build of ONNX Runtime has no {provider} provider. "
            "Replace it with `pip uninstall onnxruntime && pip install onnxruntime-gpu`."
        )
    if provider != "cpu" and device.type != "cuda":
        raise UnsupportedSettingError(f"onnxruntime.provider: {provider} needs the model on an NVIDIA GPU.")
    if provider == "tensorrt" and settings.tf32 is False:
        raise UnsupportedSettingError("ONNX Runtime's TensorRT provider has no switch for TF32. Remove precision.tf32.")
    return provider


class Session:
    """An ONNX Runtime session that takes and returns torch tensors, without a copy if its provider is on `device`."""

    def __init__(self, file: Path, settings: Settings, device: torch.device, *, profile: Path | None = None) -> None:
        wanted = check_provider(settings, device)
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if profile is not None:
            options.enable_profiling, options.profile_file_prefix = True, str(profile)
        index = torch.cuda.current_device() if device.type == "cuda" and device.index is None else device.index
        own: dict[str, dict[str, Any]] = {"tensorrt": {"device_id": index}, "cuda": {"device_id": index}, "cpu": {}}
        if settings.tf32 is not None:
            own["cuda"]["use_tf32"] = int(settings.tf32)
        chain = itertools.dropwhile(lambda name: name != wanted, PROVIDERS)
        try:
            self.inner = onnxruntime.InferenceSession(
                str(file), options, providers=[(PROVIDERS[name], own[name]) for name in chain]
            )
        except Exception as error:  # ONNX Runtime's exceptions have no narrower base class
            if "NOT_IMPLEMENTED" not in str(error) and "INVALID_GRAPH" not in str(error):
                raise
            raise UnsupportedSettingError(
                f"ONNX Runtime's {wanted} provider lacks an operator of this model, or its dtype: {error}"
            ) from error
        self.inner.disable_fallback()  # or a failed step would move the rest of the job to the CPU
        self.providers = [name for name, theirs in PROVIDERS.items() if theirs in self.inner.get_providers()]
        if wanted not in self.providers:
            raise UnsupportedSettingError(
                f"ONNX Runtime could not load its {wanted} provider. Its log names the library that is missing."
            )
        self.device = torch.device("cpu") if self.providers == ["cpu"] else torch.device("cuda", index)
        self._callers_device = device
        self._inputs = [one.name for one in self.inner.get_inputs()]
        self._outputs = [one.name for one in self.inner.get_outputs()]
        self._as_value = onnxruntime.OrtValue.from_dlpack

    def __call__(self, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
        binding = self.inner.io_binding()
        values = [self._as_value(tensor.detach().to(self.device).contiguous()) for tensor in tensors]
        for name, value in zip(self._inputs, values, strict=True):
            binding.bind_ortvalue_input(name, value)
        for name in self._outputs:
            binding.bind_output(name, self.device.type, self.device.index or 0)
        if self.device.type == "cuda":
            torch.cuda.current_stream(self.device).synchronize()  # ONNX Runtime has a stream of its own
        self.inner.run_with_iobinding(binding)
        return [from_dlpack(value).to(self._callers_device) for value in binding.get_outputs()]


class CallForm:
    """The containers and constants around a model's input and output tensors, which exporting drops."""

    def __init__(self, model: nn.Module, sample: Any) -> None:
        self.signature = inspect.signature(model.forward)
        args, kwargs = as_call(sample)
        given = self._leaves(args, kwargs)
        order = {id(tensor): index for index, tensor in enumerate(capture.distinct_tensors(sample))}
        self._count = len(order)
        self._positions = {path: order[id(leaf)] for path, leaf in given.items() if torch.is_tensor(leaf)}
        self._constants = {path: leaf for path, leaf in given.items() if not torch.is_tensor(leaf)}
        args, kwargs = as_call(clone_tensors(sample))
        with torch.no_grad():
            outputs = model(*args, **kwargs)
        for path, leaf in leaves(outputs):
            if not torch.is_tensor(leaf) and not capture.is_constant(leaf):
                raise UnsupportedSettingError(
                    f"ONNX Runtime gives only tensors, and the output {path} is a {type(leaf).__name__}. For a "
                    "transformers model, set use_cache=False."
                )
        self._outputs = map_tensors(lambda *_: torch.empty(0), outputs)

    def _leaves(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """A call's leaves by parameter path, whether they were passed by position or by keyword."""
        return dict(leaves(self.signature.bind(*args, **kwargs).arguments))

    def flatten(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[torch.Tensor]:
        given = self._leaves(args, kwargs)
        tensors: dict[int, torch.Tensor] = {}
        for path in given.keys() | self._positions.keys() | self._constants.keys():
            leaf = given.get(path)
            if path in self._positions:  # arguments that shared a tensor were exported as one input
                fits = torch.is_tensor(leaf) and tensors.setdefault(self._positions[path], leaf) is leaf
            else:
                fits = path in given and path in self._constants and not torch.is_tensor(leaf)
                fits = fits and leaf == self._constants[path]
            if not fits:
                raise SettingsError(
                    f"The argument {path} is not as in example_inputs, on which the model was exported. "
                    "Only the values of tensors, and their dynamic sizes, can change."
                )
        return [tensors[index] for index in range(self._count)]

    def rebuild(self, tensors: list[torch.Tensor]) -> Any:
        remaining = iter(tensors)
        return map_tensors(lambda *_: next(remaining), self._outputs)


class OnnxForward:
    """Replaces a model's forward method with a call of the ONNX Runtime session."""

    is_configured = True

    def __init__(self, form: CallForm, session: Session) -> None:
        self._form = form
        self.session = session
        self.__signature__ = form.signature

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._form.rebuild(self.session(self._form.flatten(args, kwargs)))
