"""A model file: real architectures with a seeded fault in one module, returning their result in one of several forms.

The environment names the architecture and the form. Each candidate names its fault through a flag that eager PyTorch
ignores, so that one run holds many. The baseline, and any candidate without the flag, has none.
"""

import dataclasses
import os
import random

import torch
from torch import nn

FLAG = "torch._inductor.config.unroll_reductions_threshold"
FIRST = 100


def backward_only(change):
    class Changed(torch.autograd.Function):
        @staticmethod
        def forward(_, tensor):
            return tensor.clone()

        @staticmethod
        def backward(_, gradient):
            return change(gradient)

    return Changed.apply


def some_zeroed(tensor):
    return tensor * (torch.arange(tensor.numel()).view(tensor.shape) % 7 != 0)


CHANGES = {
    "scaled": lambda one: one * 1.25,
    "shifted": lambda one: one.roll(1, -1),
    "some zeroed": some_zeroed,
    "two bits": lambda one: (one.float() / one.abs().max() * 2).round().to(one.dtype) * one.abs().max().detach() / 2,
    "rows swapped": lambda one: one.flip(0),
}
FAULTS = {f"forward, {name}": change for name, change in CHANGES.items()}
FAULTS |= {f"backward, {name}": backward_only(change) for name, change in CHANGES.items()}
FAULTS |= {"backward, cut off": backward_only(torch.zeros_like)}


def candidates(sound, *, training):
    """With a fault each, beside these sound settings."""
    names = [name for name in FAULTS if training or name.startswith("forward")]
    return {name: sound | {"torch_config": {FLAG: FIRST + list(FAULTS).index(name)}} for name in names}


class Holder:
    def __init__(self, logits):
        self.logits = logits


@dataclasses.dataclass
class Record:
    logits: torch.Tensor


def masked(logits):
    return logits.masked_fill(torch.arange(logits.shape[-1]) % 3 > 0, -1e9)


FORMS = {
    "tensor": lambda logits: logits,
    "masked": masked,
    "object": Holder,
    "dataclass": lambda logits: [Record(logits)],
    "distribution": lambda logits: torch.distributions.Normal(logits, 1),
    "with tokens": lambda logits: (logits.argmax(-1), logits),
}


def tokens(model, length=16):
    ids = torch.randint(model.config.vocab_size, (2, length))
    return {"input_ids": ids, "labels": ids}


def architecture(name):
    """Small with random weights, or a Hub id with its own."""
    import torchvision
    import transformers as hf

    small = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 128}
    small["initializer_range"] = 64**-0.5  # as at full width; the default leaves attention uniform and idle
    images, labels = torch.randn(4, 3, 64, 64), torch.arange(4)
    if name == "resnet":
        return torchvision.models.resnet18(num_classes=30), {"x": images}
    if "resnet" in name:
        return hf.ResNetForImageClassification.from_pretrained(name), {
            "pixel_values": torch.randn(2, 3, 128, 128),
            "labels": labels[:2],
        }
    if "whisper" in name:
        sound = {"input_features": torch.randn(1, 80, 3000), "labels": torch.randint(1000, (1, 16))}
        return hf.WhisperForConditionalGeneration.from_pretrained(name), sound
    if "/" in name:
        model = (hf.AutoModelForMaskedLM if "bert" in name else hf.AutoModelForCausalLM).from_pretrained(name)
    elif name == "bert":
        model = hf.BertForMaskedLM(hf.BertConfig(vocab_size=200, **small))
    else:
        model = hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=200, **small))
    return model, tokens(model)


class Planted(nn.Module):
    def __init__(self, model, form):
        super().__init__()
        self.model, self.form = model, form
        layers = [one for one in model.modules() if type(one).__name__ in ("Conv1D", "Linear", "Conv2d")]
        norms = [one for one in model.modules() if type(one).__name__ == "BatchNorm2d"]  # they would undo a scale
        for index, name in enumerate(FAULTS):
            victim = random.Random(name).choice(norms or layers)
            victim.forward = self.with_fault(victim.forward, FIRST + index, FAULTS[name])

    @staticmethod
    def with_fault(forward, number, fault):
        def call(*args, **kwargs):
            output = forward(*args, **kwargs)
            return fault(output) if torch._inductor.config.unroll_reductions_threshold == number else output

        return call

    def forward(self, **inputs):
        outputs = self.model(**inputs)
        logits = outputs if torch.is_tensor(outputs) else outputs.logits
        loss = nn.functional.cross_entropy(logits, torch.arange(4)) if torch.is_tensor(outputs) else outputs.loss
        return {"loss": loss, "result": FORMS[self.form](logits.float())}


def build():
    model, inputs = architecture(os.environ["PLANTED_ARCHITECTURE"])
    return Planted(model, os.environ["PLANTED_FORM"]), inputs
