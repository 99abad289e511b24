"""The baseline of an imported LoRA job, against that job under the Trainer and under TRL. The first run needs PyPI."""

import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build" / "bin" / "tunebench"
TRL = "1.20.0"
SHORTEST = 16
MODEL = """
import transformers
sizes = {"hidden_size": 256, "intermediate_size": 704, "num_hidden_layers": 4, "num_attention_heads": 4}
transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=4096, **sizes)).save_pretrained("model")
"""
JOB = {
    "output_dir": "out",
    "use_cpu": True,
    "num_train_epochs": 2,
    "save_strategy": "no",
    "per_device_train_batch_size": 4,
    "gradient_accumulation_steps": 2,
    "max_length": 128,
    "use_peft": True,
    "lora_r": 16,
    "lora_dropout": 0.05,
    "lora_target_modules": ["q_proj", "v_proj", "up_proj", "down_proj"],
}
if "bf16" not in Path("/proc/cpuinfo").read_text():  # emulated, TRL's default would make this take over an hour
    JOB["bf16"] = False


def lora_jobs(folder):
    """On one thread, in turns, and both in TRL's environment. TURNS and JOBS choose how many and which."""
    sys.path.append(str(ROOT / "tests"))
    from frameworks.conftest import python_with

    python = python_with("trl", TRL)
    environment = os.environ | {"TUNEBENCH_PYTHON": str(python), "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}

    environment |= {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 62)}  # as our runner sets them

    def output(*command):
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-4000:]
        return done.stdout

    def theirs(kind, wanted):
        script = Path(__file__).with_name("lora_job.py")
        return json.loads(output(python, script, kind, "job.yaml", str(SHORTEST), wanted).split()[-1])

    def ours(out):
        return json.loads(output(PROGRAM, "run", "study.json", "--out", out, "--json"))["candidates"][0]

    output(python, "-c", MODEL)
    for kind in os.environ.get("JOBS", "trainer trl").split():
        (folder / "job.yaml").write_text(yaml.safe_dump(JOB | {"model_name_or_path": str(folder / "model")}))
        study = yaml.safe_load(
            output(PROGRAM, "import", "job.yaml", "--target", kind.replace("trainer", "transformers"))
        )
        study["workload"] |= {"min_sequence_length": SHORTEST, "threads": 1}
        study["measure"]["budget_s"] = 1
        study["candidates"] = {study["baseline"]: study["candidates"][study["baseline"]]}
        (folder / "study.json").write_text(json.dumps(study))

        turns = [(ours(f"{kind}-{turn}"), theirs(kind, "time")) for turn in range(int(os.environ.get("TURNS", "3")))]
        pairs = ", ".join(f"{one['mean_ms']:.0f} and {job:.0f}" for one, job in turns)
        ratio = statistics.median(one["mean_ms"] / job for one, job in turns)
        dtype = turns[0][0]["settings"].get("precision", {}).get("autocast") or "float32"
        yield f"our step against the {kind} job's in {dtype} ({pairs} ms), %", abs(ratio - 1) * 100, 10
        peak, job = turns[0][0]["peak_memory_bytes"] / 2**20, theirs(kind, "memory") / 2**20
        yield (
            f"our peak memory against the {kind} job's ({peak:.1f} and {job:.1f} MiB), %",
            abs(peak / job - 1) * 100,
            10,
        )


lora_jobs.only_by_name = True
BENCHMARKS = [lora_jobs]
