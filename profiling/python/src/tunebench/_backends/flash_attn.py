"""FlashAttention's own package, as a transformers model's attention."""

from __future__ import annotations

from collections.abc import Iterator

from tunebench._packages import require
from tunebench._transforms.base import Target, transform

PACKAGES = ("flash_attn",)


@transform("attention_implementation", only=("flash_attention_2",))
def require_flash_attn(target: Target) -> Iterator[None]:
    """Requires the flash_attn package: without it, transformers may download a kernel from the Hub and run it."""
    if hasattr(target.module, "set_attn_implementation"):
        require("flash_attn", "attention.implementation: flash_attention_2", "flash-attn --no-build-isolation")
    yield
