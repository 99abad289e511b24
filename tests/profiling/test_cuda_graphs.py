"""Each kind of CUDA graph against eager: on a GPU where there is one, and always on simulated graphs."""

import copy
import sys
from contextvars import ContextVar
from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

import tunebench
from support import simulated_cuda
from tunebench._graphs import capture, cuda
from tunebench_runner.calls import Calls

WHOLE = {"impl": "full_iteration"}
LOCAL = {"impl": "local"}
PARTS = LOCAL | {"modules": ["attn", "mlp"]}
BLOCK = LOCAL | {"inference_scope": "block"}


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.post_attention_norm = nn.BatchNorm1d(8)
        self.attn = nn.Linear(8, 8)
        self.mlp = nn.Sequential(nn.Linear(8, 16), nn.Tanh(), nn.Linear(16, 8))

    def forward(self, x, *, scale):
        return {"hidden": x + scale * self.mlp(self.attn(self.post_attention_norm(x))), "cache": None}


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.ModuleList([Layer(), Layer()])
        self.head = nn.Linear(8, 3)

    def forward(self, x, scale=0.5):
        for layer in self.layers:
            x = layer(x, scale=scale)["hidden"]
        return self.head(x)


@pytest.fixture
def calls(monkeypatch):
    return simulated_cuda.install(monkeypatch)


@pytest.fixture(params=["simulated", "cuda"])
def device(request):
    if request.param == "simulated":
        request.getfixturevalue("calls")
        return "cpu"
    if not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return "cuda"


def twins(graph, device="cpu", **settings):
    torch.manual_seed(0)
    model = Model().to(device)
    eager = tunebench.apply(copy.deepcopy(model), settings)
    return tunebench.apply(model, settings | {"cuda_graph": graph}), eager


def gradients(model):
    return [parameter.grad for parameter in model.parameters()]


@pytest.mark.parametrize("graph", [WHOLE, LOCAL, PARTS, BLOCK])
@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_replays_follow_new_values_shapes_and_constants_and_keep_earlier_outputs(device, graph, mode):
    model, eager = (one.eval() for one in twins(graph, device))
    inputs = [(torch.randn(rows, 8, device=device), scale) for rows, scale in [(4, 1), (4, 1), (2, 1), (4, 2), (4, 1)]]
    with mode():
        torch.testing.assert_close([model(*one) for one in inputs], [eager(*one) for one in inputs])


@pytest.mark.parametrize(("graph", "graphs"), [(WHOLE, 1), (LOCAL, 2), (PARTS, 4), (BLOCK, 1)])
def test_each_chosen_part_is_captured_once_and_replayed_every_time(calls, graph, graphs):
    model = twins(graph)[0].eval()
    with torch.no_grad():
        for _ in range(3):
            model(torch.randn(4, 8))
    assert (calls.count("capture"), calls.count("replay")) == (graphs, 3 * graphs)


def test_warm_up_runs_on_a_side_stream_and_all_of_it_without_the_autocast_cache(calls):
    model = twins(WHOLE | {"warmup_steps": 2}, precision={"autocast": "bfloat16"})[0].eval()
    model.head.register_forward_hook(lambda *_: calls.append(f"cache {torch.is_autocast_cache_enabled()}"))
    with torch.no_grad():
        model(torch.randn(4, 8))
    warm_up = ["synchronize", "side stream", "cache False", "cache False", "main stream", "synchronize"]
    assert calls == [*warm_up, "capture", "cache False", "captured", "replay"]
    assert torch.is_autocast_cache_enabled()


@pytest.mark.parametrize("graph", [WHOLE, LOCAL, PARTS, BLOCK])
@pytest.mark.parametrize("precision", [{}, {"autocast": "bfloat16"}, {"grad_scaler": True}])
def test_training_ends_with_the_weights_and_statistics_of_eager(device, graph, precision):
    models = twins(graph, device, precision=precision)
    batches = [torch.randn(rows, 8, device=device) for rows in (4, 4, 6, 4)]
    losses = []
    for model, settings in zip(models, ({"cuda_graph": graph}, {}), strict=True):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        step = tunebench.wrap_step(
            lambda x, model=model: model(x).square().mean(), optimizer, settings | {"precision": precision}
        )
        losses.append([step(batch) for batch in batches])
    limits = {"atol": 2e-2, "rtol": 2e-2} if "autocast" in precision else {}
    torch.testing.assert_close(*losses, **limits)
    torch.testing.assert_close(*(model.state_dict() for model in models), **limits)


def test_gradients_accumulate_and_a_layer_may_run_twice_before_its_backward(device):
    models = twins(LOCAL, device)
    batches = torch.randn(4, 4, 8, device=device)
    for model in models:
        model(batches[0]).square().sum().backward()
        model(batches[1]).square().sum().backward()
        (model(batches[2]) * model(batches[3])).sum().backward()
    torch.testing.assert_close(*map(gradients, models))


def test_layers_compile_inside_their_graphs(calls):
    def backend(graph, _):
        return lambda *inputs: calls.append("compiled") or graph(*inputs)

    torch._dynamo.register_backend(backend, "noting")
    settings = {"compile": {"enabled": True, "backend": "noting", "scope": "layer"}, "cuda_graph": LOCAL}
    eager, x = Model().eval(), torch.randn(4, 8)
    with torch.no_grad():
        torch.testing.assert_close(tunebench.apply(copy.deepcopy(eager), settings)(x), eager(x))
    assert calls[:3] == ["synchronize", "side stream", "compiled"]
    assert calls.count("replay") == 2
    with pytest.raises(tunebench.UnsupportedSettingError, match="inside compiled code"):
        tunebench.apply(Model(), {"compile": {"enabled": True}, "cuda_graph": LOCAL})


def test_a_copy_captures_its_own_weights(calls):
    model = twins(WHOLE)[0].eval()
    x = torch.randn(4, 8)
    with torch.no_grad():
        before = model(x)
        duplicate = copy.deepcopy(model)
        duplicate.head.bias += 1
        torch.testing.assert_close([model(x), duplicate(x)], [before, before + 1])


def test_transformer_engine_does_the_capturing_where_it_is_installed(calls, monkeypatch):
    monkeypatch.setattr(cuda, "has_transformer_engine", lambda: False)
    with pytest.raises(tunebench.UnsupportedSettingError, match="not installed"):
        twins({"impl": "transformer_engine"})

    def capture(*arguments, **options):
        calls.append("engine")
        return torch.cuda.make_graphed_callables(*arguments, **options)

    monkeypatch.setattr(cuda, "has_transformer_engine", lambda: True)
    monkeypatch.setitem(sys.modules, "transformer_engine.pytorch", SimpleNamespace(make_graphed_callables=capture))
    models, x = twins({"impl": "transformer_engine"}), torch.randn(4, 8)
    for model in models:
        model(x).sum().backward()
    torch.testing.assert_close(*map(gradients, models))
    assert calls.count("engine") == 2


def test_what_a_replay_could_not_follow_is_refused(calls):
    x = torch.randn(4, 8, requires_grad=True)
    with pytest.raises(tunebench.UnsupportedSettingError, match="cannot follow the argument"):
        twins(LOCAL)[0](x, scale=object())
    with pytest.raises(tunebench.UnsupportedSettingError, match="checkpointing"):
        checkpoint(twins(LOCAL)[0], x, use_reentrant=False)
    with pytest.raises(tunebench.UnsupportedSettingError, match="Choose from attn, mlp"):
        twins(LOCAL | {"modules": ["mamba"]})
    with pytest.raises(tunebench.SettingsError, match="both capture"):
        twins(WHOLE, compile={"enabled": True, "mode": "reduce-overhead"})
    with pytest.warns(UserWarning, match="only under no_grad or in tunebench.wrap_step"):
        twins(WHOLE)[0](x)

    model = twins(WHOLE)[0]
    model.head.register_forward_hook(lambda _, inputs, output: output * output.sum().item())
    with torch.no_grad(), pytest.raises(tunebench.CaptureError, match="stream is capturing"):
        model(x)


def test_without_a_gpu_nothing_runs_uncaptured():
    with torch.no_grad(), pytest.raises(tunebench.UnsupportedSettingError, match="on the GPU"):
        twins(WHOLE)[0](torch.randn(4, 8))


@pytest.mark.parametrize("task", ["inference", "training"])
@pytest.mark.parametrize("freezes", [False, True])
def test_the_runner_checks_replays_on_new_inputs(calls, tmp_path, task, freezes):
    (tmp_path / "model.py").write_text(f"""
import torch

class Model(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x) + (float(x.numpy()[0, 0]) if {freezes} else 0)

def build():
    return Model(8, 8), (torch.randn(4, 8),)
""")
    model = {"kind": "file", "location": str(tmp_path / "model.py"), "function": "build"}
    workers = [Calls(lambda _: None, tmp_path) for _ in range(2)]
    for worker, settings in zip(workers, ({}, {"cuda_graph": WHOLE}), strict=True):
        worker.prepare(model, {"task": task, "device": "cpu", "threads": None}, settings, "checking", new_inputs=True)
    workers[0].record_reference()
    calls.clear()
    rows = workers[1].compare(without_dropout=False)["outputs"]
    assert calls == ["replay", "replay"]
    assert any(row.get("gradient") for row in rows) == (task == "training")
    assert not [row for row in rows if row["error"] > 1e-6 and not row["new_inputs"]]
    assert any(row["error"] > 1e-3 for row in rows) == freezes


@pytest.mark.parametrize("graph", [WHOLE, LOCAL, PARTS])
def test_a_transformers_model_trains_from_graphs(device, graph, monkeypatch):
    transformers = pytest.importorskip("transformers")
    if device == "cpu":  # it leaves its own host checks out of a capture
        monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    eager = transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=50, use_cache=False, **sizes)).to(device)
    batches, losses = torch.randint(50, (3, 2, 8), device=device), []
    for model, settings in ((copy.deepcopy(eager), {"cuda_graph": graph}), (eager, {})):
        tunebench.apply(model, settings)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.5)
        step = tunebench.wrap_step(lambda ids, model=model: model(ids, labels=ids).loss, optimizer, settings)
        losses.append([step(batch) for batch in batches])
    torch.testing.assert_close(*losses)


@pytest.mark.parametrize("graph", [LOCAL, PARTS])
def test_the_inference_graphs_of_all_layers_share_one_pool(calls, monkeypatch, graph):
    monkeypatch.setattr(torch.cuda, "graph_pool_handle", lambda: calls.append("pool") or (0, 1))
    with torch.no_grad():
        twins(graph)[0].eval()(torch.randn(4, 8))
    assert (calls.count("pool"), calls.count("capture") > 1) == (1, True)


@pytest.mark.parametrize("trains", [False, True])
def test_one_shape_too_many_is_refused_but_a_script_runs_it_eagerly(device, monkeypatch, trains):
    monkeypatch.setattr(capture, "MAX_GRAPHS", 1)
    model, eager = twins(LOCAL if trains else WHOLE, device)
    values = torch.randn(6, 8, device=device)
    with torch.set_grad_enabled(trains):
        model(values[:4])
        with pytest.raises(tunebench.UnsupportedSettingError, match="Pad the inputs"):
            model(values)
        monkeypatch.setattr(capture, "may_overflow", ContextVar("in_a_script", default=True))
        torch.testing.assert_close(model(values), eager(values))
