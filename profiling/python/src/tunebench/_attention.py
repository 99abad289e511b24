"""Chooses the attention kernel, and keeps torch.compile's caches from undoing the choice."""

from __future__ import annotations

import contextlib
import warnings
from collections.abc import Iterator

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from tunebench import _packages
from tunebench._errors import UnsupportedSettingError
from tunebench._tree import named_tensors

_BACKENDS = {
    "flash": SDPBackend.FLASH_ATTENTION,
    "efficient": SDPBackend.EFFICIENT_ATTENTION,
    "cudnn": SDPBackend.CUDNN_ATTENTION,
    "math": SDPBackend.MATH,
}

_in_backward = contextlib.ExitStack()
# The choice under which this process's compiled code was traced; None before the first compiled call.
_traced_choice: tuple[str, ...] | None = None


def allow_only(backends: tuple[str, ...]) -> contextlib.AbstractContextManager[object]:
    return sdpa_kernel([_BACKENDS[name] for name in backends], set_priority=True)


def allow_only_in_backward(backends: tuple[str, ...], outputs: object) -> None:
    """Activation checkpointing runs attention again in the backward pass, and fails if another kernel is chosen."""

    def enter(_: torch.Tensor) -> None:
        _in_backward.close()  # another output's hook may have come first
        _in_backward.enter_context(allow_only(backends))
        torch.autograd.Variable._execution_engine.queue_callback(_in_backward.close)

    for tensor in named_tensors(outputs).values():
        if tensor.grad_fn is not None:
            tensor.register_hook(enter)


@contextlib.contextmanager
def keyed_compile_caches(backends: tuple[str, ...]) -> Iterator[None]:
    """Neither Dynamo's guards nor the disk cache know the attention backend, so both would serve another's kernel."""
    global _traced_choice
    if _traced_choice not in (None, backends):
        warnings.warn(
            "attention.backends differs from that of the last compiled model, so compiled code is discarded. "
            "Give models that take turns in one process the same backends.",
            stacklevel=2,
        )
        torch.compiler.reset()
    _traced_choice = backends
    if not backends:
        yield
        return
    from torch.compiler import config

    users_tag = config.cache_key_tag
    config.cache_key_tag = f"{users_tag}|attention={','.join(backends)}"
    try:
        yield
    finally:
        config.cache_key_tag = users_tag


def set_implementation(model: torch.nn.Module, name: str) -> None:
    switch = getattr(model, "set_attn_implementation", None)
    if switch is None:
        raise UnsupportedSettingError("attention.implementation is for transformers models. Remove it for this one.")
    # Without the package, transformers may fetch a kernel from the Hub and run it unasked.
    if name == "flash_attention_2":
        _packages.require("flash_attn", "attention.implementation: flash_attention_2")
    refusal = f"{type(model).__name__} cannot use attention.implementation: {name}. Choose another."
    try:
        switch(name)
    except (ValueError, ImportError) as error:
        raise UnsupportedSettingError(f"{refusal} ({error})") from error
    if getattr(model.config, "_attn_implementation", None) != name:  # some models only log a refusal
        raise UnsupportedSettingError(refusal)
