"""How a model calls scaled_dot_product_attention, for the rules that choose among its kernels."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tunebench._tree import as_call, map_each_once
from tunebench_runner.protocol.messages import AttentionCall

_PARAMETERS = ("query", "key", "value", "attn_mask", "dropout_p", "is_causal")


class _Watcher(TorchFunctionMode):
    def __init__(self) -> None:
        self.calls: list[AttentionCall] = []

    def __torch_function__(self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func is torch.nn.functional.scaled_dot_product_attention:
            given = dict(zip(_PARAMETERS, args, strict=False)) | kwargs
            call: AttentionCall = {
                "head_size": given["query"].shape[-1],
                "value_head_size": given["value"].shape[-1],
                "dropout": float(given.get("dropout_p", 0)),
                "masked": given.get("attn_mask") is not None,
                "causal_across_lengths": bool(given.get("is_causal"))
                and given["query"].shape[-2] != given["key"].shape[-2],
            }
            if call not in self.calls:
                self.calls.append(call)
        return func(*args, **kwargs)


def attention_calls(module: torch.nn.Module, sample: object, *, with_dropout: bool) -> list[AttentionCall]:
    """Each distinct call in a forward pass on the meta device, which computes nothing.

    A model that needs its values stops early, and the calls until then are given. The module is left in that mode.
    """
    watcher = _Watcher()
    state = {name: tensor.to("meta") for name, tensor in (*module.named_parameters(), *module.named_buffers())}
    args, kwargs = as_call(map_each_once(lambda tensor: tensor.to("meta"), sample))
    with contextlib.suppress(Exception), torch.no_grad(), torch.device("meta"), watcher:
        torch.func.functional_call(module.train(with_dropout), state, args, kwargs)
    return watcher.calls
