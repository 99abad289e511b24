"""Loads a folder or repository that holds an adapter: the base model that it names, with the adapter in it."""

from __future__ import annotations

import dataclasses
from pathlib import Path
from typing import Any

import torch

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading import adapters
from tunebench_runner.loading.hub_files import Repository
from tunebench_runner.loading.hub_model import load_hub_model
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.protocol.failures import KnownError, require_package
from tunebench_runner.protocol.messages import Document


def _base_location(repository: Repository, config: Document) -> str:
    folder, name = Path(repository.location), config.get("base_model_name_or_path")
    if repository.is_folder and (folder / "config.json").is_file():
        return repository.location
    if not isinstance(name, str) or not name:
        raise KnownError("no_base_model", "adapter_config.json has no base_model_name_or_path")
    # A relative path starts from where the job ran, which is usually above its output.
    for start in (folder, *folder.parents) if repository.is_folder else ():
        if (start / name / "config.json").is_file():
            return str(start / name)
    if name.startswith((".", "/")) or name.count("/") > 1:
        raise KnownError("no_base_model", f"there is no {name}/config.json")
    return name


def load_saved_adapter(
    repository: Repository, workload: WorkloadSpec, *, trusted: bool, weights: bool, device: torch.device | None
) -> LoadedModel:
    config = repository.config("adapter_config.json")
    if (kind := config.get("peft_type")) != "LORA":
        raise KnownError("not_lora", str(kind))
    require_package("peft")
    tasks: dict[object, Any] = {theirs: ours for ours, theirs in adapters.PEFT_TASKS.items() if ours != "causal_lm"}
    task = workload.model_task or tasks.get(config.get("task_type"))
    base = Repository(_base_location(repository, config), config.get("revision"))
    of_base = dataclasses.replace(workload, model_task=task)
    model = load_hub_model(base, of_base, trusted=trusted, weights=weights, device=device)
    file = repository.adapter_weights(trusted=trusted) if weights and not workload.random_weights else None
    model.workload, model.revision = workload, repository.commit
    adapters.add(model, adapters.SavedAdapter(config, file, trusted))
    if file is not None:  # a new head comes with the adapter
        names = (name.partition(".modules_to_save.default") for name, _ in model.module.named_parameters())
        saved = {module + weight for module, found, weight in names if found}
        model.unloaded_parameters = [name for name in model.unloaded_parameters if name not in saved]
    return model
