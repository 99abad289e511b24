"""What runs or trains in plain PyTorch can be measured, and reaches the job as it was measured."""

import argparse
import copy
import textwrap
from pathlib import Path

import numpy
import pytest
import torch
from torch import nn

import tunebench
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.calls import Calls
from tunebench_runner.loading import losses
from tunebench_runner.loading.file_model import load_file_model
from tunebench_runner.loading.weights import load_weights
from tunebench_runner.protocol.failures import KnownError, describe_failure

AUTOCAST, WEIGHTS = ({"precision": {key: "bfloat16"}} for key in ("autocast", "weights"))


def measure(folder, source, task, settings):
    """Takes a baseline and a candidate through every call. Gives the candidate's worst error, and what it applied."""
    (folder / "net.py").write_text("import torch\nfrom torch import nn\n" + textwrap.dedent(source))
    model = {"kind": "file", "location": str(folder / "net.py"), "function": "build"}
    workload = {"task": task, "device": "cpu", "threads": None}
    baseline, candidate = (Calls(lambda _: None, folder) for _ in range(2))
    baseline.size(model, workload, {}, "checking", new_inputs=True)
    baseline.prepare(model, workload, {}, "checking", new_inputs=True)
    baseline.record_reference()
    applied = candidate.prepare(model, workload, settings, "checking", new_inputs=True)["applied"]
    rows = candidate.compare(without_dropout=False)["outputs"]
    baseline.warm_up()
    assert baseline.profile_briefly()["peak_memory_bytes"] > 0
    return max(row["error"] for row in rows), applied


MODELS = {
    "sparse input": """
        class Net(nn.Linear):
            def forward(self, x, adjacency):
                return super().forward(adjacency.to_dense() @ x)
        build = lambda: (Net(8, 8), (torch.randn(4, 8), torch.eye(4).to_sparse()))
        """,
    "sparse buffer": """
        class Net(nn.Linear):
            def forward(self, x):
                return super().forward(self.adjacency.to_dense() @ x)
        def build():
            net = Net(8, 8)
            net.register_buffer("adjacency", torch.eye(4).to_sparse())
            return net, (torch.randn(4, 8),)
        """,
    "sparse gradients": """
        build = lambda: (nn.Sequential(nn.Embedding(9, 8, sparse=True), nn.Linear(8, 8)), (torch.arange(4),))
        """,
    "autograd in forward": """
        class Net(nn.Linear):
            def forward(self, x):
                energy = super().forward(x.requires_grad_()).tanh().sum()
                return torch.autograd.grad(energy, x, create_graph=self.training)[0]
        build = lambda: (Net(3, 8), (torch.randn(4, 3),))
        """,
    "object as input": """
        class Batch:
            def __init__(self):
                self.x, self.itself = torch.randn(4, 8), self
        class Net(nn.Linear):
            def forward(self, batch):
                return super().forward(batch.x)
        build = lambda: (Net(8, 8), (Batch(),))
        """,
}


@pytest.mark.parametrize(("task", "settings"), [("inference", WEIGHTS), ("training", AUTOCAST)])
@pytest.mark.parametrize("name", MODELS)
def test_it_is_measured_and_agrees(tmp_path, name, task, settings):
    error, applied = measure(tmp_path, MODELS[name], task, settings)
    assert 0 < error < 0.03
    assert ("stand_in_optimizer" in applied) == (name == "sparse gradients" and task == "training")
    assert applied.get("stand_in_loss") == ("output" if task == "training" else None)


@pytest.mark.parametrize("form", ["Plain(y)", "Slotted(y)", "torch.distributions.Normal(y, 1.0)", "[Plain(Plain(y))]"])
def test_a_fault_is_seen_inside_any_object(tmp_path, form):
    source = f"""
        class Plain:
            def __init__(self, logits):
                self.logits = logits
        class Slotted:
            __slots__ = ("logits",)
            __init__ = Plain.__init__
        class Net(nn.Linear):
            def forward(self, x):
                y = x if torch.is_autocast_enabled("cpu") else super().forward(x)
                return {form}, x
        build = lambda: (Net(8, 8), (torch.randn(4, 8),))
        """
    assert measure(tmp_path, source, "inference", AUTOCAST)[0] > 0.5


def test_the_models_own_loss_is_found_in_any_usual_form():
    one, two, logits = (torch.tensor(value, requires_grad=True) for value in (1.0, 2.0, [5.0, 5.0]))
    accuracy = torch.tensor(0.5)
    for outputs, expected in [
        (two, 2),
        ((logits, two), 2),
        ((two, accuracy, logits), 2),
        ({"loss_class": one, "loss_box": two, "logits": logits}, 3),
        ((logits, {"losses": {"class": one, "box": two}}), 3),
        ({"class": one, "box": two}, 3),
        ({"loss_class": one, "total_loss": two}, 2),
        ({"aux_loss": one, "loss": logits}, 5),
        ({"forces": logits, "energy": one}, None),
        (logits, None),
    ]:
        assert losses.own_loss(outputs) == expected, outputs


class Bomb:
    def __reduce__(self):
        return print, ("the checkpoint ran code",)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: {"model": state, "args": argparse.Namespace(lr=1), "best": numpy.float64(1), "other": Bomb()},
        lambda state: {"params_ema": state, "epoch": 3},
        lambda state: {"state_dict": {f"model.net.{key}": value for key, value in state.items()}},
    ],
)
def test_checkpoints_load_as_people_save_them(tmp_path, capsys, wrap):
    saved, model = nn.Linear(4, 4), nn.Linear(4, 4)
    torch.save(wrap(saved.state_dict()), tmp_path / "weights.pt")
    assert load_weights(model, tmp_path / "weights.pt", trusted=True) in ([], ["model.net."])
    assert torch.equal(model.weight, saved.weight)
    assert capsys.readouterr().out == ""


def test_a_checkpoint_with_two_state_dicts_names_both(tmp_path):
    model = nn.Linear(4, 4)
    torch.save({"params": model.state_dict(), "params_ema": model.state_dict()}, tmp_path / "weights.pt")
    with pytest.raises(KnownError, match="several state dicts: params, params_ema"):
        load_weights(model, tmp_path / "weights.pt", trusted=True)


@pytest.mark.parametrize("line", ["from .blocks import W", "from nets.blocks import W", "from sizes.all import W"])
def test_a_package_needs_no_init_file(cli, line):
    for folder in ("nets", "sizes"):
        (cli.folder / folder).mkdir()
    cli.write("nets/blocks.py", "W = 8")
    cli.write("sizes/all.py", "W = 8")
    cli.write("nets/net.py", f"import torch\n{line}\nbuild = lambda: (torch.nn.Linear(W, W), (torch.ones(W),))")
    assert cli.json("inspect", "nets.net:build")[1].get("parameter_count") == 72


def test_a_required_argument_and_a_full_disk_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.argv", ["net.py"])
    file = tmp_path / "net.py"
    file.write_text(
        "import argparse\np = argparse.ArgumentParser()\np.add_argument('--data', required=True)\np.parse_args()"
    )
    with pytest.raises(SystemExit) as raised:
        load_file_model(file, "build", WorkloadSpec())
    failure = describe_failure(raised.value)
    assert (failure["kind"], failure["line"], failure["message"].endswith("--data")) == ("parses_arguments", 4, True)
    with pytest.raises(OSError, match="No space") as full:
        Path("/dev/full").write_text("x")
    assert describe_failure(full.value)["kind"] == "disk_full"


def test_cast_weights_are_those_that_transformers_loads(tmp_path):
    transformers = pytest.importorskip("transformers")
    sizes = {"vocab_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
    llama = transformers.LlamaForCausalLM(transformers.LlamaConfig(hidden_size=16, intermediate_size=32, **sizes))
    t5 = transformers.T5EncoderModel(transformers.T5Config(d_model=16, d_ff=32, d_kv=8, **sizes))
    for model in (llama, t5):
        model.save_pretrained(tmp_path)
        for dtype in ("bfloat16", "float16"):
            theirs = type(model).from_pretrained(tmp_path, dtype=getattr(torch, dtype))
            ours = tunebench.apply(copy.deepcopy(model), {"precision": {"weights": dtype}})
            tensors = (dict([*one.named_parameters(), *one.named_buffers()]) for one in (ours, theirs))
            torch.testing.assert_close(*tensors, rtol=0, atol=0)


def test_labels_and_complex_buffers_keep_their_precision():
    class Net(nn.Linear):
        def forward(self, x, labels):
            return super().forward(x), labels

    net, labels = Net(2, 2), torch.tensor([1001.0, 2023.0])
    net.register_buffer("turns", torch.tensor([1j]))
    tunebench.apply(net, WEIGHTS)
    assert (net.weight.dtype, net.turns.item()) == (torch.bfloat16, 1j)
    assert net(labels, labels)[1].tolist() == net(labels, labels=labels)[1].tolist() == [1001, 2023]
