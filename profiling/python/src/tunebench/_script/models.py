"""A script's models: finding them behind their wrappers, and configuring each with the settings that suit it."""

from __future__ import annotations

import contextlib
import dataclasses
import sys
import weakref
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

from tunebench._configure import configure
from tunebench._decoder import passes_arguments_on, token_argument
from tunebench._layers import repeated_layers
from tunebench._modules import is_set_anywhere, matching, variants
from tunebench._script import conversions
from tunebench._script.choices import Choices
from tunebench._settings.schema import Settings
from tunebench._transforms import compiling, memory
from tunebench._transforms.base import Target, device_type_of

# The keys of the settings that are arguments of torch.compile, by the argument's name.
COMPILE_ARGUMENTS = {name: f"compile.{name}" for name in ("backend", "mode", "fullgraph", "dynamic", "options")}
_ADDED_BY_TRANSFORMS = ("forward", "generate", "_replicate_for_data_parallel")
_OURS = (*_ADDED_BY_TRANSFORMS, "__getstate__")


def is_compiled_wrapper(module: object) -> bool:
    frames = sys.modules.get("torch._dynamo.eval_frame")
    return frames is not None and isinstance(module, frames.OptimizedModule)


def without_replication(module: nn.Module) -> nn.Module:
    return module.module if isinstance(module, nn.parallel.DistributedDataParallel | nn.DataParallel) else module


def unwrapped(module: nn.Module) -> nn.Module:
    """The script's own module inside torch.compile's and DistributedDataParallel's wrappers."""
    inner: Any = module._orig_mod if is_compiled_wrapper(module) else without_replication(module)
    return module if inner is module else unwrapped(inner)


def restricted_attention() -> list[str] | None:
    """The attention kernels that are allowed at this moment. None if all are."""
    names = {"flash": "flash", "efficient": "mem_efficient", "cudnn": "cudnn", "math": "math"}
    allowed = [ours for ours, theirs in names.items() if getattr(torch.backends.cuda, f"{theirs}_sdp_enabled")()]
    return allowed if len(allowed) < len(names) else None


class _StateWithoutWrappers:
    """A module's `__getstate__`, so that a pickle or a copy of it is the script's own, and loads without tunebench."""

    def __init__(self, module: nn.Module, original: dict[str, Any]) -> None:
        self._module = weakref.ref(module)
        self.original = original

    def __call__(self) -> dict[str, Any]:
        module: Any = self._module()
        kind: Any = type(module)
        state = kind.__getstate__(module)
        return {name: value for name, value in state.items() if name not in _OURS} | self.original


@contextlib.contextmanager
def as_written(model: object) -> Iterator[None]:
    """Takes the wrappers off for a while, as TorchScript and torch.export cannot see through them."""
    parts = model.modules() if isinstance(model, nn.Module) else ()
    wrapped = {
        part: dict(vars(part)) for part in parts if isinstance(vars(part).get("__getstate__"), _StateWithoutWrappers)
    }
    for part, state in wrapped.items():
        for name in _OURS:
            vars(part).pop(name, None)
        vars(part).update(state["__getstate__"].original)
    try:
        yield
    finally:
        for part, state in wrapped.items():
            vars(part).update({name: state[name] for name in _OURS if name in state})


def _replaceable(module: nn.Module) -> dict[str, Any]:
    return {name: vars(module)[name] for name in _ADDED_BY_TRANSFORMS if name in vars(module)}


def _suited(module: nn.Module, choices: Choices, *, is_compiled: bool, is_trained: bool) -> Settings:
    """The settings without those that have nothing to act on in this module. The others are marked as in effect."""
    settings = choices.settings
    has_layers, generates = bool(repeated_layers(module)), token_argument(module) is not None
    captures = not is_trained if settings.graph_impl == "full_iteration" else has_layers
    suits = {
        ("attention.implementation", "attention_implementation"): hasattr(module, "set_attn_implementation"),
        ("memory_format", "memory_format"): memory.has_convolutions(module),
        ("training.activation_checkpointing", "checkpointing"): is_trained and memory.can_checkpoint(module),
        ("precision.quantization", "quantization"): not is_trained,
        ("compile.scope", "scope"): has_layers and (settings.compile or is_compiled),
        ("cuda_graph.impl", "graph_impl"): captures,
        ("generation.cache", "cache"): generates and passes_arguments_on(module),
        ("generation.compile_prefill", "compile_prefill"): generates,
    }
    choices.took_effect(*(key for (key, _), fits in suits.items() if fits))
    plain = Settings()
    changes = {attribute: getattr(plain, attribute) for (_, attribute), fits in suits.items() if not fits}
    changes |= {"optimizer": None, "grad_scaler": False} | ({} if captures else {"graph_modules": ()})
    if is_compiled:  # compiling.py has changed the script's own call, or left the work to the layers
        changes["compile"] = settings.scope == "layer" and not choices.turns_off("compile.enabled")
    device = device_type_of(module)
    if torch.amp.is_autocast_available(device) and torch.is_autocast_enabled(device):
        changes["autocast"] = None  # precision.py has given the script's own block the chosen dtype
    if choices.turns_off("attention.backends") and restricted_attention():
        changes["attention_backends"] = ("flash", "efficient", "math", "cudnn")
    if is_compiled:  # an entry's mode, say, then needs no compile.enabled of its own
        changes["modules"] = {
            pattern: ({"compile": True} if entry.keys() & COMPILE_ARGUMENTS else {}) | entry
            for pattern, entry in settings.modules.items()
        }
    return dataclasses.replace(settings, **changes)


def _with_paths_through_wrapper(module: nn.Module, name: str, settings: Settings) -> Settings:
    """Entries for a model inside torch.compile's wrapper, whose own name is in every path."""
    depth, inside = name.count(".") + 1, {}
    for pattern, entry in settings.modules.items():
        if matching(unwrapped(module), pattern, name, anchored=True):
            parts = pattern.split(".")
            inside[pattern if "**" in parts[:depth] else ".".join([*parts[:depth], "_orig_mod", *parts[depth:]])] = (
                entry
            )
    return dataclasses.replace(settings, modules=inside)


def configure_model(module: nn.Module, name: str, choices: Choices, *, is_compiled: bool, is_trained: bool) -> None:
    settings = _suited(module, choices, is_compiled=is_compiled, is_trained=is_trained)
    choices.unmatched = [one for one in choices.unmatched if not matching(unwrapped(module), one, name, anchored=True)]
    if is_compiled_wrapper(module):
        settings = _with_paths_through_wrapper(module, name, settings)
    if is_set_anywhere(settings, "compile") or is_compiled:
        choices.took_effect(*COMPILE_ARGUMENTS.values(), "compile.recompile_limit", "compile.capture_scalar_outputs")
        compiling.configure_dynamo(settings)
    if is_set_anywhere(settings, "memory_format"):
        conversions.let_safetensors_take_channels_last()
    if any("bfloat16" in (one.autocast, one.weights) for one in variants(choices.settings)):
        conversions.let_numpy_take_bfloat16()
    before = {part: _replaceable(part) for part in module.modules()}
    with torch.inference_mode(False), torch.no_grad():
        if choices.turns_off("memory_format") and memory.has_convolutions(module):
            module._apply(lambda tensor: tensor.contiguous())
        if choices.turns_off("precision.tf32"):
            torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32 = False, True
        if choices.turns_off("training.activation_checkpointing") and getattr(
            module, "is_gradient_checkpointing", False
        ):
            transformers_model: Any = module
            transformers_model.gradient_checkpointing_disable()
        configure(Target(module, settings, is_trained=is_trained, path=name))
    for part, original in before.items():
        if _replaceable(part) != original:
            vars(part)["__getstate__"] = _StateWithoutWrappers(part, original)
