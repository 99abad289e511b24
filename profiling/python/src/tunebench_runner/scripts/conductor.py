"""Answers the host's calls for a candidate that is a command, by starting it and directing its agents."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import shutil
import time
import traceback
from pathlib import Path
from typing import Any, TypeVar, cast

from tunebench._settings.schema import Applied
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.profiling import peaks, tracing
from tunebench_runner.protocol import answers
from tunebench_runner.protocol.channel import Channel, send_file
from tunebench_runner.protocol.failures import describe_failure
from tunebench_runner.protocol.messages import (
    CompileFacts,
    Document,
    Footprint,
    Health,
    Message,
    ModelDescription,
    ModelSpec,
    OutputCheck,
    Preparation,
    Purpose,
    Sizing,
    Survey,
    Times,
    TraceFacts,
)
from tunebench_runner.runtimes.health import GpuMonitor
from tunebench_runner.scripts import orders
from tunebench_runner.scripts.description import Description
from tunebench_runner.scripts.process import Launch, ScriptEndedError, ScriptError, ScriptProcess
from tunebench_runner.scripts.timer import Timer
from tunebench_runner.system.nvml import Gpu

Result = TypeVar("Result")

# If finding the step took more, the script is started again, so that the later starts need not go as far.
_MAX_LEAD_IN = 32
_HOST_FIGURES = ("host_bytes", "parked_host_bytes")


class _StoppedError(BaseException):
    pass


class ScriptConductor:
    """Has a method for each call of calls.Calls."""

    _launch: Launch
    _purpose: Purpose
    _description: Description
    _watch: GpuMonitor

    def __init__(self, server: Channel, scratch: Path) -> None:
        self._server = server
        self._scratch = scratch
        self._found = scratch / "script.json"  # the step and the script's own settings, for all workers of the run
        self._process: ScriptProcess | None = None
        self._timer = Timer(lambda: self._running, self._start_again)
        self._applied: Applied = {}
        self._evidence: CompileFacts = {}
        self._compile_s: float | None = None

    def serve(self, requests: list[Message]) -> None:
        try:
            while requests and requests[0]["op"] != "stop":
                self._server.send(self._answer(requests.pop(0)))
                requests = requests or self._server.wait()
        except _StoppedError:
            pass
        finally:
            self._end()

    def inspect(self, model: ModelSpec, workload: Document) -> ModelDescription:
        self._begin(model, workload | {"device": "cuda"}, {}, "timing")  # which hides no GPU
        self._start()
        self._timer.warm_up()
        self._timer.time(3)
        parts = self._timer.mean_parts_ms()
        described = self._description["model"]
        described["script"] |= {"step_ms": sum(parts.values()), "parts_ms": parts}
        return described

    def size(self, model: ModelSpec, workload: Document, settings: Document, purpose: Purpose, **_: object) -> Sizing:
        start = time.monotonic()
        footprint: Footprint = self.prepare(model, workload, settings, purpose)
        own = self._description
        sized: Sizing = {"load_s": time.monotonic() - start, "weight_bytes": own["model"]["parameter_bytes"]}
        return {**footprint, **own["room"], **own["identity"], **sized, "jobs": 1}

    def prepare(
        self, model: ModelSpec, workload: Document, settings: Document, purpose: Purpose, **_: object
    ) -> Preparation:
        if self._process is None:
            self._begin(model, workload, settings, purpose)
            self._start()
            has_gpu = self._running.hellos[0]["gpu"] is not None
            if not has_gpu and workload["device"] != "cpu":
                raise ScriptError({"kind": "script_on_cpu", "message": ""})
        return self._state()

    def record_reference(self) -> OutputCheck:
        """Saves the baseline's steps, and reports how well a second start of the script repeats them."""
        self._phase("checking")
        if self._check(without_dropout=False, saves=True)["uses_randomness"]:
            self._check(without_dropout=True, saves=True)
        self._state()  # it keeps the first start's compile time
        self._start()
        return self.compare(without_dropout=False)

    def compare(self, without_dropout: bool) -> OutputCheck:
        self._phase("checking")
        return self._check(without_dropout=without_dropout, saves=False)

    def compare_modules(self, without_dropout: bool, **_: object) -> OutputCheck:
        self._phase("checking")
        ranks: list[OutputCheck] = self._running.ask("compare_modules", without_dropout=without_dropout)
        return next((one for one in ranks if "obstacle" in one), ranks[0])

    def warm_up(self) -> Preparation:
        self._phase("warming up")
        with contextlib.suppress(ScriptEndedError):  # the timer starts it again
            self._applied = self._unconfirmed()
            self._applied = self._running.ask("end_check")[0]
        self._purpose = "timing" if self._purpose == "checking" else self._purpose
        pass_s = self._timer.warm_up()
        hello = self._running.hellos[0]
        self._watch = GpuMonitor(Gpu.open(hello["gpu"]) if hello["gpu"] else None, hello["pid"])
        return self._state() | {"pass_s": pass_s, "runs_ahead": hello["gpu"] is not None}

    def time(self, passes: int) -> Times:
        before = self._retries()
        timed: Times = {"series_ms": self._timer.time(passes), "delay_share": self._timer.delay_share}
        self._watch.look()
        return timed | {"allocation_retries": max(0, self._retries() - before)}

    def time_singly(self, passes: int) -> Times:
        return {"series_ms": self._timer.time(passes, singly=True)}

    def park(self) -> Footprint:
        return cast(Footprint, self._merged(self._running.ask("park")))

    def unpark(self) -> Document:
        self._running.ask("unpark")
        self._timer.warm_up()
        return {}

    def evidence(self) -> CompileFacts:
        """Of this start of the script, with what earlier ones showed and a restart would lose."""
        now = cast(CompileFacts, self._merged(self._timer.again_if_ended(lambda: self._running.ask("evidence"))))
        limit = now.get("recompile_limit") or self._evidence.get("recompile_limit")
        self._evidence = now | {"recompile_limit": limit}
        parts = self._timer.mean_parts_ms()
        shares = {name: ms / sum(parts.values()) for name, ms in parts.items()}
        return self._evidence | {
            "keeps_compiling": self._timer.keeps_compiling(),
            "part_shares": shares,
            "model_shares": self._timer.model_shares(),
        }

    def health(self) -> Health:
        return self._watch.report(self._timer) if self._running.hellos[0]["gpu"] else {}

    def trace(self, steps: int) -> TraceFacts:
        self._phase("tracing")
        facts, file = self._traced(steps)
        send_file(self._server.send, tracing.packed(file))
        return facts

    def profile_briefly(self) -> TraceFacts:
        return self._traced(2)[0]

    def find_hazards(self, model: ModelSpec, workload: Document, settings: Document, **_: object) -> Survey:
        self._begin(model, workload, settings, "timing")
        self._start()  # afresh, as a script that has warmed up keeps no recorded call
        return cast(Survey, self._running.ask("find_hazards")[0])

    def count_flops(self, **_: object) -> Survey:
        return {"flops": None}

    @property
    def _running(self) -> ScriptProcess:
        assert self._process is not None
        return self._process

    def _answer(self, request: Message) -> Message:
        try:
            return {"event": "reply", "result": getattr(self, request["call"])(**request["arguments"])}
        except ScriptEndedError:
            failure = self._running.failure("too_few_steps").failure
        except ScriptError as error:
            failure = error.failure
        except Exception as error:
            traceback.print_exc()
            failure = describe_failure(error)
        self._end()
        return {**failure, "event": "failure"}

    def _begin(self, model: ModelSpec, workload: Document, settings: Document, purpose: Purpose) -> None:
        def on_server() -> None:
            raise _StoppedError  # during a call, the server sends nothing but a stop

        self._purpose = purpose
        self._launch = Launch(
            model, WorkloadSpec(**workload), settings, self._scratch, self._server.incoming, on_server
        )

    def _start(self) -> None:
        """Starts the command, and returns once it is held. The first start in a run finds its step."""
        if not self._found.exists() and self._find_step():
            return
        found = json.loads(self._found.read_bytes())
        self._open(self._launch, found["plan"])
        self._describe(found)

    def _find_step(self) -> bool:
        """Runs the script as it is. Returns whether that process can go on as this worker's."""
        plain = dataclasses.replace(self._launch, settings={})
        try:
            self._open(plain, None)
            plan, plans = self._running.hellos[0]["plan"], [one["plan"] for one in self._running.hellos]
            can_go_on = plan["held_at"] <= _MAX_LEAD_IN and plans.count(plan) == len(plans)
        except ScriptEndedError:
            if (last := self._running.found_plan()) is None:
                raise self._running.failure("no_step") from None
            plan, can_go_on = last, False
            self._open(plain, plan)
        if not can_go_on:
            plan["held_at"] = orders.LEAD_IN_STEPS
        described = self._running.ask("describe")[0]
        found = {"plan": plan, "settings": described["model"]["script"]["settings"], "traits": described["traits"]}
        self._found.write_text(json.dumps(found))
        self._describe(found)
        return can_go_on and not self._launch.settings

    def _open(self, launch: Launch, plan: orders.StepPlan | None) -> None:
        self._end()
        self._phase("starting the script")
        (references := self._scratch / "script-outputs").mkdir(exist_ok=True)
        order: orders.Order = {
            "purpose": self._purpose,
            "plan": plan,
            "marker": launch.workload.step,
            "must_train": launch.workload.task == "training",
            "references": str(references),
        }
        self._process = ScriptProcess(launch, order)
        self._process.wait_for_agents()

    def _describe(self, found: dict[str, Any]) -> None:
        self._description = self._running.ask("describe")[0]
        self._description["traits"] = found["traits"]
        self._description["model"]["script"] |= {"settings": found["settings"], "ranks": len(self._running.hellos)}

    def _start_again(self) -> None:
        self._start()
        self._running.ask("end_check")

    def _end(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            process.end()

    def _check(self, *, without_dropout: bool, saves: bool) -> OutputCheck:
        ranks: list[OutputCheck] = self._running.ask("check", without_dropout=without_dropout, saves=saves)
        return ranks[0] | {
            "outputs": [row for one in ranks for row in one.get("outputs", [])],
            "uses_randomness": any(one["uses_randomness"] for one in ranks),
            "other_batches": any(one.get("other_batches") for one in ranks),
        }

    def _unconfirmed(self) -> Applied:
        """The facts for a script that ends before its update can be checked."""
        return {"optimizer": None} if self._launch.settings.get("training", {}).get("optimizer") else {}

    def _state(self) -> Preparation:
        state = cast(Preparation, self._merged(self._timer.again_if_ended(lambda: self._running.ask("state"))))
        self._compile_s = max(self._compile_s or 0, state["compile_s"] or 0) or None
        return state | {
            "compile_s": self._compile_s,
            "evidence": self.evidence(),
            "applied": self._applied | {"traits": self._description["traits"]},
            "model": self._description["model"]
            | {"sample_count": self._timer.steps_in_pass(), "steps_in_pass": self._timer.steps_in_pass()},
        }

    def _merged(self, replies: list[dict[str, Any]]) -> dict[str, Any]:
        """The worst of the ranks' figures. They share the host's memory, so those figures add up."""
        shared = _HOST_FIGURES if self._running.hellos[0]["gpu"] else ("held_bytes",)
        return answers.merged(replies) | {key: sum(one[key] for one in replies) for key in shared if key in replies[0]}

    def _retries(self) -> int:
        if self._running.hellos[0]["gpu"] is None:
            return 0
        return max(
            int(one["allocation_retries"]) for one in self._timer.again_if_ended(lambda: self._running.ask("retries"))
        )

    def _traced(self, steps: int) -> tuple[TraceFacts, Path]:
        def record() -> tuple[TraceFacts, Path]:
            file = self._running.folder / "trace.json"
            shared, own = self._scratch / peaks.FILE, file.with_name(peaks.FILE)  # a script writes only to its folder
            if shared.exists():
                shutil.copy(shared, own)
            facts = self._running.ask("trace", {"file": str(file)}, steps=steps, file=None)[0]
            shutil.copy(own, shared)
            return facts, file

        return self._timer.again_if_ended(record)

    def _phase(self, name: str) -> None:
        self._server.send({"event": "phase", "phase": name})
