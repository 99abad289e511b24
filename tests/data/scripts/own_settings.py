"""A language model whose script uses bfloat16 autocast, evaluates first, and accumulates four batches a step."""

import itertools

import torch
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Embedding(500, 128)
        self.blocks = nn.ModuleList(nn.TransformerEncoderLayer(128, 4, 256, 0.0, batch_first=True) for _ in range(2))
        self.head = nn.Linear(128, 500, bias=False)
        self.head.weight = self.embed.weight
        nn.init.normal_(self.embed.weight, std=0.02)

    def forward(self, tokens, targets):
        hidden = self.embed(tokens)
        mask = nn.Transformer.generate_square_subsequent_mask(tokens.shape[1], device=tokens.device)
        for block in self.blocks:
            hidden = block(hidden, mask, is_causal=True)
        logits = self.head(hidden)
        return logits, nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten())


def batch(size):
    tokens = torch.randint(500, (size, 65), device=device)
    return tokens[:, :-1], tokens[:, 1:]


device = "cuda" if torch.cuda.is_available() else "cpu"
model = Model().to(device)
optimizer = torch.optim.AdamW(model.parameters(), lr=3e-4)
mixed = torch.autocast(device, torch.bfloat16)
for step in itertools.count():
    if step % 500 == 0:
        model.eval()
        with torch.no_grad(), mixed:
            print("validation", sum(model(*batch(2))[1].item() for _ in range(20)) / 20)
        model.train()
    for _ in range(4):
        with mixed:
            _, loss = model(*batch(4))
        (loss / 4).backward()
    optimizer.step()
    optimizer.zero_grad()
