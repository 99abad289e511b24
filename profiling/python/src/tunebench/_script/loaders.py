"""The data section: changes a script's DataLoaders, where that leaves their samples and order as they are."""

from __future__ import annotations

import multiprocessing
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from tunebench._script.choices import Choices

_TORCHS_PREFETCH = 2


def configure_loader(loader: DataLoader[Any], choices: Choices) -> None:
    settings = choices.settings
    if choices.spells("data.workers"):
        workers = settings.workers or 0
        # Each worker reads a whole IterableDataset, or the part that its number selects.
        if workers == loader.num_workers or not isinstance(loader.dataset, IterableDataset):
            had_none, loader.num_workers = loader.num_workers == 0, workers
            if had_none and workers:  # a script without workers need not be fit to be imported by a new process
                loader.multiprocessing_context = multiprocessing.get_context("fork")
            choices.took_effect("data.workers")
    if loader.num_workers and (choices.spells("data.prefetch") or loader.prefetch_factor is None):
        loader.prefetch_factor = settings.prefetch or _TORCHS_PREFETCH
        choices.took_effect("data.prefetch")
    if choices.spells("data.pin_memory") and (not settings.pin_memory or torch.cuda.is_available()):
        loader.pin_memory = bool(settings.pin_memory)
        choices.took_effect("data.pin_memory")
