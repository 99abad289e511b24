"""`tunebench shard` for PyTorch, against real ranks, peft and the optimizers; and which framework it plans for."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import transformers

import tunebench
from support.llama_shapes import llama_shapes
from tunebench._distributed import tensor_parallel
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading.models import load_model

LLAMA = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "num_hidden_layers": 4, "vocab_size": 250}
LLAMA |= {"hidden_size": 64, "intermediate_size": 224, "num_attention_heads": 4, "num_key_value_heads": 2}
GPT2 = {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"], "n_embd": 64, "n_layer": 4, "n_head": 4}
GPT2 |= {"vocab_size": 250, "activation_function": "gelu", "attn_pdrop": 0, "resid_pdrop": 0, "embd_pdrop": 0}
# Tied, with biases and a norm for each head. 4 divides neither its vocabulary nor its widths.
UNEVEN = LLAMA | {"model_type": "qwen3", "architectures": ["Qwen3ForCausalLM"], "tie_word_embeddings": True}
UNEVEN |= {"num_hidden_layers": 2, "hidden_size": 30, "intermediate_size": 42, "head_dim": 6, "vocab_size": 67}
UNEVEN |= {"attention_bias": True}
STEP = {"task": "training", "random_weights": True, "batch_size": 4, "sequence_length": 32}
TORCHRUN = "import torch._dynamo, torch.distributed.run; torch.distributed.run.main()"
STATE = ("weights_bytes", "gradients_bytes", "optimizer_bytes")


def codes(answer):
    return [found["code"] for found in answer["diagnostics"]]


def write_study(cli, config, name="study", dims=(1, -1, 1, 1, 1), **workload):
    (cli.folder / "model").mkdir(exist_ok=True)
    cli.write("model/config.json", config)
    study = {"model": str(cli.folder / "model"), "workload": STEP | workload}
    return cli.write(f"{name}.json", study | {"candidates": {"a": {"sharding": {"axis_dims": dims}}}})


def load(cli, **workload):
    return load_model({"kind": "hub", "location": str(cli.folder / "model")}, WorkloadSpec(**STEP | workload)).module


def plan_shapes(cli, *options, devices=8):
    return cli.json("shard", "--params", cli.write("params.json", llama_shapes(LLAMA)), "--devices", devices, *options)


def run_ranks(cli, studies):
    options = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=4", "--start-method=fork", "--run-path"]
    environment = {"PYTHONPATH": str(Path(tunebench.__file__).parent.parent), "GLOO_SOCKET_IFNAME": "lo"}
    program = f"import transformers.models.qwen3.modeling_qwen3, peft; {TORCHRUN}"  # the ranks are forked from it
    done = subprocess.run(
        [sys.executable, "-c", program, *options, Path(__file__).with_name("shard_job.py"), *studies],
        env=cli.environment | environment | {"OMP_NUM_THREADS": "1"},
        cwd=cli.folder,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads((cli.folder / f"rank{rank}.json").read_text()) for rank in range(4)]


def shape_on(rank, parameter, mesh):
    """By the documented rule: each axis of a dimension's spec cuts it in turn, as torch.chunk does."""
    sizes = dict(zip(mesh["axis_names"], mesh["axis_dims"], strict=True))
    place = dict(zip(sizes, map(int, torch.unravel_index(torch.tensor(rank), mesh["axis_dims"])), strict=True))
    shape = []
    for size, axes in zip(parameter["shape"], parameter["spec"], strict=True):
        for axis in axes:
            part = -(-size // sizes[axis])
            size = max(0, min(part, size - place[axis] * part))
        shape.append(size)
    return shape


def test_real_ranks_hold_and_send_what_is_planned(cli):
    lora = {"adapter": {"rank": 3, "targets": "all-linear", "modules_to_save": ["model.norm"]}, "accumulation": 2}
    frozen = {"frozen": ["embed_tokens", "layers.0"], "optimizer": "rmsprop"}
    cases = {"fsdp": ([1, 4, 1, 1, 1], {}), "fsdp-tp": ([1, 2, 1, 2, 1], {})}
    cases |= {"lora": ([2, 2, 1, 1, 1], lora), "frozen": ([1, 4, 1, 1, 1], frozen)}
    ranked = {"dp": ([4, 1, 1, 1, 1], {}), "dp-tp": ([2, 1, 1, 2, 1], {})}
    studies = {name: write_study(cli, UNEVEN, name, dims, **more) for name, (dims, more) in (cases | ranked).items()}
    ranks = run_ranks(cli, studies.values())
    plans = {name: cli.json("shard", studies[name], "--devices", 4)[1] for name in cases}
    for name, plan in plans.items():
        assert (plan["framework"], plan["runs"], codes(plan)) == ("pytorch", True, []), name
        assert ranks[0][name]["shapes"] == {one["path"]: one["shard_shape"] for one in plan["parameters"]}, name
        for rank, found in enumerate(ranks):
            shapes = {one["path"]: shape_on(rank, one, plan["mesh"]) for one in plan["parameters"]}
            assert found[name]["shapes"] == shapes, (name, rank)
        assert ranks[3][name]["weights_bytes"] < ranks[0][name]["weights_bytes"], name
    meshes = {tuple(mesh["axis_dims"]): mesh for mesh in plans["fsdp"]["meshes"]}
    assert len(meshes) == 5  # tp 4 would cut the two key heads
    for name, plan in (plans | {name: meshes[tuple(dims)] for name, (dims, _) in ranked.items()}).items():
        fullest = {kind: max(found[name][kind] for found in ranks) for kind in STATE}
        assert fullest == {kind: plan["memory"][kind] for kind in STATE}, name
        assert plan["communication"]["total_bytes"] == pytest.approx(ranks[0][name]["sent"], rel=0.02), name


@pytest.mark.parametrize(
    "style", ["colwise", "rowwise", "colwise_gather_output", "embedding_rowwise", "embedding_colwise"]
)
def test_torchs_own_styles_are_described_like_their_names(style):
    model = torch.nn.Sequential(torch.nn.Embedding(4, 4) if "embedding" in style else torch.nn.Linear(4, 4))
    described = []
    for written in (style, tensor_parallel._torch_style(style)):
        model.tp_plan = {"0": written}
        described.append(tensor_parallel.TensorPlan(model, 2).splits())
    assert described[0] == described[1] != {}


def saved_for_backward(model):
    weights, saved = {one.untyped_storage().data_ptr() for one in model.parameters()}, {}

    def keep(tensor):
        saved[tensor.untyped_storage().data_ptr()] = tensor
        return tensor

    tokens = torch.zeros(STEP["batch_size"], STEP["sequence_length"], dtype=torch.long)
    with torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor):
        model.train()(tokens, labels=tokens, use_cache=False)
    return sum(one.untyped_storage().nbytes() for place, one in saved.items() if place not in weights)


@pytest.mark.parametrize(
    ("config", "workload"),
    [
        (LLAMA, {}),
        (GPT2, {}),
        (LLAMA, {"frozen": ["embed_tokens", "layers.[0-1]"]}),
        (LLAMA, {"adapter": {}}),
        (LLAMA | {"dtype": "bfloat16"}, {"adapter": {"targets": "all-linear", "use_dora": True}}),
    ],
)
def test_counts_are_the_models_and_activations_are_near_what_torch_saves(cli, config, workload):
    plan = cli.json("shard", write_study(cli, config, **workload), "--devices", 1)[1]
    model = load(cli, **workload)
    trained = [one for one in model.parameters() if one.requires_grad]
    assert plan["parameter_count"] == sum(one.numel() for one in model.parameters())
    assert plan["trainable_parameter_count"] == sum(one.numel() for one in trained)
    assert plan["memory"]["gradients_bytes"] == sum(one.nbytes for one in trained)
    assert plan["memory"]["activations_bytes"] == pytest.approx(saved_for_backward(model), rel=0.15)


def test_a_mesh_that_pytorch_refuses_is_not_said_to_fit(cli):
    done = cli("shard", write_study(cli, GPT2), "--devices", 4, "--mesh", "fsdp=2,tp=2")
    assert done.stdout.startswith("PyTorch cannot run this mesh\n")
    assert "Planned for PyTorch's FSDP2" in done.stdout
    assert "3 of 3 meshes fit" in done.stdout
    assert "this model has none" in done.stderr
    assert "Fix: Use " in done.stderr


@pytest.mark.parametrize(
    ("options", "code"),
    [
        (["--mesh", "tp=3", "--batch-size", 1], "features_not_divisible"),
        (["--optimizer", "adafactor"], "optimizer_on_shards"),
    ],
)
def test_what_pytorch_refuses_is_named_and_not_ranked(cli, options, code):
    status, answer = plan_shapes(cli, *options, devices=3)
    assert (status, answer["runs"], codes(answer)[0]) == (0, False, code)
    assert answer["mesh"]["axis_dims"] not in [mesh["axis_dims"] for mesh in answer["meshes"]]
    assert plan_shapes(cli, *options, "--strict", devices=3)[0] == 1


@pytest.mark.parametrize(
    ("options", "framework"),
    [
        ([], "pytorch"),
        (["--export", "tunebench"], "pytorch"),
        (["--export", "automodel"], "pytorch"),
        (["--framework", "EasyDeL"], "easydel"),
        (["--export", "python"], "easydel"),
        (["--export", "easydel", "--model", "org/name"], "easydel"),
        (["--mesh", "fsdp=-1,sp=2"], "easydel"),
        (["--settings", "rules.json"], "easydel"),
        (["--settings", "job.json"], "easydel"),
    ],
)
def test_the_plan_is_for_the_framework_that_will_run_the_job(cli, options, framework):
    cli.write("rules.json", {"sharding": {"rules": [[".*", []]]}})
    cli.write("job.json", {"pretrained_model_name_or_path": "org/name", "sharding_axis_dims": [1, -1, 1, 1, 1]})
    status, answer = plan_shapes(cli, *options)
    assert (status, answer["framework"]) == (0, framework)
    assert ("/" in answer["parameters"][0]["path"]) == (framework == "easydel" and "rules.json" not in options)
    assert (answer["framework_reason"] is None) == (framework == "pytorch" or "--framework" in options)


def test_shapes_alone_get_a_decoders_plan_in_any_order(cli):
    shapes = {"h.0.up_proj.bias": [8], "h.0.up_proj.weight": [8, 4], "h.0.down_proj.weight": [4, 8]}
    params = cli.write("params.json", shapes | {"h.0.down_proj.bias": [4]})
    answer = cli.json("shard", "--params", params, "--devices", 2, "--mesh", "tp=2")[1]
    assert codes(answer) == ["layout_assumed"]
    assert [one["shard_shape"] for one in answer["parameters"]] == [[4], [4, 4], [4, 4], [4]]


def test_a_plan_for_pytorch_takes_nothing_of_easydels(cli):
    status, answer = plan_shapes(cli, "--framework", "pytorch", "--mesh", "fsdp=-1,ep=2")
    assert (status, codes(answer), answer["memory"]) == (1, ["not_in_pytorch"], None)
    status, answer = plan_shapes(cli, "--framework", "pytorch", "--export", "python")
    assert (status, answer["error"]["code"]) == (2, "wrong_framework")


def test_the_step_is_the_jobs_whose_batch_is_that_of_one_device(cli):
    workload = {"accumulation": 3, "optimizer": "sgd", "chunked_loss": True, "sequence_length": 2048}
    study = write_study(cli, LLAMA | {"vocab_size": 200_000}, **workload)
    cli.write("study.json", json.loads(study.read_text()) | {"measure": {"target": "transformers"}})
    answer = cli.json("shard", study, "--devices", 8)[1]
    step = {"task": "training", "batch_size": 4 * 8 * 3, "sequence_length": 2048, "micro_batches": 3}
    assert answer["step"] == step | {"optimizer": "sgd", "checkpointing": False, "chunked_loss": True}
    assert answer["memory"]["optimizer_bytes"] == 0
    assert 4096 * 32768 * 4 < answer["memory"]["activations_bytes"] < 2 * 4096 * 32768 * 4


@pytest.mark.parametrize("name", ["adam", "sgd", "adagrad", "rmsprop", "adafactor", "adamw_8bit"])
def test_state_is_what_the_optimizer_keeps(cli, name):
    from tunebench_runner.workloads import optimizers

    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**LLAMA)).bfloat16()
    optimizer = optimizers.make(name, model, {})
    for weight in model.parameters():
        weight.grad = torch.ones_like(weight)
    optimizer.step()
    # Counters and the tables of codes do not grow with the model.
    states = [
        one
        for state in optimizer.state.values()
        for key, one in state.items()
        if not key.startswith(("step", "RMS", "qmap"))
    ]
    planned = plan_shapes(cli, "--optimizer", name, "--dtype", "bf16", devices=1)[1]["memory"]["optimizer_bytes"]
    assert planned == sum(one.nbytes for one in states)


@pytest.mark.parametrize(("scheme", "double"), [("nf4", True), ("int8", False)])
def test_a_quantized_base_takes_what_bitsandbytes_stores(cli, scheme, double):
    adapter = {"quantization": scheme, "double_quantization": double}
    study = write_study(cli, LLAMA, dims=[-1, 1, 1, 1, 1], adapter=adapter)
    transformers.LlamaForCausalLM(transformers.LlamaConfig(**LLAMA)).bfloat16().save_pretrained(cli.folder / "model")
    answer = cli.json("shard", study, "--devices", 2)[1]
    stored = {name: one.nbytes for name, one in load(cli, adapter=adapter).state_dict().items()}
    tables = ("quant_map", "quant_state", "weight_format")
    assert answer["memory"]["weights_bytes"] == sum(
        size for name, size in stored.items() if not any(part in name for part in tables)
    )
    assert [mesh["cautions"] for mesh in answer["meshes"]] == ([[]] if scheme == "int8" else [[], ["quantized_shards"]])
