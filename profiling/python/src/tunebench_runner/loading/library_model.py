"""Loads timm's and torchvision's models by name."""

from __future__ import annotations

import difflib
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from torch import nn

from tunebench._settings.study_schema import WorkloadSpec
from tunebench._tree import named_tensors
from tunebench_runner.loading import download_progress
from tunebench_runner.loading.hub_files import Repository
from tunebench_runner.loading.hub_inputs import BATCH_SIZE
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.loading.weights import load_weights, require_trust
from tunebench_runner.protocol.failures import KnownError, require_package
from tunebench_runner.system.patching import replaced

_IMAGE_SHAPE = (3, 224, 224)
_TORCHVISION_CLASSES = 1000


def _cross_entropy(outputs: Any, labels: torch.Tensor) -> torch.Tensor:
    logits = next(iter(named_tensors(outputs).values()))  # auxiliary heads follow the main one
    return nn.functional.cross_entropy(logits, labels)


def _check(workload: WorkloadSpec) -> None:
    for key in ("sequence_length", "layers", "model_task"):
        if getattr(workload, key) is not None:
            raise KnownError("bad_workload", f"workload.{key} has no effect on a timm or torchvision model")


def _wants_own_weights(workload: WorkloadSpec, weights: bool) -> bool:
    return weights and workload.weights is None and not workload.random_weights


def _unknown_name(library: str, name: str, names: Sequence[str]) -> KnownError:
    close = difflib.get_close_matches(name, names, n=3)
    return KnownError("unknown_name", f"{library} has no model {name}" + (f". Close: {', '.join(close)}" * bool(close)))


def _build(make: Callable[[], nn.Module], *, weights: bool) -> nn.Module:
    if weights:
        return make()
    try:
        with torch.device("meta"):
            return make()
    except (RuntimeError, NotImplementedError):  # it works its sizes out with tensors
        return make()


def _image_model(
    module: nn.Module, shape: Sequence[int], classes: int, workload: WorkloadSpec, trusted: bool
) -> LoadedModel:
    """Pairs an image model with random inputs. `classes` is 0 unless it is a classifier."""
    name = next(iter(inspect.signature(module.forward).parameters))
    labelled = classes > 0 and workload.has_loss

    def make_sample(size: int | None, _length: int | None) -> dict[str, torch.Tensor]:
        generator, size = torch.Generator().manual_seed(0), size or BATCH_SIZE
        sample = {name: torch.randn((size, *shape), generator=generator)}
        return sample | ({"labels": torch.randint(classes, (size,), generator=generator)} if labelled else {})

    size = workload.batch_size or BATCH_SIZE
    model = LoadedModel(module, [make_sample(size, None)], "image_classification" if classes else "custom", size)
    model.resize, model.loss = make_sample, _cross_entropy if labelled else None
    if workload.weights is not None:
        model.stripped_prefixes = load_weights(module, Path(workload.weights), trusted=trusted)
    return model


def _timm_model(module: Any, workload: WorkloadSpec, trusted: bool) -> LoadedModel:
    shape = module.pretrained_cfg.get("input_size", _IMAGE_SHAPE)
    return _image_model(module, shape, getattr(module, "num_classes", 0), workload, trusted)


def load_timm_repository(
    repository: Repository, workload: WorkloadSpec, *, trusted: bool, weights: bool
) -> LoadedModel:
    """Loads a timm model from a Hub id or a folder with timm's config.json."""
    _check(workload)
    require_package("timm")
    import timm

    architecture = str(repository.config()["architecture"])
    if not timm.is_model(architecture):
        raise KnownError("unknown_model_type", f"timm {timm.__version__} has no architecture {architecture}")
    source = ("local-dir:" if repository.is_folder else "hf-hub:") + repository.location
    source += f"@{repository.revision}" if repository.revision and not repository.is_folder else ""
    model = _timm_model(_build(lambda: timm.create_model(source), weights=weights), workload, trusted)
    model.revision = repository.commit
    if _wants_own_weights(workload, weights):
        model.stripped_prefixes = load_weights(model.module, repository.weights(trusted=trusted), trusted=trusted)
    return model


def _load_timm(name: str, workload: WorkloadSpec, trusted: bool, weights: bool) -> LoadedModel:
    import timm

    if not timm.is_model(name) or ":" in name:
        raise _unknown_name("timm", name, timm.list_models())
    try:
        source = timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # the tag after the dot
        raise _unknown_name("timm", name, timm.list_pretrained()) from None
    if not _wants_own_weights(workload, weights):
        return _timm_model(_build(lambda: timm.create_model(name), weights=weights), workload, trusted)
    if source is None or not source.has_weights:
        raise KnownError("no_weights", f"timm has no weights for {name}")
    overlay = {}
    if source.hf_hub_id and not source.hf_hub_filename:
        overlay["file"] = str(Repository(source.hf_hub_id).weights(trusted=trusted))
    else:
        require_trust("may keep its weights", trusted=trusted)
    return _timm_model(timm.create_model(name, pretrained=True, pretrained_cfg_overlay=overlay), workload, trusted)


def _load_torchvision(name: str, workload: WorkloadSpec, trusted: bool, weights: bool) -> LoadedModel:
    from torchvision import models

    if name.lower() not in models.list_models():
        raise _unknown_name("torchvision", name, models.list_models())
    builder = models.get_model_builder(name)
    default = getattr(models.get_model_weights(name), "DEFAULT", None)
    if not _wants_own_weights(workload, weights):
        # A detector would download its backbone's weights.
        options = {key: None for key in ("weights", "weights_backbone") if key in inspect.signature(builder).parameters}
        module = _build(lambda: builder(**options), weights=weights)
    elif default is None:
        raise KnownError("no_weights", f"torchvision has no weights for {name}")
    else:
        require_trust("keeps its weights", trusted=trusted)
        try:
            with download_progress.reporting("weights") as bar, replaced(torch.hub, "tqdm", bar):
                module = builder(weights=default)
        except OSError as error:
            raise KnownError("download_failed", f"{default.url}: {error}") from error
    classifies = name.lower() in models.list_models(models)
    side = default.transforms().crop_size[0] if classifies and default is not None else _IMAGE_SHAPE[-1]
    side = getattr(module, "image_size", side)
    return _image_model(module, (3, side, side), _TORCHVISION_CLASSES if classifies else 0, workload, trusted)


LIBRARIES = {"timm": _load_timm, "torchvision": _load_torchvision}


def load_library_model(location: str, workload: WorkloadSpec, *, trusted: bool, weights: bool) -> LoadedModel:
    """Loads the model that `location` names as LIBRARY:NAME. Without `weights` nothing is downloaded."""
    library, _, name = location.partition(":")
    _check(workload)
    require_package(library)
    return LIBRARIES[library](name, workload, trusted, weights)
