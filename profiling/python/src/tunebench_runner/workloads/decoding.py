"""Watches one call of generate() from its decoder's forward: when tokens come, with which cache, and their logits."""

from __future__ import annotations

import contextlib
import functools
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import torch
from torch import nn
from torch._compile import _disable_dynamo
from torch.profiler import record_function

from tunebench._decoder import Passes, cache_in, decoder_of
from tunebench._settings.schema import Applied
from tunebench._tree import map_tensors, named_tensors
from tunebench_runner.system.device import Device

# The first step compiles for its shapes and, with a growing cache, the next ones for any.
_STEPS_THAT_MAY_COMPILE = 3
# The best few logits are handed on, so that a suppressed token or a beam search still has the baseline's to take.
_CHOICES = 8
_FAR_BELOW = 100.0

Choices = list[tuple[torch.Tensor, torch.Tensor]]  # for each pass, the best logits of each row and their tokens
Keep = Callable[[torch.Tensor], torch.Tensor]


class Teacher:
    """Keeps each pass's logits, and gives generate() the baseline's in their place, so that both take the same tokens.

    With empty `choices`, this is the baseline, and it fills them in.
    """

    def __init__(self, choices: Choices, keep: Keep = torch.clone) -> None:
        self.logits: dict[str, torch.Tensor] = {}
        self._choices, self._records, self._keep = choices, not choices, keep

    def follow(self, outputs: Any) -> Any:
        is_named = isinstance(outputs, Mapping) and "logits" in outputs
        logits = outputs["logits"] if is_named else next(iter(named_tensors(outputs).values()), None)
        if logits is None or not logits.is_floating_point():
            return outputs
        last, index = (logits[:, -1] if logits.dim() == 3 else logits).float(), len(self.logits)
        self.logits[f"logits for token {index + 1}"] = self._keep(last)
        if self._records:
            best = last.topk(min(_CHOICES, last.shape[-1]))
            self._choices.append((best.values.cpu(), best.indices.cpu()))
        if index >= len(self._choices) or self._choices[index][1].shape[:-1] != last.shape[:-1]:
            return outputs  # the two sides have parted, which their outputs show
        values, tokens = (one.to(last.device) for one in self._choices[index])
        forced = (values[..., :1] - _FAR_BELOW).expand_as(last).scatter(-1, tokens, values)
        forced = forced[:, None].expand(logits.shape) if logits.dim() == 3 else forced
        return map_tensors(lambda _, one: forced if one is logits else one, outputs)


class Watch:
    """What one generate() did. `compilations` counts Dynamo's, and `names_ranges` marks the phases in a trace."""

    def __init__(
        self,
        device: Device,
        compilations: Callable[[], int] = lambda: 0,
        teacher: Teacher | None = None,
        *,
        names_ranges: bool = False,
    ) -> None:
        self.steps = 0  # decoding steps, each of which gives a token after the first
        self.is_decoding = False
        self._device, self._compilations, self._teacher = device, compilations, teacher
        self._names_ranges, self._range = names_ranges, contextlib.ExitStack()
        self._passes = Passes()
        self._marks: list[Any] = []  # the start, the first token and the end
        self._cache, self._recompiled, self._compiled_before = "none", 0, 0

    @contextlib.contextmanager
    def around(self, model: nn.Module) -> Iterator[None]:
        decoder = decoder_of(model)
        own = vars(decoder).get("forward")
        tap = _taps.get(decoder) or _taps.setdefault(decoder, _Tap())
        tap.watch, tap.__wrapped__ = self, decoder.forward
        vars(decoder)["forward"] = tap
        self._marks = [self._device.mark()]
        self._begin_range("prefill")
        try:
            yield
            self._marks.append(self._device.mark())
        finally:
            self._range.close()
            vars(tap).clear()
            vars(decoder).pop("forward")
            vars(decoder).update({} if own is None else {"forward": own})

    def spans(self) -> dict[str, tuple[Any, Any]]:
        """The device's marks at both ends of the call, of the time to the first token, and of all later tokens."""
        start, first, end = self._marks
        return {"step": (start, end), "first_token": (start, first), "token": (first, end)}

    def facts(self) -> Applied:
        return {"cache": self._cache, "recompiled_tokens": self._recompiled}

    def before_pass(self, args: Any, kwargs: dict[str, Any]) -> None:
        self.is_decoding = self._passes.next_is_decoding(kwargs)
        if not self.is_decoding:
            return
        self.steps += 1
        self._compiled_before = self._compilations()
        self._begin_range("decode")
        if self.steps == 1:
            self._marks.append(self._device.mark())
            self._cache = _kind_of_cache(args, kwargs)

    def after_pass(self, outputs: Any) -> Any:
        if self.is_decoding and self.steps > _STEPS_THAT_MAY_COMPILE:
            self._recompiled += self._compilations() != self._compiled_before
        self.is_decoding = False
        return self._teacher.follow(outputs) if self._teacher else outputs

    def _begin_range(self, name: str) -> None:
        if self._names_ranges:
            self._range.close()
            self._range.enter_context(record_function(name))


def _kind_of_cache(args: Any, kwargs: dict[str, Any]) -> str:
    """A decoding step that is given more than the newest token uses no cache, whatever else it is given."""
    tokens = kwargs.get("decoder_input_ids", kwargs.get("input_ids"))
    tokens = next(iter(named_tensors((args, kwargs)).values()), None) if tokens is None else tokens
    if tokens is not None and tokens.dim() > 1 and tokens.shape[1] > 1:
        return "none"
    cache = cache_in(kwargs)
    name = type(getattr(cache, "self_attention_cache", cache)).__name__
    return {"StaticCache": "static", "DynamicCache": "dynamic"}.get(name, "own")


class _Tap:
    """Stands in for forward. transformers may compile its caller, so it is never traced, and always the same."""

    watch: Watch
    __wrapped__: Callable[..., Any]

    @functools.partial(_disable_dynamo, recursive=False)
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        _untraced(self.watch.before_pass, args, kwargs)
        return _untraced(self.watch.after_pass, self.__wrapped__(*args, **kwargs))

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)


@_disable_dynamo
def _untraced(function: Callable[..., Any], *args: Any) -> Any:
    return function(*args)


_taps = weakref.WeakKeyDictionary[nn.Module, _Tap]()
