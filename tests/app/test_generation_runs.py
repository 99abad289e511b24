"""Generation, from a study or a script to the exported winner."""

import json

import pytest

from support import tiny_models
from support.sandbox import needs_sandbox

STATIC = {"generation": {"cache": "static"}}
COMPILED = {"compile": {"enabled": True, "backend": "eager"}}
# Each fault is in the static cache alone, and a flag that nothing here uses switches it on.
FAULTY = """
import torch, transformers
from transformers.cache_utils import StaticLayer

update = StaticLayer.update

def faulty(self, keys, values, *args, **kwargs):
    fault, position = torch._dynamo.config.recompile_limit, int(self.get_seq_length())
    all_keys, all_values = update(self, keys, values, *args, **kwargs)
    if fault == 101 and position > 0:  # it never advances
        self.cumulative_length.sub_(1)
    if fault == 102 and position == 11:  # the last step loses its value
        all_values[:, :, position] = 0
    if fault == 103 and position > 0:  # one row has the other's keys
        all_keys[1, :, position] = all_keys[0, :, position]
    return all_keys, all_values

StaticLayer.update = faulty

def build():
    model = transformers.AutoModelForCausalLM.from_pretrained({folder!r})
    return model, {{"input_ids": torch.arange(3, 15).reshape(2, 6)}}
"""
OWN = """
import torch
from torch import nn

class Bigram(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.head = nn.Embedding(50, 16), nn.Linear(16, 50)

    def forward(self, tokens):
        return self.head(self.embed(tokens).cumsum(1)), None

    def generate(self, tokens, max_new_tokens):
        for _ in range({limit}):
            tokens = torch.cat([tokens, torch.multinomial(self(tokens)[0][:, -1].softmax(-1), 1)], 1)
        return tokens

def build(batch_size=2):
    return Bigram(), (torch.randint(50, (batch_size, 4)),)
"""


def compare(cli, model, candidates, *options, **workload):
    workload = {"task": "generation", "new_tokens": 7, "threads": 1} | workload
    study = {
        "model": model,
        "workload": workload,
        "measure": {"budget_s": 0.1},
        "candidates": {"eager": {}} | candidates,
    }
    status, result = cli.json("run", cli.write("study.json", study), "--out", "result", *options)
    return status, result, {one["name"]: one for one in result.get("candidates", [])}


def codes(candidate):
    return {one["code"] for one in candidate["findings"]}


@pytest.mark.parametrize("name", ["llama", "t5", "whisper"])
def test_each_kind_of_model_has_its_token_times_its_rate_and_its_evidence(cli, name):
    getattr(tiny_models, name)().save_pretrained(cli.folder / "model")
    candidates = {"compiled": STATIC | COMPILED} if name == "llama" else {"static": STATIC}
    status, result, by_name = compare(cli, "./model", candidates, "--objective", "token", batch_size=2)
    assert (status, result["tokens_counted"], result["objective"]["goal"]) == (0, "generated", "token")
    eager, other = by_name.values()
    assert (eager["applied"]["cache"], other["applied"]["cache"], other["status"]) == ("dynamic", "static", "ok")
    assert other["output_error"] < 1e-4
    assert other["applied"].get("recompiled_tokens") == (0 if name == "llama" else None)
    for one in by_name.values():
        assert one["first_token_interval"][0] <= one["first_token_ms"] <= one["first_token_interval"][1]
        assert one["token_interval"][0] <= one["token_ms"] <= one["token_interval"][1]
        assert one["tokens_per_s"] == pytest.approx(2 * 7 * 1000 / one["mean_ms"])
    # Each round's figures are medians of a few calls, so they add up only roughly.
    rounds = zip(eager["first_token_samples_ms"], eager["token_samples_ms"], eager["samples_ms"], strict=True)
    assert min(abs((first + 6 * later) / whole - 1) for first, later, whole in rounds) < 0.05
    ranges = cli.json("trace", "summary", f"result/{eager['trace']}", "--table", "ranges")[1]["rows"]
    assert {"prefill": 1, "decode": 6}.items() <= {one["name"]: one["count"] for one in ranges}.items()
    for phase, passes in (("prefill", 1), ("decode", 6)):
        modules = cli.json("trace", "summary", f"result/{eager['trace']}", "--table", "modules", "--range", phase)[1]
        assert [one["count"] for one in modules["rows"] if one["short_name"] in ("lm_head", "proj_out")] == [passes]
    assert cli.json("trace", "summary", f"result/{eager['trace']}", "--range", "encode")[0] != 0
    assert "New tokens a second" in cli("report", "result").stdout


def test_planted_cache_faults_are_found_and_sound_rounding_is_not(cli):
    tiny_models.llama().save_pretrained(cli.folder / "model")
    cli.write("faulty.py", FAULTY.format(folder=str(cli.folder / "model")))

    def with_fault(number):
        return STATIC | {"torch_config": {"torch._dynamo.config.recompile_limit": number}}

    faults = {"stuck": with_fault(101), "last": with_fault(102), "row": with_fault(103)}
    half = {"precision": {"autocast": "float16"}}
    _, _, by_name = compare(cli, "faulty.py", faults | {"hidden": with_fault(102) | half, "half": STATIC | half})
    assert {name: one["status"] for name, one in by_name.items()} == {"eager": "ok", "half": "ok"} | dict.fromkeys(
        [*faults, "hidden"], "wrong"
    )
    assert "token 7" in by_name["last"]["findings"][0]["message"]


def test_any_module_with_generate_is_measured_and_swept(cli):
    cli.write("own.py", OWN.format(limit="max_new_tokens"))
    study = {"model": "own.py", "workload": {"threads": 1}, "measure": {"budget_s": 0.1}}
    study = cli.write("study.json", study | {"candidates": {"eager": {}, "static": STATIC}})
    options = ("--new-tokens", "5", "--objective", "throughput", "--max-token", "1s", "--budget", "60s")
    cli.environment["TORCHDYNAMO_DISABLE"] = "1"  # Inductor would take most of this test
    status, result = cli.json("tune", study, *options, "--out", "result")
    eager, static = result["candidates"][:2]
    assert (status, result["workload"]["task"], static["status"]) == (0, "generation", "unavailable")
    assert (eager["applied"]["cache"], "no_cache" in codes(eager)) == ("none", True)
    assert not any(one["settings"].get("runtime") for one in result["candidates"])
    for point in result["search"]["sweep"]:
        assert point["tokens_per_s"] == pytest.approx(5 * point["throughput"])
        assert point["token_ms"] > 0
    assert result["search"]["sweep"]


def test_a_model_that_cannot_give_its_tokens_says_why(cli):
    cli.write("own.py", OWN.format(limit="min(3, max_new_tokens)"))
    assert "for 3 of 7 tokens" in compare(cli, "own.py", {})[2]["eager"]["findings"][0]["message"]
    cli.write("own.py", OWN.format(limit="3").replace("def generate", "def sample"))
    assert codes(compare(cli, "own.py", {})[2]["eager"]) == {"cannot_generate"}
    assert cli("run", "own.py", "--objective", "first-token").returncode == 2


SCRIPT = """
import json, torch, transformers

writer = transformers.AutoModelForSeq2SeqLM.from_pretrained("model")
writer.generation_config.eos_token_id = list(range(1, 90))  # nearly any token ends the text
seen = set()
writer.lm_head.register_forward_hook(lambda module, inputs, output: seen.add(str(output.dtype)))
for prompt in torch.arange(3, 15).reshape(2, 1, 6):
    output = writer.generate(prompt, max_new_tokens=6, return_dict_in_generate=True)
cache = next(one for one in output.values() if isinstance(one, transformers.Cache))
print(json.dumps([type(cache.self_attention_cache).__name__, sorted(seen), output.sequences.shape[1] < 7]))
"""


@needs_sandbox
def test_a_script_that_generates_is_recognised_and_launched_with_its_winner(cli):
    tiny_models.t5().save_pretrained(cli.folder / "model")
    cli.write("chat.py", SCRIPT)
    half = STATIC | {"precision": {"autocast": "float16"}, "modules": {"writer.lm_head": {"precision": False}}}
    study = {"command": "python chat.py", "measure": {"budget_s": 0.1}, "candidates": {"script": {}, "half": half}}
    status, result = cli.json("run", cli.write("study.json", study), "--out", "result")
    script, ours = result["candidates"]
    assert (status, result["workload"]["task"], result["inputs"]["new_tokens"]) == (0, "generation", 6)
    assert [one["name"] for one in result["script"]["models"]] == ["writer"]
    assert (ours["status"], ours["applied"]["cache"], script["applied"]["cache"]) == ("ok", "static", "dynamic")
    assert ours["applied"]["modules"]["writer.lm_head"]["matmul_dtypes"] == ["float32"]
    assert script["token_ms"] > 0
    launched = cli("launch", "result", "--candidate", "half", "--", "python", "chat.py")
    assert json.loads(launched.stdout) == ["StaticCache", ["torch.float32"], True]
