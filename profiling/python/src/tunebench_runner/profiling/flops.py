"""The FLOPs of matrix products, convolutions and attention, where torch's own formulas count too many."""

from __future__ import annotations

import math
from typing import Any

import torch

from tunebench_runner.workloads.workload import Workload

# Where is_causal is among the arguments of each kernel, and of its backward pass.
_CAUSAL_AT = {"flash_attention": (4, 11), "flash_attention_for_cpu": (4, 7)}
_CAUSAL_AT |= {"efficient_attention": (6, 11), "cudnn_attention": (6, 14)}


def _attention(causal_at: int, *, backward: bool) -> Any:
    def count(*args: Any, **kwargs: Any) -> int:
        query, key, value = args[1:4] if backward else args[:3]
        widths = 3 * query[-1] + 2 * value[-1] if backward else query[-1] + value[-1]
        whole: int = 2 * math.prod(query[:-1]) * key[-2] * widths
        causal = args[causal_at] if len(args) > causal_at else kwargs.get("is_causal", False)
        return whole // 2 if causal and query[-2] == key[-2] else whole

    return count


def _convolution_backward(*args: Any, **_: Any) -> int:
    """The FLOPs of a convolution's backward pass: the forward cost for each gradient. Weight shapes reflect groups."""
    gradient, given, weight, transposed, wanted = *args[:3], args[7], args[10]
    return int(2 * math.prod(given if transposed else gradient) * math.prod(weight[1:]) * sum(wanted[:2]))


def per_step(workload: Workload) -> float:
    """The mean FLOPs of one step, for the global batch."""
    from torch.utils.flop_counter import FlopCounterMode  # here, as it imports Triton

    formulas = {torch.ops.aten.convolution_backward: _convolution_backward}
    for kernel, (forward, backward) in _CAUSAL_AT.items():
        name = f"_scaled_dot_product_{kernel}"
        formulas[getattr(torch.ops.aten, name)] = _attention(forward, backward=False)
        formulas[getattr(torch.ops.aten, f"{name}_backward")] = _attention(backward, backward=True)
    torch.backends.mha.set_fastpath_enabled(False)  # its fused operator is not counted
    with FlopCounterMode(display=False, custom_mapping=formulas) as counter:
        for index in range(len(workload.samples)):
            workload.step_without_update(workload.fresh_sample(index))
    batches = workload.placement.parts * workload.accumulation
    return float(counter.get_total_flops()) * batches / len(workload.samples)
