"""One rank's share of a candidate: its part of each batch, and of the weights."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch.distributed as dist
from torch import nn
from torch.distributed.tensor import DTensor

import tunebench
from tunebench._distributed.data_parallel import ReplicatedForward
from tunebench._settings.schema import Settings
from tunebench_runner.distributed import batches
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.placement import Named, Placement, local_state


class RankPlacement(Placement):
    def __init__(self, model: LoadedModel, device: Device, settings: Settings) -> None:
        self.part, self.parts = tunebench.batch_part(settings)
        self.whole_samples = model.samples
        self._batch_size = model.batch_size
        own = [batches.cut(sample, model.batch_size, self.part, self.parts) for sample in model.samples]
        super().__init__(dataclasses.replace(model, samples=own), device, settings)

    def configure(self, module: nn.Module) -> None:
        """Applies the settings with the model in host memory, since it may not fit on one GPU until it is sharded."""
        tunebench.apply(module, self._settings, example_inputs=None if self._device.is_cuda else self.samples[0])
        self._shard_bytes = {name: tensor.nbytes for name, tensor in local_state(module).items()}

    def part_of(self, sample: Any, part: int, parts: int) -> Any:
        return self._on_device(batches.cut(sample, self._batch_size, part, parts))

    def whole(self, gradients: Named) -> Named:
        """Gathers the sharded gradients one at a time, and yields them on rank 0 only."""
        for name, gradient in gradients:
            full = gradient.full_tensor() if isinstance(gradient, DTensor) else gradient
            if dist.get_rank() == 0:
                yield name, full

    def unlisted_bytes(self, module: nn.Module) -> int:
        buckets = module.forward.bucket_bytes() if isinstance(module.forward, ReplicatedForward) else 0
        # In inference FSDP leaves the outermost module's weights gathered, and keeps their shards beside them.
        state = local_state(module)
        return buckets + sum(size for name, size in self._shard_bytes.items() if state[name].nbytes > size)
