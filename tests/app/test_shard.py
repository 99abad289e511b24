"""`tunebench shard` for EasyDeL, on lists of shapes and on real models."""

import itertools
import json
import math
import re
import runpy
from pathlib import Path

import pytest
import yaml

from support.llama_shapes import LLAMA_70B, llama_shapes

VECTORS = Path(__file__).resolve().parents[1] / "data" / "vectors" / "easydel_partition.jsonl"
SMALL = LLAMA_70B | {"hidden_size": 64, "intermediate_size": 224, "num_hidden_layers": 4, "vocab_size": 250}
SMALL |= {"num_attention_heads": 4, "num_key_value_heads": 2, "dtype": "float32", "max_position_embeddings": 64}
PATH = "model/layers/3/self_attn/q_proj/kernel"


def plan(cli, params, *options, devices=8, **sharding):
    cli.write("params.json", params)
    cli.write("settings.json", {"sharding": sharding})
    files = ["--params", "params.json", "--settings", "settings.json"]
    return cli.json("shard", *files, "--framework", "easydel", "--devices", devices, *options)


def codes(answer):
    return [found["code"] for found in answer["diagnostics"]]


def write_model(cli, config):
    (cli.folder / "model").mkdir()
    cli.write("model/config.json", config)


def test_parameters_are_split_as_easydel_splits_them(cli):
    for case in map(json.loads, VECTORS.read_text().splitlines()):
        given = case["input"]
        dims, names = given["mesh"]["sharding_axis_dims"], given["mesh"]["sharding_axis_names"]
        sharding = {"axis_dims": dims, "axis_names": names, "rules": given["partition_rules"]}
        status, answer = plan(cli, {given["path"]: given["shape"]}, devices=math.prod(dims), **sharding)
        assert (status == 0, answer["ok"]) == (case["ok"], case["ok"]), case["id"]
        if case["ok"]:
            assert case["normalized"].items() <= answer["parameters"][0].items(), case["id"]
        else:
            assert codes(answer)[0] == case["reason"], case["id"]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_patterns_mean_what_they_mean_in_python(cli):
    respelled = r"q_pr{,1}oj x{,} kernel\Z [[:alpha:]]_proj []q]_proj [^]x]_proj \u0071_"
    alike = r"(?P<n>r)oj.*(?P=n) (?i)Q_PROJ (?<=q_)proj (?<!q_)proj \d{2} a{ \/3\/ q{2,1}"
    foreign = r"\p{L} (?<n>q) \Qq\E (*F) (?R) \h (?|q)"
    for pattern in f"{respelled} {alike} {foreign}".split():
        try:
            expected = 0 if re.search(pattern, PATH) else 1
        except re.error:
            expected = "bad_regex"
        status, answer = plan(cli, {PATH: [8]}, rules=[[pattern, []], [".*", []]])
        assert (codes(answer)[0] if status else answer["parameters"][0]["rule_index"]) == expected, pattern


@pytest.mark.parametrize("pattern", ["(.*)*X", r"^(\w+/?)+!", ".*.*.*.*.*X", ".*.*.*X"])
def test_a_runaway_pattern_is_stopped_and_named(cli, pattern):
    """The last is bearable on one path, and not on a model's."""
    params = {f"model/layers/{index}/self_attn/q_proj/kernel": [8, 8] for index in range(2000)}
    status, answer = plan(cli, params, rules=[[pattern, []], [".*", []]])
    assert (status, codes(answer)) == (1, ["runaway_regex"])
    assert pattern in answer["diagnostics"][0]["message"]
    assert answer["diagnostics"][0]["column"] > 1


def test_what_easydel_passes_over_is_said(cli):
    params = {"layers": {str(index): {"q_proj": {"kernel": [6, 8], "bias": [8]}} for index in range(3)}}
    rules = [["q_proj", ["tp", "fsdp"]], ["kernel", []], [r"q_proj\.weight", []], ["(", []], [".*", []]]
    status, answer = plan(cli, params, axis_dims=[1, 2, 1, 4, 1], rules=rules)
    said = {found["code"]: found["message"] for found in answer["diagnostics"]}
    assert status == 0
    assert set(said) == {"rule_shadowed", "rule_matches_nothing", "bad_regex", "dimension_left_whole", "spec_too_long"}
    assert said["dimension_left_whole"].startswith("layers/0/q_proj/kernel and 2 more: tp (4) does not divide 6")
    assert [one["shard_shape"] for one in answer["parameters"][:2]] == [[6, 4], [2]]
    assert plan(cli, params, "--strict", axis_dims=[1, 2, 1, 4, 1], rules=rules)[0] == 1


def test_checkpoint_names_become_easydels_under_the_default_rules(cli):
    experts = {
        f"layers.0.moe.experts.{index}.{name}.weight": shape
        for index in range(4)
        for name, shape in {"w1": [48, 32], "w2": [32, 48]}.items()
    }
    others = {"h.0.c_attn.weight": [32, 96], "ln.weight": [32], "ln.bias": [32], "embed.weight": [10, 32]}
    answer = plan(cli, experts | others, axis_dims=[1, 2, 2, 2, 1])[1]
    assert {one["path"]: (one["shape"], one["shard_shape"]) for one in answer["parameters"]} == {
        "layers/0/moe/experts/w1/kernel": ([4, 32, 48], [2, 32, 24]),
        "layers/0/moe/experts/w2/kernel": ([4, 48, 32], [2, 24, 32]),
        "h/0/c_attn/kernel": ([96, 32], [48, 16]),
        "ln/scale": ([32], [32]),
        "ln/bias": ([32], [32]),
        "embed/embedding": ([10, 32], [5, 16]),
    }


def test_memory_and_traffic_follow_the_documented_formulas(cli):
    params = {
        f"layers/{n}/{name}/kernel": shape for n in range(3) for name, shape in (("up", [8, 32]), ("down", [32, 8]))
    }
    options = ["--dtype", "bf16", "--batch-size", 16, "--sequence-length", 10, "--hosts", 4]
    answer = plan(cli, params, *options, devices=16, axis_dims=[2, 4, 1, 2, 1])[1]
    used, kept, tokens = 6 * 256 * 2 // 2, 6 * 256 * 2 // 8, 2 * 10
    layer = tokens * 2 * (8 + 16) * 2
    memory = {"weights": kept, "gradients": kept, "optimizer": 2 * kept, "gathered": 2 * used // 3}
    memory |= {"activations": 3 * layer}
    assert answer["memory"] == {f"{k}_bytes": v for k, v in (memory | {"total": sum(memory.values())}).items()}
    sent = {"weights": 2 * used * 3 // 4, "gradients": used * 3 // 4 + kept, "tp": 6 * tokens * 8 * 2, "ep": 0, "sp": 0}
    sent |= {"total": sum(sent.values()), "between_hosts": 3 * used // 4 + kept}
    assert answer["mesh"]["hosts_along_axes"] == [2, 2, 1, 1, 1]
    assert answer["communication"] == {f"{kind}_bytes": size for kind, size in sent.items()}
    work = 6 * tokens * 6 * 128
    assert answer["cost"] == pytest.approx(1 + 1000 * (sent["total"] + 9 * sent["between_hosts"]) / work)

    def memory_with(*more):
        return plan(cli, params, *options, *more, devices=16, axis_dims=[2, 4, 1, 2, 1])[1]["memory"]

    assert memory_with("--checkpointing")["activations_bytes"] == 3 * tokens * 8 * 2 + layer
    assert memory_with("--micro-batches", 2)["activations_bytes"] == 3 * layer // 2
    assert memory_with("--optimizer", "adamw-master")["optimizer_bytes"] == 6 * kept
    assert memory_with("--task", "inference")["total_bytes"] == kept + memory["gathered"] + layer


def test_the_ranking_has_every_mesh_that_fits_in_order(cli):
    shapes = llama_shapes(SMALL)
    options = ["--memory", "22MB", "--top", 1000, "--sequence-length", 600]
    answer = plan(cli, shapes, *options, devices=12)[1]
    every = [list(dims) for dims in itertools.product([1, 2, 3, 4, 6, 12], repeat=5) if math.prod(dims) == 12]
    alone = {tuple(dims): plan(cli, shapes, *options, devices=12, axis_dims=dims)[1] for dims in every}
    assert answer["mesh_count"] == len(every) > answer["fitting_mesh_count"] == len(answer["meshes"]) > 1
    assert {tuple(mesh["axis_dims"]) for mesh in answer["meshes"]} == {dims for dims in alone if alone[dims]["fits"]}
    assert all(mesh["memory"] == alone[tuple(mesh["axis_dims"])]["memory"] for mesh in answer["meshes"])
    order = [(bool(mesh["cautions"]), round(mesh["cost"], 5)) for mesh in answer["meshes"]]
    assert order == sorted(order)
    best = plan(cli, shapes, *options, "--mesh", "best", devices=12)[1]
    assert best["mesh"]["axis_dims"] == answer["meshes"][0]["axis_dims"]
    assert plan(cli, shapes, "--memory", "1KiB", "--mesh", "best")[1]["error"]["code"] == "no_mesh_fits"


def test_splitting_the_sequence_costs_its_keys_and_values(cli):
    answer = plan(cli, llama_shapes(SMALL), "--sequence-length", 16, axis_dims=[1, 2, 1, 1, 4])[1]
    layers, width, tokens, others, passes = 4, 32, 4 * 4, 3, 3
    assert answer["communication"]["sp_bytes"] == layers * 2 * width * 4 * tokens * others * passes
    assert answer["meshes"][0]["axis_dims"][4] == 1


def test_a_faulty_mesh_still_gets_a_ranking(cli):
    status, answer = plan(cli, llama_shapes(SMALL), axis_dims=[1, 3, 1, 2, 1])
    assert (status, codes(answer), answer["parameters"]) == (1, ["device_count_mismatch"], [])
    assert answer["diagnostics"][0]["fix"] == "Use [1, -1, 1, 2, 1]"
    assert len(answer["meshes"]) == 10


def test_hosts_are_checked_only_when_they_are_given(cli):
    mesh = {"axis_dims": [1, 4, 1, 4, 1], "dcn_axis_dims": [2, 1, 1, 1, 1], "devices": 16}
    assert codes(plan(cli, {PATH: [8, 8]}, **mesh)[1]) == ["dcn_ignored"]
    answer = plan(cli, {PATH: [8, 8]}, "--hosts", 2, **mesh)[1]
    assert (codes(answer), answer["mesh"]["axis_dims"]) == (["mesh_reshaped"], [2, 2, 1, 4, 1])


@pytest.mark.parametrize(
    ("params", "options", "sharding", "status", "code"),
    [
        ({}, [], {}, 1, "bad_params"),
        ({"a": [2, -1]}, [], {}, 1, "bad_params"),
        ({"a": "big"}, [], {}, 1, "bad_params"),
        ({"a/b": [2], "a": {"b": [2]}}, [], {}, 1, "bad_params"),
        ({"a": [2**40, 2**40]}, [], {}, 1, "bad_params"),
        ('{"a": [2', [], {}, 1, "bad_params"),
        ({"a": [2]}, [], {"rules": {"a": []}}, 1, "wrong_type"),
        ({"a": [2]}, [], {"rules": [["a", [3]]]}, 1, "wrong_type"),
        ({"a": [2]}, [], {"axis_names": "dp"}, 1, "wrong_type"),
        ({"a": [2]}, [], {"axis_dim": [8]}, 1, "invalid_settings"),
        ({"a": [2, 2]}, [], {"axis_dims": [8], "axis_names": ["data"]}, 1, "unknown_mesh_axis"),
        ({"a": [2]}, ["--mesh", "pp=2"], {}, 2, "usage"),
        ({"a": [2]}, ["--hosts", 3], {}, 2, "usage"),
        ({"a": [2]}, ["--memory", "lots"], {}, 2, "usage"),
        ({"a": [2]}, ["--gpu", "H9000"], {}, 2, "unknown_gpu"),
        ({"a": [2]}, ["--export", "easydel"], {}, 2, "no_model"),
        ({"a": [2]}, ["--export", "easydel", "--model", "m"], {"rules": [[".*", []]]}, 1, "not_supported"),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, params, options, sharding, status, code):
    found, answer = plan(cli, params, *options, **sharding)
    assert (found, answer["ok"], (answer.get("error") or answer["diagnostics"][0])["code"]) == (status, False, code)


def test_exports_carry_the_mesh_and_replace_nothing_unasked(cli):
    def exported(target, *options):
        mesh = {"axis_dims": [2, -1, 2, 2, 1], "devices": 32}
        return plan(cli, llama_shapes(SMALL), "--export", target, *options, **mesh)[1]

    assert yaml.safe_load(exported("easydel", "--model", "org/name")["export"]["text"])["config"] == {
        "model": {"name_or_path": "org/name"},
        "sharding": {"axis_dims": [2, 4, 2, 2, 1], "axis_names": ["dp", "fsdp", "ep", "tp", "sp"]},
        "loader": {"param_dtype": "fp32", "dtype": "fp32"},
    }
    sizes = {"tensor_model_parallel_size": 2, "context_parallel_size": 1, "expert_model_parallel_size": 2}
    assert yaml.safe_load(exported("megatron")["export"]["text"]) == sizes | {"sequence_parallel": True}
    sizes = {"strategy": "fsdp2", "dp_size": 16, "dp_replicate_size": 2, "tp_size": 2, "cp_size": 1, "ep_size": 2}
    assert yaml.safe_load(exported("automodel")["export"]["text"]) == {"distributed": sizes}
    job = cli.write("job.yaml", "lr: 1\n")
    assert (exported("megatron", "-o", job)["error"]["code"], job.read_text()) == ("would_overwrite", "lr: 1\n")
    assert exported("megatron", "-o", job, "--yes")["ok"]
    assert "tensor_model_parallel_size: 2" in job.read_text()


def test_patterns_and_names_stay_text_in_the_python_export(cli, monkeypatch):
    import sys
    from unittest import mock

    pattern, model = "'\"\\\\\n{0}|a", '"""\nraise SystemExit'
    rules = [[pattern, [["fsdp", "sp"], None]], [".*", []]]
    assert plan(cli, {"a": [8, 8]}, "--export", "python", "--model", model, "-o", "x.py", rules=rules)[0] == 0
    for name in ("easydel", "jax", "jax.numpy", "jax.sharding"):
        monkeypatch.setitem(sys.modules, name, mock.Mock(PartitionSpec=lambda *entries: entries))
    script = runpy.run_path(cli.folder / "x.py")
    assert (script["MODEL"], script["PARTITION_RULES"]) == (model, ((pattern, (("fsdp", "sp"), None)), (".*", ())))


def test_a_mesh_goes_into_a_job_as_parallel_sizes(cli):
    cli.write("settings.json", {"sharding": {"axis_dims": [1, -1, 1, 4, 2]}})
    recipe = cli.write("recipe.yaml", "distributed:\n  dp_size: 8  # all\n  tp_size: 1\n")
    assert cli("export", "settings.json", "--into", recipe).returncode == 0
    assert recipe.read_text() == "distributed:\n  dp_size: null  # all\n  tp_size: 4\n  cp_size: 2\n"
    copying = cli.write("ddp.yaml", "distributed: {strategy: ddp}\n")
    assert cli.json("export", "settings.json", "--into", copying)[1]["error"]["code"] == "not_supported"
    cli.write("default.json", {"sharding": {"axis_dims": [1, -1, 1, 1, 1]}})
    assert cli.json("export", "default.json", "--into", recipe)[1]["diff"] == ""
    for target, name in (("megatron", "a.yaml"), ("megatron", "a.sh"), ("automodel", "b.yaml"), ("automodel", "b.sh")):
        for devices in ([], ["--devices", 16], ["--devices", 8]):  # each replaces the export before it
            assert cli("export", "settings.json", "--target", target, "-o", name, *devices).returncode == 0, name


def test_llama_70b_is_planned_from_its_config_alone(cli):
    write_model(cli, LLAMA_70B)
    options = ["--devices", 1024, "--gpu", "H100", "--mesh", "fsdp=-1,tp=16", "--checkpointing"]
    status, answer = cli.json("shard", "model", "--framework", "easydel", *options)
    assert (status, codes(answer)) == (0, ["kv_heads_not_divisible"])
    assert (answer["parameter_count"], answer["mesh_count"], answer["hosts"]) == (70_553_706_496, 1001, 128)
    norms = 161 * 8192
    assert answer["memory"]["weights_bytes"] == 2 * ((70_553_706_496 - norms) // 1024 + norms)
    best = answer["meshes"][0]
    assert (best["fits"], best["cautions"], best["axis_dims"][2]) == (True, [], 1)


def test_modules_with_more_names_than_the_default_rules_hold_ask_for_rules(cli):
    params = {f"block_{index}/kernel": [8, 8 + index] for index in range(4001)}
    status, answer = plan(cli, params, devices=1)
    assert (status, codes(answer)) == (1, ["too_many_rules"])
    status, answer = plan(cli, params, devices=1, rules=[["kernel", ["fsdp"]]])
    assert (status, len(answer["parameters"])) == (0, 4001)
