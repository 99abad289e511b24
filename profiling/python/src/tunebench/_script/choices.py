"""The settings for a script: what they spell out changes, and all else stays as the script has it."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import Any

from tunebench._errors import SettingsError, UnsupportedSettingError
from tunebench._settings.reader import changed_keys, load

# These are sure to take effect, or to fail, at a model's first call. The others wait for something of the script's.
_AT_FIRST_CALL = (
    *("compile.enabled", "attention.backends", "precision.autocast", "precision.weights", "precision.tf32"),
    *("cuda_graph.modules", "cuda_graph.inference_scope", "cuda_graph.warmup_steps", "torch_config", "modules"),
)
_NEEDS = {
    "attention.implementation": "the script calls no transformers model",
    "memory_format": "none of the script's models has a Conv2d or Conv3d",
    "training.activation_checkpointing": "no trained model of the script has a stack of identical blocks",
    "training.optimizer": "the script steps no optimizer that has this implementation",
    "precision.grad_scaler": "the script has no enabled GradScaler, and one cannot be added from outside",
    "precision.quantization": "the script trains all its models",
    "compile.scope": "no compiled model of the script has a stack of identical blocks",
    "cuda_graph.impl": "the script has no model that can be captured in this way",
    "generation.cache": "the script has no transformers model with generate()",
    "generation.compile_prefill": "the script has no model with generate()",
    "data.workers": "the script reads no DataLoader over a map-style data set",
    "data.prefetch": "the script reads no DataLoader that has workers",
    "data.pin_memory": "the script reads no DataLoader, or has no GPU",
}


class Choices:
    """Settings, with the keys that were written for them, and a record of which have yet to take effect."""

    def __init__(self, written: dict[str, Any]) -> None:
        self.written = written
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The compile settings have no effect")  # the script may compile
            self.settings = load(written)
        self._changed = changed_keys(self.settings)
        for key in sorted(self._changed):
            if key.startswith(("runtime", "onnxruntime.", "sharding.")):
                raise UnsupportedSettingError(f"{key} cannot be applied to a script from outside. Remove that setting.")
        self._pending = self._changed - set(_AT_FIRST_CALL)
        self.unmatched = list(self.settings.modules)  # patterns
        if self.settings.pin_memory is False:
            self._pending.discard("data.pin_memory")

    def spells(self, key: str) -> bool:
        return key in self.written

    def turns_off(self, key: str) -> bool:
        """Whether the key is written with PyTorch's default, which then replaces the script's own value."""
        return key in self.written and key not in self._changed

    def took_effect(self, *keys: str) -> None:
        self._pending.difference_update(keys)

    def require_all_in_effect(self, models: Iterable[str]) -> None:
        for pattern in self.unmatched:
            raise SettingsError(
                f'In modules, no path matches "{pattern}". In a script, a path starts with the model\'s name: '
                f"{', '.join(models)}."
            )
        for key in sorted(self._pending):
            reason = _NEEDS.get(key, "the script does not compile, and compile.enabled is not true")
            raise UnsupportedSettingError(f"{key} cannot take effect: {reason}. Remove that setting.")
