"""What the host can ask of a worker: one public method for each call."""

from __future__ import annotations

import base64
import contextlib
import gzip
import shutil
import time
from collections.abc import Callable
from pathlib import Path

import torch

from tunebench_runner import compile_cache, download_progress, flops, hazards, health, kv_cache, occupancy, timing
from tunebench_runner.agreement import Reference
from tunebench_runner.attention_calls import attention_calls
from tunebench_runner.company import Company
from tunebench_runner.device import Device
from tunebench_runner.evidence import Evidence
from tunebench_runner.models import describe_model, load_model
from tunebench_runner.native_subject import NativeSubject, runs_natively, stand_in
from tunebench_runner.probe import probe
from tunebench_runner.protocol import Message
from tunebench_runner.python_subject import PythonSubject
from tunebench_runner.ranks import team
from tunebench_runner.subject import Job, Subject
from tunebench_runner.trial import Trial

_CHUNK_BYTES = 3 << 16


class Calls:
    subject_type = PythonSubject
    # Set by size() or prepare(), which the host calls before anything that uses them.
    _job: Job
    _subject: Subject
    _description: Message
    _watch: health.Watch

    def __init__(
        self, send: Callable[[Message], None], scratch: Path, wait: Callable[[], object] = lambda: None
    ) -> None:
        """`wait` returns once the server has answered."""
        self._send = send
        self._wait = wait
        self._scratch = scratch  # shared by the workers of a run
        self._retries = 0
        self._may_cache = False
        self._cache_facts: Message = {}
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

    def size(self, model: Message, workload: Message, settings: Message, purpose: str, new_inputs: bool) -> Message:
        self._job = self._begin(workload, settings, purpose, new_inputs)
        start = time.perf_counter()
        self._load(model, workload)
        loaded = {"load_s": time.perf_counter() - start, "weight_bytes": self._description["parameter_bytes"]}
        return self._subject.size() | loaded | occupancy.room(self._job.device, self._scratch)

    def prepare(
        self,
        model: Message,
        workload: Message,
        settings: Message,
        purpose: str,
        new_inputs: bool,
        beside_others: bool = False,
    ) -> Message:
        if not hasattr(self, "_job"):
            self._job = self._begin(workload, settings, purpose, new_inputs)
        company = Company(self._job.device, self._scratch, self._ask_server) if beside_others else None
        with company.kept() if company else contextlib.nullcontext():
            self._load(model, workload)
            before = self._job.device.allocation_retries()
            prepared = self._subject.prepare(company.seconds_lost if company else timing.none_lost)
        self._retries = self._job.device.allocation_retries() - before
        return self._described(prepared)

    def warm_up(self) -> Message:
        device = self._job.device
        before = device.allocation_retries()
        warmed = self._subject.warm_up()
        self._watch = health.Watch(device)
        retries = self._retries + device.allocation_retries() - before
        return self._described(warmed) | {"runs_ahead": device.is_cuda, "allocation_retries": retries}

    def find_hazards(
        self, model: Message, workload: Message, settings: Message, purpose: str, new_inputs: bool
    ) -> Message:
        trial = self._eager_trial(model, workload, settings, purpose, new_inputs)
        return {"hazards": hazards.find(trial) if trial else []}

    def count_flops(
        self, model: Message, workload: Message, settings: Message, purpose: str, new_inputs: bool
    ) -> Message:
        trial = self._eager_trial(model, workload, settings, purpose, new_inputs)
        return {"flops": flops.per_step(trial) or None if trial else None}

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
        outputs = kv_cache.without_lone_caches(outputs) if self._may_cache else outputs
        return {"outputs": outputs, **self._subject.behaviour()}

    def spread(self, rounding: float) -> Message:
        return {"outputs": self._subject.spread(rounding)}

    def time(self, passes: int, discarded: int) -> Message:
        before = self._job.device.allocation_retries()
        steps_ms = self._subject.time(passes, discarded)
        self._watch.look()
        return {"steps_ms": steps_ms, "allocation_retries": self._job.device.allocation_retries() - before}

    def time_singly(self, passes: int) -> Message:
        return {"steps_ms": self._subject.time_singly(passes)}

    def park(self) -> Message:
        return self._subject.park()

    def unpark(self) -> Message:
        self._subject.unpark()
        return {}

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

    def _load(self, model: Message, workload: Message) -> None:
        if hasattr(self, "_subject"):
            return
        job = self._job
        loaded = load_model(model, workload, device=None if team.has_joined() else job.device.torch_device)
        self._may_cache = loaded.keeps_cache
        if loaded.keeps_cache and (team.has_joined() or not kv_cache.survives(job.settings)):
            kv_cache.turn_off(loaded.module)
            self._cache_facts = {} if team.has_joined() else {"cache_turned_off": True}  # with ranks, all go without
        self._description = describe_model(loaded)
        if not runs_natively(loaded, job.settings):
            self._subject = self.subject_type(loaded, job, self._evidence)
        elif job.purpose == "profiling":
            self._subject = PythonSubject(*stand_in(loaded, job), self._evidence)
        else:
            self._subject = NativeSubject(loaded, job)

    def _described(self, reply: Message) -> Message:
        applied = reply.get("applied", {}) | self._cache_facts
        return reply | {"applied": applied, "model": self._description, "evidence": self.evidence()}

    def _eager_trial(
        self, model: Message, workload: Message, settings: Message, purpose: str, new_inputs: bool
    ) -> Trial | None:
        """None for an exported model, which has neither lines of Python nor operators to watch."""
        if model["kind"] == "exported":
            return None
        if not hasattr(self, "_job"):
            self._job = self._begin(workload, settings, purpose, new_inputs)
        self._load(model, workload)
        return self._subject.trial if isinstance(self._subject, PythonSubject) else None

    def _ask_server(self, message: Message) -> None:
        self._send(message)
        self._wait()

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
