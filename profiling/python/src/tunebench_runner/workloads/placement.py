"""Where a workload's weights and batch lie. distributed/rank_placement.py has the case of several ranks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import torch
from torch import nn

import tunebench
from tunebench._backends.torchao import unpacked
from tunebench._settings.schema import Settings
from tunebench._tree import map_each_once
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.system.device import Device, local

Named = Iterator[tuple[str, torch.Tensor]]


class Placement:
    """Places the whole model and batch on this process's device."""

    parts = 1  # the number of batch shards, of which this process has one

    def __init__(self, model: LoadedModel, device: Device, settings: Settings) -> None:
        self._device, self._settings = device, settings
        self.samples = self._on_device(model.samples)
        self._generates = model.workload.task == "generation"  # its samples are then not forward's

    def configure(self, module: nn.Module) -> None:
        example = None if self._generates else self.samples[0]
        tunebench.apply(module.to(self._device.torch_device), self._settings, example_inputs=example)

    def whole(self, gradients: Named) -> Named:
        return gradients

    def unlisted_bytes(self, module: nn.Module) -> int:
        """The bytes of tensors kept between steps, other than the module's state and the optimizer's."""
        return 0

    def _on_device(self, samples: Any) -> Any:
        return map_each_once(lambda tensor: tensor.to(self._device.torch_device), samples, in_objects=True)


def local_state(module: nn.Module) -> dict[str, torch.Tensor]:
    """This process's part of each parameter and buffer, as it is stored."""
    named = unpacked([*module.named_parameters(), *module.named_buffers()])
    return {name: local(tensor) for name, tensor in named.items()}
