"""A transformers decoder's cache of keys and values, in plain inference.

It stays as the model's config has it, where it can. Without one, a decoder that is being traced cannot tell that its
sequences are not packed, builds a dense mask, and so loses flash attention.
"""

from __future__ import annotations

from torch import nn

from tunebench_runner.protocol import Message


def survives(settings: Message) -> bool:
    """A graph or an export cannot follow the cache, and each layer's index into it would compile again."""
    compiling = settings.get("compile", {})
    by_layer = compiling.get("enabled", False) and compiling.get("scope") == "layer"
    captures = settings.get("cuda_graph", {}).get("impl", "none") != "none"
    return not (by_layer or captures or settings.get("runtime", "python") != "python")


def turn_off(model: nn.Module) -> None:
    for module in model.modules():
        if hasattr(config := getattr(module, "config", None), "use_cache"):
            setattr(config, "use_cache", False)  # noqa: B010


def without_lone_caches(rows: list[Message]) -> list[Message]:
    """Of the check's rows. A cache is compared only where both sides have one."""
    return [row for row in rows if row["same_shape"] or not row["path"].startswith(("past_key_values", "cache_params"))]
