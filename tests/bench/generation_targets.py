"""The times of a token against a plain loop over generate(). The first run downloads the two models."""

import json
import os
import subprocess
import sys
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "tunebench"
WORKLOAD = {
    "task": "generation",
    "batch_size": 1,
    "sequence_length": 16,
    "new_tokens": 8,
    "device": "cpu",
    "threads": 1,
}
# SmolLM2's own bfloat16 is emulated on many CPUs.
FLOAT32 = {"precision": {"weights": "float32"}}
COMPILED = {"generation": {"cache": "static"}, "compile": {"enabled": True}}
MODELS = {
    "HuggingFaceTB/SmolLM2-135M": {"float32": FLOAT32, "compiled": FLOAT32 | COMPILED},
    "google-t5/t5-small": {"compiled": COMPILED},
}


def generation(folder):
    """`run` chooses a winner. It and the baseline then take turns with plain loops, the winner's from its export."""

    def output(*command):
        return subprocess.run(command, cwd=folder, capture_output=True, check=True, text=True).stdout

    for model, candidates in MODELS.items():
        if os.environ.get("MODEL", "") not in model:
            continue
        study = {"model": model, "workload": WORKLOAD, "measure": {"budget_s": 5}}
        (folder / "study.json").write_text(json.dumps(study | {"candidates": {"eager": {}} | candidates}))
        out = model.rpartition("/")[2]
        result = json.loads(output(PROGRAM, "run", "study.json", "--out", out, "--json"))
        # If nothing is faster here, the compiled candidate stands in, so that an export is still held to its times.
        chosen = result["winner"] if result["winner"] != "eager" else "compiled"
        output(PROGRAM, "export", out, "--candidate", chosen, "-o", f"{out}.json", "--yes")
        for name, settings in (("eager", ""), (chosen, f"{out}.json")):
            script = Path(__file__).with_name("generation_agreement.py")
            figures = json.loads(output(sys.executable, script, model, json.dumps(WORKLOAD), settings))
            for series, (ours, theirs, ratio) in figures.items():
                role = "winner" if name == result["winner"] else "baseline" if name == "eager" else "candidate"
                label = f"{series}_ms against a plain loop ({out}, {role} {name}, {ours:.1f} and {theirs:.1f} ms), %"
                yield label, abs(ratio - 1) * 100, 5


generation.only_by_name = True
BENCHMARKS = [generation]
