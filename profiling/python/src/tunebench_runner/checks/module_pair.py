"""Has a candidate and a second copy of its model take turns in one process, for the check in module_check.py."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from tunebench._modules import is_set_anywhere
from tunebench._settings.schema import Settings
from tunebench_runner.checks import module_check, process_flags, taps
from tunebench_runner.checks.output_capture import OutputCapture
from tunebench_runner.checks.output_comparison import StepOutputs
from tunebench_runner.compiler.compile_events import CompileEvents
from tunebench_runner.protocol.messages import Distance
from tunebench_runner.system import host_memory


def compare(
    own: OutputCapture,
    other: OutputCapture,
    others_flags: process_flags.Flags,
    events: CompileEvents,
    settings: Settings,
    *,
    may_compile: bool,
    without_dropout: bool,
) -> tuple[list[list[Distance]], list[Distance]]:
    """Returns the rows of each sample, and those that compare a CUDA graph's replay with the same step without one."""

    def step_other(index: int, listener: taps.Listener, before: Callable[[float], None]) -> StepOutputs:
        with process_flags.held(others_flags):
            return other.tapped(index, listener, before, without_dropout=without_dropout)

    def step_own(index: int, listener: taps.Listener, before: Callable[[float], None]) -> StepOutputs:
        # Layers that shared their compiled code now differ in their taps' names.
        dynamo: Any = torch._dynamo.config
        roomy = {"recompile_limit": 1 << 16, "accumulated_recompile_limit": 1 << 16} if may_compile else {}
        with dynamo.patch(roomy):
            return own.tapped(index, listener, before, without_dropout=without_dropout)

    room = host_memory.free_bytes() or float("inf")
    with events.paused():
        samples = [
            module_check.compare(functools.partial(step_other, index), functools.partial(step_own, index), room)
            for index in range(own.sample_count())
        ]
        return samples, own.replay_rows(without_dropout=without_dropout) if is_set_anywhere(
            settings, "graph_impl"
        ) else []
