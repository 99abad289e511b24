"""The attention section: which kernel, or which code of a transformers model, computes attention."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tunebench._errors import UnsupportedSettingError
from tunebench._transforms.base import Target, Wrapper, transform
from tunebench._tree import named_tensors

_SDPA_BACKENDS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "math": SDPBackend.MATH,
}

_in_backward = contextlib.ExitStack()


def allow_only(backends: tuple[str, ...]) -> contextlib.AbstractContextManager[object]:
    return sdpa_kernel([_SDPA_BACKENDS[name] for name in backends], set_priority=True)


def allow_only_in_backward(backends: tuple[str, ...], outputs: object) -> None:
    """Restricts the SDPA backends in the backward pass too: checkpointing fails if it recomputes with another."""

    def enter(_: torch.Tensor) -> None:
        _in_backward.close()  # another output's hook may have come first
        _in_backward.enter_context(allow_only(backends))
        torch.autograd.Variable._execution_engine.queue_callback(_in_backward.close)

    for tensor in named_tensors(outputs).values():
        if tensor.grad_fn is not None:
            tensor.register_hook(enter)


class AttentionWrapper(Wrapper):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        # A training job may first evaluate hours in, in a dtype or with a mask that the chosen kernels lack.
        chosen = self.settings.attention_backends
        spare = ("efficient", "math") if target.is_trained and "math" not in chosen else ()
        self._in_evaluation = tuple(dict.fromkeys(chosen + spare))

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        with allow_only(self.settings.attention_backends if torch.is_grad_enabled() else self._in_evaluation):
            outputs = self.inner(*args, **kwargs)
        if torch.is_grad_enabled():
            allow_only_in_backward(self.settings.attention_backends, outputs)
        return outputs


@transform("attention_backends")
def choose_attention_kernels(target: Target) -> Iterator[None]:
    yield
    AttentionWrapper(target).install()


@transform("attention_implementation")
def choose_attention_implementation(target: Target) -> Iterator[None]:
    """Switches a transformers model's attention. It runs before other changes, as only trying shows a refusal."""
    model, name = target.module, target.settings.attention_implementation
    switch = getattr(model, "set_attn_implementation", None)
    if switch is None:
        raise UnsupportedSettingError("attention.implementation is for transformers models. Remove it for this one.")
    yield
    refusal = f"{type(model).__name__} cannot use attention.implementation: {name}. Choose another."
    try:
        switch(name)
    except (ValueError, ImportError) as error:
        raise UnsupportedSettingError(f"{refusal} ({error})") from error
    if getattr(model.config, "_attn_implementation", None) != name:  # some models only log a refusal
        raise UnsupportedSettingError(refusal)
