"""transformers models, from folders made here."""

import json
import os
import pty

import pytest
import torch
import transformers

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading.hub_files import Repository
from tunebench_runner.loading.hub_model import load_hub_model
from tunebench_runner.protocol.failures import KnownError

TEXT = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
GPT2 = transformers.GPT2Config(**TEXT, n_positions=32, bos_token_id=0, eos_token_id=0)


def save(folder, kind=transformers.GPT2LMHeadModel, config=GPT2):
    torch.manual_seed(0)
    model = kind(config)
    model.save_pretrained(folder)
    return model


def change_config(folder, **changes):
    file = folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def give_own_code(folder):
    """Returns the file that the code makes when it runs."""
    proof = folder / "ran"
    (folder / "own.py").write_text(
        f"import transformers\nopen({str(proof)!r}, 'w').close()\n"
        "class Config(transformers.GPT2Config):\n    model_type = 'own'\n"
        "class Model(transformers.GPT2LMHeadModel):\n    config_class = Config\n"
    )
    change_config(folder, model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"})
    return proof


def refusal(folder, **workload):
    with pytest.raises(KnownError) as caught:
        load_hub_model(Repository(str(folder)), WorkloadSpec(**workload), trusted=False, weights=True)
    return caught.value.kind


def test_what_cannot_be_loaded_is_refused_by_kind(tmp_path):
    save(tmp_path)
    assert refusal(tmp_path, sequence_length=33) == "bad_workload"
    assert refusal(tmp_path, layers=2) == "bad_workload"
    assert refusal(tmp_path, model_task="speech_ctc") == "unknown_task"
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-1])
    assert refusal(tmp_path) == "bad_weights"
    weights.unlink()
    assert refusal(tmp_path) == "no_weights"
    change_config(tmp_path, architectures=None)
    assert refusal(tmp_path) == "unknown_task"
    change_config(tmp_path, n_layer="many")
    assert refusal(tmp_path) == "bad_config"
    change_config(tmp_path, model_type="nonesuch")
    assert refusal(tmp_path) == "unknown_model_type"
    change_config(tmp_path, _attn_implementation_internal="someone/kernel")
    assert refusal(tmp_path) == "untrusted"


def test_a_pickle_loads_only_when_trusted(tmp_path):
    model = save(tmp_path)
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    assert refusal(tmp_path) == "untrusted"
    loaded = load_hub_model(Repository(str(tmp_path)), WorkloadSpec(), trusted=True, weights=True)
    assert torch.equal(loaded.module.lm_head.weight, model.lm_head.weight)


def test_a_models_own_code_runs_only_after_the_flag_or_a_yes(cli):
    model = save(cli.folder / "model")
    proof = give_own_code(cli.folder / "model")
    cli.environment["HF_MODULES_CACHE"] = str(cli.folder / "modules")
    status, answer = cli.json("inspect", "model")
    assert (status, answer["error"]["code"], proof.exists()) == (1, "untrusted_code", False)

    status, answer = cli.json("inspect", "model", "--trust-remote-code")
    assert (status, answer["parameter_count"], proof.exists()) == (0, model.num_parameters(), True)

    proof.unlink()
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    with cli.start("inspect", "model", stdin=terminal, stderr=terminal) as process:
        process.communicate()
    assert (process.returncode, proof.exists()) == (0, True)
    assert b"[y/N]" in os.read(keyboard, 10_000)


def test_a_model_with_dropout_trains_under_each_attention(cli):
    save(cli.folder / "model")
    candidates = {"sdpa": {}, "eager": {"attention": {"implementation": "eager"}}}
    candidates["unused"] = {"attention": {"implementation": "eager", "backends": ["math"]}}
    status, _, found = cli.compare("model", candidates, "training")
    assert (status, found["eager"]["status"], found["eager"]["findings"]) == (0, "ok", [])
    assert found["eager"]["output_error"] < 1e-4
    assert [finding["code"] for finding in found["unused"]["findings"]] == ["setting_not_applied"]


def test_an_unknown_id_says_what_to_check(cli):
    status, answer = cli.json("inspect", "nobody/nothing")
    assert (status, answer["error"]["code"]) == (1, "model_not_found")
    assert "Check its name" in answer["error"]["fix"]


def test_a_config_alone_is_measured_with_random_weights_and_fewer_layers_and_says_so(cli):
    config = transformers.Qwen2Config(
        **TEXT | {"num_hidden_layers": 6},
        num_key_value_heads=1,
        intermediate_size=32,
        architectures=["Qwen2ForCausalLM"],
    )
    config.save_pretrained(cli.folder / "model")
    candidates = {"sdpa": {}, "eager": {"attention": {"implementation": "eager"}}}
    options = ("--random-weights", "--layers", 2, "--sequence-length", 8)
    status, result, found = cli.compare("model", candidates, options=options)
    assert (status, found["eager"]["status"]) == (0, "ok")  # so each process drew the same weights
    assert (result["workload"]["random_weights"], result["workload"]["layers"]) == (True, 2)
    notes = {finding["code"]: finding["message"] for finding in found["sdpa"]["findings"]}
    assert notes == {
        "random_weights": "The weights are random.",
        "fewer_layers": "The model has only 2 of its 6 layers.",
    }
    for form in ("html", "markdown"):
        assert "random weights, cut to 2 layers" in cli("report", "result", "--format", form).stdout


def test_safetensors_are_read_without_python_and_a_cut_one_is_refused(cli):
    model = transformers.GPT2LMHeadModel(GPT2)
    model.save_pretrained(cli.folder / "model", max_shard_size="5KB")
    cli.environment["TUNEBENCH_PYTHON"] = "/absent/python"
    status, answer = cli.json("inspect", "model/model.safetensors.index.json")
    assert (status, answer["parameter_count"]) == (0, model.num_parameters())
    assert cli.json("run", "model/model.safetensors.index.json")[1]["error"]["code"] == "only_weights"

    shard = max((cli.folder / "model").glob("*.safetensors"))
    shard.write_bytes(shard.read_bytes()[:-4])
    for command in (("inspect", shard), ("inspect", "model"), ("run", "model")):
        status, answer = cli.json(*command)
        assert (status, answer["error"]["code"]) == (1, "bad_weights")
        assert f"{shard.name} is cut short" in answer["error"]["message"]
