"""Watches a script's DataLoaders: the time spent waiting for them and, during the check, the batches that they give."""

from __future__ import annotations

import contextlib
import functools
import hashlib
import mmap
import pickle
import random
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
from torch.utils.data import dataloader
from torch.utils.data._utils import fetch

from tunebench._tree import leaves
from tunebench_runner.checks.sketch import sketch

FLAGS_FILE = "loader-flags"
_IS_CHECKING, _HAS_DRAWN = 0, 1
_MAX_DIGESTS = 256


def _random_states() -> tuple[Any, Any, Any]:
    numpy = sys.modules.get("numpy")
    return torch.get_rng_state(), random.getstate(), numpy and numpy.random.get_state()


@contextlib.contextmanager
def _seeded(seed: int, on_draw: Callable[[], None]) -> Iterator[None]:
    """Seeds the global generators for a block, and then puts them back."""
    numpy, before = sys.modules.get("numpy"), _random_states()
    torch.default_generator.manual_seed(seed)
    random.seed(seed)
    if numpy:
        numpy.random.seed(seed)
    seeded = _random_states()
    try:
        yield
    finally:
        after = _random_states()
        if not torch.equal(seeded[0], after[0]) or pickle.dumps(seeded[1:]) != pickle.dumps(after[1:]):
            on_draw()
        torch.set_rng_state(before[0])
        random.setstate(before[1])
        if numpy:
            numpy.random.set_state(before[2])


def _digest(batch: object) -> str:
    digest = hashlib.sha256()
    for path, leaf in leaves(batch, inside=()):
        if isinstance(leaf, torch.Tensor) and not leaf.is_nested:
            # Not a sum, whose rounding may follow the number of threads.
            values = leaf.detach().to_dense().flatten().contiguous().view(torch.uint8)
            digest.update(f"{path} {leaf.shape} {sketch(values).values.tolist()}".encode())
        elif isinstance(leaf, str | bytes | int | float):
            digest.update(f"{path} {leaf!r}".encode())
        elif hasattr(leaf, "tobytes"):  # an array or an image
            digest.update(leaf.tobytes())
    return digest.hexdigest()


class Batches:
    """Hooks torch's loaders. While the check lasts, a batch's random draws follow from its indices alone.

    So a candidate with other workers must give the very same batches, whatever their augmentation.
    """

    def __init__(self, flags: Path, waiting: Callable[[], contextlib.AbstractContextManager[object]]) -> None:
        with flags.open("r+b") as file:
            self._flags = mmap.mmap(file.fileno(), 2)  # shared with the loaders' workers
        self.digests: list[str] = []
        self.count = 0
        self.workers = self.in_flight = 0  # of the loader that gave the last batch
        iterator: Any = dataloader._BaseDataLoaderIter
        loader: Any = dataloader.DataLoader
        fetcher: Any = fetch._MapDatasetFetcher
        take, start, load = iterator.__next__, loader.__iter__, fetcher.fetch

        def on_next(own: Any) -> Any:
            with waiting():
                batch = take(own)
            self.count += 1
            self.workers = own._num_workers
            self.in_flight = self.workers * getattr(own, "_prefetch_factor", 0)
            if self._flags[_IS_CHECKING] and len(self.digests) < _MAX_DIGESTS:
                self.digests.append(_digest(batch))
            return batch

        @functools.wraps(start)
        def on_start(own: Any) -> Any:
            with waiting():
                return start(own)

        def on_fetch(own: Any, indices: Any) -> Any:
            if not self._flags[_IS_CHECKING]:
                return load(own, indices)
            with _seeded(zlib.crc32(repr(indices).encode()), lambda: self._flags.__setitem__(_HAS_DRAWN, 1)):
                return load(own, indices)

        iterator.__next__, loader.__iter__, fetcher.fetch = on_next, on_start, on_fetch

    def has_drawn(self) -> bool:
        return bool(self._flags[_HAS_DRAWN])

    def end_check(self) -> None:
        self._flags[_IS_CHECKING] = 0
