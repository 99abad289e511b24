"""The axes that split the batch: dp by DistributedDataParallel, and fsdp by FSDP2."""

from __future__ import annotations

import collections
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import torch
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from tunebench._errors import UnsupportedSettingError
from tunebench._layers import repeated_layers

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh


class _WithForward(nn.Module):
    """The model's parameters, with the forward that it had before it was replicated."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model
        self.forward = model.forward


class ReplicatedForward:
    """Replaces the model's forward with a DDP call, which keeps the model's class and state_dict() keys.

    DistributedDataParallel is made at the first call that needs gradients, since its buckets are as large as they are.
    """

    def __init__(self, model: nn.Module) -> None:
        self.__wrapped__: Callable[..., Any] = model.forward
        self._inner = _WithForward(model)
        self._parallel: DistributedDataParallel | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_parallel": None}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if not torch.is_grad_enabled() or not any(weight.requires_grad for weight in self._inner.parameters()):
            return self.__wrapped__(*args, **kwargs)
        try:
            return self._replicas()(*args, **kwargs)
        except RuntimeError as error:
            if "find_unused_parameters" not in str(error):
                raise
            raise UnsupportedSettingError(
                "On the dp axis every trainable parameter must get a gradient in each step, and some got none. "
                "Freeze them, or set the model's attribute find_unused_parameters to True."
            ) from error

    def no_sync(self) -> AbstractContextManager[None]:
        context: AbstractContextManager[None] = self._replicas().no_sync()
        return context

    def bucket_bytes(self) -> int:
        trainable = [weight for weight in self._inner.parameters() if weight.requires_grad]
        return 0 if self._parallel is None else sum(weight.nbytes for weight in trainable)

    def _replicas(self) -> DistributedDataParallel:
        if self._parallel is None:
            self._parallel = DistributedDataParallel(
                self._inner,
                gradient_as_bucket_view=True,
                find_unused_parameters=getattr(self._inner.model, "find_unused_parameters", False),
            )
        return self._parallel


def replicate(model: nn.Module) -> None:
    forward = ReplicatedForward(model)
    vars(model).update(forward=forward, no_sync=forward.no_sync)


def check_shardable(model: nn.Module) -> None:
    for name, parameter in model.named_parameters():
        if parameter.dim() == 0:
            raise UnsupportedSettingError(
                f"FSDP cannot split {name}, which is a scalar. Give it the shape [1], or use the dp axis alone."
            )


def shard_layers(model: nn.Module, devices: DeviceMesh) -> None:
    """Applies FSDP to each repeated layer, and then to the whole model for the remaining parameters."""
    from torch.distributed.fsdp import fully_shard

    uses = collections.Counter(weight for _, weight in model.named_parameters(remove_duplicate=False))
    for layer in repeated_layers(model):
        own = collections.Counter(weight for _, weight in layer.named_parameters(remove_duplicate=False))
        if own and all(uses[weight] == count for weight, count in own.items()):  # a shared weight belongs to the model
            fully_shard(layer, mesh=devices)
    fully_shard(model, mesh=devices)
