"""Makes a seeded batch for a transformers model from its config. Sequences are unpadded, so there is no mask."""

from __future__ import annotations

from typing import Any

import torch

from tunebench_runner.failures import KnownError
from tunebench_runner.protocol import Message

_BATCH_SIZE = 4
_SEQUENCE_LENGTH = 128
_IMAGE_SIDE = 224
_MASKED_EVERY = 7  # about the usual 15% of tokens
_IGNORED_LABEL = -100


def make_inputs(task: str, config: Any, workload: Message) -> tuple[dict[str, torch.Tensor], int, int | None]:
    """The keyword arguments, the batch size and the sequence length."""
    generator = torch.Generator().manual_seed(0)
    batch_size = workload.get("batch_size") or _BATCH_SIZE
    length = None
    if task == "image_classification":
        if workload.get("sequence_length") is not None:
            raise KnownError("bad_workload", "workload.sequence_length is set, but an image model has no sequence")
        side = getattr(config, "image_size", None) or _IMAGE_SIDE
        shape = (batch_size, getattr(config, "num_channels", 3), *((side, side) if isinstance(side, int) else side))
        inputs = {"pixel_values": torch.randn(shape, generator=generator)}
    else:
        text = config.get_text_config()
        length = _sequence_length(text, workload.get("sequence_length"))
        inputs = {"input_ids": torch.randint(text.vocab_size, (batch_size, length), generator=generator)}

    if workload["task"] == "training":
        if task.endswith("classification"):
            inputs["labels"] = _class_labels(config, batch_size, generator)
        else:
            inputs["labels"] = inputs["input_ids"].clone()
        if task == "masked_lm":
            inputs["labels"][:, torch.arange(inputs["labels"].shape[1]) % _MASKED_EVERY != 0] = _IGNORED_LABEL
    return inputs, batch_size, length


def _sequence_length(config: Any, wanted: int | None) -> int:
    limit = getattr(config, "max_position_embeddings", None)
    if not isinstance(limit, int) or limit <= 0:
        return wanted or _SEQUENCE_LENGTH
    if "roberta" in config.model_type:  # its positions start after the padding index
        limit -= config.pad_token_id + 1
    if wanted is not None and wanted > limit:
        raise KnownError("bad_workload", f"workload.sequence_length is {wanted}, but the model takes at most {limit}")
    return wanted or min(_SEQUENCE_LENGTH, limit)


def _class_labels(config: Any, batch_size: int, generator: torch.Generator) -> torch.Tensor:
    if config.num_labels == 1 or getattr(config, "problem_type", None) in ("regression", "multi_label_classification"):
        return torch.rand((batch_size, config.num_labels), generator=generator).round()
    return torch.randint(config.num_labels, (batch_size,), generator=generator)
