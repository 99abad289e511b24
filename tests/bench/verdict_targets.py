"""Whether the verdict and the search can be trusted, on real processes. Each takes from 15 minutes to an hour."""

import itertools
import json
import os
import subprocess
import sys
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


PRETRAINED = ("microsoft/resnet-50", "openai-community/gpt2", "google-bert/bert-base-uncased", "openai/whisper-tiny")


def planted(folder):
    """Every kind of fault beside bfloat16 autocast, in training and in inference, with the forms of output in turn."""
    sys.path.insert(0, str(Path(__file__).parent.parent))
    from support import planted_faults

    bf16 = {"precision": {"autocast": "bfloat16"}}
    sound = {
        "bf16": bf16,
        "channels-last": {"memory_format": "channels_last"},
        "math": {"attention": {"backends": ["math"]}},
    }
    sound |= {"checkpointed": bf16 | {"training": {"activation_checkpointing": True}}}
    cases = [(name, "training") for name in ("resnet", "bert", "llama", *PRETRAINED)]
    cases += [(name, "inference") for name in ("resnet", "bert", "llama") * 2]
    faults, sounds = [], []
    for (name, task), form in zip(cases, itertools.cycle(planted_faults.FORMS)):
        faulty = planted_faults.candidates(bf16, training=task == "training")
        if name in PRETRAINED:  # which are slow, and so share the kinds out
            faulty = dict(list(faulty.items())[PRETRAINED.index(name) :: len(PRETRAINED)])
        own = sound if task == "training" and name not in PRETRAINED else {"bf16": bf16}
        study = {"model": planted_faults.__file__, "workload": {"task": task}, "measure": {"budget_s": 0.1}}
        (folder / "study.json").write_text(json.dumps(study | {"candidates": {"eager": {}} | own | faulty}))
        for row in call(folder, "run", "study.json", PLANTED_ARCHITECTURE=name, PLANTED_FORM=form)["candidates"][1:]:
            passed = row["status"] == "ok" and not any("unchecked" in one["code"] for one in row["findings"])
            misjudged = row["status"] != "wrong" if row["name"] in faulty else not passed
            (faults if row["name"] in faulty else sounds).append(misjudged)
            if misjudged or row["name"] == "bf16":
                facts = [
                    row["status"],
                    row["output_error"],
                    row["gradient_error"],
                    *(one["message"] for one in row["findings"]),
                ]
                print(name, task, form, row["name"], *facts, file=sys.stderr, flush=True)
    yield f"planted faults that passed the check, of {len(faults)}", sum(faults), 0
    yield f"sound candidates that did not, of {len(sounds)}", sum(sounds), 0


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


verdict.only_by_name = planted.only_by_name = tune.only_by_name = True
BENCHMARKS = [verdict, planted, tune]
