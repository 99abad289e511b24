"""Known work: a small transformer that can be scripted, compiled and captured."""

import torch
from torch import nn
from torch.nn import functional

_WIDTH = 256
_HEADS = 4


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heads = _HEADS
        self.qkv = nn.Linear(_WIDTH, 3 * _WIDTH)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        parts = self.qkv(x).unflatten(2, [3, self.heads, -1]).permute(2, 0, 3, 1, 4)
        return functional.scaled_dot_product_attention(parts[0], parts[1], parts[2]).transpose(1, 2).flatten(2)


class Layer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(_WIDTH)
        self.attn = Attention()
        self.mlp = nn.Sequential(nn.Linear(_WIDTH, 4 * _WIDTH), nn.GELU(), nn.Linear(4 * _WIDTH, _WIDTH))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.attn(self.norm(x))
        result: torch.Tensor = x + self.mlp(x)
        return result


def build() -> tuple[nn.Module, tuple[torch.Tensor]]:
    return nn.Sequential(Layer(), Layer()), (torch.randn(8, 64, _WIDTH),)
