"""A step that is one call of the model's own generate()."""

from __future__ import annotations

import inspect
from typing import Any

import torch

from tunebench._decoder import decoder_of, passes_arguments_on, token_argument
from tunebench._settings.schema import Applied, Settings
from tunebench._tree import as_call
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.decoding import Choices, Keep, Teacher, Watch
from tunebench_runner.workloads.placement import Placement
from tunebench_runner.workloads.workload import Workload


def generation_traits(model: torch.nn.Module) -> list[str]:
    return ["generation", *(["static cache"] if passes_arguments_on(model) else [])]


def _length_arguments(model: torch.nn.Module, new_tokens: int) -> dict[str, Any]:
    """The arguments with which generate() adds just this many tokens."""
    parameters = inspect.signature(model.generate).parameters  # type: ignore[arg-type]
    arguments: dict[str, Any] = {str(token_argument(model)): new_tokens}
    decoder: Any = decoder_of(model)
    if "min_new_tokens" in parameters or passes_arguments_on(model):
        arguments["min_new_tokens"] = new_tokens
    if "force_unique_generate_call" in parameters:  # Whisper would go on to another segment after a timestamp
        arguments["force_unique_generate_call"] = True
        arguments |= {"language": "en"} if getattr(decoder.generation_config, "is_multilingual", False) else {}
    return arguments


class Generation(Workload):
    def __init__(
        self, model: LoadedModel, device: Device, settings: Settings, placement: type[Placement] = Placement
    ) -> None:
        self._new_tokens = model.workload.new_tokens
        self._arguments = _length_arguments(model.module, self._new_tokens)
        self._short_arguments = _length_arguments(model.module, 2)
        super().__init__(model, device, settings, placement)
        self.traits = generation_traits(self.module)
        self._compiles = settings.compile
        self._watch = Watch(device)
        self._facts: Applied = {}

    def call_model(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._generate(args, kwargs | self._short_arguments)

    def step(self, sample: Any) -> Any:
        return self._watched(sample, Watch(self.device, self.compilations))

    def checked_step(self, sample: Any, name: str, keep: Keep) -> Any:
        """Returns the logits of each position. The first to come, which is the baseline, leaves its tokens for all."""
        file = self.shared / f"tokens-{name}.pt"
        choices: Choices = torch.load(file, weights_only=True) if file.exists() else []
        teacher = Teacher(choices, keep)
        self._watched(sample, Watch(self.device, teacher=teacher))
        if not file.exists():
            torch.save(choices, file)
        return teacher.logits

    def timed_step(self, sample: Any) -> dict[str, tuple[Any, Any]]:
        self.step(sample)
        return self._watch.spans()

    def repeats_in(self, series: str) -> int:
        return self._new_tokens - 1 if series == "token" else 1

    def traced_step(self, sample: Any) -> None:
        self._watched(sample, Watch(self.device, names_ranges=True))

    def facts(self) -> Applied:
        return self._facts

    def is_in_captured_part(self) -> bool:
        return self._watch.is_decoding

    def _generate(self, args: Any, kwargs: dict[str, Any]) -> Any:
        model: Any = self.module
        with torch.no_grad():
            return model.generate(*args, **kwargs)

    def _watched(self, sample: Any, watch: Watch) -> Any:
        self._watch = watch
        args, kwargs = as_call(sample)
        with watch.around(self.module):
            tokens = self._generate(args, kwargs | self._arguments)
        if watch.steps < self._new_tokens - 1:
            raise KnownError("stops_early", f"{watch.steps + 1 if watch.steps else 'at most 1'} of {self._new_tokens}")
        seen = watch.facts()
        self._facts["cache"] = seen["cache"]
        if self._compiles:
            self._facts["recompiled_tokens"] = max(
                self._facts.get("recompiled_tokens") or 0, seen["recompiled_tokens"] or 0
            )
        return tokens
