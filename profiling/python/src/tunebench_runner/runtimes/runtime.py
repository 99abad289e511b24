"""The calls that every runtime answers, whether it runs the model in this process or in the native runner."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from tunebench._settings.schema import Settings
from tunebench_runner.checks.output_comparison import StepOutputs
from tunebench_runner.protocol.messages import Footprint, OutputCheck, Preparation, Purpose, Series, Sizing, TraceFacts
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.timing import SecondsLost
from tunebench_runner.workloads.workload import Workload


@dataclass(frozen=True)
class WorkerConfig:
    """What the host has asked of this worker."""

    settings: Settings
    device: Device
    workload: type[Workload]
    purpose: Purpose
    new_inputs: bool  # whether outputs are also taken on inputs that no capture or export has seen
    scratch: Path
    on_phase: Callable[[str], None]


class Runtime(Protocol):
    """Runs one candidate for a worker. A pass is the fewest steps that take each sample equally often."""

    def size(self) -> Sizing:
        """A first estimate of pass_s and the footprint, without compiling."""

    def prepare(self, seconds_lost: SecondsLost) -> Preparation:
        """Compiles and captures, and leaves the weights as they were. Gives compile_s and applied."""

    def observe(self, *, without_dropout: bool) -> Iterator[StepOutputs]:
        """Yields each sample's outputs, from the initial weights and a fixed seed. Not valid after warm_up()."""

    def behaviour(self) -> OutputCheck:
        """The side effects that observe() saw: mutated, unreachable, uses_randomness and uses_tf32."""

    def warm_up(self) -> Preparation:
        """Runs warm-up steps. Returns prepare()'s result plus pass_s, peak_memory_bytes and the footprint."""

    def time(self, passes: int) -> Series:
        """The mean step of each pass in milliseconds, without synchronising the device between steps."""

    def time_singly(self, passes: int) -> list[float]:
        """The mean step of each pass in milliseconds, with the device idle at both ends of each step."""

    def park(self) -> Footprint:
        """Frees memory while other candidates run, and returns the remaining footprint."""

    def unpark(self) -> None: ...

    def process_ids(self) -> list[int]:
        """The ids of the processes that run the steps."""

    def steps_in_pass(self) -> int: ...

    def has_diverged(self) -> bool: ...

    def trace(self, steps: int, destination: Path) -> TraceFacts:
        """Writes a Chrome trace, and gives what it shows."""
