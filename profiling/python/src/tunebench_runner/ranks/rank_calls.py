"""The calls as one rank answers them. The conductor makes one answer of all the ranks'."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

from tunebench_runner.agreement import Observation, Reference, Sketches, Tensors
from tunebench_runner.calls import Calls
from tunebench_runner.failures import KnownError
from tunebench_runner.protocol import Message
from tunebench_runner.python_subject import PythonSubject
from tunebench_runner.ranks import RUN_VARIABLE, batches, team
from tunebench_runner.ranks.rank_observer import RankObserver
from tunebench_runner.ranks.rank_trial import RankTrial
from tunebench_runner.sketch import sketch
from tunebench_runner.subject import Job


class _RankSubject(PythonSubject):
    trial_type = RankTrial
    observer_type = RankObserver
    _trial: RankTrial
    _observer: RankObserver

    @property
    def parts(self) -> int:
        return self._trial.parts

    def observe_in_parts(self, parts: int, *, without_dropout: bool) -> Iterator[Observation]:
        config: Any = torch._dynamo.config if self._compiles else None
        # Or the other shape would make the compiler replace the code that is timed with code for any shape.
        static = config.patch(automatic_dynamic_shapes=False) if config else contextlib.nullcontext()
        self._observer.parts = parts
        with self._evidence.paused(), static:
            yield from self._observer.on_samples(without_dropout=without_dropout)
            yield from self._observer.on_new_inputs(without_dropout=without_dropout)
        self._observer.parts = self.parts


class _OfParts(Reference):
    """Of outputs that are stacked by the batch's parts."""

    def _sketched(self, outputs: Tensors) -> dict[str, Sketches]:
        means = {path: sketch(batches.averaged(stack)) for path, stack in outputs.items()}
        return {"means": means} | super()._sketched(outputs)


class _OfOtherParts(_OfParts):
    """For observations of a batch that was cut otherwise than the baseline's."""

    def _output_rows(self, outputs: Tensors, saved: dict[str, Sketches]) -> list[Message]:
        expected = dict(saved["outputs"])
        for path in outputs.keys() & expected.keys():
            if list(outputs[path].shape[1:]) == expected[path].shape[1:]:
                outputs[path], expected[path] = batches.averaged(outputs[path]), saved["means"][path]
            else:
                outputs[path] = batches.restacked(outputs[path], expected[path].shape)
        return super()._output_rows(outputs, {"outputs": expected})


class _Elsewhere(Reference):
    """The first rank has the reference. The others take the same steps, and keep nothing."""

    def save(self, observations: Iterable[Observation]) -> None:
        self.distances(observations)

    def distances(self, observations: Iterable[Observation]) -> list[Message]:
        for _ in observations:
            pass
        return []


def _own_device(device: str) -> str:
    """A node's ranks take its GPUs in turn, from the one that the workload names."""
    if device == "cpu":
        return device
    first, count = torch.device(device).index or 0, int(os.environ["LOCAL_WORLD_SIZE"])
    if first + count > torch.cuda.device_count():
        have = torch.cuda.device_count()
        raise KnownError("too_few_gpus", f"a node has {count} ranks from cuda:{first} on, and PyTorch sees {have}")
    return f"cuda:{first + int(os.environ['LOCAL_RANK'])}"


class RankCalls(Calls):
    subject_type = _RankSubject
    _subject: _RankSubject

    def size(self, model: Message, workload: Message, settings: Message, purpose: str, new_inputs: bool) -> Message:
        return self._for_the_node(super().size(model, workload, settings, purpose, new_inputs)) | {"jobs": 1}

    def warm_up(self) -> Message:
        return self._for_the_node(super().warm_up())

    def park(self) -> Message:
        return self._for_the_node(super().park())

    def record_reference(self) -> Message:
        if team.is_first():
            self._parts_file().write_text(str(self._subject.parts))
        return super().record_reference()

    def compare(self, without_dropout: bool) -> Message:
        """On the rank's own part of the batch, as it is timed."""
        self._phase("checking")
        other_parts = self._reference_parts() != self._subject.parts
        reference = self._reference(without_dropout, _OfOtherParts if other_parts else _OfParts)
        outputs = reference.distances(self._subject.observe(without_dropout=without_dropout))
        return {"outputs": outputs, "other_parts": other_parts, **self._subject.behaviour()}

    def compare_in_reference_parts(self, without_dropout: bool) -> Message:
        self._phase("checking")
        observations = self._subject.observe_in_parts(self._reference_parts(), without_dropout=without_dropout)
        return {"outputs": self._reference(without_dropout).distances(observations), **self._subject.behaviour()}

    def send_trace(self, rank: int) -> Message:
        """Of the last call of trace(). The host takes one file at a time."""
        if rank == dist.get_rank():
            super()._send_file(self._trace_file)
        return {}

    def _for_the_node(self, own: Message) -> Message:
        """A node's ranks share its memory."""
        shared = ("host_bytes", "parked_host_bytes") if self._job.device.is_cuda else ("held_bytes", "parked_bytes")
        return own | {key: own[key] * int(os.environ["LOCAL_WORLD_SIZE"]) for key in shared if own.get(key)}

    def _send_file(self, file: Path) -> None:
        self._trace_file = file

    def _begin(self, workload: Message, settings: Message, purpose: str, new_inputs: bool) -> Job:
        own = {"device": _own_device(workload["device"]), "threads": workload["threads"] or 1}
        job = super()._begin(workload | own, settings, purpose, new_inputs)
        team.join(job.device)
        return job

    def _reference(self, without_dropout: bool, kind: type[Reference] = _OfParts) -> Reference:
        name = super()._reference(without_dropout).folder.name
        return (kind if team.is_first() else _Elsewhere)(Path(os.environ[RUN_VARIABLE], name))

    def _parts_file(self) -> Path:
        return Path(os.environ[RUN_VARIABLE], "batch-parts.txt")

    def _reference_parts(self) -> int:
        return int(team.most([float(self._parts_file().read_text()) if team.is_first() else 0.0])[0])
