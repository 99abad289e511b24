"""Backends and training settings through the public functions, on the real ONNX Runtime and torchao."""

import copy
import os
import sys
import types

import onnxruntime as ort
import pytest
import torch
import transformers
from torch import nn

import tunebench
from tunebench._backends import backend_facts, onnxruntime
from tunebench._settings.reader import load
from tunebench_runner.checks import applied_settings
from tunebench_runner.checks.optimizer_watch import OptimizerWatch
from tunebench_runner.compiler.compile_events import CompileEvents

ONNX = {"runtime": "onnxruntime"}
CHECKPOINTED = {"training": {"activation_checkpointing": True}}
COMPILED = {"compile": {"enabled": True, "backend": "aot_eager", "fullgraph": True}}


@pytest.fixture(autouse=True)
def fresh_compiler():
    from torch._inductor import config

    torch.manual_seed(0)
    torch.compiler.reset()
    with config.patch(coordinate_descent_tuning=False):  # torchao sets it for the process
        yield


def blocks():
    return nn.Sequential(*(nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32)) for _ in range(2)))


def llama():
    sizes = {"vocab_size": 32, "hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(**sizes, num_hidden_layers=2, use_cache=False))


def error(actual, expected):
    return ((actual - expected).norm() / expected.norm()).item()


class Mixed(nn.Linear):
    def forward(self, x, *, mask, scale=1):
        y = super().forward(x) * scale
        return {"x": y, "more": (y.argmax(-1), mask & (y > 0), y), "word": "text"}


def test_onnx_runtime_takes_the_models_place_and_refuses_what_exporting_froze():
    def inputs(rows):
        return {"mask": torch.rand(rows, 4) > 0.5, "x": torch.randn(rows, 4), "scale": 2}

    plain = Mixed(4, 4)
    model = tunebench.apply(copy.deepcopy(plain), ONNX, example_inputs=[inputs(2), inputs(3)])
    nn.init.zeros_(model.weight)  # which no longer counts
    x, mask = torch.randn(4, 7).T, torch.rand(7, 4) > 0.5
    outputs, expected = model(x, mask=mask, scale=2), plain(x, mask=mask, scale=2)
    model(**inputs(7))  # must not overwrite them
    assert outputs.pop("word") == expected.pop("word")
    torch.testing.assert_close(outputs, expected)
    for other in ({"scale": 3}, {}):
        with pytest.raises(tunebench.SettingsError, match="scale is not as in example_inputs"):
            model(x, mask=mask, **other)
    with pytest.raises(tunebench.SettingsError, match="already"):
        tunebench.apply(model, {})


def test_an_onnx_file_runs_without_tunebench_and_a_provider_that_fails_to_load_is_an_error(tmp_path, monkeypatch):
    model, x, file = nn.Linear(4, 2), torch.randn(3, 4), tmp_path / "net.onnx"
    exported = tunebench.export_model(model, ONNX, file, example_inputs={"input": x})
    assert (exported, list(tmp_path.iterdir())) == (tunebench.Exported("onnx", ["input"], ["output"]), [file])
    (output,) = ort.InferenceSession(file).run(["output"], {"input": x.numpy()})
    torch.testing.assert_close(torch.from_numpy(output), model(x))

    monkeypatch.setattr(onnxruntime, "check_provider", lambda *_: "cuda")  # as a GPU build without its libraries passes
    with (
        pytest.warns(UserWarning, match="provider"),
        pytest.raises(tunebench.UnsupportedSettingError, match="its cuda"),
    ):
        onnxruntime.Session(file, load(ONNX), torch.device("cpu"))


def test_onnx_runtimes_telemetry_is_off_unless_the_user_has_chosen(monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    for expected in ("1", "0"):
        tunebench.apply(nn.Linear(4, 2), ONNX, example_inputs=(torch.ones(3, 4),))
        assert os.environ["ORT_DISABLE_TELEMETRY"] == expected
        monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")


def test_onnx_runtime_refuses_an_output_that_it_would_leave_stale():
    model = llama()
    with pytest.raises(tunebench.UnsupportedSettingError, match="use_cache=False"):
        tunebench.apply(model, ONNX, example_inputs={"input_ids": torch.ones(1, 4).long(), "use_cache": True})


@pytest.mark.parametrize(
    ("settings", "missing", "words"),
    [
        (ONNX, "onnxruntime", "pip install onnxruntime onnxscript"),
        (ONNX, "onnxscript", "pip install onnxscript"),
        (ONNX | {"onnxruntime": {"provider": "cuda"}}, "", "pip install onnxruntime-gpu"),
        (ONNX | {"memory_format": "channels_last"}, "", "no effect under runtime"),
        ({"precision": {"quantization": "int8wo"}}, "torchao", "pip install torchao"),
        ({"precision": {"quantization": "int4wo"}}, "", "on a GPU"),
        ({"precision": {"quantization": "int3"}}, "", "Use one of int8wo"),
        ({"compile": {"enabled": True, "backend": "tensorrt"}}, "torch_tensorrt", "pip install torch-tensorrt"),
    ],
)
def test_what_is_missing_is_named_with_its_remedy(settings, missing, words, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    with pytest.raises(tunebench.UnsupportedSettingError, match=words):
        tunebench.apply(nn.Linear(4, 4), settings, example_inputs=(torch.ones(4),))


@pytest.mark.parametrize(("scheme", "limit"), [("int8wo", 0.02), ("int8dq", 0.03), ("fp8wo", 0.08)])
def test_torchao_quantizes_each_linear_layer_and_compiles(scheme, limit):
    model, x, settings = blocks(), torch.randn(20, 32), {"precision": {"quantization": scheme}} | COMPILED
    with torch.no_grad():
        expected = model(x)
        tunebench.apply(model, settings)
        assert applied_settings.watch(model, (x,), load(settings), has_backward=False)["quantized_layers"] == 4
        assert 1e-4 < error(model(x), expected) < limit


def test_a_setting_with_nothing_to_act_on_warns_and_shows_in_the_evidence():
    settings = {"precision": {"quantization": "int8wo"}, "memory_format": "channels_last"}
    with pytest.warns(UserWarning, match="no effect") as said:
        model = tunebench.apply(nn.Conv1d(2, 2, 1), settings)
    facts = applied_settings.watch(model, (torch.ones(2, 2),), load(settings), has_backward=False)
    assert (len(said), facts["quantized_layers"], facts["channels_last_convolutions"]) == (2, 0, 0)
    assert (
        applied_settings.watch(model, (), load(settings), has_backward=False)["quantized_layers"] is None
    )  # the step fails


def test_channels_last_reaches_convolutions_of_both_ranks():
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Unflatten(2, (4, 4)), nn.Conv3d(4, 4, 3))
    x, settings = torch.randn(2, 3, 18, 18), {"memory_format": "channels_last"}
    expected, before = model(x), applied_settings.watch(model, (x,), load(settings), has_backward=False)
    after = applied_settings.watch(tunebench.apply(model, settings), (x,), load(settings), has_backward=False)
    assert (before["channels_last_convolutions"], after["channels_last_convolutions"]) == (0, 2)
    torch.testing.assert_close(model(x), expected)


@pytest.mark.parametrize(
    ("kind", "scope"), [("blocks", None), ("blocks", "model"), ("blocks", "layer"), ("llama", None)]
)
def test_checkpointing_keeps_fewer_activations_and_the_same_gradients(kind, scope):
    more = {"compile": COMPILED["compile"] | {"scope": scope}} if scope else {}
    original, x = (blocks(), torch.randn(64, 32)) if kind == "blocks" else (llama(), torch.arange(32).view(1, 32))

    def train(settings):
        model, saved = copy.deepcopy(tunebench.apply(copy.deepcopy(original), settings)), []
        facts = applied_settings.watch(model, (x,), load(CHECKPOINTED), has_backward=True)
        with torch.autograd.graph.saved_tensors_hooks(lambda one: saved.append(one.nbytes) or one, lambda one: one):
            outputs = model(x)
        getattr(outputs, "logits", outputs).square().mean().backward()
        return facts["recomputed_modules"], sum(saved), [one.grad for one in model.parameters()]

    plain, checkpointed = train({}), train(CHECKPOINTED | more)
    assert plain[0] == 0 < checkpointed[0]
    assert checkpointed[1] < 0.6 * plain[1]
    torch.testing.assert_close(checkpointed[2], plain[2])


@pytest.mark.parametrize("implementation", ["eager", "sdpa", "flex_attention"])
def test_the_evidence_names_the_attention_code_that_ran(implementation):
    settings = {"attention": {"implementation": implementation}}
    facts = applied_settings.watch(
        tunebench.apply(llama(), settings), (torch.ones(1, 8).long(),), load(settings), has_backward=False
    )
    assert facts == {"attention_implementations": [] if implementation == "eager" else [implementation]}


def optimizer_facts(kind, spoil=lambda optimizer: None, dtype=torch.float32):
    model, settings = blocks().to(dtype), {"training": {"optimizer": kind}}
    optimizer = tunebench.make_optimizer(model, settings)
    watch = OptimizerWatch(optimizer, CompileEvents())
    tunebench.wrap_step(lambda: model(torch.randn(4, 32, dtype=dtype)).square().mean(), optimizer, settings)()
    spoil(optimizer)
    return watch.facts()


@pytest.mark.parametrize("kind", ["for_loop", "foreach", "fused"])
def test_each_optimizer_is_seen_to_run_and_to_make_adamws_update(kind):
    assert optimizer_facts(kind) == {"optimizer": kind, "update_error": pytest.approx(0, abs=1e-4)}
    assert optimizer_facts(kind, dtype=torch.bfloat16)["update_error"] < 0.02
    assert (
        optimizer_facts(kind, lambda optimizer: optimizer.param_groups[0].update(maximize=True))["update_error"] > 0.5
    )


def test_checking_an_update_after_an_overflow_leaves_the_weights_finite():
    weights = []

    def overflow(optimizer):
        weights.append(optimizer.param_groups[0]["params"][0])
        weights[0].grad.fill_(torch.inf)

    assert optimizer_facts("fused", overflow)["update_error"] < 1e-4
    assert weights[0].isfinite().all()


def test_a_compiled_optimizer_follows_a_schedule_without_compiling_again(monkeypatch):
    compile_, counters = torch.compile, torch._dynamo.utils.counters
    monkeypatch.setattr(torch, "compile", lambda function: compile_(function, backend="aot_eager"))
    model, settings = nn.Linear(4, 1), {"training": {"optimizer": "compiled"}}
    optimizer = tunebench.make_optimizer(model, settings, lr=0.1)
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    step, graphs, biases = tunebench.wrap_step(lambda: model(torch.ones(4)).sum(), optimizer, settings), [], []
    for _ in range(4):
        step()
        schedule.step()
        graphs.append(counters["stats"]["unique_graphs"])
        biases.append(model.bias.item())
    assert graphs[1] == graphs[3] > 0
    assert biases[2] - biases[3] == pytest.approx(0.0125, rel=0.02)
    with torch.compiler.set_stance("force_eager"):
        assert optimizer_facts("compiled")["optimizer"] == "uncompiled"


def test_the_chosen_optimizer_cannot_be_left_out():
    model, settings = nn.Linear(4, 1), {"training": {"optimizer": "fused"}}
    tunebench.wrap_step(torch.ones, torch.optim.SGD(model.parameters(), fused=True), settings)
    with pytest.raises(tunebench.UnsupportedSettingError, match="make_optimizer"):
        tunebench.wrap_step(torch.ones, torch.optim.AdamW(model.parameters()), settings)
    with pytest.raises(tunebench.SettingsError, match="also take fused"):
        tunebench.make_optimizer(model, settings, fused=False)


@pytest.mark.parametrize("converts", [True, False])
def test_tensorrt_is_held_to_the_engines_that_it_built(converts, monkeypatch):
    """Against a stand-in, which like Torch-TensorRT hands back the graph that it cannot convert."""

    class TorchTensorRTModule(nn.Sequential):
        def forward(self, *inputs):
            return self[0](*inputs)

    monkeypatch.setitem(sys.modules, "torch_tensorrt", types.ModuleType("torch_tensorrt"))
    registry = torch._dynamo.backends.registry
    for table in (registry._BACKENDS, registry._COMPILER_FNS):
        monkeypatch.setitem(table, "tensorrt", None)
        del table["tensorrt"]  # so that it is forgotten afterwards
    registry.register_backend(lambda graph, _: TorchTensorRTModule(graph) if converts else graph, "tensorrt")
    settings = {"compile": {"enabled": True, "backend": "tensorrt"}}
    model = tunebench.apply(blocks(), settings)
    model(torch.ones(32))
    assert backend_facts(load(settings))["tensorrt_engines"] == int(converts)
