"""generate() under tunebench.apply, and the check of its logits."""

import copy
import json

import peft
import pytest
import torch
import transformers
from torch import nn

import tunebench
from support import simulated_cuda, tiny_models
from tunebench_runner.checks import sketch
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.decoding import Teacher, Watch

PROMPT = torch.arange(3, 15).reshape(2, 6)
LENGTH = {"max_new_tokens": 7, "min_new_tokens": 7}
STATIC = {"generation": {"cache": "static"}}


def with_lora():
    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj"], init_lora_weights=False)
    return peft.get_peft_model(tiny_models.llama(), config).eval()


MODELS = {
    "llama": (tiny_models.llama, {"input_ids": PROMPT}),
    "lora": (with_lora, {"input_ids": PROMPT}),
    "t5": (tiny_models.t5, {"input_ids": PROMPT}),
    "whisper": (tiny_models.whisper, {"input_features": torch.linspace(-1, 1, 640).reshape(2, 8, 40)}),
}


def logits_of(model, inputs, choices, **options):
    teacher = Teacher(choices)
    watch = Watch(Device("cpu"), teacher=teacher)
    with watch.around(model):
        model.generate(**inputs, **LENGTH, **options)
    return torch.stack(list(teacher.logits.values())), watch


@pytest.fixture
def compiled():
    """For each graph that the backend `listing` is given, how often it runs."""
    runs = []
    torch.compiler.reset()

    def listing(graph, _):
        runs.append(0)
        index = len(runs) - 1

        def run(*inputs):
            runs[index] += 1
            return graph(*inputs)

        return run

    torch._dynamo.backends.registry._COMPILER_FNS.pop("listing", None)
    torch._dynamo.register_backend(listing)
    return runs


COMPILED = {"compile": {"enabled": True, "backend": "listing", "fullgraph": True}}


@pytest.mark.parametrize("name", MODELS)
def test_one_graph_serves_every_decoding_step_and_not_the_prefill(compiled, name):
    (build, inputs), choices = MODELS[name], []
    expected, plain = logits_of(build(), inputs, choices)
    model = tunebench.apply(build(), STATIC | COMPILED)
    for _ in range(2):
        logits, watch = logits_of(model, inputs, choices)
        torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)
    assert (plain.facts()["cache"], watch.facts()["cache"], watch.steps) == ("dynamic", "static", 6)
    assert compiled == [12]


@pytest.mark.parametrize(("name", "runs"), [("llama", [1, 6]), ("t5", [1, 1, 6])])
def test_the_prefill_and_the_encoder_are_compiled_by_choice(compiled, name, runs):
    build, inputs = MODELS[name]
    model = tunebench.apply(build(), COMPILED | {"generation": {"cache": "static", "compile_prefill": True}})
    assert torch.equal(model.generate(**inputs, **LENGTH), build().generate(**inputs, **LENGTH))
    assert compiled == runs


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("precision", ["autocast", "weights"])
def test_precision_holds_for_the_encoder_too(name, precision):
    (build, inputs), dtypes = MODELS[name], set()
    model = copy.deepcopy(tunebench.apply(build(), {"precision": {precision: "bfloat16"}}))
    for path, module in model.named_modules():
        if isinstance(module, nn.Linear) and "lora_" not in path:
            module.register_forward_hook(lambda _module, _inputs, output: dtypes.add(output.dtype))
    model.generate(**inputs, **LENGTH)
    assert dtypes == {torch.bfloat16}


@pytest.mark.parametrize("name", ["llama", "t5"])
def test_a_cuda_graph_replays_each_decoding_step(monkeypatch, name):
    build, calls = MODELS[name][0], simulated_cuda.install(monkeypatch)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: calls[-1:] == ["capture"])
    model = tunebench.apply(build(), STATIC | {"cuda_graph": {"impl": "full_iteration"}})
    for prompt in (PROMPT, PROMPT + 20):
        choices = []
        expected, _ = logits_of(build(), {"input_ids": prompt}, choices)
        torch.testing.assert_close(logits_of(model, {"input_ids": prompt}, choices)[0], expected, atol=1e-4, rtol=1e-4)
    assert calls.count("replay") == 12
    assert calls.count("capture") <= 2


def test_a_cuda_graph_refuses_a_cache_that_grows(monkeypatch):
    simulated_cuda.install(monkeypatch)
    model = tunebench.apply(tiny_models.llama(), {"cuda_graph": {"impl": "full_iteration"}})
    with pytest.raises(tunebench.UnsupportedSettingError, match=r"generation\.cache: static"):
        model.generate(PROMPT, **LENGTH)


def test_a_cache_needs_a_model_that_has_one():
    with pytest.raises(tunebench.UnsupportedSettingError, match="generate"):
        tunebench.apply(nn.Linear(2, 2), STATIC)


@pytest.mark.parametrize("options", [{}, {"do_sample": True}, {"num_beams": 2}])
def test_a_flipped_token_does_not_spread(options):
    choices = []
    torch.manual_seed(1)
    plain = tiny_models.llama()
    expected, _ = logits_of(plain, {"input_ids": PROMPT}, choices, **options)
    flipped, calls = tiny_models.llama(), []

    def flip(_module, _inputs, logits):
        calls.append(1)
        return logits.roll(1, -1) if len(calls) == 2 else logits

    flipped.lm_head.register_forward_hook(flip)
    logits, _ = logits_of(flipped, {"input_ids": PROMPT}, choices, **options)
    assert [torch.equal(*pair) for pair in zip(logits, expected, strict=True)] == [True, False, *[True] * 5]


def test_the_baseline_takes_its_own_tokens():
    model, choices = tiny_models.llama(), []
    with Watch(Device("cpu"), teacher=Teacher(choices)).around(model):
        forced = model.generate(PROMPT, **LENGTH)
    assert torch.equal(forced, model.generate(PROMPT, **LENGTH))
    assert "forward" not in vars(model)


def test_long_generations_keep_sketches_that_give_the_same_distance(monkeypatch):
    monkeypatch.setattr(sketch, "_MAX_KEPT_BYTES", 0)
    torch.manual_seed(0)
    logits = torch.randn(4, 50_000)
    ours, theirs = (sketch.Keeper()(one) for one in (logits + 0.01 * torch.randn_like(logits), logits))
    assert ours.numel() < 3000
    assert sketch.distance(sketch.sketch(ours), sketch.sketch(theirs))["error"] == pytest.approx(0.01, rel=0.1)


@pytest.mark.parametrize("compiles", [True, False])
def test_transformers_reads_the_exported_generation_config(cli, compiles):
    model = tiny_models.llama()
    model.save_pretrained(cli.folder / "model")
    file = cli.folder / "model" / "generation_config.json"
    before = json.loads(file.read_text())
    settings = STATIC | ({"compile": {"enabled": True, "mode": "reduce-overhead"}} if compiles else {})
    done = cli("export", cli.write("settings.json", settings), "--into", file, "--gpu", "H100", "--yes")
    assert done.returncode == 0, done.stderr
    assert before.items() <= json.loads(file.read_text()).items()
    loaded = transformers.AutoModelForCausalLM.from_pretrained(cli.folder / "model")
    assert bool(loaded.generation_config.disable_compile) != compiles
    assert logits_of(loaded, {"input_ids": PROMPT}, [])[1].facts()["cache"] == "static"
    refused = cli.json("export", cli.write("other.json", STATIC | {"compile": {"enabled": True}}), "--into", file)
    assert [one["key"] for one in refused[1]["outcomes"] if one["status"] == "not_supported"] == ["compile.enabled"]
