"""Fixtures that run the built command line with the real runner. Nothing here needs a network or a GPU."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support.findings import FROM_NOISE

ROOT = Path(__file__).resolve().parent.parent

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # some tests import ONNX Runtime themselves

# Tests send these to their children, which would inherit "ignored" from nohup or a shell's `&`, but not a handler.
for number in (signal.SIGHUP, signal.SIGINT):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)


def pytest_configure(config):
    """Gives each of xdist's workers its own cores, or one test's steps would disturb those that another is timing."""
    if worker := getattr(config, "workerinput", None):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[int(worker["workerid"][2:]) % len(cores) :: worker["workercount"]])


def refuse_constant(word):
    raise ValueError(f"{word} is not JSON")


class Cli:
    def __init__(self, folder):
        self.folder = folder
        self.program = ROOT / "build" / "bin" / "tunebench"
        self.environment = os.environ | {
            "TUNEBENCH_PYTHON": sys.executable,
            "XDG_CACHE_HOME": str(folder / "cache"),
            "XDG_DATA_HOME": str(folder / "data"),
            "HF_HUB_OFFLINE": "1",
            "CUDA_VISIBLE_DEVICES": "",
        }

    def start(self, *arguments, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        command = [self.program, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, **options)

    def __call__(self, *arguments):
        with self.start(*arguments) as process:
            out, err = process.communicate()
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    def json(self, *arguments):
        """The exit status, and the one strict JSON document on standard output."""
        ours = arguments.index("--") if "--" in arguments else len(arguments)
        done = self(*arguments[:ours], "--json", *arguments[ours:])
        return done.returncode, json.loads(done.stdout, parse_constant=refuse_constant)

    def write(self, name, content):
        path = self.folder / name
        path.write_text(textwrap.dedent(content) if isinstance(content, str) else json.dumps(content))
        return path

    def study(self, model, candidates, task="inference", **measure):
        study = {"model": str(model), "workload": {"task": task}, "measure": {"budget_s": 0.1, **measure}}
        return self.write("study.json", study | {"candidates": candidates})

    def compare(self, *arguments, options=(), **named):
        """Runs a study: the exit status, the result, and its candidates by name."""
        status, result = self.json("run", self.study(*arguments, **named), "--out", "result", *options)
        for candidate in result.get(
            "candidates", []
        ):  # noise can give any of them these, but each must have its effect
            noise = {one["code"] for one in candidate["findings"]}.intersection(FROM_NOISE)
            if noise & {"lead_not_confirmed", "slows_down"}:
                assert result["winner"] != candidate["name"]
            if "disturbed" in noise and result["winner"] == candidate["name"] != result["baseline"]:
                assert candidate["speedup_interval"][0] > 1.1 or options
            candidate["findings"] = [one for one in candidate["findings"] if one["code"] not in FROM_NOISE]
        return status, result, {candidate["name"]: candidate for candidate in result.get("candidates", [])}


@pytest.fixture
def cli(tmp_path):
    folder = tmp_path / "a földer's name"
    folder.mkdir()
    return Cli(folder)
