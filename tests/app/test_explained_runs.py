"""What a run adds to its traces: peaks, held memory, modules' types and Inductor's code."""

import collections
import re

import pytest

from support.sandbox import needs_sandbox

MODEL = """
import torch
from torch import nn

class Gate(nn.Module):
    def forward(self, x):
        if torch._dynamo.config.recompile_limit == 101:
            torch.empty(1 << 50)
        return torch.tanh(x) * x.cos() + 0.375

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.gate, self.down = nn.Linear(64, 512), Gate(), nn.Linear(512, 64)

    def forward(self, x):
        return self.down(self.gate(self.up(x)))

def build():
    return Net(), torch.randn(256, 64)
"""
SCRIPT = """
model, batch = build()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(10**6):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
"""
WEIGHT_BYTES = 4 * (2 * 64 * 512 + 512 + 64)


def rows(cli, candidate, table, *options):
    return cli.json("trace", "summary", f"result/{candidate['trace']}", "--table", table, *options)[1]["rows"]


def by_category(cli, candidate):
    sizes = collections.Counter()
    for row in rows(cli, candidate, "memory"):
        sizes[row["category"]] += row["bytes"]
    return sizes


def test_a_run_explains_its_modules_memory_limits_and_generated_code(cli):
    candidates = {"eager": {}, "compiled": {"compile": {"enabled": True}}}
    candidates["full"] = {"torch_config": {"torch._dynamo.config.recompile_limit": 101}}
    eager, compiled, full = cli.compare(cli.write("net.py", MODEL), candidates, task="training")[2].values()

    assert {one["name"]: one["count"] for one in rows(cli, eager, "module_types")} == {"Linear": 6, "Gate": 3}
    assert [one["name"] for one in rows(cli, eager, "functions")] == ["net.py(6): Gate.forward"]

    for one in (eager, compiled):
        held = by_category(cli, one)
        assert held.total() == pytest.approx(one["peak_memory_bytes"], rel=0.02)
        assert (held["weights"], held["inputs"], held["before the recording"]) == (WEIGHT_BYTES, 4 * 256 * 64, 0)
        assert held["optimizer state"] == pytest.approx(2 * WEIGHT_BYTES, abs=64)
    weights = {one["module"]: one["bytes"] for one in rows(cli, eager, "memory") if one["category"] == "weights"}
    assert weights == {"up": 4 * 65 * 512, "down": 4 * 513 * 64}
    changes = cli.json("trace", "diff", f"result/{eager['trace']}", f"result/{compiled['trace']}")[1]["memory"]
    saved = compiled["peak_memory_bytes"] - eager["peak_memory_bytes"]
    assert sum(one["change_bytes"] for one in changes) == pytest.approx(saved, rel=0.02)
    assert "It was held by: weights 258 KiB" in full["findings"][0]["message"]

    product = next(one for one in rows(cli, eager, "roofline") if one["operator"] == "aten::addmm")
    assert product["bound"] in ("compute", "bandwidth")
    assert product["share_of_peak"] > 0
    fused = [one for one in rows(cli, compiled, "roofline") if one["operator"].startswith("cpp_fused")]
    assert {one["peak_gb_per_s"] for one in fused} == {product["peak_gb_per_s"]}  # measured once for a run

    def gate_of(candidate):
        kernels = rows(cli, candidate, "generated_code")
        return next(one for one in kernels if one["operators"] == "aten.add, aten.cos, aten.mul, aten.tanh")

    assert (gate_of(compiled)["count"], "0.375" in gate_of(compiled)["code"]) == (3, True)
    assert gate_of(compiled)["source"] == "net.py:9  return torch.tanh(x) * x.cos() + 0.375"

    (cli.folder / "result").rename(cli.folder / "first")
    (cli.folder / "net.py").unlink()
    (cli.folder / "moved").mkdir()
    moved = cli.write("moved/net.py", "# The same graph, from the cache.\n" + MODEL)
    warm = cli.compare(moved, {"compiled": candidates["compiled"]}, task="training")[2]["compiled"]
    assert re.match(r"net\.py:10 ", gate_of(warm)["source"])


@needs_sandbox
def test_a_scripts_memory_adds_up_to_its_peak(cli):
    cli.write("train.py", MODEL + SCRIPT)
    study = {"command": "python train.py", "measure": {"budget_s": 0.1}, "candidates": {"script": {}}}
    [script] = cli.json("run", cli.write("study.json", study), "--out", "result")[1]["candidates"]
    held = by_category(cli, script)
    assert held.total() == pytest.approx(script["peak_memory_bytes"], rel=0.02)
    assert (held["weights"], held["activations"] > 0) == (WEIGHT_BYTES, True)
