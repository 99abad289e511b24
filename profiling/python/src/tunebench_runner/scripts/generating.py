"""A script's calls of generate(): made comparable, watched, and repeated if the script makes only a few."""

from __future__ import annotations

import statistics
from collections.abc import Callable
from typing import Any

from torch import nn

from tunebench._decoder import decoder_of, passes_arguments_on
from tunebench._settings.schema import Applied
from tunebench._tree import named_tensors
from tunebench_runner.protocol.messages import ModelDescription
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.decoding import Watch

_DEFAULT_NEW_TOKENS = 20  # transformers' own


def without_early_stop(model: nn.Module, kwargs: dict[str, Any]) -> dict[str, Any]:
    """Has a transformers model give all its tokens: a candidate that happened to end sooner would seem faster."""
    decoder: Any = decoder_of(model)
    if not passes_arguments_on(model):
        return kwargs
    configs = (kwargs.get("generation_config"), decoder.generation_config)

    def given(name: str) -> Any:
        return kwargs.get(name) or next(filter(None, (getattr(config, name, None) for config in configs)), None)

    least = {"min_new_tokens": given("max_new_tokens") or _DEFAULT_NEW_TOKENS}
    if given("max_length") and not given("max_new_tokens"):
        least = {"min_length": given("max_length")}
    return {name: value for name, value in kwargs.items() if name not in ("stopping_criteria", "stop_strings")} | least


class Generations:
    """What the calls so far have shown."""

    def __init__(self) -> None:
        self.models: set[str] = set()
        self.compilations: Callable[[], int] = lambda: 0
        self.timed: list[Watch] | None = None  # collects the calls while it is a list
        self._facts: Applied = {}
        self._rows: list[int] = []
        self._tokens: list[int] = []

    def add(self, watch: Watch, inputs: Any) -> None:
        if not watch.steps:
            return
        if self.timed is not None:
            self.timed.append(watch)
        seen = watch.facts()
        recompiled = max(self._facts.get("recompiled_tokens") or 0, seen["recompiled_tokens"] or 0)
        self._facts = seen | {"recompiled_tokens": recompiled}
        self._rows += [len(one) for one in named_tensors(inputs).values() if one.dim() > 1][:1]
        self._tokens.append(watch.steps + 1)

    def facts(self, *, compiles: bool) -> Applied:
        return self._facts if compiles or not self._facts else {"cache": self._facts["cache"]}

    def sizes(self) -> ModelDescription:
        """The mean batch and new tokens of a call. Empty if there was none."""
        if not self._tokens:
            return {}
        rows = statistics.fmean(self._rows or [1])
        return {"batch_size": round(rows), "new_tokens": round(statistics.fmean(self._tokens))}


def token_times_ms(device: Device, watches: list[Watch]) -> dict[str, float]:
    """The mean time to the first token and for a later one. The device must have finished these calls."""
    if not watches:
        return {}
    first, later = ([device.ms_between(*one.spans()[name]) for one in watches] for name in ("first_token", "token"))
    return {"first_token": statistics.fmean(first), "token": sum(later) / sum(one.steps for one in watches)}
