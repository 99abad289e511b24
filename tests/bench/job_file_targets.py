"""Validating long files, of ours and of a framework's."""

import json
import resource
import subprocess
import time
from pathlib import Path

import yaml

BUILD = Path(__file__).resolve().parents[2] / "build"
LINES = 10_000


def recipe():
    head = (
        "recipe: TrainFinetuneRecipeForNextTokenPrediction\ndistributed:\n  strategy: ddp\ncompile:\n  enabled: true\n"
    )
    entry = '  # Source {0}\n  set_{0}:\n    _target_: data.Set\n    path: "/data/{0}"\n    weight: 0.5\n'
    return head + "datasets:\n" + "".join(map(entry.format, range(LINES // 5)))


def model_args():
    return "MODEL_ARGS:\n  --cuda-graph-impl: local\n" + "".join(map("  --flag-{0}: {0}\n".format, range(LINES)))


def study():
    settings = {
        "compile": {"enabled": True, "fullgraph": True, "dynamic": False, "recompile_limit": 16, "scope": "layer"},
        "attention": {"backends": ["flash", "efficient", "math"], "implementation": "sdpa"},
        "precision": {"autocast": "bfloat16", "weights": "float32", "grad_scaler": False},
    }
    settings["compile"]["options"] = {"max_autotune": True, "shape_padding": False}
    candidates = {f"candidate-{index}": json.loads(json.dumps(settings)) for index in range(500)}
    return yaml.safe_dump({"model": "org/model", "candidates": candidates})


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def best_ms(action, repeats):
    """In CPU time, which for one thread is the wall time of an idle machine."""

    def once():
        start = cpu_seconds()
        action()
        return cpu_seconds() - start

    return min(once() for _ in range(repeats)) * 1000


def long_files(folder):
    """`validate` on each, less what it takes on one line, beside PyYAML's C loader merely parsing the same text."""

    def validate(text):
        (folder / "job.yaml").write_text(text)
        command = [BUILD / "bin" / "tunebench", "validate", folder / "job.yaml", "--strict"]
        return best_ms(lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True), 50)

    start = validate("version: 1\n")
    for make in (recipe, model_args, study):
        text = make()
        assert text.count("\n") >= LINES
        ours = validate(text) - start
        share = ours / best_ms(lambda text=text: yaml.load(text, yaml.CSafeLoader), 5)
        yield (
            f"validating 10,000 lines ({make.__name__}; {share:.2f} of PyYAML's time; start: {start:.1f}), ms",
            ours,
            20,
        )


BENCHMARKS = [long_files]
