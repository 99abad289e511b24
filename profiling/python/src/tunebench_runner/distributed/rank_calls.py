"""The host's calls as one rank answers them. The conductor merges the ranks' replies."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import torch
import torch.distributed as dist

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.calls import Calls
from tunebench_runner.checks.output_comparison import Reference, Sketches, StepOutputs, Tensors
from tunebench_runner.checks.sketch import sketch
from tunebench_runner.distributed import batches
from tunebench_runner.distributed.rank_capture import RankCapture
from tunebench_runner.distributed.rank_placement import RankPlacement
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.protocol.messages import (
    Distance,
    Document,
    Footprint,
    ModelSpec,
    OutputCheck,
    Preparation,
    Purpose,
    Sizing,
)
from tunebench_runner.protocol.ranks import RUN_VARIABLE
from tunebench_runner.runtimes.python_runtime import PythonRuntime
from tunebench_runner.runtimes.runtime import WorkerConfig
from tunebench_runner.system import collectives


class _RankRuntime(PythonRuntime):
    placement_type = RankPlacement
    capture_type = RankCapture
    _capture: RankCapture

    @property
    def parts(self) -> int:
        return self._workload.placement.parts

    def observe_in_parts(self, parts: int, *, without_dropout: bool) -> Iterator[StepOutputs]:
        config: Any = torch._dynamo.config if self._compiles else None
        # Or the other shape would make the compiler replace the code that is timed with code for any shape.
        static = config.patch(automatic_dynamic_shapes=False) if config else contextlib.nullcontext()
        self._capture.parts = parts
        with self._events.paused(), static:
            yield from self._capture.on_samples(without_dropout=without_dropout)
            yield from self._capture.on_new_inputs(without_dropout=without_dropout)
        self._capture.parts = self.parts


class _StackedReference(Reference):
    """A reference for outputs that are stacked by batch part. It also stores their means."""

    def _sketched(self, outputs: Tensors) -> dict[str, Sketches]:
        means = {path: sketch(batches.averaged(stack)) for path, stack in outputs.items()}
        return {"means": means} | super()._sketched(outputs)


class _RestackedReference(_StackedReference):
    """A reference for a candidate that splits the batch into another number of parts than the baseline."""

    def _output_rows(self, outputs: Tensors, saved: dict[str, Sketches]) -> list[Distance]:
        expected = dict(saved["outputs"])
        for path in outputs.keys() & expected.keys():
            if list(outputs[path].shape[1:]) == expected[path].shape[1:]:
                outputs[path], expected[path] = batches.averaged(outputs[path]), saved["means"][path]
            else:
                outputs[path] = batches.restacked(outputs[path], expected[path].shape)
        return super()._output_rows(outputs, {"outputs": expected})


class _NonRootReference(Reference):
    """The reference on ranks other than 0: it runs the same steps, to join the collectives, and stores nothing."""

    def save(self, observations: Iterable[StepOutputs]) -> None:
        self.distances(observations)

    def distances(self, observations: Iterable[StepOutputs]) -> list[Distance]:
        for _ in observations:
            pass
        return []


def _own_device(device: str) -> str:
    """This rank's device: a node's ranks take consecutive GPUs, from the one that the workload names."""
    if device == "cpu":
        return device
    first, count = torch.device(device).index or 0, int(os.environ["LOCAL_WORLD_SIZE"])
    if first + count > torch.cuda.device_count():
        have = torch.cuda.device_count()
        raise KnownError("too_few_gpus", f"a node has {count} ranks from cuda:{first} on, and PyTorch sees {have}")
    return f"cuda:{first + int(os.environ['LOCAL_RANK'])}"


class RankCalls(Calls):
    runtime_type = _RankRuntime
    _runtime: _RankRuntime

    def size(
        self, model: ModelSpec, workload: Document, settings: Document, purpose: Purpose, new_inputs: bool
    ) -> Sizing:
        sized = super().size(model, workload, settings, purpose, new_inputs)
        return {**sized, **self._for_the_node(sized), "jobs": 1}

    def warm_up(self) -> Preparation:
        warmed = super().warm_up()
        return {**warmed, **self._for_the_node(warmed)}

    def park(self) -> Footprint:
        parked = super().park()
        return parked | self._for_the_node(parked)

    def record_reference(self) -> OutputCheck:
        if collectives.is_first():
            self._parts_file().write_text(str(self._runtime.parts))
        return super().record_reference()

    def compare(self, without_dropout: bool) -> OutputCheck:
        """Compares outputs with the baseline's, with the batch split as it is for timing."""
        self._phase("checking")
        other_parts = self._reference_parts() != self._runtime.parts
        reference = self._reference(without_dropout, _RestackedReference if other_parts else _StackedReference)
        outputs = reference.distances(self._runtime.observe(without_dropout=without_dropout))
        return {"outputs": outputs, "other_parts": other_parts, **self._runtime.behaviour()}

    def compare_modules(
        self, model: ModelSpec, workload: Document, baseline: Document, without_dropout: bool
    ) -> OutputCheck:
        if self._reference_parts() != self._runtime.parts:
            return {"obstacle": "its mesh cuts the batch into other parts than the baseline's"}
        return super().compare_modules(model, workload, baseline, without_dropout)

    def compare_in_reference_parts(self, without_dropout: bool) -> OutputCheck:
        self._phase("checking")
        observations = self._runtime.observe_in_parts(self._reference_parts(), without_dropout=without_dropout)
        return {"outputs": self._reference(without_dropout).distances(observations), **self._runtime.behaviour()}

    def send_trace(self, rank: int) -> Document:
        """Makes `rank` send the file from the last trace(). The host takes one file at a time."""
        if rank == dist.get_rank():
            super()._send_file(self._trace_file)
        return {}

    def _for_the_node(self, own: Footprint) -> Footprint:
        """Scales one rank's host memory figures to the whole node, whose ranks share that memory."""
        shared = ("host_bytes", "parked_host_bytes") if self._config.device.is_cuda else ("held_bytes", "parked_bytes")
        ranks, figures = int(os.environ["LOCAL_WORLD_SIZE"]), cast(dict[str, int], own)
        return cast(Footprint, {key: figures[key] * ranks for key in shared if key in own})

    def _send_file(self, file: Path) -> None:
        self._trace_file = file

    def _begin(self, workload: WorkloadSpec, settings: Document, purpose: Purpose, new_inputs: bool) -> WorkerConfig:
        own = dataclasses.replace(workload, device=_own_device(workload.device), threads=workload.threads or 1)
        config = super()._begin(own, settings, purpose, new_inputs)
        collectives.join(config.device)
        return config

    def _reference(self, without_dropout: bool, kind: type[Reference] = _StackedReference) -> Reference:
        name = super()._reference(without_dropout).folder.name
        return (kind if collectives.is_first() else _NonRootReference)(Path(os.environ[RUN_VARIABLE], name))

    def _parts_file(self) -> Path:
        return Path(os.environ[RUN_VARIABLE], "batch-parts.txt")

    def _reference_parts(self) -> int:
        return int(collectives.all_max([float(self._parts_file().read_text()) if collectives.is_first() else 0.0])[0])
