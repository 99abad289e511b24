"""The transforms, as the `python` export assembles them."""

import copy
import importlib
import random
import sys
import warnings

import pytest
import torch
from torch import nn

import tunebench

CHOICES = {
    "compile": [{"enabled": True, "backend": "aot_eager", "scope": scope} for scope in ("model", "layer")],
    "attention": [{"backends": ["math"]}, {"backends": ["flash", "math"]}],
    "precision": [
        {"autocast": "bfloat16"},
        {"autocast": "float16", "grad_scaler": True},
        {"weights": "bfloat16"},
        {"weights": "bfloat16", "autocast": "bfloat16", "tf32": False},
    ],
    "memory_format": ["channels_last"],
    "training": [
        {"activation_checkpointing": True},
        {"optimizer": "fused"},
        {"optimizer": "foreach", "activation_checkpointing": True},
    ],
    "torch_config": [{"torch.backends.cudnn.benchmark": True}],
}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = nn.Linear(8, 8)

    def forward(self, x):
        return x + nn.functional.scaled_dot_product_attention(self.mix(x), x, x)


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.blocks = nn.Conv2d(3, 2, 1), nn.Sequential(Block(), Block())

    def forward(self, image, labels):
        logits = self.blocks(self.stem(image).contiguous())
        return {"logits": logits, "loss": (logits.float().mean() - labels / 1001).square(), "labels": labels}


def behaviour(model, make_optimizer, make_step):
    torch.compiler.reset()
    inputs = torch.linspace(-1, 1, 192).view(1, 3, 8, 8), torch.tensor(1001.0)
    optimizer = make_optimizer(model, lr=0.01)
    step = make_step(lambda: model(*inputs)["loss"], optimizer)
    with torch.profiler.profile() as profile:
        losses = [step().item() for _ in range(3)]
    outputs = {name: (one.dtype, one.tolist()) for name, one in torch.no_grad()(model)(*inputs).items()}
    weights = [(one.dtype, one.stride(), one.tolist()) for one in model.parameters()]
    operators = sorted(one.name for one in profile.events() if "attention" in one.name or "_fused_" in one.name)
    flags = torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32
    torch.backends.cudnn.benchmark, torch.backends.cudnn.allow_tf32 = False, True
    return losses, outputs, weights, operators, flags


@pytest.mark.parametrize("seed", range(12))
def test_the_python_export_does_what_the_package_does(cli, monkeypatch, seed):
    draw = random.Random(seed)
    settings = {key: draw.choice(values) for key, values in CHOICES.items() if draw.random() < 0.6}
    if seed == 0:  # checkpointing runs attention again, and must get the same kernel
        settings = {"attention": {"backends": ["math"]}, "training": {"activation_checkpointing": True}}
    assert cli("export", cli.write("settings.json", settings), "--target", "python", "-o", "tuned.py").returncode == 0
    assert cli("validate", "tuned.py").stdout.count("Export it again") == 0
    monkeypatch.syspath_prepend(cli.folder)
    monkeypatch.delitem(sys.modules, "tuned", raising=False)
    exported = importlib.import_module("tuned")
    torch.manual_seed(seed)
    plain = Net()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "attention.backends differs")
        theirs = behaviour(exported.configure(copy.deepcopy(plain)), exported.make_optimizer, exported.make_step)
        ours = behaviour(
            tunebench.apply(plain, settings),
            lambda model, **arguments: tunebench.make_optimizer(model, settings, **arguments),
            lambda loss, optimizer: tunebench.wrap_step(loss, optimizer, settings),
        )
    assert theirs == ours, settings
    assert ours[1]["labels"] == (torch.float32, 1001)
