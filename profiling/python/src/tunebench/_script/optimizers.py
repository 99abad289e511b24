"""A script's optimizers: changing their implementation, while the script and its checkpoints see them as written."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.optim import Optimizer

from tunebench._script.choices import Choices
from tunebench._transforms.optimizer import can_convert, convert, kind_of, match_layouts

_IMPLEMENTATION_FLAGS = ("foreach", "fused", "capturable")


def configure_optimizer(optimizer: Optimizer, choices: Choices) -> Callable[..., Any]:
    """Gives the optimizer the chosen implementation, if it has that one, and returns its unbound step."""
    kind, own_step = choices.settings.optimizer, vars(optimizer)["step"]
    converts = choices.spells("training.optimizer") and can_convert(optimizer, kind) and kind != kind_of(optimizer)
    if not converts and not choices.spells("memory_format"):
        return type(optimizer).step
    _save_as_written(optimizer, contiguous=choices.settings.memory_format == "channels_last")

    def adapt(_: object = None) -> None:  # a checkpoint brings its own layouts and flags
        match_layouts(optimizer)
        if converts and kind != "compiled":
            convert(optimizer, kind)

    adapt()
    optimizer.register_load_state_dict_post_hook(adapt)
    if not converts or kind != "compiled":
        return type(optimizer).step
    rates = [group["lr"] for group in optimizer.param_groups]
    convert(optimizer, kind)
    for group, rate in zip(optimizer.param_groups, rates, strict=True):
        group["lr"] = rate
    compiled, vars(optimizer)["step"] = vars(optimizer)["step"], own_step
    return _with_tensor_rates(compiled.__func__)


def _with_tensor_rates(step: Callable[..., Any]) -> Callable[..., Any]:
    """A compiled step needs its learning rates as tensors, and a script that logs them needs numbers."""
    tensors: dict[int, torch.Tensor] = {}

    def call(optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
        rates = [(group, group["lr"]) for group in optimizer.param_groups if not torch.is_tensor(group["lr"])]
        for index, (group, rate) in enumerate(rates):
            group["lr"] = tensors.setdefault(index, torch.zeros(())).fill_(rate)
        try:
            return step(optimizer, *args, **kwargs)
        finally:
            for group, rate in rates:
                group["lr"] = rate

    return call


def _save_as_written(optimizer: Optimizer, *, contiguous: bool) -> None:
    """Keeps our flags and layouts out of checkpoints, which may be resumed without the settings."""
    flags = [{name: one[name] for name in _IMPLEMENTATION_FLAGS if name in one} for one in optimizer.param_groups]
    counts_on_host = not any(one.get("fused") or one.get("capturable") for one in flags)

    def restored(name: str, value: Any) -> Any:
        if torch.is_tensor(value) and name == "step" and counts_on_host:
            return value.cpu()
        return value.contiguous() if contiguous and torch.is_tensor(value) and value.dim() in (4, 5) else value

    def on_save(_: Optimizer, saved: dict[str, Any]) -> None:
        for group, written in zip(saved["param_groups"], flags, strict=False):
            group.update(written)
        for key, state in saved["state"].items():
            if isinstance(state, dict):
                saved["state"][key] = {name: restored(name, value) for name, value in state.items()}

    optimizer.register_state_dict_post_hook(on_save)
