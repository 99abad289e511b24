"""The precision section: weight dtypes, autocast, and the casts of a module's inputs and outputs."""

from __future__ import annotations

import contextlib
import fnmatch
import inspect
import itertools
import warnings
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

import torch
from torch import nn

from tunebench._decoder import CACHE_ARGUMENTS
from tunebench._errors import UnsupportedSettingError
from tunebench._transforms.base import Target, Wrapper, device_type_of, transform
from tunebench._tree import as_call, clone_tensors, map_each_once, map_tensors, named_tensors
from tunebench._weight_kinds import adapter_weights, dequantize_to, quantized_tensors

# Inputs that are never cast: rounding would change regression targets, and a cache is updated in place.
_UNCAST = ("label", "labels", "targets", *CACHE_ARGUMENTS)

# Whether a step that scales its loss is under way.
is_scaling: ContextVar[bool] = ContextVar("tunebench_scaling", default=False)


def needed_gradients(error: RuntimeError) -> bool:
    """Whether a forward pass failed under no_grad because it calls autograd itself, as for forces from an energy."""
    return "does not require grad" in str(error)


def _never_cast(model: nn.Module) -> set[int]:
    wide = [weight for weight in adapter_weights(model) if weight.dtype == torch.float32]
    return {id(tensor) for tensor in (*wide, *quantized_tensors(model))}


def _weight_dtypes(model: nn.Module) -> list[torch.dtype]:
    """The dtype of each parameter that a cast would change, in their order."""
    kept = _never_cast(model)
    return [one.dtype for one in model.parameters() if one.is_floating_point() and id(one) not in kept]


def loaded_dtype(target: Target) -> torch.dtype:
    """The dtype of the module's weights before any cast or, if it has none, of those around it."""
    return next(iter(_weight_dtypes(target.module)), loaded_dtype(target.outer) if target.outer else torch.float32)


def dtype_in_force(target: Target) -> torch.dtype:
    return getattr(torch, target.settings.weights) if target.settings.weights else loaded_dtype(target)


def own_autocast(device: str, dtype: torch.dtype | None) -> torch.autocast:
    """A block that turns autocast on or off, and which the hooks for a script's own blocks leave alone."""
    block = torch.autocast(device, dtype, enabled=dtype is not None)
    if not torch.compiler.is_compiling():
        vars(block)["is_from_settings"] = True
    return block


def new_weights_dtype(target: Target) -> torch.dtype | None:
    """The dtype to cast the weights to, or None if they need no cast."""
    wanted = getattr(torch, target.settings.weights) if target.settings.weights else None
    return None if {*_weight_dtypes(target.module)} == {wanted} else wanted


def _kept_by_transformers(model: nn.Module, dtype: torch.dtype) -> list[torch.Tensor]:
    """The tensors that from_pretrained(dtype=…) keeps in float32, such as rotary frequencies, which rounding spoils."""
    kept: list[torch.Tensor] = []
    for part in model.modules() if dtype.itemsize < torch.float32.itemsize else ():
        if not any(kind.__name__ == "PreTrainedModel" for kind in type(part).__mro__):
            continue
        lists = ["_keep_in_fp32_modules_strict", *(["_keep_in_fp32_modules"] if dtype == torch.float16 else [])]
        patterns = ["inv_freq", *(one for name in lists for one in getattr(part, name, None) or ())]
        for name, tensor in itertools.chain(part.named_parameters(), part.named_buffers()):
            kept += [tensor] if any(fnmatch.fnmatchcase(name, f"*{one}*") for one in patterns) else []
    return kept


def _tensors_of(modules: Iterable[nn.Module]) -> set[int]:
    held = (itertools.chain(one.parameters(recurse=False), one.buffers(recurse=False)) for one in modules)
    return {id(tensor) for tensors in held for tensor in tensors}


@transform("weights")
def cast_weights(target: Target) -> Iterator[None]:
    """Casts floating-point parameters and buffers. It leaves complex tensors, quantized ones and adapters alone."""
    dtype = new_weights_dtype(target)
    spared = _tensors_of(one for one in target.whole_model().modules() if not target.shares(one, "weights"))
    for path, module in target.module.named_modules(prefix=target.path) if target.outer else ():
        if target.shares(module, "weights") and _tensors_of([module]) & spared:
            raise UnsupportedSettingError(
                f"{path} shares a weight with a module that has other precision.weights. Give both the same."
            )
    yield
    if dtype is not None:
        kept = {id(tensor) for tensor in _kept_by_transformers(target.whole_model(), dtype)}
        kept |= _never_cast(target.module) | spared
        dequantize_to(target.module, dtype)
        target.module._apply(lambda one: one.to(dtype) if one.is_floating_point() and id(one) not in kept else one)


def _plain_output_dtypes(model: nn.Module, example_inputs: Any) -> dict[str, torch.dtype]:
    """Finds each output's dtype with one call, and preserves the inputs, the buffers and the random state."""
    sample = example_inputs[0] if isinstance(example_inputs, list) else example_inputs

    def call() -> Any:
        args, kwargs = as_call(clone_tensors(sample))
        return model(*args, **kwargs)

    saved = {name: buffer.clone() for name, buffer in model.named_buffers()}
    gpus = {parameter.device.index for parameter in model.parameters() if parameter.is_cuda}
    with torch.no_grad(), torch.random.fork_rng(devices=list(gpus)):
        try:
            outputs = call()
        except RuntimeError as error:
            if not needed_gradients(error):
                raise
            outputs = torch.enable_grad()(call)()
        for name, buffer in model.named_buffers():
            if name in saved and saved[name].shape == buffer.shape:
                buffer.copy_(saved[name])
    return {path: tensor.dtype for path, tensor in named_tensors(outputs).items()}


class PrecisionWrapper(Wrapper):
    """Casts inputs to the new weights' dtype, runs under autocast, and casts outputs back."""

    def __init__(self, target: Target) -> None:
        """Must run before the weights are cast, since it records their original dtype."""
        super().__init__(target)
        self.autocast = getattr(torch, target.settings.autocast) if target.settings.autocast else None
        self.weights = new_weights_dtype(target)
        self._original = loaded_dtype(target)
        names = inspect.signature(self.inner).parameters if inspect.ismethod(self.inner) else ()
        self._uncast = (*(index for index, name in enumerate(names) if name in _UNCAST), *_UNCAST)
        learns = target.example_inputs is not None and (self.autocast or self.weights)
        self._output_dtypes = _plain_output_dtypes(self.module, target.example_inputs) if learns else {}

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.weights is not None:
            given: dict[int | str, Any] = dict([*enumerate(args), *kwargs.items()])
            chosen = {key: value for key, value in given.items() if key not in self._uncast}
            given |= map_each_once(self._cast_input, chosen, in_objects=True)
            args, kwargs = tuple(given[index] for index in range(len(args))), {name: given[name] for name in kwargs}
        # The device is looked up on each call, as the model may be moved later.
        with own_autocast(device_type_of(self.module), self.autocast) if self.autocast else contextlib.nullcontext():
            outputs = self.inner(*args, **kwargs)
        return map_tensors(self._cast_back, outputs)

    def _cast_input(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(self.weights) if tensor.dtype == self._original else tensor

    def _cast_back(self, path: str, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.dtype not in (self.autocast, self.weights):
            return tensor
        return tensor.to(self._output_dtypes.get(path) or torch.promote_types(tensor.dtype, self._original))


@transform("autocast", "weights")
def compute_in_precision(target: Target) -> Iterator[None]:
    if target.outer:  # see entries.py
        return
    wrapper = PrecisionWrapper(target)
    yield
    if wrapper.autocast or wrapper.weights:
        wrapper.inner = target.module.forward  # with what earlier transforms have put around it
        wrapper.install()


class ScalingWrapper(Wrapper):
    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        if torch.is_grad_enabled() and not is_scaling.get():
            warnings.warn("precision.grad_scaler takes effect only in a step from tunebench.wrap_step.", stacklevel=3)
        return self.inner(*args, **kwargs)


@transform("grad_scaler")
def expect_loss_scaling(target: Target) -> Iterator[None]:
    """Warns if the model trains outside wrap_step, which is what does the loss scaling."""
    yield
    ScalingWrapper(target).install()
