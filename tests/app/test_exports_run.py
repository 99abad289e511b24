"""Exports do what they say in the programs that they are for."""

import copy
import json
import runpy

import pytest
import torch
import transformers
import yaml

import tunebench

MODEL = """
    import torch

    def build():
        return torch.nn.Linear(4, 4), (torch.ones(2, 4),)
"""


@pytest.fixture(autouse=True)
def fresh_compiler():
    from torch.compiler import config

    torch.compiler.reset()
    with torch._dynamo.config.patch(recompile_limit=8, verbose=False), config.patch(cache_key_tag=""):
        yield


def export(cli, settings, target, name):
    done = cli("export", cli.write("settings.json", settings), "--target", target, "-o", name)
    assert done.returncode == 0, done.stderr
    return cli.folder / name


def tiny_llama():
    torch.manual_seed(0)
    sizes = {"vocab_size": 32, "hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, num_hidden_layers=2, use_cache=False))


def graphs():
    return torch._dynamo.utils.counters["stats"]["unique_graphs"]


def test_the_trainer_trains_from_an_export(cli):
    job = cli.write(
        "train.yaml",
        f"""
        output_dir: {json.dumps(str(cli.folder / "out"), ensure_ascii=False)}
        max_steps: 4
        learning_rate: 1e-2
        logging_steps: 1
        save_strategy: no
        use_cpu: true
        """,
    )
    cli.write("settings.json", {"compile": {"enabled": True, "backend": "eager"}, "precision": {"autocast": "bf16"}})
    assert cli("validate", job, "--fix").returncode == 0
    assert cli("export", "settings.json", "--into", job).returncode == 0
    (arguments,) = transformers.HfArgumentParser(transformers.TrainingArguments).parse_yaml_file(job)

    model, dtypes, before = tiny_llama(), set(), graphs()
    model.lm_head.register_forward_hook(lambda module, inputs, output: dtypes.add(output.dtype))
    tokens = torch.arange(8)
    trainer = transformers.Trainer(model, arguments, train_dataset=[{"input_ids": tokens, "labels": tokens}] * 32)
    trainer.train()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    assert len(losses) == 4
    assert losses[-1] < losses[0]
    assert dtypes == {torch.bfloat16}
    assert graphs() > before


@pytest.mark.skipif(torch.__version__ < "2.13", reason="recompile_limit is no argument there")
def test_torch_compile_takes_the_arguments(cli):
    settings = {"compile": {"enabled": True, "backend": "eager", "fullgraph": True, "recompile_limit": 16}}
    arguments, before = yaml.safe_load(export(cli, settings, "torch", "compile.yaml").read_text()), graphs()
    torch.compile(torch.nn.Sequential(torch.nn.Linear(2, 2)), **arguments)(torch.ones(2))
    assert arguments == {"backend": "eager", "fullgraph": True, "recompile_limit": 16}
    assert graphs() == before + 1


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"precision": {"weights": "bf16"}, "attention": {"implementation": "eager"}},
        {
            "compile": {"enabled": True, "backend": "eager", "scope": "layer", "recompile_limit": 16},
            "attention": {"backends": ["math"]},
            "precision": {"autocast": "fp16", "grad_scaler": True},
            "torch_config": {"torch._dynamo.config.verbose": True},
        },
    ],
    ids=["eager", "weights", "everything"],
)
def test_a_snippet_trains_as_the_package_does(cli, settings):
    file = export(cli, settings, "python", "snippet.py")
    assert "import tunebench" not in file.read_text()
    snippet, tokens, before = runpy.run_path(file), torch.arange(8).view(1, 8), graphs()
    ours, theirs = tiny_llama(), copy.deepcopy(tiny_llama())
    snippet["configure"](ours)
    step = snippet["make_step"](lambda: ours(tokens, labels=tokens).loss, torch.optim.AdamW(ours.parameters()))
    losses = [step().item() for _ in range(3)]
    assert (graphs() > before) == torch._dynamo.config.verbose == ("compile" in settings)

    tunebench.apply(theirs, settings)
    optimizer = tunebench.make_optimizer(theirs, settings)
    step = tunebench.wrap_step(lambda: theirs(tokens, labels=tokens).loss, optimizer, settings)
    assert losses == [step().item() for _ in range(3)]


def test_a_candidates_name_stays_a_comment_in_a_snippet(cli):
    study = cli.study("some/model", {"coding: utf-7 +AAo-raise SystemExit #\nraise SystemExit": {}})
    assert cli("export", study, "--target", "python", "-o", "snippet.py").returncode == 0
    assert "configure" in runpy.run_path(cli.folder / "snippet.py")


def test_a_new_file_records_what_was_measured_under_the_targets_defaults(cli):
    compiled = {"compile": {"enabled": True, "backend": "eager"}}
    status, _, found = cli.compare(cli.write("net.py", MODEL), {"eager": {}, "x": compiled}, target="automodel")
    assert (status, found["x"]["status"]) == (0, "ok")
    forced = {"dynamic": False, "recompile_limit": 256, "capture_scalar_outputs": True}
    assert found["x"]["settings"]["compile"] == compiled["compile"] | forced

    command = ["export", "result", "--candidate", "x", "--target", "automodel"]
    assert cli(*command, "-o", "job.json").returncode == 0
    for record in (cli(*command).stdout, (cli.folder / "job.json.measured.txt").read_text()):
        for fact in ("net.py", f"torch {torch.__version__}", 'the speed of "eager"'):
            assert fact in record
    assert cli.json("validate", "job.json")[1]["settings"] == found["x"]["settings"]
