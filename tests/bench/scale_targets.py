"""What a run costs beyond the model's own steps, as models and studies grow."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build" / "bin" / "tunebench"
BF16 = {"precision": {"autocast": "bfloat16"}}
FUSED = {"training": {"optimizer": "fused"}}

# 252 MB of weights.
MODEL = """
import torch
def build():
    layers = (torch.nn.Sequential(torch.nn.Linear(2048, 2048), torch.nn.LayerNorm(2048)) for _ in range(15))
    return torch.nn.Sequential(*layers), (torch.randn(32, 2048),)
"""
PLAIN = """
model, inputs = build()
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(10):
    optimizer.zero_grad()
    model(*inputs).square().mean().backward()
    optimizer.step()
"""
CHECK = """
import json, pathlib, statistics, sys, time
from tunebench._allocator import fix_thresholds
from tunebench_runner.calls import Calls
fix_thresholds()
calls = Calls(lambda _: None, pathlib.Path.cwd())
model = {"kind": "file", "location": str(pathlib.Path("net.py").absolute()), "function": "build"}
workload = {"task": "training", "device": "cpu", "threads": None}
calls.prepare(model, workload, {}, "checking", new_inputs=False)
start = time.perf_counter()
if sys.argv[1] == "baseline":
    calls.record_reference()
    assert calls.compare_modules(model, workload, {}, without_dropout=False)["outputs"]
else:
    assert max(row["error"] for row in calls.compare(without_dropout=False)["outputs"]) < 1e-4
seconds = time.perf_counter() - start
calls.warm_up()
print(1000 * seconds / statistics.median(calls.time(10)["series_ms"]["step"]))
"""


def peak_megabytes(command, folder):
    """Of the largest among the process and its descendants."""
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = status
    assert status == 0
    return usage.ru_maxrss / 1024


def check(folder):
    (folder / "net.py").write_text(MODEL)
    baseline, candidate = (
        float(subprocess.check_output([sys.executable, "-c", CHECK, role], cwd=folder))
        for role in ("baseline", "candidate")
    )
    yield "checking a candidate with 250 MB of weights, in its steps", candidate, 5
    yield "a reference and a check module by module, in its steps", baseline, 50

    study = {"model": "net.py", "workload": {"task": "training"}, "measure": {"budget_s": 0.1}}
    (folder / "study.json").write_text(json.dumps(study | {"candidates": {"eager": {}, "fused": FUSED}}))
    ours = peak_megabytes([PROGRAM, "run", "study.json", "--out", "result"], folder)
    theirs = peak_megabytes([sys.executable, "-c", MODEL + PLAIN], folder)
    assert ours > 1000, "the workers were not counted"
    yield f"the largest worker against a plain process ({ours:.0f} and {theirs:.0f} MiB), ratio", ours / theirs, 1.2


def until_ready(folder, jobs):
    """The seconds until timing starts, from an empty compile cache, and each candidate's compile time."""
    inductor, math = {"compile": {"enabled": True}}, {"attention": {"backends": ["math"]}}
    candidates = {"plain": {}, "math": math, "bf16": BF16, "bf16-math": BF16 | math}
    study = {
        "model": str(ROOT / "resources" / "examples" / "tiny_gpt.py"),
        "workload": {"task": "training", "batch_size": 2, "sequence_length": 64, "threads": 1},
        "measure": {"budget_s": 0.1, "jobs": jobs},
        "candidates": {name: inductor | settings for name, settings in candidates.items()},
    }
    (folder / "study.json").write_text(json.dumps(study))
    cache = {"TORCHINDUCTOR_CACHE_DIR": str(folder / f"cache-{jobs}"), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    command = [PROGRAM, "run", "study.json", "--out", f"result-{jobs}", "--json"]
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=folder, env=os.environ | cache, **pipes) as process:
        seconds = next(time.perf_counter() - start for line in process.stderr if line.startswith("measuring"))
        rows = json.loads(process.communicate()[0])["candidates"]
    assert all((row["status"], row["compile_cache"]) == ("ok", "cold") for row in rows), rows
    return seconds, [row["compile_s"] for row in rows]


def side_by_side(folder):
    (alone_s, alone), (together_s, together) = (until_ready(folder, jobs) for jobs in (1, None))
    label = f"four cold Inductor candidates ready, against one at a time ({together_s:.0f} and {alone_s:.0f} s), ratio"
    yield label, together_s / alone_s, 0.65
    gap = 100 * abs(sum(together) / sum(alone) - 1)  # who fills the shared cache first differs
    listed = " and ".join(", ".join(f"{one:.0f}" for one in side) for side in (together, alone))
    yield f"their compile times against those ({listed} s), gap of the sums in %", gap, 10


BENCHMARKS = [check, side_by_side]
