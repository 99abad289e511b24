"""The script's own autocast, loss scaling and checkpointing: noted, and changed as far as the settings spell out."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

import torch
import torch.utils.checkpoint

from tunebench._script.choices import Choices

_CHECKPOINT_OPTIONS = ("use_reentrant", "context_fn", "determinism_check", "debug", "early_stop", "preserve_rng_state")


class OwnPrecision:
    """Hooks torch.autocast and GradScaler."""

    def __init__(self, choices: Callable[[], Choices]) -> None:
        self._choices = choices
        self._is_suspended = False
        self.asked_for: list[torch.dtype | None] = []  # by each open autocast block, innermost last
        self.dtype: torch.dtype | None = None  # the last that any block asked for
        self.scales_loss = False
        self._hook_autocast()
        self._hook_scaler()

    @contextlib.contextmanager
    def as_written(self) -> Iterator[None]:
        self._is_suspended = True
        try:
            yield
        finally:
            self._is_suspended = False

    def _hook_autocast(self) -> None:
        kind: Any = torch.autocast
        enter, leave = kind.__enter__, kind.__exit__

        def on_enter(block: Any) -> Any:
            written = block._enabled, block.fast_dtype
            wanted = block.fast_dtype if block._enabled and block.fast_dtype != torch.float32 else None
            is_scripts = not getattr(block, "is_from_settings", False)
            self.dtype = (wanted if is_scripts else None) or self.dtype
            if wanted and is_scripts and self._overrides():
                chosen = self._choices().settings.autocast
                block._enabled, block.fast_dtype = bool(chosen), getattr(torch, chosen) if chosen else wanted
            try:
                return enter(block)
            finally:
                block._enabled, block.fast_dtype = written
                if not torch.compiler.is_compiling():
                    self.asked_for.append(wanted)

        def on_exit(block: Any, *exception: Any) -> Any:
            if not torch.compiler.is_compiling():
                del self.asked_for[-1:]
            return leave(block, *exception)

        kind.__enter__, kind.__exit__ = on_enter, on_exit

    def _overrides(self) -> bool:
        return self._choices().spells("precision.autocast") and not self._is_suspended

    def _hook_scaler(self) -> None:
        kind: Any = torch.amp.GradScaler
        create = kind.__init__

        @functools.wraps(create)
        def on_create(scaler: Any, *args: Any, **kwargs: Any) -> None:
            create(scaler, *args, **kwargs)
            if scaler._enabled:
                self.scales_loss = True
                self._choices().took_effect("precision.grad_scaler")
                scaler._enabled = not self._choices().turns_off("precision.grad_scaler")

        kind.__init__ = on_create


def hide_hooks_from_dynamo() -> None:
    """At a graph break in an autocast block, Dynamo would take our hooks for the script's code, and fail on them."""
    from torch._dynamo.eval_frame import skip_code

    for hook in (torch.autocast.__enter__, torch.autocast.__exit__):
        skip_code(hook.__code__)


def turn_checkpointing_off() -> None:
    def call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return function(*args, **{name: value for name, value in kwargs.items() if name not in _CHECKPOINT_OPTIONS})

    vars(torch.utils.checkpoint)["checkpoint"] = call
