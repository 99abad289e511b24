"""One rank's share of a candidate: its part of each batch, and of the weights."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

import torch
import torch.distributed as dist
from torch.distributed.tensor import DTensor

import tunebench
from tunebench._data_parallel import ReplicatedForward
from tunebench._tree import map_each_once
from tunebench_runner.device import Device, local
from tunebench_runner.loaded_model import LoadedModel
from tunebench_runner.protocol import Message
from tunebench_runner.ranks import batches, team
from tunebench_runner.trial import Trial


class RankTrial(Trial):
    def __init__(self, model: LoadedModel, device: Device, settings: Message, *, training: bool) -> None:
        self.part, self.parts = tunebench.batch_part(settings)
        self.whole_samples = model.samples
        self._batch_size = model.batch_size
        own = [batches.cut(sample, model.batch_size, self.part, self.parts) for sample in model.samples]
        super().__init__(dataclasses.replace(model, samples=own), device, settings, training=training)
        self._shard_bytes = {name: tensor.nbytes for name, tensor in self.state().items()}

    def _configure(self, settings: Message) -> None:
        """The whole model may not fit on one GPU, so it stays in host memory until it is split, and is not called."""
        tunebench.apply(self.module, settings, example_inputs=None if self.device.is_cuda else self.samples[0])

    def part_of(self, sample: Any, part: int, parts: int) -> Any:
        cut = batches.cut(sample, self._batch_size, part, parts)
        return map_each_once(lambda tensor: tensor.to(self.device.torch_device), cut)

    def gradients(self) -> Iterator[tuple[str, torch.Tensor]]:
        """Whole, on the first rank. They are gathered one at a time."""
        for name, gradient in super().gradients():
            full = gradient.full_tensor() if isinstance(gradient, DTensor) else gradient
            if dist.get_rank() == 0:
                yield name, full

    def loss_scale_overflowed(self) -> bool:
        own = super().gradients()
        return self._scales_loss and team.anywhere(not all(local(one).to_dense().isfinite().all() for _, one in own))

    def has_diverged(self) -> bool:
        return self.training and not all(local(weight).isfinite().all() for weight in self.module.parameters())

    def state(self) -> dict[str, torch.Tensor]:
        return {name: local(tensor) for name, tensor in super().state().items()}

    def unlisted_bytes(self) -> int:
        forward = self.module.forward
        buckets = forward.bucket_bytes() if isinstance(forward, ReplicatedForward) else 0
        # In inference FSDP leaves the outermost module's weights gathered, and keeps their shards beside them.
        gathered = (name for name, tensor in self.state().items() if tensor.nbytes > self._shard_bytes.get(name, 0))
        return buckets + sum(self._shard_bytes.get(name, 0) for name in gathered)
