"""Describes a script that has reached its steps: its models, optimizers and own settings."""

from __future__ import annotations

from typing import TypedDict

import torch
from torch import nn

from tunebench._transforms.optimizer import can_convert
from tunebench_runner.checks import applied_settings
from tunebench_runner.loading import identity
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.loading.models import describe_model
from tunebench_runner.loading.samples import by_name
from tunebench_runner.protocol.messages import Identity, ModelDescription, Room, Script
from tunebench_runner.scripts import orders
from tunebench_runner.scripts.history import History
from tunebench_runner.scripts.observer import Observer
from tunebench_runner.system import occupancy
from tunebench_runner.workloads.generation import generation_traits


class Description(TypedDict):
    model: ModelDescription
    traits: list[str]
    identity: Identity
    room: Room


def _traits(observer: Observer, script: Script) -> list[str]:
    own, trains = script["settings"], script["task"] == "training"
    precision, optimizer = own.get("precision", {}), own.get("training", {}).get("optimizer")
    found = {
        "inference": not trains,
        "fusable": optimizer != "fused" and any(can_convert(one, "fused") for one in observer.optimizers.values()),
        "optimizer": trains,
        "loader": observer.batches.count > 0,
        "autocast": "autocast" in precision,
        "no bfloat16": "bfloat16" not in (precision.get("autocast"), precision.get("weights")),
        "no tf32": not precision.get("tf32"),
        "compiles": "compile" in own,
        "uncompiled": "compile" not in own,
    }
    of_models = {trait for model in observer.models.values() for trait in applied_settings.traits(model)}
    if script["task"] == "generation":
        of_models.update(generation_traits(observer.models[script["step"]]))
    return sorted(of_models | {trait for trait, holds in found.items() if holds})


def describe(observer: Observer, history: History, plan: orders.StepPlan) -> Description:
    models = dict(observer.models)
    trains = plan["is_update"] or observer.has_gone_backward
    sizes: ModelDescription = (
        {} if trains or plan["name"] not in observer.generations.models else observer.generations.sizes()
    )
    script: Script = {
        "task": "training" if trains else "generation" if sizes else "inference",
        "step": plan["name"],
        "models": [
            {
                "name": name,
                "parameter_count": sum(weight.numel() for weight in model.parameters()),
                "calls_per_step": sum(count for kind, count in history.usual.items() if kind.model == name),
                "trained": observer.session.is_trained(model),
            }
            for name, model in models.items()
        ],
        "optimizers": [type(one).__name__ for one in observer.optimizers.values()],
        "settings": observer.own.document(),
        "threads": torch.get_num_threads(),
        "torch_version": str(torch.__version__),
    }
    whole: nn.Module = nn.ModuleDict()
    whole._modules.update(models)
    calls = {
        name: by_name(models[name], call.inputs[0]) | call.inputs[1]
        for name, call in (observer.recorded or {}).items()
        if name in models
    }
    sample = {
        f"{name}.{key}" if len(models) > 1 else key: value
        for name, call in calls.items()
        for key, value in call.items()
    }
    described = describe_model(
        LoadedModel(next(iter(models.values())) if len(models) == 1 else whole, [sample], "script")
    )
    described["architecture"] = " + ".join(dict.fromkeys(type(model).__name__ for model in models.values()))
    shapes = repr([(row["name"], row["shape"]) for row in described["parameters"]])
    return {
        "model": described | sizes | {"script": script},
        "traits": _traits(observer, script),
        "identity": identity.of_code({"fingerprint": shapes, "sources": {}}),
        "room": occupancy.room(observer.device, orders.folder()),
    }
