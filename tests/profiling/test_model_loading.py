"""Sources of models, and the weights, inputs and losses that a study gives them."""

import sys
import textwrap

import numpy
import pytest
import safetensors.torch
import timm
import torch
import transformers

import tunebench
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading.models import load_model
from tunebench_runner.protocol.failures import KnownError

NET = """
    import torch
    class Net(torch.nn.Module):
        def __init__(self, layers):
            super().__init__()
            self.embed = torch.nn.Embedding(10, 4)
            self.blocks = torch.nn.Sequential(*(torch.nn.Linear(4, 4) for _ in range(layers)))
            self.head = torch.nn.Linear(4, 10, bias=False)
            self.head.weight = self.embed.weight
        def forward(self, ids, bias, scale=None):
            return self.head(self.blocks(self.embed(ids) + bias))
    def build(batch_size=2, layers=3):
        return Net(layers), (torch.arange(batch_size * 3).view(-1, 3) % 4 + 5, torch.randn(4))
    def bare():
        return Net(1)
    def loss(outputs, targets):
        return torch.nn.functional.mse_loss(outputs.mean((1, 2)), targets)
"""


@pytest.fixture(autouse=True)
def _own_import_path(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


@pytest.fixture
def net(tmp_path):
    (tmp_path / "net.py").write_text(textwrap.dedent(NET))

    def load_net(function="build", **workload):
        return load(tmp_path / "net.py", "file", function, **workload)

    return load_net


def load(location, kind="hub", function="", *, trusted=False, to_run=True, **workload):
    source = {"kind": kind, "location": str(location), "function": function, "trusted": trusted}
    workload = {key: str(value) if hasattr(value, "parent") else value for key, value in workload.items()}
    return load_model(source, WorkloadSpec(**{"device": "cpu"} | workload), weights=to_run)


def refusal(action, *arguments, **named):
    with pytest.raises(KnownError) as caught:
        action(*arguments, **named)
    return caught.value.kind, str(caught.value)


def shifted(module):
    return {key: value + 1 for key, value in module.state_dict().items()}


def same(module, state):
    return all(torch.equal(value, state[key]) for key, value in module.state_dict().items())


def test_a_function_comes_from_an_installed_module_or_a_file_in_a_package(tmp_path):
    model = load("torch.nn", "file", "Identity", inputs=[{"name": "input", "shape": [2]}])
    assert model.module(**model.samples[0]).shape == (2,)
    assert refusal(load, "no_such.module", "file", "build") == ("no_module", "no_such.module")

    package = tmp_path / "own_package"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "parts.py").write_text(textwrap.dedent(NET))
    (package / "top.py").write_text("from .parts import build\nimport own_package.parts")
    assert len(load(package / "top.py", "file", "build", layers=2).module.blocks) == 2


def test_wrapped_weights_load_and_their_prefixes_are_reported(net, tmp_path):
    state = shifted(net().module)
    wrapped = {"module._orig_mod." + key.replace("blocks.0.", "blocks.0._orig_mod."): one for key, one in state.items()}
    torch.save({"epoch": 3, "state_dict": wrapped}, tmp_path / "last.pt")
    assert refusal(net, weights=tmp_path / "last.pt")[0] == "untrusted"
    model = net(weights=tmp_path / "last.pt", trusted=True)
    assert same(model.module, state)
    assert model.stripped_prefixes == ["_orig_mod.", "module."]

    safetensors.torch.save_file({k: v for k, v in state.items() if k != "head.weight"}, tmp_path / "tied.safetensors")
    model = net(weights=tmp_path / "tied.safetensors")
    assert (same(model.module, state), model.stripped_prefixes) == (True, [])


def test_unmatched_keys_are_named(net, tmp_path):
    state = shifted(net().module) | {"extra": torch.ones(1), "blocks.0.bias": torch.ones(5)}
    del state["blocks.2.weight"]
    safetensors.torch.save_file(state, tmp_path / "w.safetensors")
    assert refusal(net, weights=tmp_path / "w.safetensors") == (
        "unmatched_weights",
        "1 missing (blocks.2.weight); 1 not in the model (extra); 1 of another shape (blocks.0.bias)",
    )
    torch.save(state, tmp_path / "cut.pt")
    (tmp_path / "cut.pt").write_bytes((tmp_path / "cut.pt").read_bytes()[:200])
    assert refusal(net, weights=tmp_path / "cut.pt", trusted=True)[0] == "bad_weights"


def test_a_transformers_model_takes_weights_strictly_and_may_drop_layers(tmp_path):
    sizes = {"vocab_size": 20, "hidden_size": 8, "intermediate_size": 8, "num_attention_heads": 2}
    config = transformers.MixtralConfig(**sizes, num_key_value_heads=1, num_hidden_layers=2, num_local_experts=2)
    original = transformers.MixtralForCausalLM(config)
    original.save_pretrained(tmp_path)  # under other names than it has in memory
    own = tmp_path / "model.safetensors"
    stored = {key: value.clone() for key, value in safetensors.torch.load_file(own).items()}
    safetensors.torch.save_file({"_orig_mod." + key: value for key, value in stored.items()}, own)
    for workload in ({}, {"weights": own}, {"weights": tmp_path, "layers": 1}):
        model = load(tmp_path, **workload)
        assert (same(model.module, original.state_dict()), model.stripped_prefixes) == (True, ["_orig_mod."])

    del stored["model.norm.weight"]
    safetensors.torch.save_file(stored, own)
    assert load(tmp_path).unloaded_parameters == ["model.norm.weight"]
    safetensors.torch.save_file(stored | {"lm_head.weight": torch.ones(3, 8), "extra": torch.ones(1)}, own)
    assert refusal(load, tmp_path, weights=own)[1] == (
        "1 missing (model.norm.weight); 1 not in the model (extra); 1 of another shape (lm_head.weight)"
    )


def test_an_edit_changes_only_what_it_names(net):
    ids, bias = net().samples[0]
    model = net(inputs=[{"name": "ids", "shape": [50, 7]}])
    new_ids, new_bias = model.samples[0]
    assert (new_ids.shape, new_ids.dtype, model.batch_size) == ((50, 7), torch.int64, 50)
    assert set(new_ids.flatten().tolist()) == set(ids.flatten().tolist())  # other indices may not be valid
    assert torch.equal(new_bias, bias)

    edits = [{"name": "ids", "dtype": "int32"}, {"name": "bias", "low": 2, "high": 2.5}, {"name": "scale", "shape": []}]
    sample = net(inputs=edits).samples[0]
    assert torch.equal(sample["ids"], ids.int())
    assert ((sample["bias"] >= 2) & (sample["bias"] < 2.5)).all()
    assert sample["scale"].shape == ()


@pytest.mark.parametrize(
    ("workload", "kind", "words"),
    [
        ({"inputs": [{"name": "idz", "shape": [1]}]}, "bad_input_spec", "It takes ids, bias, scale"),
        ({"inputs": [{"name": "scale", "high": 2}]}, "bad_input_spec", "needs a shape"),
        ({"inputs": [{"name": "ids", "dtype": "int8", "high": 300}]}, "bad_input_spec", "no range from 0 up to 300"),
        ({"inputs": [{"name": "ids", "dtype": "text"}]}, "bad_input_spec", "unknown dtype"),
        ({"inputs": [{"name": "ids", "shape": [3, 3]}], "batch_size": 4}, "sizes_disagree", "the inputs have 3"),
        ({"function": "bare"}, "no_inputs", "Net"),
    ],
)
def test_inputs_that_cannot_be_made_are_refused(net, workload, kind, words):
    found, message = refusal(net, **workload)
    assert found == kind
    assert words in message


def test_inputs_come_from_each_kind_of_file(net, tmp_path):
    short, long = torch.tensor([[1, 2]]), torch.tensor([[3, 4, 5]])
    safetensors.torch.save_file({"0.ids": short, "1.ids": long}, tmp_path / "in.safetensors")
    numpy.savez(tmp_path / "in.npz", **{"0.ids": short.numpy(), "1.ids": long.numpy()})
    torch.save([(short, torch.ones(4)), {"ids": long}], tmp_path / "in.pt")
    assert refusal(net, inputs_file=tmp_path / "in.pt")[0] == "untrusted"
    for name in ("in.safetensors", "in.npz", "in.pt"):
        model = net(inputs_file=tmp_path / name, trusted=name == "in.pt")
        assert [sample[0].tolist() for sample in model.samples] == [short.tolist(), long.tolist()]
        assert model.batch_size == 1
    numpy.savez(tmp_path / "objects.npz", ids=numpy.array([{}]))
    assert refusal(net, inputs_file=tmp_path / "objects.npz")[0] == "bad_inputs_file"


def test_an_exported_program_takes_edits(tmp_path):
    linear = torch.nn.Linear(4, 2)
    torch.export.save(torch.export.export(linear, (torch.randn(3, 4),)), tmp_path / "program.pt2")
    model = load(tmp_path / "program.pt2", "exported", inputs=[{"name": "input", "low": 5}])
    (given,) = model.samples[0]
    assert given.min() >= 5
    assert torch.allclose(model.module(given), linear(given))


def test_a_loss_gets_the_inputs_that_it_names_and_no_setting_casts_them(net, tmp_path):
    workload = {"task": "training", "loss": f"{tmp_path / 'net.py'}:loss"}
    assert refusal(net, **workload) == ("bad_loss_file", "it takes targets, but the inputs are ids, bias")
    model = net(**workload, inputs=[{"name": "targets", "shape": [2], "low": 1000, "high": 1004}])
    sample = model.samples[0]
    outputs = tunebench.apply(model.module, {"precision": {"weights": "bfloat16"}}, example_inputs=sample)(**sample)
    assert outputs["loss"] == (outputs["output"].mean((1, 2)) - sample["targets"]).square().mean()


@pytest.mark.parametrize("name", ["timm:test_resnet", "torchvision:squeezenet1_1"])
def test_a_library_classifier_trains_on_labels(name):
    assert next(load(name, to_run=False).module.parameters()).is_meta
    model = load(name, task="training", random_weights=True, batch_size=2)
    outputs = model.module(**model.samples[0])
    assert outputs["loss"] == torch.nn.functional.cross_entropy(outputs["output"], model.samples[0]["labels"])
    kind, message = refusal(load, name + "x", to_run=False)
    assert (kind, f"Close: {name.partition(':')[2]}" in message) == ("unknown_name", True)


def test_a_timm_folder_loads_its_weights(tmp_path):
    original = timm.create_model("test_resnet", num_classes=7)
    timm.models._hub.save_for_hf(original, tmp_path, safe_serialization=True)
    with torch.no_grad():
        assert same(load(tmp_path).module, original.state_dict())


def test_a_study_runs_with_its_own_weights_inputs_and_loss_and_knows_when_they_change(cli, net):
    cli.write("net.py", NET)
    weights = {"module." + key: value for key, value in shifted(net().module).items()}
    safetensors.torch.save_file(weights, cli.folder / "w.safetensors")
    inputs = [[{"name": "ids", "shape": [2, n]}, {"name": "targets", "shape": [2]}] for n in (3, 6)]
    workload = {"task": "training", "weights": "w.safetensors", "inputs": inputs, "loss": "net.py"}
    candidates = {"eager": {}, "traced": {"compile": {"enabled": True, "backend": "eager"}}}
    study = {"model": "net:build", "workload": workload, "measure": {"budget_s": 0.1}, "candidates": candidates}
    status, result = cli.json("run", cli.write("study.json", study), "--out", "result")
    assert (status, [one["status"] for one in result["candidates"]]) == (0, ["ok", "ok"])
    assert result["inputs"]["sample_count"] == 2
    assert "prefixes_stripped" in [finding["code"] for finding in result["candidates"][0]["findings"]]
    assert cli.json("validate", "result/study.yaml")[1]["ok"]  # its paths hold in their new folder

    assert "have changed" not in cli("runs", "study.json").stdout
    safetensors.torch.save_file({key: value + 1 for key, value in weights.items()}, cli.folder / "w.safetensors")
    assert "files have changed" in cli("runs", "study.json").stdout
