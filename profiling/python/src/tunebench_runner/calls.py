"""What the host can ask of a worker: one public method for each call."""

from __future__ import annotations

import base64
import gzip
import shutil
from collections.abc import Callable
from pathlib import Path

import torch

from tunebench_runner import compile_cache, download_progress, hazards, health
from tunebench_runner.agreement import Reference
from tunebench_runner.attention_calls import attention_calls
from tunebench_runner.device import Device
from tunebench_runner.evidence import Evidence
from tunebench_runner.models import describe_model, load_model
from tunebench_runner.native_subject import NativeSubject, runs_natively, stand_in
from tunebench_runner.probe import probe
from tunebench_runner.protocol import Message
from tunebench_runner.python_subject import PythonSubject
from tunebench_runner.subject import Job, Subject
from tunebench_runner.trial import Trial

_CHUNK_BYTES = 3 << 16


class Calls:
    subject_type = PythonSubject
    # Set by prepare(), which the host calls before anything that uses them.
    _job: Job
    _subject: Subject
    _watch: health.Watch

    def __init__(self, send: Callable[[Message], None], scratch: Path) -> None:
        self._send = send
        self._scratch = scratch  # shared by the workers of a run
        self._evidence = Evidence()
        download_progress.report_to(self._phase)

    def probe(self) -> Message:
        return probe()

    def inspect(self, model: Message, workload: Message) -> Message:
        self._phase("loading")
        loaded = load_model(model, workload, weights=False)
        description = describe_model(loaded)
        if model["kind"] == "file":  # a transformers model builds other masks without values, so its config speaks
            training = workload["task"] == "training"
            description["attention"] = attention_calls(loaded.module, loaded.samples[0], training=training)
        return description

    def prepare(self, model: Message, workload: Message, settings: Message, purpose: str, new_inputs: bool) -> Message:
        job = self._job = self._begin(workload, settings, purpose, new_inputs)
        loaded = load_model(model, workload)
        description = describe_model(loaded)
        if not runs_natively(loaded, settings):
            self._subject = self.subject_type(loaded, job, self._evidence)
        elif purpose in ("profiling", "float64"):
            self._subject = PythonSubject(*stand_in(loaded, job), self._evidence)
        else:
            self._subject = NativeSubject(loaded, job)
        del loaded  # a native subject has no more use for the weights
        warmed = {} if purpose in ("float64", "locating") else self._subject.warm_up()
        self._watch = health.Watch(job.device)
        return {**warmed, "model": description, "evidence": self.evidence()}

    def find_hazards(
        self, model: Message, workload: Message, settings: Message, purpose: str, new_inputs: bool
    ) -> Message:
        if model["kind"] == "exported":  # it has no lines of Python to point to
            return {"hazards": []}
        job = self._begin(workload, settings, purpose, new_inputs)
        trial = Trial(load_model(model, workload), job.device, settings, training=job.training)
        return {"hazards": hazards.find(trial)}

    def count_flops(
        self, model: Message, workload: Message, settings: Message, purpose: str, new_inputs: bool
    ) -> Message:
        """Of matrix products, convolutions and attention, in the mean step."""
        from torch.utils.flop_counter import FlopCounterMode  # here, as it imports Triton

        if model["kind"] == "exported":
            return {}
        job = self._begin(workload, settings, purpose, new_inputs)
        trial = Trial(load_model(model, workload), job.device, settings, training=job.training)
        torch.backends.mha.set_fastpath_enabled(False)  # its fused operator is not counted
        with FlopCounterMode(display=False) as counter:
            for index in range(len(trial.samples)):
                trial.step_without_update(trial.fresh_sample(index))
        return {"flops": counter.get_total_flops() / len(trial.samples) or None}

    def record_reference(self) -> Message:
        """Saves the baseline's outputs, and reports how well a second call repeats them."""
        self._phase("checking")
        self._reference(without_dropout=False).save(self._subject.observe(without_dropout=False))
        repeated = self.compare(without_dropout=False)
        if repeated["uses_randomness"] and self._job.purpose != "locating":
            self._reference(without_dropout=True).save(self._subject.observe(without_dropout=True))
        return repeated

    def compare(self, without_dropout: bool) -> Message:
        self._phase("checking")
        outputs = self._reference(without_dropout).distances(self._subject.observe(without_dropout=without_dropout))
        return {"outputs": outputs, **self._subject.behaviour()}

    def time(self, passes: int, discarded: int) -> Message:
        steps_ms = self._subject.time(passes, discarded)
        self._watch.look()
        return {"steps_ms": steps_ms}

    def evidence(self) -> Message:
        return {**self._evidence.facts(), "diverged": self._subject.has_diverged()}

    def health(self) -> Message:
        return self._watch.report(self._subject)

    def trace(self, steps: int) -> Message:
        self._phase("tracing")
        plain, packed = self._scratch / "trace.json", self._scratch / "trace.json.gz"
        facts = self._subject.trace(steps, plain)
        if not plain.exists():
            return facts
        with plain.open("rb") as source, gzip.open(packed, "wb", compresslevel=3) as sink:
            shutil.copyfileobj(source, sink)
        plain.unlink()
        self._send_file(packed)
        return facts

    def glance(self) -> Message:
        plain = self._scratch / "glance.json"
        facts = self._subject.trace(1, plain)
        plain.unlink(missing_ok=True)
        return facts

    def failure_context(self) -> Message:
        return {"evidence": self._evidence.facts()}

    def _begin(self, workload: Message, settings: Message, purpose: str, new_inputs: bool) -> Job:
        compile_cache.write_atomically()
        self._phase("loading")
        if workload["threads"] is not None:
            torch.set_num_threads(workload["threads"])
        training = workload["task"] == "training"
        return Job(settings, Device(workload["device"]), training, purpose, new_inputs, self._scratch, self._phase)

    def _send_file(self, file: Path) -> None:
        """Sent, not shared: the host may be another machine."""
        with file.open("rb") as source:
            while chunk := source.read(_CHUNK_BYTES):
                self._send({"event": "chunk", "base64": base64.b64encode(chunk).decode()})
        file.unlink()

    def _phase(self, name: str) -> None:
        self._send({"event": "phase", "phase": name})

    def _reference(self, without_dropout: bool) -> Reference:
        kind = "modules" if self._job.purpose == "locating" else "outputs"
        return Reference(self._scratch / (f"{kind}-without-dropout" if without_dropout else kind))
