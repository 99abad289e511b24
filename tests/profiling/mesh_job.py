"""A training script for four ranks. It prints, for each mesh, how far two steps leave it from a single process."""

import copy
import json
import os

import torch
import torch.distributed as dist
from torch import nn

import tunebench

MESHES = {
    "dp": {"sharding": {"axis_dims": [4, 1, 1, 1, 1]}},
    "fsdp": {"sharding": {"axis_dims": [1, 4, 1, 1, 1]}, "precision": {"grad_scaler": True}},
    "tp": {"sharding": {"axis_dims": [1, 1, 1, 4, 1]}},
    "dp fsdp": {"sharding": {"axis_dims": [2, -1, 1, 1, 1]}},
    "dp tp": {"sharding": {"axis_dims": [-1, 1, 1, 2, 1]}},
    "fsdp tp": {"sharding": {"axis_dims": [1, -1, 1, 2, 1]}},
    "tp fsdp": {"sharding": {"axis_dims": [2, 2], "axis_names": ["tp", "fsdp"]}},
    "open": {},
}


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.head_norm, self.down = nn.Linear(8, 16), nn.LayerNorm(4), nn.Linear(16, 8)

    def forward(self, x):
        return x + self.down(self.head_norm(self.up(x).unflatten(-1, (-1, 4))).flatten(-2))


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.blocks = nn.Embedding(11, 8), nn.Sequential(Block(), Block())
        self.norm, self.head = nn.LayerNorm(8), nn.Linear(8, 11, bias=False)
        self.head.weight = self.embedding.weight
        self.tp_plan = {
            "embedding": "embedding_rowwise",
            "blocks.*.up": "colwise",
            "blocks.*.head_norm": "replicated_with_grad_allreduce",
            "blocks.*.down": "rowwise",
            "head": "colwise_gather_output",
        }

    def forward(self, tokens):
        logits = self.head(self.norm(self.blocks(self.embedding(tokens))))
        return nn.functional.cross_entropy(logits.flatten(0, 1), tokens.roll(1, 1).flatten())


def train(model, settings, tokens):
    # foreach is what a GPU takes. With so large an eps, an update follows the gradient's size too.
    optimizer = tunebench.make_optimizer(model, settings, lr=0.1, eps=1, foreach=True)
    step = tunebench.wrap_step(model, optimizer, settings)
    for _ in range(2):
        step(tokens)
    return {name: getattr(tensor, "full_tensor", tensor.clone)() for name, tensor in model.state_dict().items()}


def main():
    torch.manual_seed(0)
    first, tokens = Net(), torch.randint(11, (8, 5))
    expected = train(copy.deepcopy(first), {}, tokens)
    rank, report = int(os.environ["RANK"]), {}
    for name, settings in MESHES.items():
        model = tunebench.apply(copy.deepcopy(first) if rank == 0 else Net(), settings)
        if name == "open":
            report["left_alone"] = type(model.head.weight) is nn.Parameter and "forward" not in vars(model)
            tunebench.shard(model, settings)
        part, parts = tunebench.batch_part(settings)
        found = train(model, settings, tokens.chunk(parts)[part])
        weight = model.blocks[0].up.weight
        report[name] = {
            "error": max(float((found[key] - expected[key]).abs().max()) for key in found | expected),
            "part": [part, parts],
            "ways": weight.numel() // (weight.to_local() if hasattr(weight, "to_local") else weight).numel(),
        }
    if rank == 1:
        print(json.dumps(report), flush=True)
    dist.barrier()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
