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
    """With none, it allows all again."""
    return sdpa_kernel([_SDPA_BACKENDS[name] for name in backends or _SDPA_BACKENDS], set_priority=bool(backends))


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
        spare = ("efficient", "math") if target.is_trained and chosen and "math" not in chosen else ()
        # A checkpoint around an entry's module calls this again, so only one inside it needs the hook.
        self._may_recompute = target.outer is None or self.settings.checkpointing
        self._in_evaluation = tuple(dict.fromkeys(chosen + spare))

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        with allow_only(self.settings.attention_backends if torch.is_grad_enabled() else self._in_evaluation):
            outputs = self.inner(*args, **kwargs)
        if torch.is_grad_enabled() and self._may_recompute and not torch.compiler.is_compiling():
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
    if name is None and not (target.outer and target.outer.settings.attention_implementation):
        return
    if switch is None:
        subject = f"transformers models, and {target.path} is none" if target.outer else "transformers models"
        raise UnsupportedSettingError(f"attention.implementation is for {subject}. Remove it for this one.")
    if target.outer and model.config is getattr(target.whole_model(), "config", None):
        raise UnsupportedSettingError(
            f"{target.path} shares its config, and so its attention.implementation, with the model. Set it there."
        )
    name = name or getattr(model.config, "_attn_implementation", None)  # as loaded, whatever the model switches to
    yield
    refusal = f"{type(model).__name__} cannot use attention.implementation: {name}. Choose another."
    try:
        switch(name)
    except (ValueError, ImportError) as error:
        raise UnsupportedSettingError(f"{refusal} ({error})") from error
    if getattr(model.config, "_attn_implementation", None) != name:  # some models only log a refusal
        raise UnsupportedSettingError(refusal)
