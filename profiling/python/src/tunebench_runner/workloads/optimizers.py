"""The algorithms of workload.optimizer, as the transformers Trainer makes them, and the clipping before an update."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch

import tunebench
from tunebench._settings.schema import Settings
from tunebench_runner.loading import quantized
from tunebench_runner.protocol.failures import require_package

# The update costs the same at any rate; a tiny one keeps thousands of steps on one batch from changing the work.
_LEARNING_RATE = 1e-7


class _Algorithm(NamedTuple):
    module: str
    name: str
    moments: int  # tensors of a weight's size that it keeps
    moment_bytes: int | None = None  # of each value, where that is not the weight's
    arguments: dict[str, Any] | None = None


_ALGORITHMS = {
    "adamw": _Algorithm("torch.optim", "AdamW", 2),
    "adam": _Algorithm("torch.optim", "Adam", 2),
    "sgd": _Algorithm("torch.optim", "SGD", 0),
    "adagrad": _Algorithm("torch.optim", "Adagrad", 1),
    "rmsprop": _Algorithm("torch.optim", "RMSprop", 1),
    # It keeps only a row and a column for each matrix.
    "adafactor": _Algorithm(
        "transformers.optimization", "Adafactor", 0, arguments={"scale_parameter": False, "relative_step": False}
    ),
    "adamw_8bit": _Algorithm("bitsandbytes.optim", "AdamW8bit", 2, 1),
    "paged_adamw_8bit": _Algorithm("bitsandbytes.optim", "PagedAdamW8bit", 2, 1),
    "paged_adamw_32bit": _Algorithm("bitsandbytes.optim", "PagedAdamW32bit", 2, 4),
}


def make(name: str, model: torch.nn.Module, settings: Settings) -> torch.optim.Optimizer:
    algorithm = _ALGORITHMS[name]
    package = algorithm.module.partition(".")[0]
    require_package(package)
    if package != "torch" and any(hasattr(one, "device_mesh") for one in model.parameters()):
        raise tunebench.UnsupportedSettingError(
            f"workload.optimizer: {name} cannot update shards. Use only the dp axis."
        )
    if package == "bitsandbytes":
        quantized.import_without_hub_kernel()
    kind = getattr(importlib.import_module(algorithm.module), algorithm.name)
    optimizer = tunebench.make_optimizer(
        model, settings, algorithm=kind, lr=_LEARNING_RATE, **algorithm.arguments or {}
    )
    for module in model.modules() if algorithm.moment_bytes == 1 else ():
        if isinstance(module, torch.nn.Embedding):  # the Trainer keeps their moments in 32 bits
            vars(optimizer)["mng"].register_module_override(module, "weight", {"optim_bits": 32})
    return optimizer


def state_bytes(name: str, weights: Iterable[torch.Tensor]) -> int:
    """About how much the algorithm keeps between steps."""
    algorithm = _ALGORITHMS[name]
    return sum(algorithm.moments * one.numel() * (algorithm.moment_bytes or one.element_size()) for one in weights)


def clip(weights: Iterable[torch.Tensor], most: float) -> None:
    """As clip_grad_norm_, which cannot take weights of several meshes, such as those that tp splits and the rest."""
    groups: dict[object, list[Any]] = {}
    for weight in weights:
        if weight.grad is not None and not weight.grad.is_sparse:
            groups.setdefault(getattr(weight, "device_mesh", None), []).append(weight)
    norms: list[Any] = [torch.nn.utils.get_total_norm([one.grad for one in group]) for group in groups.values()]
    norms = [norm.full_tensor() if hasattr(norm, "full_tensor") else norm for norm in norms]
    total = norms[0] if len(norms) == 1 else torch.nn.utils.get_total_norm(norms)
    for group in groups.values():
        torch.nn.utils.clip_grads_with_norm_(group, most, total)
