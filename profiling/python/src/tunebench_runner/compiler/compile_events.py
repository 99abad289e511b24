"""Records torch.compile's graphs, graph breaks and warnings. A private torch counter that is missing gives None."""

from __future__ import annotations

import contextlib
import logging
import re
import warnings
from collections.abc import Callable, Iterator
from typing import Any

import torch

from tunebench_runner.compiler import generated_code
from tunebench_runner.protocol import frames
from tunebench_runner.protocol.messages import CompileFacts, Note

_BREAK = re.compile(r"Graph break in user code at (.+):(\d+)\n(?:Graph Break Reason: )?(.*)", re.DOTALL)
_LIMIT_PLACE = re.compile(r"function: '.*' \((.+):(\d+)\)")
_LIMIT_GUARD = re.compile(r"last reason: (?:\d+/\d+: )?(.*)")
_MAX_NOTES = 100
_LONGEST_DETAILS = 4000


def _counter(group: str, name: str) -> int | None:
    try:
        return int(torch._dynamo.utils.counters[group][name])
    except AttributeError:
        return None


def _break_reason(text: str) -> str:
    lines = [line.strip() for line in text.splitlines() if line.strip()]
    # Newer releases open with a sentence on where the break was met, and indent the explanation under its title.
    for index, line in enumerate(lines):
        if line.startswith("Explanation:") and index > 0:
            return lines[index - 1]
    return lines[0] if lines else ""


def _recompile_limit(text: str) -> Note:
    """Parses a recompile-limit warning. It points at the failed guard's line, or else at the function."""
    function, guard = _LIMIT_PLACE.search(text), _LIMIT_GUARD.search(text)
    places = [*reversed(frames.printed_frames(text)), *([(function[1], int(function[2]))] if function else [])]
    reason = guard[1].partition("  #")[0].strip() if guard else ""
    return {"message": reason[:300], "details": text[:_LONGEST_DETAILS], **frames.user_location(places)}


class CompileEvents(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._breaks: dict[tuple[str, int], str] = {}
        self._limit: Note | None = None
        self._warnings: dict[str, Note] = {}
        self._watching = False
        self._paused = False
        self._graphs_while_paused = 0
        self._show_warning = warnings.showwarning
        warnings.showwarning = self._note_warning

    def watch_compiler(self) -> None:
        import torch._dynamo  # noqa: F401
        from torch._logging._internal import set_logs

        generated_code.keep_origins()
        set_logs(graph_breaks=True)  # the only complete source
        logging.getLogger("torch._dynamo").addHandler(self)
        self._watching = True

    def emit(self, record: logging.LogRecord) -> None:
        if self._paused:
            return
        text = record.getMessage()
        if record.name.endswith("graph_breaks") and (found := _BREAK.search(text)):
            self._breaks.setdefault((found[1], int(found[2])), found[3][:_LONGEST_DETAILS])
        elif re.search(r"hit config\.\w*(recompile|cache_size)_limit", text):
            self._limit = _recompile_limit(text)

    def _note_warning(self, message: Any, category: Any, filename: str, lineno: int, *rest: Any, **named: Any) -> None:
        text = str(message).partition(" (Triggered internally")[0]
        if len(self._warnings) < _MAX_NOTES:
            self._warnings.setdefault(text, {"message": text, **frames.user_location([(filename, lineno)])})
        self._show_warning(message, category, filename, lineno, *rest, **named)

    def activity(self) -> int:
        """Grows whenever Dynamo compiles something, or tries to."""
        if not self._watching:
            return 0
        return (_counter("frames", "total") or 0) + (_counter("stats", "unique_graphs") or 0)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Excludes compilations that only a check causes from the counts, and doubles the recompile limit for them."""
        if not self._watching:
            yield
            return
        config: Any = torch._dynamo.config
        before = _counter("stats", "unique_graphs") or 0
        self._paused = True
        try:
            with config.patch(recompile_limit=2 * config.recompile_limit):
                yield
        finally:
            self._paused = False
            self._graphs_while_paused += (_counter("stats", "unique_graphs") or 0) - before

    def counted_separately(self, function: Callable[..., object]) -> tuple[Callable[..., object], Callable[[], int]]:
        """Wraps `function` so that its graphs and breaks do not count as the model's. Also returns its counter."""
        graphs = 0

        def call(*args: object, **kwargs: object) -> object:
            nonlocal graphs
            before, paused, self._paused = _counter("stats", "unique_graphs") or 0, self._paused, True
            try:
                return function(*args, **kwargs)
            finally:
                added = (_counter("stats", "unique_graphs") or 0) - before
                graphs += added
                self._graphs_while_paused += added
                self._paused = paused

        return call, lambda: graphs

    def facts(self) -> CompileFacts:
        facts: CompileFacts = {"warnings": list(self._warnings.values())}
        if not self._watching:
            return facts
        graphs = _counter("stats", "unique_graphs")
        breaks: list[Note] = [
            {"message": _break_reason(text), "details": text, **frames.place(*where)}
            for where, text in self._breaks.items()
        ]
        return facts | {
            "graphs": None if graphs is None else graphs - self._graphs_while_paused,
            "graph_breaks": breaks[:_MAX_NOTES],
            "recompile_limit": self._limit,
            "cudagraph_skips": _counter("inductor", "cudagraph_skips"),
            "cache_hits": _counter("inductor", "fxgraph_cache_hit"),
        }
