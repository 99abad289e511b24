"""Finds out what the modules of each entry of `modules` did."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, cast

from torch import nn

from tunebench._backends.torchao import is_quantized
from tunebench._graphs.module import GraphedModule
from tunebench._modules import matching
from tunebench._settings.schema import EntryFacts, Settings
from tunebench._transforms.compiling import CompileWrapper

# The settings that each fact shows.
_SHOWN = {
    "matmul_dtypes": {"autocast", "weights"},
    "attention_kernels": {"attention_backends"},
    "attention_implementations": {"attention_implementation"},
    "channels_last_convolutions": {"memory_format"},
    "quantized_layers": {"quantization"},
    "recomputed_modules": {"checkpointing"},
}


class EntryWatch:
    """Gives what is seen during a step to the entries of the innermost running module that has any."""

    def __init__(self, model: nn.Module, settings: Settings) -> None:
        self._entries = settings.modules
        self._matched = {pattern: matching(model, pattern) for pattern in settings.modules}
        self._called: set[nn.Module] = set()
        self._running: list[nn.Module] = []
        self._seen: dict[tuple[nn.Module, str], list[Any]] = {}

    @contextlib.contextmanager
    def following(self) -> Iterator[None]:
        """Replaces forward itself, since some models call that, and so bypass hooks."""
        with contextlib.ExitStack() as undo:
            for module in dict.fromkeys(one for found in self._matched.values() for one in found):
                if "forward" in vars(module):
                    undo.callback(vars(module).update, forward=module.forward)
                else:
                    undo.callback(vars(module).pop, "forward")
                vars(module)["forward"] = self._followed(module)
            yield

    def see(self, fact: str, value: object) -> None:
        if self._running:
            self._seen.setdefault((self._running[-1], fact), []).append(value)

    def facts(self, recomputed: set[nn.Module] | None) -> dict[str, EntryFacts]:
        return {pattern: self._facts_of(pattern, recomputed) for pattern in self._entries}

    def _followed(self, module: nn.Module) -> Any:
        inner = module.forward

        @functools.wraps(inner, updated=())
        def forward(*args: Any, **kwargs: Any) -> Any:
            self._called.add(module)
            self._running.append(module)
            try:
                return inner(*args, **kwargs)
            finally:
                self._running.pop()

        return forward

    def _facts_of(self, pattern: str, recomputed: set[nn.Module] | None) -> EntryFacts:
        modules = self._matched[pattern]
        parts = {part for module in modules for part in module.modules()}

        def seen(fact: str) -> list[Any]:
            return [value for module in modules for value in self._seen.get((module, fact), ())]

        facts: dict[str, Any] = {
            fact: sorted(set(seen(fact)))
            for fact in ("matmul_dtypes", "attention_kernels", "attention_implementations")
        }
        facts["channels_last_convolutions"] = sum(seen("channels_last_convolutions"))
        facts["quantized_layers"] = sum(any(map(is_quantized, part.parameters(recurse=False))) for part in parts)
        if recomputed is not None and len(parts) > len(modules):  # a leaf is recomputed without being called
            facts["recomputed_modules"] = len(parts & recomputed)
        asked = {fact: value for fact, value in facts.items() if _SHOWN[fact] & self._entries[pattern].keys()}
        return cast(EntryFacts, {"matched": len(modules), "called": len(self._called.intersection(modules)), **asked})


def _wrappers(module: nn.Module) -> Iterator[Any]:
    forward = vars(module).get("forward")
    while forward is not None:
        yield forward
        forward = getattr(forward, "graphed", None) or getattr(forward, "__wrapped__", None)


def add_compiled_and_captured(facts: dict[str, EntryFacts] | None, model: nn.Module, settings: Settings) -> None:
    """Adds the graphs that the steps so far have made. Modules of one class share theirs."""
    if not facts:
        return
    graphs: dict[type, int] = {}
    for module in model.modules():
        for one in _wrappers(module):
            if isinstance(one, CompileWrapper) and one.graphs is not None:
                graphs[type(module)] = graphs.get(type(module), 0) + one.graphs
    for pattern, entry in settings.modules.items():
        modules = matching(model, pattern)
        if entry.get("compile") and (kinds := {type(one) for one in modules} & graphs.keys()):
            facts[pattern]["graphs"] = sum(graphs[kind] for kind in kinds)
        if entry.get("graph_impl") and not any("generate" in vars(one) for one in modules):
            held = (one for module in modules for part in module.modules() for one in _wrappers(part))
            facts[pattern]["captured"] = sum(isinstance(one, GraphedModule) and one.has_graphs() for one in held)
