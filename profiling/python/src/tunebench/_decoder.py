"""Recognises a model that generates tokens, and tells the passes of its generate() apart."""

from __future__ import annotations

import inspect
from typing import Any

from torch import nn

# What generate() may call the number of tokens to add, and what forward() may call its cache.
TOKEN_ARGUMENTS = ("max_new_tokens", "new_tokens", "num_new_tokens", "max_tokens", "num_tokens", "n_tokens")
CACHE_ARGUMENTS = ("cache", "past_key_values", "cache_params")


def has_transformers_generate(module: nn.Module) -> bool:
    return any(kind.__name__ == "GenerationMixin" for kind in type(module).__mro__)


def decoder_of(model: nn.Module) -> nn.Module:
    """The module whose forward gives each token's logits. A wrapper, such as peft's, hands generate() on to it."""
    owner = next((kind for kind in type(model).__mro__ if "generate" in vars(kind)), object)
    inner = (one for one in model.modules() if one is not model and has_transformers_generate(one))
    return model if owner.__name__ == "GenerationMixin" else next(inner, model)


def passes_arguments_on(model: nn.Module) -> bool:
    """Whether the model's generate() takes the arguments of transformers' own."""
    parameters = inspect.signature(model.generate).parameters.values()  # type: ignore[arg-type]
    return any(one.kind == one.VAR_KEYWORD for one in parameters) and has_transformers_generate(decoder_of(model))


def token_argument(model: nn.Module) -> str | None:
    """The argument of the model's generate() that limits the new tokens. None if it has no such method."""
    generate = getattr(model, "generate", None)
    if not callable(generate) or isinstance(generate, nn.Module):
        return None
    parameters = inspect.signature(generate).parameters
    passed_on = TOKEN_ARGUMENTS[0] if passes_arguments_on(model) else None
    return next((name for name in TOKEN_ARGUMENTS if name in parameters), passed_on)


def cache_in(kwargs: dict[str, Any]) -> Any:
    return next((kwargs[name] for name in CACHE_ARGUMENTS if kwargs.get(name) is not None), None)


class Passes:
    """Follows the decoder's calls in one generate()."""

    def __init__(self) -> None:
        self._count = 0

    def next_is_decoding(self, kwargs: dict[str, Any]) -> bool:
        """False for the prefill, which may come in chunks, or after a pass that detects the language."""
        self._count += 1
        tokens = kwargs.get("decoder_input_ids", kwargs.get("input_ids"))
        return self._count > 1 and (tokens is None or tokens.shape[-1] == 1 or cache_in(kwargs) is None)
