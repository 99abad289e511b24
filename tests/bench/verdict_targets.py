"""Whether the verdict and the search can be trusted, on real processes. Each takes from 20 minutes to an hour."""

import json
import os
import subprocess
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "tunebench"

# A flag that eager PyTorch ignores says how much work a step is.
MODEL = """
import torch
class Net(torch.nn.Linear):
    def forward(self, x):
        for _ in range(torch._dynamo.config.accumulated_recompile_limit):
            y = super().forward(x)
        return y
def build():
    return Net(128, 128), (torch.randn(64, 128),)
"""


def call(folder, *arguments, **environment):
    environment = os.environ | environment
    done = subprocess.run([PROGRAM, *arguments, "--json"], cwd=folder, env=environment, capture_output=True, check=True)
    return json.loads(done.stdout)


def share_won(folder, runs, *works):
    (folder / "net.py").write_text(MODEL)
    settings = [{"torch_config": {"torch._dynamo.config.accumulated_recompile_limit": work}} for work in works]
    candidates = {f"c{index}": one for index, one in enumerate(settings)}
    (folder / "study.json").write_text(
        json.dumps({"model": "net.py", "workload": {"threads": 1}, "candidates": candidates})
    )
    return 100 * sum(call(folder, "run", "study.json")["winner"] != "c0" for _ in range(runs)) / runs


def verdict(folder):
    runs = int(os.environ.get("TUNEBENCH_BENCH_RUNS", "100"))
    yield f"false winners among three identical candidates ({runs} runs), %", share_won(folder, runs, 200, 200, 200), 1
    yield f"a true 5% gap missed ({runs // 2} runs), %", 100 - share_won(folder, runs // 2, 210, 200), 10


def tune(folder):
    """Each search starts with an empty compile cache. Their winners then meet in a run of their own."""
    for model in ("distilbert/distilgpt2", "distilbert/distilbert-base-uncased-finetuned-sst-2-english"):
        study = {"model": model, "workload": {"batch_size": 1, "sequence_length": 32}, "measure": {"budget_s": 15}}
        (folder / "study.json").write_text(json.dumps(study))
        seconds, winners = {}, {}
        for name, options in (("exhaustive", ["--exhaustive"]), ("tuned", [])):
            start, place = time.perf_counter(), folder / f"{name}-{len(model)}"
            result = call(
                folder,
                "tune",
                "study.json",
                "--budget",
                "5h",
                "--out",
                place,
                *options,
                TORCHINDUCTOR_CACHE_DIR=f"{place}-cache",
            )
            seconds[name] = time.perf_counter() - start
            winners[name] = next(one["settings"] for one in result["candidates"] if one["name"] == result["winner"])
        behind = 0
        if winners["tuned"] != winners["exhaustive"]:
            (folder / "study.json").write_text(json.dumps(study | {"measure": {}, "candidates": winners}))
            behind = 100 * (1 / call(folder, "run", "study.json")["candidates"][1]["speedup"] - 1)
        yield f"tune's winner behind the exhaustive search's ({model}), %", behind, 2
        yield (
            f"tune's time ({seconds['tuned']:.0f} and {seconds['exhaustive']:.0f} s), ratio",
            seconds["tuned"] / seconds["exhaustive"],
            0.333,
        )


verdict.only_by_name = tune.only_by_name = True
BENCHMARKS = [verdict, tune]
