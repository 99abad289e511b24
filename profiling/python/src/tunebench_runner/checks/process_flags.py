"""Reads and sets process-wide torch flags, so that two candidates can take turns in one process."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from tunebench._settings.schema import Settings
from tunebench._transforms.flags import find_flag

Flags = dict[str, object]

_TF32 = ("torch.backends.cuda.matmul.allow_tf32", "torch.backends.cudnn.allow_tf32")


def names_in(chosen: Settings) -> list[str]:
    return [*chosen.torch_config, *(_TF32 if chosen.tf32 is not None else ())]


def read(names: Iterable[str]) -> Flags:
    return {name: getattr(*find_flag(name, None)) for name in names}


@contextlib.contextmanager
def held(flags: Flags) -> Iterator[None]:
    before = read(flags)
    try:
        _write(flags)
        yield
    finally:
        _write(before)


def _write(flags: Flags) -> None:
    for name, value in flags.items():
        setattr(*find_flag(name, None), value)
