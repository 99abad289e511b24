"""Parking: frees an idle workload's device memory while other candidates run, and restores it afterwards.

Tensors stay what they are, and only their storage shrinks to nothing, so ties, views, shards, the optimizer and
compiled code need no mending. Little is copied: the weights go to the host once, since timed steps hardly move them,
and a step costs the same from any moments, so those start again from zero.
"""

from __future__ import annotations

import gc
from collections.abc import Iterable

import torch

from tunebench import _allocator
from tunebench_runner.system.device import local
from tunebench_runner.workloads.workload import Workload


def _storages(tensors: Iterable[torch.Tensor]) -> list[torch.UntypedStorage]:
    plain = (one for one in map(local, tensors) if one.layout == torch.strided and one.dim() and one.numel())
    storages = (one.untyped_storage() for one in plain)
    return list({one.data_ptr(): one for one in storages if one.resizable() and one.nbytes()}.values())


def _has_cuda_graphs() -> bool:
    gc.collect()
    return any(issubclass(type(one), torch.cuda.CUDAGraph) for one in gc.get_objects())


class Parking:
    def __init__(self, workload: Workload, *, moves_weights: bool, compiler_captures: bool) -> None:
        """`moves_weights` is false on a CPU, where the weights are in host memory already."""
        self._workload = workload
        self._moves_weights = moves_weights
        self._compiler_captures = compiler_captures
        self._copies: dict[torch.UntypedStorage, torch.UntypedStorage] = {}
        self._emptied: list[tuple[torch.UntypedStorage, int]] = []
        self._pinned: bool | None = None

    def bytes_to_copy(self) -> int:
        return sum(one.nbytes() for one in self._weights() if one not in self._copies)

    def park(self) -> None:
        workload = self._workload
        workload.device.synchronize()
        workload.drop_gradients()
        workload.release_graphs()
        if self._compiler_captures:  # the only public way to drop its graphs; the code returns from the disk cache
            torch.compiler.reset()
        gc.collect()
        if self._pinned is None:  # a graph that the model captured itself would replay on the old addresses
            self._pinned = _has_cuda_graphs()
        if not self._pinned:
            self._empty()
        workload.device.release_cache()
        _allocator.return_free_blocks()

    def unpark(self) -> None:
        """Restores the weights and zeroes the optimizer's moments. Later steps capture the graphs again."""
        for storage, size in self._emptied:
            storage.resize_(size)
            if storage in self._copies:
                storage.copy_(self._copies[storage])
            else:
                torch.empty(0, dtype=torch.uint8, device=storage.device).set_(storage).zero_()
        self._emptied.clear()

    def _weights(self) -> list[torch.UntypedStorage]:
        own = (
            one for one in self._workload.state().values() if one.device.type == self._workload.device.torch_device.type
        )
        return _storages(own) if self._moves_weights else []

    def _empty(self) -> None:
        weights = self._weights()
        known = {one: copy for one in weights if (copy := self._copies.get(one)) and copy.nbytes() == one.nbytes()}
        self._copies = {one: known.get(one) or torch.UntypedStorage(one.nbytes()).copy_(one) for one in weights}
        moments = _storages(self._workload.training_state())
        self._emptied = [(storage, storage.nbytes()) for storage in weights + moments]
        for storage, _ in self._emptied:
            storage.resize_(0)
