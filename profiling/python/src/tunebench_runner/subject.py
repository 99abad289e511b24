"""What is measured: a model in this process, or an exported one in the native runner."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tunebench_runner.agreement import Observation
from tunebench_runner.device import Device
from tunebench_runner.protocol import Message


@dataclass(frozen=True)
class Job:
    settings: Message
    device: Device
    training: bool
    purpose: str  # a Purpose in core/tuning/runner.h
    new_inputs: bool  # whether outputs are also taken on inputs that no capture or export has seen
    scratch: Path
    on_phase: Callable[[str], None]


class Subject(Protocol):
    """A pass is one step on each sample."""

    def warm_up(self) -> Message:
        """Gives pass_s, compile_s, peak_memory_bytes, held_bytes and free_bytes."""

    def observe(self, *, without_dropout: bool) -> Iterator[Observation]:
        """One for each sample, from the first weights and buffers and a fixed seed. Not after time()."""

    def behaviour(self) -> Message:
        """What observe() saw besides: mutated and uses_randomness."""

    def time(self, passes: int, discarded: int) -> list[float]:
        """The mean step of each pass, in milliseconds."""

    def time_on_device(self, passes: int) -> list[float]:
        """The same between two CUDA events."""

    def sample_count(self) -> int: ...

    def has_diverged(self) -> bool: ...

    def trace(self, steps: int, destination: Path) -> Message:
        """Writes a Chrome trace, and gives what it shows."""
