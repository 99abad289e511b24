"""A model whose positions bfloat16 would round, in a module that each layer has."""

from __future__ import annotations

import torch
from torch import nn

_WIDTH = 64


class Rotary(nn.Module):
    def forward(self, positions: torch.Tensor) -> torch.Tensor:
        return (positions[:, None] @ torch.logspace(0, -2, _WIDTH, device=positions.device)[None]).sin()


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rotary = Rotary()
        self.mlp = nn.Sequential(nn.Linear(_WIDTH, _WIDTH), nn.GELU(), nn.Linear(_WIDTH, _WIDTH))

    def forward(self, x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        return torch.add(x, self.mlp(x * self.rotary(positions)))


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleList([Layer(), Layer()])

    def forward(self, x: torch.Tensor, positions: torch.Tensor) -> torch.Tensor:
        for layer in self.layers:
            x = layer(x, positions)
        return x


def build() -> tuple[nn.Module, tuple[torch.Tensor, ...]]:
    return Model(), (torch.randn(4, 32, _WIDTH), torch.arange(6000.0, 6032.0))
