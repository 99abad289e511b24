"""Shards a model across the ranks of a job."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator
from typing import TypeVar

import torch
import torch.distributed as dist
from torch import nn

from tunebench._distributed import data_parallel
from tunebench._distributed.mesh import Mesh, has_process_group, own_rank
from tunebench._distributed.tensor_parallel import TensorPlan
from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._settings.reader import SettingsSource, load
from tunebench._settings.schema import Settings
from tunebench._transforms.base import Target, transform
from tunebench._weight_kinds import adapter_weights, is_packed

Model = TypeVar("Model", bound=nn.Module)

_MARK = "_tunebench_sharded"


def shard(model: Model, settings: SettingsSource) -> Model:
    """Spread `model` in place over the ranks of a torchrun job, as the `sharding` section says, and return it.

    `apply` does this itself where the mesh has a size above 1. Call this after it for a mesh of only 1 and -1, which
    `apply` leaves to a script that has its own DistributedDataParallel. Make the optimizer afterwards.
    """
    Sharding(model, load(settings)).apply()
    return model


def batch_part(settings: SettingsSource) -> tuple[int, int]:
    """Which part of a global batch this rank takes, and of how many: a DistributedSampler's rank and num_replicas."""
    mesh = Mesh.of(load(settings))
    return mesh.batch_part(own_rank()), mesh.batch_parts()


@transform("axis_dims")
def shard_module(target: Target) -> Iterator[None]:
    if any(size > 1 for size in target.settings.axis_dims):
        sharding = Sharding(target.module, target.settings)
        yield
        sharding.apply()


class Sharding:
    """Shards a model in two phases: the constructor only validates, and apply() changes the model."""

    def __init__(self, model: nn.Module, settings: Settings) -> None:
        self._model = model
        self._mesh = mesh = Mesh.of(settings)
        if _MARK in vars(model):
            raise SettingsError("This model is already sharded. Start from a fresh one.")
        if mesh.ranks.numel() > 1:
            _check_combination(settings, mesh)
        if mesh.size("fsdp") * mesh.size("tp") > 1 and not all(
            weight.is_floating_point() for weight in model.parameters() if is_packed(weight)
        ):
            raise UnsupportedSettingError("The fsdp and tp axes cannot split quantized weights. Use only the dp axis.")
        if mesh.size("tp") > 1 and adapter_weights(model):
            raise UnsupportedSettingError("The tp axis cannot split layers that have an adapter. Use dp or fsdp.")
        self._tensor_plan = TensorPlan(model, mesh.size("tp")) if mesh.size("tp") > 1 else None
        # DistributedDataParallel cannot hold split weights, but FSDP with one shard only replicates.
        self._uses_fsdp = mesh.size("fsdp") > 1 or (mesh.size("dp") > 1 and mesh.size("tp") > 1)
        if self._uses_fsdp:
            data_parallel.check_shardable(model)

    def apply(self) -> None:
        model, mesh = self._model, self._mesh
        if mesh.ranks.numel() == 1:
            return
        device = _join_job(model)
        _copy_from_first_rank(model, device)
        devices = mesh.on_devices(device.type)
        if self._tensor_plan is not None:
            self._tensor_plan.apply(devices["tp"])
        if self._uses_fsdp:  # which moves each layer to the device as it is split
            data_parallel.shard_layers(model, devices["dp", "fsdp"] if mesh.size("dp") > 1 else devices["fsdp"])
        else:
            model.to(device)
            if mesh.size("dp") > 1:
                data_parallel.replicate(model)
        vars(model)[_MARK] = True


def _check_combination(settings: Settings, mesh: Mesh) -> None:
    if settings.runtime != "python":
        raise UnsupportedSettingError(f"runtime: {settings.runtime} runs in one process. Use runtime: python.")
    if settings.graph_impl is not None:
        raise UnsupportedSettingError("cuda_graph.impl cannot capture the collectives of several ranks. Remove it.")
    if settings.grad_scaler and mesh.size("tp") > 1:
        raise UnsupportedSettingError(
            "precision.grad_scaler cannot unscale gradients of which tp splits only some. Autocast to bfloat16."
        )


def _join_job(model: nn.Module) -> torch.device:
    """Joins the process group and returns this rank's device. Under NCCL, a model on the CPU gets the GPU."""
    on_gpu = next((parameter.device for parameter in model.parameters() if parameter.is_cuda), None)
    if on_gpu is not None:
        torch.cuda.set_device(on_gpu)
    if not has_process_group():
        if "MASTER_ADDR" not in os.environ:
            raise UnsupportedSettingError("sharding needs a process group. Start the job with torchrun.")
        dist.init_process_group("gloo" if on_gpu is None else "nccl")
    if on_gpu is None and "nccl" not in dist.get_backend():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


def _copy_from_first_rank(model: nn.Module, device: torch.device) -> None:
    """Broadcasts rank 0's weights and buffers, one at a time, since ranks may have initialised theirs differently."""
    for tensor in itertools.chain(model.parameters(), model.buffers()):
        if tensor.numel() and not tensor.is_meta:
            sent = tensor.detach().to(device).contiguous()
            dist.broadcast(sent.reshape(-1).view(torch.uint8), src=0)  # as bytes: no backend knows every dtype
            if sent.data_ptr() != tensor.data_ptr():
                tensor.detach().copy_(sent)
