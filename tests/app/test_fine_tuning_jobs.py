"""Fine-tuning jobs from their files to a verdict, and back into the file."""

import pytest
import torch
import transformers

JOBS = {
    "trl": "model_name_or_path: model\ndataset_name: notes\nuse_peft: true\n",
    "axolotl": "base_model: model\nadapter: lora\nlora_r: 4\nlora_alpha: 8\nlora_target_linear: true\nsequence_len: 64",
    "llamafactory": "model_name_or_path: model\ntemplate: default\ndo_train: true\nbf16: true\ncutoff_len: 16\n",
}


@pytest.fixture(autouse=True)
def _model(cli):
    torch.manual_seed(0)
    sizes = {"vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=2, max_position_embeddings=64)
    transformers.LlamaForCausalLM(config).save_pretrained(cli.folder / "model")


def run_without_compiling(cli, text, *options):
    study = cli.json("import", cli.write("job.yaml", text))[1]["study"]
    job = study["candidates"]["job"]
    other = job | {"training": job["training"] | {"activation_checkpointing": "base_model" in text}}
    study["candidates"] = {"job": job, "other": other}
    study["measure"]["budget_s"] = 0.1
    return cli.json("run", cli.write("study.json", study), "--out", "result", *options)


@pytest.mark.parametrize("target", JOBS)
def test_a_default_lora_job_gets_a_winner_that_goes_back_into_its_file(cli, target):
    status, result = run_without_compiling(cli, JOBS[target])
    assert (status, result["measure"]["target"]) == (0, target)
    assert [one["status"] for one in result["candidates"]] == ["ok", "ok"]
    assert result["winner"] in ("job", "other")
    assert "workload.min_sequence_length" in [one["key"] for one in result["unmodelled"]]
    status, answer = cli.json("export", "result", "--candidate", "other", "--into", "job.yaml")
    assert (status, answer["settings"]) == (0, result["candidates"][1]["settings"])


def test_a_length_that_only_truncates_may_exceed_the_models(cli):
    status, result = run_without_compiling(cli, JOBS["trl"])
    assert (status, result["inputs"]["sequence_length"]) == (0, 64)
    assert "shorter_rows" in [one["code"] for one in result["candidates"][0]["findings"]]


def test_a_script_that_only_names_its_job_file_is_read_with_its_overrides(cli):
    cli.write("job.yaml", JOBS["llamafactory"])
    study = cli.json("import", cli.write("job.sh", "llamafactory-cli train job.yaml cutoff_len=48\n"))[1]["study"]
    assert (study["workload"]["sequence_length"], study["workload"]["adapter"]["rank"]) == (48, 8)


def test_a_stand_in_gets_no_winner_unless_it_is_accepted(cli):
    status, result = run_without_compiling(cli, JOBS["trl"] + "use_liger_kernel: true\n")
    assert (status, result["winner"], result["unmodelled"][0]["key"]) == (0, None, "use_liger_kernel")
    report = cli("report", "result", "--format", "markdown").stdout.replace("\\", "")
    assert "No winner" in report
    assert "tunebench tune -- trl sft --config" in report
    assert "| use_liger_kernel | yes |" in report

    assert cli.json("export", "result", "--into", "job.yaml")[1]["error"]["code"] == "stand_in"
    status, answer = cli.json("export", "result", "--into", "job.yaml", "--accept-stand-in")
    assert (status, "stand-in" in answer["note"]) == (0, True)
    assert cli.json("run", "study.json", "--out", "again", "--accept-stand-in")[1]["winner"] is not None


def test_a_full_fine_tunes_winner_is_not_written_into_a_lora_job(cli):
    assert cli.compare("model", {"eager": {}}, "training")[0] == 0
    status, answer = cli.json("export", "result", "--into", cli.write("job.yaml", JOBS["trl"]))
    assert (status, answer["error"]["code"]) == (1, "other_job")


def test_the_accelerate_file_that_a_script_names_is_read_and_a_missing_one_is_listed(cli):
    script = cli.write("job.sh", "accelerate launch --config_file launch.yaml train.py --output_dir out\n")
    assert cli.json("validate", script)[1]["unmodelled"][0]["key"] == "config_file"
    cli.write("launch.yaml", "distributed_type: 'NO'\nmixed_precision: bf16\n")
    assert cli.json("validate", script)[1]["settings"]["precision"] == {"autocast": "bfloat16"}
    cli.write("other.yaml", "distributed_type: 'NO'\nmixed_precision: fp16\n")
    answer = cli.json("validate", script, "--accelerate", "other.yaml")[1]
    assert answer["settings"]["precision"]["autocast"] == "float16"
    assert cli("validate", script, "--accelerate", script).returncode == 1
