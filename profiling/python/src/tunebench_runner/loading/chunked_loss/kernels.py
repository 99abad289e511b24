# mypy: disable-error-code="no-untyped-def, untyped-decorator"
"""The two reductions of tiles.py in Triton. Like TRL's, each reads a tile once, and makes no copy of it.

Triton reads the annotations of a kernel's parameters, so only its constants have any.
"""

import torch
import triton
import triton.language as tl

_BLOCK = 1024


@triton.jit
def _shaped(values, scale, cap, capped: tl.constexpr):
    logits = values.to(tl.float32) * scale
    if capped:
        logits = cap * (2 * tl.sigmoid(2 * logits / cap) - 1)  # tanh
    return logits


@triton.jit
def summarize_row(tile, stride, width, targets, found, rows, scale, cap, capped: tl.constexpr, block: tl.constexpr):
    row = tl.program_id(0)
    target = tl.load(targets + row)
    # Each lane keeps sums of its own, relative to the largest logit that it has met.
    largest = tl.full([block], -1e30, tl.float32)
    total = tl.zeros([block], tl.float32)
    weighted = tl.zeros([block], tl.float32)
    chosen = tl.zeros([block], tl.float32)
    for start in range(0, width, block):
        at = start + tl.arange(0, block)
        inside = at < width
        logits = _shaped(tl.load(tile + row * stride + at, mask=inside, other=0.0), scale, cap, capped)
        larger = tl.where(inside, tl.maximum(largest, logits), largest)
        decay = tl.exp(largest - larger)
        weights = tl.exp(tl.where(inside, logits - larger, float("-inf")))
        total = total * decay + weights
        weighted = weighted * decay + weights * logits
        chosen += tl.where(inside & (at == target), logits, 0.0)
        largest = larger
    top = tl.max(largest, 0)
    shares = tl.exp(largest - top)
    whole = tl.sum(total * shares, 0)
    tl.store(found + row, top + tl.log(whole))
    tl.store(found + rows + row, tl.sum(weighted * shares, 0) / whole)
    tl.store(found + 2 * rows + row, top)
    tl.store(found + 3 * rows + row, tl.sum(chosen, 0))


@triton.jit
def differentiate_block(
    tile, stride, width, targets, log_totals, incoming, scale, cap, capped: tl.constexpr, block: tl.constexpr
):
    row = tl.program_id(0)
    at = tl.program_id(1) * block + tl.arange(0, block)
    logits = _shaped(tl.load(tile + row * stride + at, mask=at < width, other=0.0), scale, cap, capped)
    gradient = tl.where(at == tl.load(targets + row), 1.0, 0.0) - tl.exp(logits - tl.load(log_totals + row))
    gradient *= tl.load(incoming + row) * scale
    if capped:
        gradient *= 1 - (logits / cap) * (logits / cap)
    tl.store(tile + row * stride + at, gradient.to(tile.dtype.element_ty), mask=at < width)


def summarize(tile: torch.Tensor, targets: torch.Tensor, shaping: tuple[float, float]) -> torch.Tensor:
    rows, width = tile.shape
    found = tile.new_empty(4, rows, dtype=torch.float32)
    summarize_row[(rows,)](tile, tile.stride(0), width, targets, found, rows, *shaping, shaping[1] != 0, _BLOCK)
    return found


def differentiate(
    tile: torch.Tensor,
    targets: torch.Tensor,
    log_totals: torch.Tensor,
    incoming: torch.Tensor,
    shaping: tuple[float, float],
) -> None:
    rows, width = tile.shape
    launch = differentiate_block[(rows, triton.cdiv(width, _BLOCK))]
    launch(tile, tile.stride(0), width, targets, log_totals, incoming, *shaping, shaping[1] != 0, _BLOCK)
