"""A transformers decoder's cache of keys and values, in plain inference.

It stays as the model's config has it, where it can. Without one, a decoder that is being traced cannot tell that its
sequences are not packed, builds a dense mask, and so loses flash attention.
"""

from __future__ import annotations

from torch import nn

from tunebench._modules import is_set_anywhere
from tunebench._settings.schema import Settings
from tunebench_runner.protocol.messages import Distance

# The cache's path among the outputs, which differs between releases and models.
_OUTPUTS = ("cache.", "past_key_values", "cache_params")


def can_stay_enabled(settings: Settings) -> bool:
    """Whether the KV cache can stay on. Graphs and exports cannot track it, and it makes each layer recompile."""
    by_layer = settings.compile and settings.scope == "layer"
    by_entry = is_set_anywhere(settings, "compile") and any("compile" in one for one in settings.modules.values())
    return not (by_layer or by_entry or is_set_anywhere(settings, "graph_impl") or settings.runtime != "python")


def turn_off(model: nn.Module) -> None:
    for module in model.modules():
        if hasattr(config := getattr(module, "config", None), "use_cache"):
            setattr(config, "use_cache", False)  # noqa: B010


def without_lone_caches(rows: list[Distance]) -> list[Distance]:
    """Drops the comparison rows of a KV cache that only one side has."""
    return [row for row in rows if row["same_shape"] or not row["path"].startswith(_OUTPUTS)]
