"""Whole runs of a LoRA job's workload."""

import pytest
import transformers

from support.findings import FROM_NOISE

pytest.importorskip("peft")

JOB = {"task": "training", "random_weights": True, "threads": 1, "batch_size": 2, "sequence_length": 32}
JOB |= {"adapter": {"rank": 4, "dropout": 0.1}, "accumulation": 2, "max_grad_norm": 1, "padding": "longest"}
JOB |= {"pad_to_multiple_of": 16, "min_sequence_length": 2}


@pytest.fixture
def model(cli):
    sizes = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
    transformers.LlamaConfig(**sizes, vocab_size=50, architectures=["LlamaForCausalLM"]).save_pretrained(
        cli.folder / "m"
    )
    return "m"


def run(cli, model, candidates, **workload):
    study = {"model": model, "workload": JOB | workload, "measure": {"budget_s": 0.1}, "candidates": candidates}
    _, result = cli.json("run", cli.write("study.json", study), "--out", "result")
    for one in result["candidates"]:
        one["codes"] = {finding["code"] for finding in one["findings"]} - {*FROM_NOISE, "random_weights"}
    return result, {one["name"]: one for one in result["candidates"]}


def test_inspect_counts_what_the_flags_train(cli, model):
    flags = ["--task", "training", "--adapter", "{rank: 4, targets: [q_proj]}", "--frozen", "layers.0"]
    assert "LoRA rank 4 · 512 trainable" in cli("inspect", model, *flags).stdout
    status, refused = cli.json("inspect", model, "--task", "training", "--frozen", "layers.7")
    assert status != 0
    assert "layers.7 matches nothing" in str(refused)


def test_settings_reach_a_model_through_its_adapter(cli, model):
    candidates = {
        "job": {},
        "half": {
            "precision": {"weights": "bfloat16"},
            "training": {"optimizer": "fused", "activation_checkpointing": True},
        },
        "layers": {
            "compile": {"enabled": True, "scope": "layer", "backend": "aot_eager"},
            "attention": {"implementation": "eager"},
        },
    }
    result, found = run(cli, model, candidates, chunked_loss=True)
    for one in found.values():
        assert one["status"] == "ok", one["findings"]
        assert all(finding["weight"] == "note" for finding in one["findings"] if finding["code"] in one["codes"])
    job, inputs = found["job"], result["inputs"]
    assert (inputs["adapter"]["targets"], inputs["trainable_parameter_count"]) == (["q_proj", "v_proj"], 2048)
    assert inputs["tokens_in_batch"] < 2 * 32
    assert job["tokens_per_s"] / job["throughput"] == pytest.approx(inputs["tokens_in_batch"] / 2)
    assert "LoRA rank 4" in cli("report", "result").stdout


def test_an_exported_model_is_checked_without_its_padding(cli, model):
    plain = {"task": "inference", "accumulation": 1, "max_grad_norm": None, "padding": "max_length"}
    _, found = run(cli, model, {"job": {}, "traced": {"runtime": "torchscript"}}, **plain)
    if "no_native_runner" in found["traced"]["codes"]:
        pytest.skip("needs the native runner")
    assert found["traced"]["status"] == "ok", found["traced"]["findings"]


def test_ranks_accumulate_and_clip_an_adapters_gradients(cli, model):
    meshes = {"dp": [2, 1, 1, 1, 1], "fsdp": [1, 2, 1, 1, 1], "tp": [1, 1, 1, 2, 1]}
    candidates = {name: {"sharding": {"axis_dims": dims}} for name, dims in meshes.items()}
    _, found = run(cli, model, candidates, ranks=2)
    assert [one["status"] for one in found.values()] == ["ok", "ok", "unavailable"], found
