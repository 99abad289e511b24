"""Planning Llama 70B on 1,024 devices."""

import json
import runpy
import statistics
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def sharding(folder):
    """The whole command, on the model's shapes: reading them, applying the rules, ranking, and printing every mesh."""
    llama = runpy.run_path(ROOT / "tests" / "support" / "llama_shapes.py")
    (folder / "params.json").write_text(json.dumps(llama["llama_shapes"](llama["LLAMA_70B"])))
    command = [ROOT / "build" / "bin" / "tunebench", "shard", "--params", folder / "params.json", "--json"]
    command += ["--devices", "1024", "--dtype", "bf16", "--memory", "100TiB", "--top", "2000", "--framework", "easydel"]
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        output = subprocess.run(command, capture_output=True, check=True).stdout
        seconds.append(time.perf_counter() - start)
    plan = json.loads(output)
    assert (plan["parameter_count"], len(plan["meshes"])) == (70_553_706_496, 1001)
    yield "ranking all 1,001 meshes of 1,024 devices for Llama 70B, s", statistics.median(seconds), 1


BENCHMARKS = [sharding]
