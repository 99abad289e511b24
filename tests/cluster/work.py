"""The study that these tests run, and what they ask of a run."""

import contextlib
import json
import os
from pathlib import Path

from cluster.servers import wait_for

MODEL = """import os, pathlib, time, torch
from parts.layers import make_layer

GATE = pathlib.Path({gate!r})

class Net(torch.nn.Sequential):
    def forward(self, x):
        half = torch.is_autocast_enabled("cpu")
        if half and torch.autograd._profiler_enabled() and GATE.exists():
            GATE.write_text("reached")
            while GATE.exists():
                time.sleep(0.1)
        if torch.get_float32_matmul_precision() != "highest":
            raise ValueError("not with TF32")
        time.sleep(0 if half else 0.02)
        return super().forward(x)

def build():
    print("loaded from", __file__[::-1])  # reversed, so that it is not put back
    width = int((pathlib.Path(__file__).parent / "the width.txt").read_text())
    return Net(make_layer(width)), (torch.ones(2, width),)
"""
CANDIDATES = {"eager": {}, "bf16": {"precision": {"autocast": "bfloat16"}}, "broken": {"precision": {"tf32": True}}}


class Work:
    """A study of several files. While its gate is closed, a run waits there, with every candidate timed."""

    def __init__(self, cli, gate):
        self.cli, self.gate = cli, gate
        self.folder = cli.folder / 'my "model" $(x) %j'
        (self.folder / "parts").mkdir(parents=True)
        self.model = self.folder / "net.py"
        self.model.write_text(MODEL.format(gate=str(gate)))
        (self.folder / "parts" / "layers.py").write_text("import torch\nmake_layer = lambda n: torch.nn.Linear(n, n)\n")
        (self.folder / "the width.txt").write_text("8")
        (self.folder / "private.txt").write_text("not for sending")
        self.study = self.folder / "study.json"
        study = {"model": "net.py", "workload": {"device": "cpu"}, "measure": {"budget_s": 0.1}}
        self.study.write_text(json.dumps(study | {"candidates": CANDIDATES}))
        self.out = cli.folder / "the 'result'"

    def run(self, *options, command="run"):
        return self.cli.json(command, self.study, "--out", self.out, *options)

    def write_script(self):
        """A training script that overwrites a file, and its command."""
        self.cli.write("log", "precious")
        self.cli.write("sizes.py", "WIDTH = 8")
        self.cli.write(
            "train.py",
            """
            import sizes, torch
            open("log", "w").close()
            model = torch.nn.Linear(sizes.WIDTH, 1)
            optimizer = torch.optim.SGD(model.parameters(), 1e-6)
            while True:
                model(torch.ones(sizes.WIDTH)).backward()
                optimizer.step()
            """,
        )
        return ["python", "train.py"]

    def start(self, *options):
        return self.cli.start("run", self.study, "--out", self.out, "--json", *options)

    def start_up_to_gate(self, *options):
        self.gate.touch()
        process = self.start(*options)
        wait_for(lambda: self.gate.read_text() or process.poll() is not None)
        assert process.poll() is None, process.communicate()
        return process

    def saved(self):
        return json.loads((self.out / "result.json").read_text())


def finish(process):
    """The exit status, the JSON document, and the messages."""
    out, err = process.communicate(timeout=600)
    return process.returncode, json.loads(out), err


def by_name(result):
    return {candidate["name"]: candidate for candidate in result["candidates"]}


def processes_with(*folders):
    """Those whose environment names one of the folders: all that a command of ours has started, on either side."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if any(os.fsencode(folder) in (process / "environ").read_bytes() for folder in folders):
                found.append((process / "cmdline").read_text())
    return found
