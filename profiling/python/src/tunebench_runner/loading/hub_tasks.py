"""Binds a transformers config to a task, and to the class that builds its model."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from tunebench_runner.protocol.failures import KnownError


class _Task(NamedTuple):
    loader: str
    table: str  # transformers' own, from model types to class names
    pattern: str = ""  # for names that the table lacks: a model's own code, or an old release's


# A class that serves two tasks takes the earlier: BART's is also a masked language model.
_TASKS = {
    "image_text_to_text": _Task("AutoModelForImageTextToText", "MODEL_FOR_IMAGE_TEXT_TO_TEXT"),
    "speech_seq2seq": _Task("AutoModelForSpeechSeq2Seq", "MODEL_FOR_SPEECH_SEQ_2_SEQ", r"ForSpeechSeq2Seq$"),
    "seq2seq_lm": _Task("AutoModelForSeq2SeqLM", "MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM", r"^T5WithLMHeadModel$"),
    "causal_lm": _Task("AutoModelForCausalLM", "MODEL_FOR_CAUSAL_LM", r"ForCausalLM$|LMHeadModel$"),
    "masked_lm": _Task("AutoModelForMaskedLM", "MODEL_FOR_MASKED_LM", r"ForMaskedLM$"),
    "audio_classification": _Task("AutoModelForAudioClassification", "MODEL_FOR_AUDIO_CLASSIFICATION"),
    "sequence_classification": _Task(
        "AutoModelForSequenceClassification", "MODEL_FOR_SEQUENCE_CLASSIFICATION", r"ForSequenceClassification$"
    ),
    "token_classification": _Task(
        "AutoModelForTokenClassification", "MODEL_FOR_TOKEN_CLASSIFICATION", r"ForTokenClassification$"
    ),
    "question_answering": _Task(
        "AutoModelForQuestionAnswering", "MODEL_FOR_QUESTION_ANSWERING", r"ForQuestionAnswering$"
    ),
    "image_classification": _Task(
        "AutoModelForImageClassification", "MODEL_FOR_IMAGE_CLASSIFICATION", r"ForImageClassification(WithTeacher)?$"
    ),
    "speech_ctc": _Task("AutoModelForCTC", "MODEL_FOR_CTC", r"ForCTC$"),
    "feature_extraction": _Task("AutoModel", "MODEL"),
}


def _classes(task: str, config: Any) -> tuple[str, ...]:
    from transformers.models.auto import modeling_auto

    names = getattr(modeling_auto, _TASKS[task].table + "_MAPPING_NAMES", {}).get(config.model_type, ())
    return (names,) if isinstance(names, str) else tuple(names)


def _own_class(task: str, config: Any) -> str:
    """The class that the model's own code offers for the task, if any."""
    return str((getattr(config, "auto_map", None) or {}).get(_TASKS[task].loader, "")).rpartition(".")[2]


def bind_task(config: Any, chosen: str | None) -> tuple[str, Any]:
    """Returns the task and its auto class. An architecture that no task covers gives "custom" and its own class."""
    import transformers

    offered = [task for task in _TASKS if _classes(task, config) or _own_class(task, config)]
    choices = f"a {config.model_type} model can be {', '.join(offered) or 'none of them'}"
    if chosen is not None:
        if chosen not in offered:
            raise KnownError("unknown_task", f"workload.model_task is {chosen}, but {choices}")
        return chosen, getattr(transformers, _TASKS[chosen].loader)

    names = config.architectures or []
    exact = [task for task in offered if {*_classes(task, config), _own_class(task, config)} & {*names}]
    alike = [
        task for task in offered for name in names if _TASKS[task].pattern and re.search(_TASKS[task].pattern, name)
    ]
    # Some multimodal checkpoints are listed as language models too; without a vision tower, that is what they are.
    if exact[:1] == ["image_text_to_text"] and "causal_lm" in exact and not _has_vision_tower(config):
        exact.pop(0)
    for task in (*exact, *alike):
        return task, getattr(transformers, _TASKS[task].loader)
    for name in names:
        kind = getattr(transformers, name, None)
        if isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel):
            return "custom", kind
    named = f"its architecture is {', '.join(names)}" if names else "config.json names no architecture"
    raise KnownError("unknown_task", f"{named}, and {choices}")


def _has_vision_tower(config: Any) -> bool:
    return getattr(config, "vision_config", None) is not None
