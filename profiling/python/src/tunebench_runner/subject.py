"""What is measured: a model in this process, or an exported one in the native runner."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tunebench_runner.agreement import Observation
from tunebench_runner.device import Device
from tunebench_runner.protocol import Message
from tunebench_runner.timing import SecondsLost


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

    def size(self) -> Message:
        """A first estimate of pass_s and the footprint, without compiling."""

    def prepare(self, seconds_lost: SecondsLost) -> Message:
        """Compiles and captures, and leaves the weights as they were. Gives compile_s and applied."""

    def observe(self, *, without_dropout: bool) -> Iterator[Observation]:
        """One for each sample, from the first weights and buffers and a fixed seed. Not after warm_up()."""

    def behaviour(self) -> Message:
        """What observe() saw besides: mutated and uses_randomness."""

    def spread(self, rounding: float) -> list[Message]:
        """See spread.py. Empty if it cannot be measured."""

    def warm_up(self) -> Message:
        """Gives all that prepare() did, with pass_s, peak_memory_bytes and the footprint."""

    def time(self, passes: int, discarded: int) -> list[float]:
        """The mean step of each pass of one run, in milliseconds."""

    def time_singly(self, passes: int) -> list[float]:
        """The same with the device idle at both ends of each step."""

    def park(self) -> Message:
        """Gives the footprint."""

    def unpark(self) -> None: ...

    def sample_count(self) -> int: ...

    def has_diverged(self) -> bool: ...

    def trace(self, steps: int, destination: Path) -> Message:
        """Writes a Chrome trace, and gives what it shows."""
