"""The sharding section as a device mesh over the ranks of a job."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
import torch.distributed as dist

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._settings.schema import Settings

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh

AXES = ("dp", "fsdp", "tp")
_REST = -1


def has_process_group() -> bool:
    return dist.is_available() and dist.is_initialized()


def rank_count() -> int:
    return dist.get_world_size() if has_process_group() else int(os.environ.get("WORLD_SIZE", 1))


def own_rank() -> int:
    return dist.get_rank() if has_process_group() else int(os.environ.get("RANK", 0))


@dataclass(frozen=True)
class Mesh:
    """The job's ranks as a grid with one dimension for each of AXES, whatever their order in the settings."""

    ranks: torch.Tensor

    @classmethod
    def of(cls, settings: Settings) -> Mesh:
        sizes = _sizes_by_name(settings, rank_count())
        for name, size in sizes.items():
            if name not in AXES:
                raise UnsupportedSettingError(
                    f"sharding.axis_dims gives {size} ranks to the axis {name}. Only dp, fsdp and tp can be applied."
                )
        sizes |= {name: 1 for name in AXES if name not in sizes}
        ranks = torch.arange(rank_count(), device="cpu").reshape(list(sizes.values()))
        return cls(ranks.permute([list(sizes).index(name) for name in AXES]))

    def size(self, axis: str) -> int:
        return self.ranks.shape[AXES.index(axis)]

    def batch_parts(self) -> int:
        return self.size("dp") * self.size("fsdp")

    def batch_part(self, rank: int) -> int:
        """The index of the batch shard that `rank` works on. Ranks along tp share one."""
        return int((self.ranks.flatten(0, 1) == rank).nonzero()[0, 0])

    def on_devices(self, device_type: str) -> DeviceMesh:
        from torch.distributed.device_mesh import DeviceMesh

        return DeviceMesh(device_type, self.ranks.contiguous(), mesh_dim_names=AXES)


def _sizes_by_name(settings: Settings, ranks: int) -> dict[str, int]:
    """The size of each axis that has more than one rank, in the order written, with -1 resolved."""
    sizes, names = list(settings.axis_dims), settings.axis_names
    given = math.prod(size for size in sizes if size != _REST)
    if ranks == 1 and given > 1:
        raise UnsupportedSettingError(
            f"A single process cannot apply sharding.axis_dims: {sizes}. Start the job with torchrun."
        )
    if not isinstance(names, list | tuple) or len(names) != len(sizes) or len(set(map(str, names))) < len(names):
        raise SettingsError(f"sharding.axis_names must give each of {sizes} a name of its own, not {names!r}.")
    if sizes.count(_REST) > 1:
        raise SettingsError("Only one size in sharding.axis_dims can be -1. Give the others a number.")
    if ranks % given or (_REST not in sizes and given != ranks):
        raise SettingsError(f"sharding.axis_dims: {sizes} does not fit the job's {ranks} ranks. Change one of them.")
    filled = [ranks // given if size == _REST else size for size in sizes]
    return {str(name): size for name, size in zip(names, filled, strict=True) if size > 1}
