"""What is promised for a script, against that script run alone and under `launch`."""

import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build" / "bin" / "tunebench"
COMPILED = {"compile": {"enabled": True}}
FUSED = {"training": {"optimizer": "fused"}}
# For each script: what ends its step, the steps to time, and a candidate.
SCRIPTS = {
    "plain_loop": ("SGD", 160, {"memory_format": "channels_last"}),
    "slow_loader": ("Adam", 40, {"data": {"workers": 4}}),
    "own_settings": ("AdamW", 40, {"precision": {"autocast": None}} | FUSED),
    "two_models": ("Adam", 300, FUSED),
    "with_trainer": ("AdamW", 160, COMPILED),
    "batch_inference": ("TransformerEncoder", 160, {"precision": {"autocast": "bfloat16"}}),
}
RUNS = 3
# As tunebench pins them. Without these, the script alone varies from run to run by more than the targets allow.
STEADY_MALLOC = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 62)}
# Runs a script with a clock on one class, and ends it once enough steps are timed.
STOPWATCH = """
import os, runpy, sys, time, torch
name, count, times = sys.argv[1], int(sys.argv[2]), []
package, method = (torch.optim, "step") if hasattr(torch.optim, name) else (torch.nn, "forward")
owner = getattr(package, name)
original = getattr(owner, method)
def timed(*args, **kwargs):
    times.append(time.perf_counter())
    if len(times) > 32 + count:
        print("\\nstep_ms", (times[-1] - times[32]) * 1000 / count, flush=True)
        sys.exit()
    return original(*args, **kwargs)
setattr(owner, method, timed)
del sys.argv[:3]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def step_ms(folder, name, *launcher):
    marker, steps, _ = SCRIPTS[name]
    command = [*launcher, sys.executable, "-c", STOPWATCH, marker, str(steps), f"{name}.py"]
    environment = os.environ | ({} if launcher else STEADY_MALLOC)
    output = subprocess.run(command, cwd=folder, env=environment, capture_output=True, check=True, text=True).stdout
    return float(output.rpartition("step_ms")[2].split()[0])


def scripts(folder):
    shutil.copytree(ROOT / "tests" / "data" / "scripts", folder, dirs_exist_ok=True)
    for name in os.environ.get("SCRIPTS", " ".join(SCRIPTS)).split():
        candidates = {"script": {}, "other": SCRIPTS[name][2]}
        study = {"command": [sys.executable, f"{name}.py"], "measure": {"budget_s": 10}, "candidates": candidates}
        (folder / "study.json").write_text(json.dumps(study))
        command = [PROGRAM, "run", "study.json", "--out", name, "--json"]
        result = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
        launcher = [PROGRAM, "launch", name, "--candidate", "other", "--"]
        pairs = [(step_ms(folder, name), step_ms(folder, name, *launcher)) for _ in range(RUNS)]
        alone, real = statistics.median(one for one, _ in pairs), statistics.median(one / other for one, other in pairs)
        ours, promised = result["script"]["step_ms"], result["candidates"][1]["speedup"]
        yield (
            f"{name}: the step against the script alone ({ours:.1f} and {alone:.1f} ms), %",
            abs(ours / alone - 1) * 100,
            5,
        )
        yield (
            f"{name}: the speed-up against launch ({promised:.2f} and {real:.2f}), %",
            abs(promised / real - 1) * 100,
            10,
        )


OVERHEAD = """
import time, torch
model = torch.nn.Sequential(torch.nn.Linear(1, 1))
optimizer, values, best = torch.optim.SGD(model.parameters(), 0), torch.ones(1), 1
for _ in range(50):
    start = time.perf_counter()
    for _ in range(200):
        with torch.autocast("cpu", enabled=False):
            model(values)
        optimizer.step()
    best = min(best, (time.perf_counter() - start) / 200)
print(best * 1000)
"""


def launch(folder):
    """The hooks' cost is the same for any model, so it is timed on an empty step, and held against a short real one."""
    shutil.copytree(ROOT / "tests" / "data" / "scripts", folder, dirs_exist_ok=True)
    (folder / "settings.yaml").write_text("compile: {enabled: false}")
    command = [sys.executable, "-c", OVERHEAD]
    plain, hooked = (
        float(subprocess.check_output([*launcher, *command], cwd=folder, stderr=subprocess.DEVNULL))
        for launcher in ([], [PROGRAM, "launch", "settings.yaml", "--"])
    )
    cost, step = 4 * (hooked - plain), step_ms(folder, "two_models")  # which has four calls and two updates
    yield f"the hooks' share of a step ({cost * 1000:.0f} µs of {step:.1f} ms), %", cost / step * 100, 1


def loader(folder):
    shutil.copy(ROOT / "tests" / "data" / "scripts" / "slow_loader.py", folder)
    command = [PROGRAM, "tune", "--budget", "3m", "--json", "--", sys.executable, "slow_loader.py"]
    result = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
    winner = next(one for one in result["candidates"] if one["name"] == result["winner"])
    yield f"the step that tune finds ({winner['name']}), against the script's", 1 / winner["speedup"], round(1 / 1.5, 3)


scripts.only_by_name = loader.only_by_name = True
BENCHMARKS = (scripts, launch, loader)
