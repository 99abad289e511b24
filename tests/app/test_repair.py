"""Finding the modules to leave out of a candidate that is wrong or does not compile, with real processes."""

import json
from pathlib import Path

from support.sandbox import needs_sandbox

CASES = Path(__file__).resolve().parents[1] / "data" / "cases"
BF16 = {"precision": {"autocast": "bfloat16"}}
OFF = {"precision": {"autocast": None}}
MODEL = """
import torch
from torch import nn

class Angles(nn.Module):
    def forward(self, x):
        return x * (torch.arange(6000.0, 6008.0)[:, None] @ torch.ones(1, 1)).sin().T

class Halved(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.scale = 0.5 if x.dtype == torch.bfloat16 else 1
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.scale

class Gate(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("mix", torch.eye(8))

    def forward(self, x):
        return Halved.apply(x @ self.mix)

class Odd(nn.Module):
    def forward(self, x):
        return x.erf()

class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.middle, self.down = nn.Linear(8, 8), {middle}(), nn.Linear(8, 8)

    def forward(self, x):
        return x + self.down(self.middle(self.up(x)))

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.layers = nn.Linear(8, 8), nn.ModuleList(Block() for _ in range(3))
        self.head = nn.Sequential(nn.Linear(8, 8), {last}())

    def forward(self, x):
        x = self.stem(x)
        for layer in self.layers:
            x = layer(x)
        return self.head(x)

@torch._dynamo.register_backend
def picky(graph, _):
    assert "erf" not in graph.code, "no kernel for erf"
    return graph

def build():
    return Net(), (torch.randn(16, 8),)
"""


def repaired(cli, settings, task="inference", middle="nn.Tanh", last="nn.Tanh"):
    cli.write("net.py", MODEL.format(middle=middle, last=last))
    study = cli.study("net.py", {"eager": {}, "failing": settings}, task)
    status, result = cli.json("tune", study, "--repair", "failing", "--threads", "1", "--out", "result")
    assert status == 0
    assert result["candidates"][1]["status"] in ("wrong", "error")
    last = result["candidates"][-1]
    assert (len(result["candidates"]), last["status"], last["schedule"]) == (3, "ok", "interleaved"), last["findings"]
    assert not any(one["weight"] != "note" for one in last["findings"])
    return last["settings"]


def test_tune_by_itself_keeps_only_the_angles_in_float32(cli):
    study = cli.study(CASES / "positions_in_bf16.py", {})
    _, result = cli.json("tune", study, "--budget", "25s", "--threads", "1", "--out", "result")
    wrong, sound = result["candidates"][1:3]
    assert (wrong["status"], wrong["findings"][0]["fix_settings"]) == ("wrong", {"modules": {"angles": OFF}})
    assert (sound["status"], sound["settings"]) == ("ok", BF16 | {"modules": {"angles": OFF}})
    assert sound["applied"]["modules"] == {"angles": {"matched": 1, "called": 1, "matmul_dtypes": ["float32"]}}


def test_several_culprits_and_one_pattern_for_repeated_layers(cli):
    assert repaired(cli, BF16, middle="Angles", last="Angles")["modules"] == {"layers.*.middle": OFF, "head.1": OFF}


def test_a_fault_that_shows_only_in_gradients(cli):
    assert repaired(cli, BF16, "training", middle="Gate")["modules"] == {"layers.*.middle": OFF}


def test_a_module_that_does_not_compile_beside_one_that_rounds(cli):
    settings = BF16 | {"compile": {"enabled": True, "backend": "picky", "fullgraph": True}}
    assert repaired(cli, settings, middle="Odd", last="Angles") == BF16 | {
        "compile": {"enabled": True, "backend": "picky"},
        "modules": {"head.1": OFF, "layers.*.middle": {"compile": {"enabled": False}}},
    }


PIPELINE = """
import json, sys, time, torch
from torch import nn

class Stage(nn.Module):
    def __init__(self, plain_ms, autocast_ms):
        super().__init__()
        self.mix, self.costs = nn.Linear(8, 8), (plain_ms, autocast_ms)

    def forward(self, x):
        time.sleep(self.costs[torch.is_autocast_enabled("cpu")] / 1000)
        return self.mix(x)

decoder, denoiser = Stage(10, 60), Stage(15, 3)
with torch.no_grad():
    for _ in range(int(sys.argv[1])):
        image = decoder(denoiser(denoiser(torch.ones(4, 8))))
"""


@needs_sandbox
def test_one_model_of_a_pipeline_gets_settings_of_its_own(cli):
    cli.write("pipeline.py", PIPELINE)
    candidates = {"script": {}, "denoiser": {"modules": {"denoiser": BF16}}}
    study = {"command": "python pipeline.py 1000000", "measure": {"budget_s": 0.1}, "candidates": candidates}
    script, ours = cli.json("run", cli.write("study.json", study), "--out", "result")[1]["candidates"]
    assert script["model_shares"]["denoiser"] > script["model_shares"]["decoder"] > 0.1
    assert ours["model_shares"]["denoiser"] < ours["model_shares"]["decoder"]
    assert ours["applied"]["modules"] == {"denoiser": {"matched": 1, "called": 1, "matmul_dtypes": ["bfloat16"]}}


def test_a_path_in_a_script_starts_with_the_models_name(cli):
    cli.write("pipeline.py", PIPELINE)
    settings = cli.write("settings.json", json.dumps({"modules": {"mix": BF16}}))
    done = cli("launch", settings, "--", "python", "pipeline.py", "30")
    assert done.returncode != 0
    assert "starts with the model's name: denoiser, decoder" in done.stderr
