"""Replaces a transformers model's forward by its backbone, followed by the tiled head."""

from __future__ import annotations

import functools
from types import MethodType
from typing import Any

import torch
from torch import nn

from tunebench_runner.loading.chunked_loss.tiles import Shaping, TiledHead
from tunebench_runner.loading.hub_inputs import IGNORED_LABEL
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.protocol.failures import KnownError


def _shaping(config: Any) -> Shaping:
    names = ("logit_scale", "output_multiplier", "lm_head_multiplier")
    divided = 1 / (getattr(config, "logits_scaling", None) or 1)
    scale = next((one for name in names if (one := getattr(config, name, None)) is not None), divided)
    return Shaping(float(scale), float(getattr(config, "final_logit_softcapping", None) or 0))


def _whole(weight: Any) -> Any:
    return weight.full_tensor() if hasattr(weight, "full_tensor") else weight


@torch.compiler.disable(reason="workload.chunked_loss runs outside the graph, as TRL's head does")  # type: ignore[untyped-decorator]
def _score(model: Any, states: torch.Tensor, labels: torch.Tensor) -> dict[str, torch.Tensor]:
    head, states, labels = model.get_output_embeddings(), states[:, :-1], labels[:, 1:]
    counted = labels != IGNORED_LABEL
    # As TRL does, a GPU skips the padding, and a CPU keeps its tiles' shapes.
    rows, targets = (states[counted], labels[counted]) if states.is_cuda else (states.flatten(0, 1), labels.flatten())
    shaping = _shaping(model.config.get_text_config())
    scores, _entropy, _is_best = TiledHead.apply(rows, _whole(head.weight), _whole(head.bias), targets, shaping)
    if states.is_cuda:
        scores = scores.new_zeros(counted.shape).masked_scatter(counted, scores)
    scores = scores.view(counted.shape) * counted
    return {"loss": -scores.sum() / counted.sum().clamp(min=1), "log_probs": scores}


def _forward(model: Any, *args: Any, labels: torch.Tensor, **kwargs: Any) -> dict[str, torch.Tensor]:
    config = model.config.get_text_config()
    balance = getattr(config, "router_aux_loss_coef", 0) if hasattr(config, "output_router_logits") else 0
    found = model.base_model(*args, **kwargs, **({"output_router_logits": True} if balance else {}))
    outputs: dict[str, torch.Tensor] = _score(model, found.last_hidden_state, labels)
    if balance and (routed := found.router_logits):
        from transformers.models.mixtral.modeling_mixtral import load_balancing_loss_func

        experts, mask = routed[0].shape[-1], kwargs.get("attention_mask")
        uneven = load_balancing_loss_func(routed, experts, config.num_experts_per_tok, mask)
        outputs["loss"] = outputs["loss"] + balance * uneven
    return outputs | {"last_hidden_state": found.last_hidden_state}  # for the check, in place of the logits


def attach(model: LoadedModel) -> None:
    module: Any = model.module
    if model.task not in ("causal_lm", "image_text_to_text") or module.config.is_encoder_decoder:
        raise KnownError("bad_workload", "workload.chunked_loss is for a causal language model")
    head = module.get_output_embeddings()
    if module.base_model is module or not isinstance(getattr(head, "original_module", head), nn.Linear):
        raise KnownError("bad_workload", "workload.chunked_loss needs a plain linear head, without an adapter")

    @functools.wraps(type(module).forward)
    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        return _forward(self, *args, **kwargs)

    module.forward = MethodType(forward, module)
