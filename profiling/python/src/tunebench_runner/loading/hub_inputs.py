"""Makes a seeded batch for a transformers model from its config. Its rows are full; padding.py shortens them."""

from __future__ import annotations

import inspect
import traceback
from dataclasses import dataclass, field
from typing import Any

import torch

from tunebench_runner.loading import hub_images
from tunebench_runner.protocol.failures import KnownError

BATCH_SIZE = 4
_SEQUENCE_LENGTH = 128
_MASKED_EVERY = 7  # about the usual 15% of tokens
IGNORED_LABEL = -100
_WAVEFORM_LENGTH = 5 * 16_000  # five seconds
_FEATURE_FRAMES = 500  # the same, at 10 ms a frame
_CTC_LABELS = 16


@dataclass
class Batch:
    size: int
    length: int | None = None  # in tokens
    inputs: dict[str, torch.Tensor] = field(default_factory=dict)
    least_length: int = 2  # of a row: a token and the one to predict, and any image's placeholders


class InputMaker:
    """Makes random inputs, and optionally labels, for a transformers model, which may be on the meta device."""

    def __init__(self, module: Any, task: str, *, labelled: bool, new_tokens: int = 0) -> None:
        """With `new_tokens`, the inputs are a prompt for generate()."""
        self._new_tokens = new_tokens
        self._module = module
        self._config = module.config
        self._task = task
        self._labelled = labelled
        self._accepted = inspect.signature(module.forward).parameters
        self._generator = torch.Generator()

    def make(self, size: int | None, length: int | None, seed: int = 0) -> Batch:
        """Makes a batch. It has no inputs if the model's input format is unknown."""
        self._generator.manual_seed(seed)
        try:
            return self._make(size or BATCH_SIZE, length)
        except (AttributeError, TypeError):  # its config names its sizes differently
            traceback.print_exc()
            return Batch(size or BATCH_SIZE)

    def accepts(self, name: str) -> bool:
        return name in self._accepted

    def pad_token(self) -> int:
        text = self._config.get_text_config()
        token = getattr(text, "pad_token_id", None)
        return token if isinstance(token, int) and 0 <= token < text.vocab_size else 0

    def classifies_by_end_token(self) -> bool:
        return self._task == "sequence_classification" and bool(self._config.is_encoder_decoder)

    def _make(self, size: int, length: int | None) -> Batch:
        batch = Batch(size)
        main = self._main_input()
        if self._task == "image_text_to_text" and "input_ids" in self._accepted:
            self._add_image_and_text(batch, length)
        elif main == "input_ids":
            self._add_tokens(batch, "input_ids", length)
            if "pixel_values" in self._accepted and hasattr(self._module, "vision_model"):  # CLIP and its kin
                batch.inputs["pixel_values"] = self._normal(batch.size, *hub_images.image_shape(self._config))
        elif shape := self._signal_shape(main):
            batch.inputs[main] = self._normal(batch.size, *shape)
        if not batch.inputs:
            return batch
        writes_text = self._task in ("seq2seq_lm", "speech_seq2seq", "image_text_to_text", "feature_extraction")
        if self._new_tokens:
            self._make_prompt(batch)
        elif writes_text and self._config.is_encoder_decoder and "decoder_input_ids" in self._accepted:
            self._add_tokens(batch, "decoder_input_ids", batch.length or length)
        if length is not None and batch.length is None:
            raise KnownError("bad_workload", "workload.sequence_length is set, but this model takes no tokens")
        if self._labelled:
            batch.inputs |= self._labels(batch)
        return batch

    def _make_prompt(self, batch: Batch) -> None:
        limit = position_limit(self._config.get_text_config())
        total = self._new_tokens + (0 if self._config.is_encoder_decoder else batch.length or 0)
        if limit is not None and total > limit:
            raise KnownError(
                "bad_workload", f"with the new tokens there are {total}, but the model takes at most {limit}"
            )
        if "input_ids" in batch.inputs:  # or generate() would take some of the random tokens for padding
            batch.inputs.setdefault("attention_mask", torch.ones_like(batch.inputs["input_ids"]))

    def _main_input(self) -> str:
        if self._task == "image_classification":
            return "pixel_values"
        if self._task in ("causal_lm", "masked_lm", "sequence_classification"):
            return "input_ids"
        # Many classes inherit a main_input_name that they do not take.
        names = (self._module.main_input_name, "input_ids", "pixel_values", "input_features", "input_values")
        return next((name for name in names if isinstance(name, str) and name in self._accepted), "")

    def _normal(self, *shape: int) -> torch.Tensor:
        return torch.randn(shape, generator=self._generator)

    def _integers(self, high: int, *shape: int) -> torch.Tensor:
        return torch.randint(high, shape, generator=self._generator)

    def _signal_shape(self, name: str) -> tuple[int, ...] | None:
        """The shape of one image or audio clip for the input `name`, or None if it is unknown."""
        config = getattr(self._config, "encoder", None) or self._config
        if name == "pixel_values":
            return hub_images.image_shape(config)
        if name == "input_values":  # a spectrogram, or else a waveform
            return (config.max_length, config.num_mel_bins) if hasattr(config, "num_mel_bins") else (_WAVEFORM_LENGTH,)
        if name != "input_features":
            return None
        if config.model_type == "whisper":  # it takes exactly this many frames, and halves them
            return config.num_mel_bins, 2 * config.max_source_positions
        width = getattr(config, "input_feat_per_channel", None) or getattr(config, "feature_projection_input_dim", None)
        return (_FEATURE_FRAMES, width) if width else None

    def _add_tokens(self, batch: Batch, name: str, wanted: int | None, default: int = _SEQUENCE_LENGTH) -> None:
        text = self._config.get_text_config()
        batch.length = _sequence_length(text, wanted, default)
        tokens = batch.inputs[name] = self._integers(text.vocab_size, batch.size, batch.length)
        end = getattr(text, "eos_token_id", None)
        if self.classifies_by_end_token() and isinstance(end, int):
            tokens[tokens == end] = (end + 1) % text.vocab_size  # each row must have just one
            tokens[:, -1] = end

    def _add_image_and_text(self, batch: Batch, wanted: int | None) -> None:
        images = hub_images.make_images(self._module, batch.size, self._generator)
        if images is None:
            return
        # One token on each side, so that the image neither starts nor ends the sequence.
        if wanted is not None and images.tokens and wanted < images.tokens + 2:
            raise KnownError(
                "bad_workload", f"workload.sequence_length is {wanted}, but an image alone takes {images.tokens} tokens"
            )
        self._add_tokens(batch, "input_ids", wanted, images.tokens + _SEQUENCE_LENGTH)
        batch.least_length += images.tokens
        batch.inputs |= images.inputs | hub_images.place_image(self._module, batch.inputs["input_ids"], images.tokens)

    def _labels(self, batch: Batch) -> dict[str, torch.Tensor]:
        config, task, length = self._config, self._task, batch.length or 0
        if task == "question_answering":
            ends = self._integers(length, batch.size)
            return {"start_positions": ends // 2, "end_positions": ends}
        if task in ("feature_extraction", "custom"):
            return {}
        if task == "token_classification":
            labels = self._integers(config.num_labels, batch.size, length)
        elif task == "speech_ctc":  # the padding token is the blank
            others = self._integers(config.vocab_size - 1, batch.size, _CTC_LABELS)
            labels = (others + 1 + (config.pad_token_id or 0)) % config.vocab_size
        elif task.endswith("classification"):
            labels = self._class_labels(batch.size)
        elif "decoder_input_ids" in batch.inputs:
            labels = batch.inputs["decoder_input_ids"].roll(-1, dims=1)
        else:
            labels = batch.inputs["input_ids"].clone()
        if task == "masked_lm":
            labels[:, torch.arange(length) % _MASKED_EVERY != 0] = IGNORED_LABEL
        if task == "image_text_to_text" and (image := hub_images.image_token(config)) is not None:
            labels[labels == image] = IGNORED_LABEL
        return {"labels": labels}

    def _class_labels(self, size: int) -> torch.Tensor:
        count = self._config.num_labels
        if count == 1 or getattr(self._config, "problem_type", None) in ("regression", "multi_label_classification"):
            return torch.rand((size, count), generator=self._generator).round()
        return self._integers(count, size)


def position_limit(config: Any) -> int | None:
    """The most tokens in a row, if the config of a text model says."""
    limit = getattr(config, "max_target_positions", None) or getattr(config, "max_position_embeddings", None)
    if not isinstance(limit, int) or limit <= 0:
        return None
    if "roberta" in config.model_type:  # its positions start after the padding index
        limit -= config.pad_token_id + 1
    return int(limit)


def _sequence_length(config: Any, wanted: int | None, default: int) -> int:
    limit = position_limit(config)
    if limit is None:
        return wanted or default
    if wanted is not None and wanted > limit:
        raise KnownError("bad_workload", f"the sequence length is {wanted}, but the model takes at most {limit}")
    return wanted or min(default, limit)
