"""Real steps of a tiny LoRA job, before and after an export."""

import pytest

from frameworks.job_files import baseline, differences

STEPS = """\
model_name_or_path: tiny
output_dir: out
max_steps: 3
per_device_train_batch_size: 2
save_strategy: "no"
report_to: none
use_cpu: true
lora_r: 4
lora_target_modules: [q_proj, down_proj]
"""
JOBS = {
    "trl": STEPS + "dataset_name: rows\nuse_peft: true\nlora_modules_to_save: [embed_tokens]\n",
    "transformers": STEPS + "torch_dtype: float32\nblock_size: 8\nbf16: true\ngradient_checkpointing: true\n",
}
BEFORE = {
    "steps": 3,
    "forwards_per_step": 2,
    "computes_in": ["bfloat16"],
    "compiled_with": [],
    "has_graphs": False,
    "fused": True,
}
AFTER = BEFORE | {"forwards_per_step": 1, "computes_in": ["float32"], "has_graphs": True, "fused": False}
SETTINGS = {
    "compile": {"enabled": True, "backend": "eager"},
    "precision": {"autocast": None},
    "training": {"optimizer": "foreach", "activation_checkpointing": False},
}
LAUNCHER = "distributed_type: 'NO'\nuse_cpu: true\nmixed_precision: bf16\n"


def train(cli, probe, target, jobs):
    """Runs the jobs, holds the study of each against it, and gives what was seen in their steps."""
    studies = []
    for job in jobs:
        beside = ["--accelerate", job["accelerate"]] if "accelerate" in job else []
        study, adapter = baseline(cli, job["file"], "--target", target, *beside)
        studies.append(study)
        job |= {"train": True, "adapter": adapter}
    answers = probe("trl", "1.20.0", jobs, script="trl" if target == "trl" else "trainer", HF_DATASETS_OFFLINE="1")
    for study, answer in zip(studies, answers, strict=True):
        assert answer["ok"], answer["error"]
        assert differences(study | {"trainable": answer["described"]}, answer["resolved"]) == {}
    return [answer["seen"] for answer in answers]


def export(cli, settings, file, *options):
    done = cli("export", cli.write("settings.json", settings), "--into", file, *options)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("target", JOBS)
def test_an_export_changes_the_running_job(cli, probe, target):
    for file in ("before.yaml", "after.yaml"):
        cli.write(file, JOBS[target])
    export(cli, SETTINGS, "after.yaml")
    before, after = train(cli, probe, target, [{"file": "before.yaml"}, {"file": "after.yaml"}])
    assert before == BEFORE
    assert after == AFTER | {"compiled_with": [["eager", False]]}


def test_fullgraph_reaches_trl_through_env(cli, probe):
    cli.write("job.yaml", JOBS["trl"])
    export(cli, SETTINGS | {"compile": SETTINGS["compile"] | {"fullgraph": True, "scope": "layer"}}, "job.yaml")
    assert train(cli, probe, "trl", [{"file": "job.yaml"}]) == [AFTER | {"compiled_with": [["eager", True]]}]


def test_one_graph_for_the_whole_model_is_exported_only_if_trl_trains_with_it(cli, probe):
    settings = cli.write("settings.json", {"compile": SETTINGS["compile"] | {"fullgraph": True}})
    plain = JOBS["trl"] + "bf16: false\nactivation_checkpointing: false\n"
    cli.write("by-hand.yaml", plain + "torch_compile_backend: eager\nenv: {ACCELERATE_DYNAMO_USE_FULLGRAPH: true}\n")
    (theirs,) = probe("trl", "1.20.0", [{"file": "by-hand.yaml", "train": True}], HF_DATASETS_OFFLINE="1")
    assert theirs["ok"] or "Unsupported" in theirs["error"]  # Dynamo's error for a graph break
    exported = cli("export", settings, "--into", cli.write("job.yaml", plain)).returncode == 0
    assert exported == theirs["ok"], theirs.get("error")


def test_an_accelerate_file_casts_and_compiles_the_job_beside_it(cli, probe):
    cli.write("job.yaml", STEPS + "torch_dtype: float32\nblock_size: 8\ntorch_compile: false\n")
    for file in ("before.yaml", "after.yaml"):
        cli.write(file, LAUNCHER)
    export(cli, {"compile": SETTINGS["compile"] | {"fullgraph": True}, "precision": {"autocast": None}}, "after.yaml")
    jobs = [{"file": "job.yaml", "accelerate": file} for file in ("before.yaml", "after.yaml")]
    before, after = train(cli, probe, "transformers", jobs)
    assert before == BEFORE | {"forwards_per_step": 1}
    assert after == AFTER | {"compiled_with": [["eager", True]], "fused": True}
