"""The settings that a script has of its own, as seen while it runs."""

from __future__ import annotations

from typing import Any

import torch
import torch.utils.checkpoint
from torch import nn
from torch.optim import Optimizer
from torch.utils.data import DataLoader

from tunebench._script.models import COMPILE_ARGUMENTS, restricted_attention
from tunebench._script.session import Session
from tunebench._transforms.optimizer import kind_of
from tunebench_runner.loading.models import dtype_name
from tunebench_runner.protocol.messages import Document


class OwnSettings:
    """Collects them by dotted key. Each method must see its object before any setting has changed it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._seen: dict[str, Any] = {}
        module: Any = torch.utils.checkpoint
        infer = getattr(module, "_infer_device_type", None)  # both kinds of checkpoint call it; it is private to torch

        def on_checkpoint(*args: Any) -> Any:
            self._seen["training.activation_checkpointing"] = True
            return infer and infer(*args)

        module._infer_device_type = on_checkpoint

    def see_model(self, model: nn.Module) -> None:
        weights = [one for one in model.parameters() if not nn.parameter.is_lazy(one)]
        dtypes = {dtype_name(one.dtype) for one in weights if one.is_floating_point()}
        if dtypes in ({"bfloat16"}, {"float16"}):
            self._seen["precision.weights"] = dtypes.pop()
        if any(one.dim() in (4, 5) and not one.is_contiguous() for one in weights):
            self._seen["memory_format"] = "channels_last"
        if getattr(model, "is_gradient_checkpointing", False):
            self._seen["training.activation_checkpointing"] = True
        implementation = getattr(getattr(model, "config", None), "_attn_implementation", None)
        if implementation in ("eager", "flash_attention_2", "flex_attention"):
            self._seen["attention.implementation"] = implementation
        if allowed := restricted_attention():
            self._seen["attention.backends"] = allowed
        if torch.backends.cuda.matmul.fp32_precision == "tf32":
            self._seen["precision.tf32"] = True
        if torch.backends.cudnn.benchmark:
            self._seen["torch_config"] = {"torch.backends.cudnn.benchmark": True}

    def see_optimizer(self, optimizer: Optimizer) -> None:
        if kind := kind_of(optimizer):
            self._seen["training.optimizer"] = kind

    def see_loader(self, loader: DataLoader[Any]) -> None:
        if loader.num_workers:
            self._seen |= {"data.workers": loader.num_workers, "data.prefetch": loader.prefetch_factor}
        if loader.pin_memory:
            self._seen["data.pin_memory"] = True

    def document(self) -> Document:
        """Nested as in a settings file."""
        session, seen = self._session, dict(self._seen)
        if (arguments := session.compiles.arguments) is not None:
            given = ((key, arguments.get(name)) for name, key in COMPILE_ARGUMENTS.items())
            seen |= {"compile.enabled": True}
            seen |= {key: value for key, value in given if isinstance(value, str | bool | dict)}
        if session.precision.dtype is not None:
            seen["precision.autocast"] = dtype_name(session.precision.dtype)
        if session.precision.scales_loss:
            seen["precision.grad_scaler"] = True
        nested: Document = {}
        for key, value in (seen | session.attached).items():
            section, dot, name = key.rpartition(".")
            (nested.setdefault(section, {}) if dot else nested)[name] = value
        return nested
