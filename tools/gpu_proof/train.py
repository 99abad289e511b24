"""A training script as users write them, for the `script` stage. Given a number of steps, it prints their mean time."""

import itertools
import json
import sys
import time
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

_WARM_UP_STEPS = 20


def main(steps: int | None) -> None:
    on_gpu = torch.cuda.is_available()
    device, width, length = ("cuda", 1024, 512) if on_gpu else ("cpu", 32, 16)
    layer = nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True)
    model = nn.Sequential(
        nn.Embedding(1000, width), nn.TransformerEncoder(layer, 4 if on_gpu else 1), nn.Linear(width, 1000)
    )
    optimizer = torch.optim.AdamW(model.to(device).parameters(), 1e-4)
    Path("train.log").write_text("overwritten")
    start = 0.0
    loader = DataLoader(TensorDataset(torch.randint(1000, (64, length))), 8)
    for step, (tokens,) in enumerate(itertools.chain.from_iterable(itertools.repeat(loader))):
        if steps is not None and step in (_WARM_UP_STEPS, _WARM_UP_STEPS + steps):
            if on_gpu:
                torch.cuda.synchronize()
            if step > _WARM_UP_STEPS:
                return print(json.dumps({"ms": (time.perf_counter() - start) * 1000 / steps}))
            start = time.perf_counter()
        tokens = tokens.to(device)
        nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
        optimizer.step()
        optimizer.zero_grad()
    return None


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else None)
