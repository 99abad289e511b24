"""Tells the sharding planner how the tp axis would split a model."""

from __future__ import annotations

import torch

from tunebench._distributed.tensor_parallel import TensorPlan
from tunebench._errors import UnsupportedSettingError
from tunebench_runner.protocol.messages import Document


def describe_tensor_plan(module: torch.nn.Module) -> Document | None:
    """The split of each parameter, or why there can be none. None if this build of torch cannot tell."""
    if not torch.distributed.is_available():
        return None
    try:
        splits = TensorPlan(module, 1).splits()
    except UnsupportedSettingError as error:
        return {"refusal": str(error)}
    return {"splits": {name: {"dim": dim, "whole_outside": whole} for name, (dim, whole) in splits.items()}}
