"""Scores 200 batches with two models in a row, and ends. There is no optimizer."""

from pathlib import Path

import torch
from torch import nn

encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(128, 4, 512, batch_first=True), 2).eval()
scorer = nn.Sequential(nn.Linear(128, 64), nn.Tanh(), nn.Linear(64, 1)).eval()
with torch.inference_mode(), Path("scores.txt").open("w") as scores:
    for _ in range(200):
        print(scorer(encoder(torch.randn(8, 64, 128)).mean(1)).mean().item(), file=scores)
