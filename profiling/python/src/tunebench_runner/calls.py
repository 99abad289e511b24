"""What the host can ask of a worker: one public method for each call."""

from __future__ import annotations

import base64
from pathlib import Path

import torch

from tunebench_runner import agreement, timing, tracing
from tunebench_runner.device import Device
from tunebench_runner.evidence import Evidence
from tunebench_runner.models import describe_model, load_model
from tunebench_runner.probe import probe
from tunebench_runner.protocol import Channel, Message
from tunebench_runner.trial import Trial

_CHUNK_BYTES = 3 << 16


class Calls:
    # Set by prepare(), which the host calls before anything that uses them.
    _trial: Trial
    _recorder: agreement.OutputRecorder

    def __init__(self, channel: Channel, scratch: Path) -> None:
        self._channel = channel
        self._scratch = scratch  # shared by the workers of a run
        self._evidence = Evidence()

    def probe(self) -> Message:
        return probe()

    def inspect(self, model: Message, workload: Message) -> Message:
        self._phase("loading")
        return describe_model(load_model(model, workload, weights=False))

    def prepare(self, model: Message, workload: Message, settings: Message, checked: bool) -> Message:
        self._phase("loading")
        if workload["threads"] is not None:
            torch.set_num_threads(workload["threads"])
        device = Device(workload["device"])
        loaded = load_model(model, workload)
        description = describe_model(loaded)
        compiles = settings.get("compile", {}).get("enabled", False)
        if compiles:
            self._evidence.watch_compiler()
        self._trial = Trial(loaded, device, settings, training=workload["task"] == "training")
        if checked:
            self._recorder = agreement.OutputRecorder(self._trial)
        self._phase("compiling" if compiles else "warming up")
        warmed = timing.warm_up(self._trial, self._evidence, lambda: self._phase("warming up"))
        return {**warmed, **device.occupancy(), "model": description, "evidence": self.evidence()}

    def record_reference(self) -> Message:
        """Saves the baseline's outputs, and reports how well a second call repeats them."""
        self._phase("checking")
        outputs = self._recorder.record(without_dropout=False)
        torch.save(outputs, self._reference_file(without_dropout=False))
        repeated = agreement.distances(self._recorder.record(without_dropout=False), outputs)
        if self._recorder.uses_randomness:
            with self._evidence.paused():
                torch.save(self._recorder.record(without_dropout=True), self._reference_file(without_dropout=True))
        return self._describe_outputs(repeated)

    def compare(self, without_dropout: bool) -> Message:
        self._phase("checking")
        if without_dropout:
            with self._evidence.paused():
                outputs = self._recorder.record(without_dropout=True)
        else:
            outputs = self._recorder.record(without_dropout=False)
        reference = torch.load(self._reference_file(without_dropout), weights_only=True, mmap=True)
        return self._describe_outputs(agreement.distances(outputs, reference))

    def time(self, passes: int, discarded: int) -> Message:
        vars(self).pop("_recorder", None)  # frees its copy of the weights
        return {"steps_ms": timing.time_passes(self._trial, self._evidence, passes, discarded)}

    def evidence(self) -> Message:
        return {**self._evidence.facts(), "diverged": self._trial.has_diverged()}

    def trace(self, steps: int) -> Message:
        self._phase("tracing")
        packed = self._scratch / "trace.json.gz"
        facts = tracing.trace_steps(self._trial, steps, packed)
        with packed.open("rb") as file:  # sent, not shared: the host may be another machine
            while chunk := file.read(_CHUNK_BYTES):
                self._channel.send({"event": "chunk", "base64": base64.b64encode(chunk).decode()})
        packed.unlink()
        return facts

    def failure_context(self) -> Message:
        return {"evidence": self._evidence.facts()}

    def _phase(self, name: str) -> None:
        self._channel.send({"event": "phase", "phase": name})

    def _reference_file(self, without_dropout: bool) -> Path:
        return self._scratch / ("reference-without-dropout.pt" if without_dropout else "reference.pt")

    def _describe_outputs(self, outputs: list[Message]) -> Message:
        recorder = self._recorder
        return {"outputs": outputs, "mutated": recorder.mutated, "uses_randomness": recorder.uses_randomness}
