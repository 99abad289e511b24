"""Settings for single modules, through tunebench.apply."""

import copy
import json
import pickle

import pytest
import torch
from torch import nn
from torch.overrides import TorchFunctionMode

import tunebench
from support import simulated_cuda, tiny_models
from tunebench._backends.torchao import is_quantized
from tunebench._modules import matching
from tunebench._settings.reader import load
from tunebench_runner.checks import applied_settings
from tunebench_runner.checks.entry_facts import add_compiled_and_captured

BF16 = {"precision": {"autocast": "bfloat16"}}
F32, HALF = torch.float32, torch.bfloat16


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.up, self.down = nn.LayerNorm(8), nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        heads = self.norm(x).unflatten(-1, (2, 4)).transpose(1, 2)
        mixed = nn.functional.scaled_dot_product_attention(heads, heads, heads).transpose(1, 2).flatten(2)
        return x + self.down(self.up(mixed).relu())


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers, self.norm, self.head = nn.ModuleList([Block(), Block()]), nn.LayerNorm(8), nn.Linear(8, 4)

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return self.head(self.norm(x))


X = torch.linspace(-1, 1, 48).reshape(2, 3, 8)


class Products(TorchFunctionMode):
    def __init__(self):
        self.dtypes = []

    def __torch_function__(self, func, types, args=(), kwargs=None):
        result = func(*args, **(kwargs or {}))
        self.dtypes += [result.dtype] if func is nn.functional.linear else []
        return result


@pytest.fixture
def graphs():
    """The linear layers in each graph that the backend `counting` is given."""
    seen = []
    torch.compiler.reset()

    def counting(graph, _):
        seen.append(sum(node.target is nn.functional.linear for node in graph.graph.nodes))
        return graph

    torch._dynamo.backends.registry._COMPILER_FNS.pop("counting", None)
    torch._dynamo.register_backend(counting)
    with torch._dynamo.config.patch(recompile_limit=8, accumulated_recompile_limit=256):
        yield seen


@pytest.mark.parametrize(
    ("pattern", "paths"),
    [
        ("norm", ["norm"]),  # a whole path has precedence
        ("up", ["layers.0.up", "layers.1.up"]),
        ("**.norm", ["layers.0.norm", "layers.1.norm", "norm"]),
        ("layers.*", ["layers.0", "layers.1"]),
        ("layers", ["layers.0", "layers.1"]),
        ("layers.[1-3].?p", ["layers.1.up"]),
        ("layer", []),
    ],
)
def test_patterns(pattern, paths):
    model = Net()
    assert matching(model, pattern) == [model.get_submodule(path) for path in paths]


@pytest.mark.parametrize(
    ("settings", "dtypes"),
    [
        (BF16 | {"modules": {"layers.*.down": {"precision": {"autocast": None}}}}, [HALF, F32, HALF, F32, HALF]),
        (BF16 | {"modules": {"layers.0": {"precision": False}}}, [F32, F32, HALF, HALF, HALF]),
        (BF16 | {"modules": {"layers": {"precision": None}, "layers.1.up": BF16}}, [F32, F32, HALF, F32, HALF]),
        ({"modules": {"layers.1": BF16}}, [F32, F32, HALF, HALF, F32]),
        ({"modules": {"layers.1": BF16, "layers.*": {"precision": {"autocast": False}}}}, [F32] * 5),
        ({"modules": {"up": {"precision": {"weights": "bf16"}}}}, [HALF, F32, HALF, F32, F32]),
        (
            {"precision": {"weights": "bf16"}, "modules": {"down": {"precision": {"weights": None}}}},
            [HALF, F32, HALF, F32, HALF],
        ),
    ],
)
def test_each_module_computes_in_its_own_precision(settings, dtypes):
    expected, model = Net()(X), tunebench.apply(Net(), settings)
    for one in (model, copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        with Products() as products:
            output = one(X)
        assert products.dtypes == dtypes
        torch.testing.assert_close(output, expected, atol=0.03, rtol=0.03)


def test_weights_that_are_left_out_are_never_rounded():
    settings = {"precision": {"weights": "bf16"}, "modules": {"head": {"precision": {"weights": None}}}}
    assert torch.equal(tunebench.apply(Net(), settings).head.weight, Net().head.weight)


def test_a_precision_entry_does_not_break_the_graph(graphs):
    settings = BF16 | {"compile": {"enabled": True, "backend": "counting", "fullgraph": True}}
    entries = {"modules": {"down": {"precision": False}, "layers.0": {"attention": {"backends": ["math"]}}}}
    with torch.no_grad():
        assert torch.equal(tunebench.apply(Net(), settings | entries)(X), tunebench.apply(Net(), BF16 | entries)(X))
    assert graphs == [5]


@pytest.mark.parametrize(
    ("outer", "entries", "compiled"),
    [
        (False, {"layers.*": {"compile": {"enabled": True, "backend": "counting"}}}, 2),  # the layers share a graph
        (True, {"head": {"compile": False}}, 4),
        (True, {"layers.*.down": {"compile": {"enabled": False}}}, 1),
        (True, {"layers.*.down": {"compile": {"backend": "eager"}}}, 1),
    ],
)
def test_only_the_chosen_modules_are_compiled(graphs, outer, entries, compiled):
    settings = {"modules": entries} | ({"compile": {"enabled": True, "backend": "counting"}} if outer else {})
    with torch.no_grad():
        torch.testing.assert_close(tunebench.apply(Net(), settings)(X), Net()(X))
    assert sum(graphs) == compiled


def facts_of(model, settings, inputs=X, has_backward=False):
    tunebench.apply(model, settings)(inputs)
    facts = applied_settings.watch(model, (inputs,), load(settings), has_backward=has_backward)
    add_compiled_and_captured(facts.get("modules"), model, load(settings))
    return facts


def test_each_entry_has_its_evidence(graphs):
    entries = {
        "layers.0": {"attention": {"backends": ["math"]}, "training": {"activation_checkpointing": True}},
        "layers.1": {"compile": {"enabled": True, "backend": "counting"}} | BF16,
        "idle": BF16,
    }
    model = Net()
    model.idle = nn.Linear(2, 2)
    assert facts_of(model, {"modules": entries}, has_backward=True)["modules"] == {
        "layers.0": {"matched": 1, "called": 1, "attention_kernels": ["math"], "recomputed_modules": 3},
        "layers.1": {"matched": 1, "called": 1, "matmul_dtypes": ["bfloat16"], "graphs": 1},
        "idle": {"matched": 1, "called": 0, "matmul_dtypes": []},
    }


@pytest.mark.parametrize("is_outer", [False, True])
def test_some_layers_of_a_transformers_model_are_checkpointed(is_outer):
    entry = {"training": {"activation_checkpointing": not is_outer}}
    settings = {"training": {"activation_checkpointing": is_outer}, "modules": {"layers.0": entry, "layers.1": {}}}
    model = tunebench.apply(tiny_models.llama().train(), settings)
    calls = []
    for index, layer in enumerate(model.model.layers):
        layer.self_attn.register_forward_pre_hook(lambda *_, index=index: calls.append(index))
    model(torch.arange(6)[None]).logits.sum().backward()
    assert calls == [0, 1, int(is_outer)]


@pytest.mark.parametrize(
    ("settings", "captured"),
    [
        ({"modules": {"layers.1": {"cuda_graph": {"impl": "local"}}}}, 1),
        ({"modules": {"head": {"cuda_graph": {"impl": "full_iteration"}}}}, 1),
        ({"cuda_graph": {"impl": "local"}, "modules": {"layers.0": {"cuda_graph": False}}}, 1),
    ],
)
def test_only_the_chosen_modules_are_captured(monkeypatch, settings, captured):
    calls, model = simulated_cuda.install(monkeypatch), Net()
    with torch.no_grad():
        (facts,) = facts_of(model, settings)["modules"].values()
        torch.testing.assert_close(model(X * 2), Net()(X * 2))
    assert calls.count("capture") == captured
    assert facts.get("captured") == (None if "cuda_graph" in settings else 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"modules": {"layers.*.rotary": BF16}}, 'no path matches "layers.*.rotary"'),
        ({"modules": {"head": {"precision": {"tf32": True}}}}, "not a setting for a single module"),
        ({"modules": {"head": "bf16"}}, "must be a mapping"),
        ({"modules": {"head": {"attention": {"implementation": "eager"}}}}, "head is none"),
        ({"compile": {"enabled": True, "fullgraph": True}, "modules": {"up": {"compile": False}}}, "fullgraph"),
        ({"training": {"activation_checkpointing": True}, "modules": {"up": {"training": False}}}, "Name the layer"),
        ({"cuda_graph": {"impl": "local"}, "modules": {"up": {"cuda_graph": False}}}, "Name the layer"),
        ({"cuda_graph": {"impl": "full_iteration"}, "modules": {"up": {"cuda_graph": False}}}, "holds layers.0.up"),
    ],
)
def test_an_entry_that_cannot_apply_leaves_the_model_untouched(settings, cause):
    model = Net()
    with pytest.raises(tunebench.SettingsError) as refusal:
        tunebench.apply(model, {"precision": {"weights": "bf16"}} | settings)
    assert cause in str(refusal.value)
    assert model.head.weight.dtype == F32
    assert not any("forward" in vars(one) for one in model.modules())


def test_a_tied_weight_cannot_have_two_dtypes():
    with pytest.raises(tunebench.UnsupportedSettingError, match="lm_head shares a weight"):
        tunebench.apply(
            tiny_models.llama(tie_word_embeddings=True), {"modules": {"lm_head": {"precision": {"weights": "bf16"}}}}
        )


INT8 = {"precision": {"quantization": "int8wo"}}
TOKENS = torch.arange(12).reshape(2, 6)


def quantized_names(model):
    return [name for name, one in model.named_parameters() if is_quantized(one)]


def test_quantization_follows_the_entries():
    assert quantized_names(tunebench.apply(Net(), {"modules": {"layers.1": INT8}})) == [
        "layers.1.up.weight",
        "layers.1.down.weight",
    ]
    assert quantized_names(tunebench.apply(Net(), INT8 | {"modules": {"layers": {"precision": False}}})) == [
        "head.weight"
    ]


@pytest.mark.parametrize("scheme", ["int8wo", "int8dq"])
@pytest.mark.parametrize("build", [tiny_models.mixtral, tiny_models.mamba, tiny_models.llama])
def test_quantization_reaches_experts_and_spares_weights_that_are_read_directly(build, scheme):
    model = build()
    with torch.no_grad():
        facts = facts_of(model, {"precision": {"quantization": scheme}}, TOKENS)
        expected = build()(TOKENS).logits
        assert (model(TOKENS).logits - expected).norm() < 0.25 * expected.norm()
    names, sizes = quantized_names(model), {name: one.numel() for name, one in model.named_parameters()}
    assert facts["quantized_share"] == sum(sizes[name] for name in names) / sum(sizes.values()) > 0.3
    assert all(name in names for name in sizes if ".experts." in name or "in_proj" in name or "q_proj" in name)
    assert not any("dt_proj" in name for name in names)


def test_the_reader_and_the_validator_agree_and_the_python_export_does_the_same(cli, monkeypatch):
    entries = {
        "layers.0": {"Precision": "off", "attention": {"backends": "math"}},
        "layers.1.up": {"precision": {"weights": "fp16", "autocast": False}},
        "head": {"compile": {"enabled": "yes", "backend": "eager"}},
    }
    file = cli.write("settings.json", BF16 | {"modules": entries})
    assert load(cli.json("validate", file)[1]["normalized"]) == load(json.loads(file.read_text()))
    assert cli("export", file, "--target", "python", "-o", "entries.py").returncode == 0
    monkeypatch.syspath_prepend(cli.folder)
    import entries as exported

    with Products() as products, torch.compiler.set_stance("force_eager"):
        output = exported.configure(Net())(X)
    assert products.dtypes == [F32, F32, torch.float16, HALF, HALF]
    assert torch.equal(output, tunebench.apply(Net(), file)(X))
