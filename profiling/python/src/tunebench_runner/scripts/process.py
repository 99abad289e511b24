"""One start of a user's command: its processes, its output, and the links to its agents."""

from __future__ import annotations

import codecs
import collections
import contextlib
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.protocol.channel import Channel, address_in
from tunebench_runner.protocol.messages import Document, Failure, Message, ModelSpec
from tunebench_runner.scripts import environment, orders, sandbox
from tunebench_runner.scripts.batches import FLAGS_FILE
from tunebench_runner.scripts.script_calls import Hello
from tunebench_runner.system import host_memory, processes

_POLL_S = 0.25
_ENDING_S = 15.0  # for a launcher to notice that a rank has gone
_LAST_LINES, _QUOTED_LINES = 40, 3
_SHARE_FOR_WRITES = 0.25


class ScriptError(Exception):
    def __init__(self, failure: Failure) -> None:
        self.failure = failure


class ScriptEndedError(Exception):
    """The script has run to its end. `replies` are from the agents that were timing steps then."""

    def __init__(self, replies: list[Any]) -> None:
        self.replies = replies


@dataclass(frozen=True)
class Launch:
    model: ModelSpec
    workload: WorkloadSpec
    settings: Document
    scratch: Path
    server: int  # a descriptor that is watched while waiting
    on_server: Callable[[], None]  # is called when that can be read


class ScriptProcess:
    """The command is suspended between calls, loader workers and all, so that it neither disturbs nor gets ahead."""

    def __init__(self, launch: Launch, order: orders.Order) -> None:
        self._launch = launch
        self.folder = Path(tempfile.mkdtemp(prefix="script-", dir=launch.scratch)).resolve()
        (self.folder / orders.ORDER_FILE).write_text(json.dumps(order))
        (self.folder / FLAGS_FILE).write_bytes(bytes([order["purpose"] == "checking", 0]))
        (self.folder / environment.UNHOOKED_FILE).touch()
        (self.folder / "ports").mkdir()
        self.hellos: list[Hello] = []
        self._agents: list[Channel] = []
        self._listener = socket.socket(socket.AF_UNIX)
        with address_in(self.folder) as address:
            self._listener.bind(address)
        self._listener.listen(socket.SOMAXCONN)
        self._lines = collections.deque[str]([""], maxlen=_LAST_LINES)
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        # A file, since reading a pipe would wake this process at each print.
        self._output = (self.folder / "output").open("w+b")
        self._printed = 0
        self._process = self._start(Path(order["references"]), protects=True)
        self._groups = {self._process.pid}

    def wait_for_agents(self) -> None:
        """Returns when every rank is held at its first step."""
        deadline = time.monotonic() + max(
            self._launch.model["timeout_s"] - 2 * _POLL_S - 1, 0.9 * self._launch.model["timeout_s"]
        )
        waiting: list[Channel] = []
        greeted: list[tuple[Hello, Channel]] = []
        while not greeted or len(greeted) < greeted[0][0]["ranks"]:
            ready = self._select([self._listener.fileno(), *(one.incoming for one in waiting)])
            if self._listener.fileno() in ready:
                link = self._listener.accept()[0].detach()
                self._agents.append(Channel(link, link))
                waiting.append(self._agents[-1])
            for agent in [one for one in waiting if one.incoming in ready]:
                waiting.remove(agent)
                greeted += [(message["result"], agent) for message in agent.wait()]
            if not ready and self._process.poll() is not None:
                self._conclude([])
            self._require_hooks()
            if time.monotonic() > deadline:
                raise self.failure("no_step_in_time", f"{self._launch.model['timeout_s']:g} s")
        greeted.sort(key=lambda one: one[0]["rank"])
        self.hellos, self._agents = [hello for hello, _ in greeted], [agent for _, agent in greeted]
        self._groups |= {os.getpgid(hello["pid"]) for hello in self.hellos}
        self._signal(signal.SIGSTOP)

    def ask(self, call: str, first_only: dict[str, Any] | None = None, **arguments: Any) -> list[Any]:
        """Makes a call of script_calls.py on every rank, and returns their results."""
        for agent in self._agents:
            own = arguments | (first_only or {}) if agent is self._agents[0] else arguments
            with contextlib.suppress(ConnectionError):  # it has gone, which the next read shows
                agent.send({"call": call, "arguments": own})
        self._signal(signal.SIGCONT)
        replies: dict[Channel, Any] = {}
        while len(replies) < len(self._agents):
            waiting = [agent for agent in self._agents if agent not in replies]
            ready = self._select([agent.incoming for agent in waiting])
            if not ready and self._process.poll() is not None:
                self._conclude(list(replies.values()))
            for agent in (one for one in waiting if one.incoming in ready):
                messages = agent.read()
                if messages is None:
                    self._conclude(list(replies.values()))
                for message in messages or []:
                    if message["event"] == "failure":
                        raise ScriptError(self._of_rank(message, agent))
                    replies[agent] = message["result"]
        self._signal(signal.SIGSTOP)
        self._relay_output()
        return [replies[agent] for agent in self._agents]

    def process_ids(self) -> list[int]:
        return processes.in_groups(self._groups)

    def found_plan(self) -> orders.StepPlan | None:
        file = self.folder / orders.FOUND_FILE
        return json.loads(file.read_bytes()) if file.exists() else None

    def failure(self, kind: str, cause: str = "", **place: Any) -> ScriptError:
        """A failure whose message ends with the command's last output."""
        self._relay_output()
        lines = [line.strip() for line in self._lines if line.strip()]
        last = " ⏎ ".join(line[-100:] for line in lines[-_QUOTED_LINES:])
        output = f"Its last output: {last}" if lines else "It printed nothing"
        message = f"{cause.strip().partition(chr(10))[0][:200].rstrip('.')}. {output}" if cause else output
        return ScriptError({**place, "kind": kind, "message": message, "details": "\n".join(self._lines)})  # type: ignore[typeddict-item]

    def end(self) -> None:
        self._process.kill()
        self._process.wait()
        processes.kill_descendants()
        self._relay_output()
        for agent in self._agents:
            os.close(agent.incoming)
        self._listener.close()
        self._output.close()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _start(self, references: Path, *, protects: bool) -> subprocess.Popen[bytes]:
        launch, stage = self._launch, self._launch.scratch.resolve() / "stage"
        model, working = launch.model, environment.working_folder(Path(launch.model["location"]))
        stage.mkdir(exist_ok=True)
        shared = [self.folder, references.resolve(), *sandbox.shared_caches(working)]
        gibibytes = model.get("write_limit_gib")
        limit = gibibytes * 2**30 if gibibytes else _SHARE_FOR_WRITES * (host_memory.free_bytes() or 2**32)
        refusal = tempfile.TemporaryFile()  # noqa: SIM115  # conda's Python has no os.memfd_create

        def in_child() -> None:
            try:
                if protects:
                    sandbox.enter(stage, shared, max(1 << 20, int(limit)))
            except OSError as error:
                os.write(refusal.fileno(), str(error.strerror or error).encode(errors="replace"))
                raise
            processes.signal_on_parent_death(signal.SIGKILL)

        try:
            return subprocess.Popen(
                model["command"],
                cwd=working,
                env=environment.variables(self.folder, launch.scratch, launch.workload, launch.settings),
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
                start_new_session=True,  # without a terminal to ask at
                preexec_fn=in_child,
            )
        except subprocess.SubprocessError:
            if protects and model.get("trusted"):
                return self._start(references, protects=False)
            reason = os.pread(refusal.fileno(), 1000, 0).decode()
            raise ScriptError({"kind": "unprotected", "message": reason}) from None
        except OSError as error:
            raise ScriptError({"kind": "no_command", "message": f"{error.filename}: {error.strerror}"}) from None
        finally:
            refusal.close()

    def _select(self, descriptors: list[int]) -> list[int]:
        ready = select.select([self._launch.server, *descriptors], [], [], _POLL_S)[0]
        if self._launch.server in ready:
            self._launch.on_server()
        if not ready:
            self._relay_output()
        return ready

    def _signal(self, number: signal.Signals) -> None:
        for group in self._groups:
            processes.signal_group(group, number)

    def _relay_output(self) -> None:
        while chunk := os.pread(self._output.fileno(), 1 << 24, self._printed):
            self._printed += len(chunk)
            text = self._decoder.decode(chunk)
            for secret in self._launch.model.get("secrets", ()):
                text = text.replace(secret, "•••")
            sys.stderr.write(text)
            self._lines += (self._lines.pop()[-1000:] + text).replace("\r", "\n").split("\n")
        sys.stderr.flush()

    def _require_hooks(self) -> None:
        unhooked = self.folder / environment.UNHOOKED_FILE
        for pid in self.process_ids() if unhooked.exists() else ():
            with contextlib.suppress(OSError):
                if b"libtorch_python" in Path(f"/proc/{pid}/maps").read_bytes() and unhooked.exists():
                    raise ScriptError({"kind": "unhooked", "message": ""})

    def _of_rank(self, failure: Message, agent: Channel) -> Failure:
        return failure | ({"rank": self._agents.index(agent)} if len(self._agents) > 1 else {})

    def _conclude(self, replies: list[Any]) -> None:
        """Raises what the command's ending means."""
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_ENDING_S)
        self._relay_output()
        status = self._process.returncode
        if status == 0:
            raise ScriptEndedError(replies)
        if status is None or status < 0:
            ending = "a rank's end" if status is None else signal.Signals(-status).name
            raise ScriptError({"kind": "crash", "message": ending, "details": "\n".join(self._lines)})
        reports = sorted(self.folder.glob("failure-*.json"), key=lambda one: one.stat().st_mtime_ns)
        first: Failure = json.loads(reports[0].read_bytes()) if reports else {}
        printed, kind = "\n".join(self._lines), first.get("kind", "exception")
        place: dict[str, Any] = {key: value for key, value in first.items() if key in ("file", "line", "source")}
        if kind == "disk_full" or "No space left on device" in printed:
            raise self.failure("write_limit", **place)
        if kind == "asks_for_input" or (not first and "EOFError" in printed):
            raise self.failure("asks_for_input", **place)
        if kind == "exception":
            cause = first.get("message", "")
            is_quoted = cause[:100] in "".join(list(self._lines)[-_QUOTED_LINES:])
            raise self.failure("script_failed", f"exit status {status}" if is_quoted else cause, **place)
        raise ScriptError(first)
