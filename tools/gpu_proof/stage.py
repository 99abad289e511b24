"""One stage's folder, commands, time limit and rows of the table."""

from __future__ import annotations

import contextlib
import ctypes
import json
import os
import shutil
import signal
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from gpu_proof.machine import Json, Llama, Machine

Judgement = tuple[bool, str]  # whether it holds, and what was seen

_STOPPING_S = 10


class CommandError(Exception):
    pass


@dataclass(frozen=True)
class Row:
    check: str
    status: Literal["pass", "FAIL", "skip"]
    detail: str


class Stage:
    def __init__(
        self, name: str, folder: Path, machine: Machine, prefix: Path, environment: dict[str, str], deadline: float
    ) -> None:
        """`prefix` is tunebench's. All stages share `environment`."""
        folder.mkdir(parents=True)
        self.name, self.folder, self.machine = name, folder, machine
        self.on_gpu = bool(machine.gpus)
        self.library = prefix / "share" / "tunebench" / "python"
        self.rows: list[Row] = []
        self.seconds = 0.0
        self._prefix, self._environment, self._deadline = prefix, environment, deadline
        self._start = time.monotonic()

    @contextlib.contextmanager
    def step(self, check: str) -> Iterator[None]:
        """An error inside becomes a row, and the stage goes on."""
        try:
            yield
        except Exception as error:
            with (self.folder / "errors.log").open("a") as log:
                traceback.print_exc(file=log)
            self.judge(check, (False, str(error) if isinstance(error, CommandError) else repr(error)))
        self.seconds = time.monotonic() - self._start

    def judge(self, check: str, judgement: Judgement) -> None:
        self.rows.append(Row(check, "pass" if judgement[0] else "FAIL", judgement[1]))

    def judge_on_gpu(self, check: str, judgement: Judgement) -> None:
        """For a target that is a GPU's. On a CPU the figures are only shown."""
        if self.on_gpu:
            self.judge(check, judgement)
        else:
            self.skip(check, f"needs a GPU; here {judgement[1]}")

    def skip(self, check: str, reason: str = "needs a GPU") -> None:
        self.rows.append(Row(check, "skip", reason))

    def tunebench(self, label: str, *arguments: str) -> Json:
        """Its reply, unless that is an error."""
        reply: Json = json.loads(self._run(label, [str(self._prefix / "bin" / "tunebench"), *arguments]))
        if "error" in reply:
            raise CommandError(reply["error"]["message"])
        return reply

    def command(self, label: str, *words: str) -> Json:
        """What a program prints, as JSON."""
        return dict(json.loads(self._run(label, list(words))))

    def compare(self, label: str, study: Json, *options: str) -> Json:
        """Runs the study into the folder `label`."""
        return self.tunebench(
            label, "run", self.write(f"{label}.study.json", study), "--out", label, "--json", *options
        )

    def training(self, llama: Llama, candidates: Json, **workload: object) -> Json:
        """A study whose baseline is its first candidate."""
        sizes = {"batch_size": llama.batch_size, "sequence_length": llama.sequence_length}
        return {
            "model": self._model_folder(llama),
            "workload": {"task": "training", "random_weights": True, **sizes, **workload},
            "measure": {"budget_s": 6 if self.on_gpu else 0.1},
            "candidates": candidates,
        }

    def plain_loop_command(self, llama: Llama, *options: str, script: str = "plain_loop.py") -> list[str]:
        sizes = [self._model_folder(llama), str(llama.batch_size), str(llama.sequence_length)]
        return [sys.executable, str(Path(__file__).with_name(script)), *sizes, *options]

    def plain_loop(self, label: str, llama: Llama, *options: str, script: str = "plain_loop.py") -> Json:
        output = self._run(label, self.plain_loop_command(llama, *options, script=script), PYTHONPATH=str(self.library))
        return dict(json.loads(output.splitlines()[-1]))

    def build_native(self, *, only_for_collector: bool = False) -> None:
        """Unless the bundle's parts, or an earlier stage's, suit this system and this torch."""
        folder = Path(self._environment.get("TUNEBENCH_NATIVE_FOLDER") or self._prefix / "lib" / "tunebench")
        try:
            ctypes.CDLL(str(folder / "libtunebench_collector.so"))  # it needs a C library as new as its builder's
            built_for = (folder / "torch-version.txt").read_text().strip()
        except OSError:
            built_for = None
        if built_for is None or not (only_for_collector or built_for == self.machine.torch_version):
            try:
                built = self.tunebench("build-native", "build-native", "--json")
            finally:
                cache = Path(self._environment.get("XDG_CACHE_HOME") or Path.home() / ".cache")
                for log in (cache / "tunebench" / "native" / self.machine.torch_version).glob("build.log"):
                    shutil.copy(log, self.folder)
            self._environment["TUNEBENCH_NATIVE_FOLDER"] = built["folder"]

    def write(self, name: str, content: Json) -> str:
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(json.dumps(content, indent=2))
        return name

    def _model_folder(self, llama: Llama) -> str:
        folder = f"./llama-{llama.width}x{llama.layers}"
        self.write(f"{folder}/config.json", llama.config())
        return folder

    def _run(self, label: str, command: list[str], **variables: str) -> str:
        seconds = self._deadline - time.monotonic()
        if seconds <= 0:
            raise CommandError("the stage's time was up")
        output, log = self.folder / f"{label}.out", self.folder / f"{label}.log"
        with output.open("w") as out, log.open("w") as err:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=self._environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            raise CommandError(f"{label} was stopped after {seconds:.0f} s, when the stage's time was up") from None
        finally:
            _stop(process)
        if not output.stat().st_size:
            last = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise CommandError(f"{label} ended with status {process.returncode}: {last}")
        return output.read_text(errors="replace")


def _stop(process: subprocess.Popen[bytes]) -> None:
    """Ctrl-C first, on which a run saves what it has."""
    for number in (signal.SIGINT, signal.SIGKILL):
        if process.poll() is None:
            os.killpg(process.pid, number)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_STOPPING_S)
