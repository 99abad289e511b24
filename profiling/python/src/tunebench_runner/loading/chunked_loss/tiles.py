"""The head's projection in tiles of logits, each of which is reduced at once, and computed again for the gradients."""

from __future__ import annotations

import importlib.util
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

# The size of TRL's tiles, whose buffer has this width whatever the vocabulary.
TOKENS, WORDS = 4096, 32768


class Shaping(NamedTuple):
    """What a model does to its logits."""

    scale: float
    cap: float  # 0 for none

    def of(self, tile: torch.Tensor) -> torch.Tensor:
        logits = tile.float() * self.scale
        return torch.tanh(logits / self.cap) * self.cap if self.cap else logits


def summarize(tile: torch.Tensor, targets: torch.Tensor, shaping: Shaping) -> torch.Tensor:
    """For each row: the log of its exponentials' sum, its expected logit, its largest, and its target's or else 0."""
    logits = shaping.of(tile)
    largest = logits.amax(1)
    weights = torch.exp(logits - largest[:, None])
    total = weights.sum(1)
    is_target = torch.arange(tile.shape[1], device=tile.device) == targets[:, None]
    expected, target = (weights * logits).sum(1) / total, torch.where(is_target, logits, 0).sum(1)
    return torch.stack([largest + total.log(), expected, largest, target])


def differentiate(
    tile: torch.Tensor, targets: torch.Tensor, log_totals: torch.Tensor, incoming: torch.Tensor, shaping: Shaping
) -> None:
    """Overwrites the tile with its gradient. On a CPU, TRL holds seven float32 copies of it here, and so does this."""
    logits = shaping.of(tile)
    log_probabilities = logits - log_totals[:, None]
    probabilities = log_probabilities.exp()
    is_target = torch.arange(tile.shape[1], device=tile.device) == targets[:, None]
    wanted = is_target.float()
    shortfall = wanted - probabilities
    gradient = shortfall * incoming[:, None]
    if shaping.cap:
        gradient = gradient * (1 - (logits / shaping.cap).square())
    tile.copy_(gradient * shaping.scale)


def _reductions(device: torch.device) -> tuple[Any, Any]:
    if device.type != "cuda" or importlib.util.find_spec("triton") is None:
        return summarize, differentiate
    from tunebench_runner.loading.chunked_loss import kernels

    return kernels.summarize, kernels.differentiate


def _tiles(
    states: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, dtype: torch.dtype
) -> Iterator[tuple[slice, slice, torch.Tensor, torch.Tensor, torch.Tensor]]:
    """Yields each tile's tokens and words, its two factors, and itself. The next tile overwrites it."""
    buffer = states.new_empty(min(len(states), TOKENS), WORDS, dtype=dtype)
    for tokens in (slice(start, start + TOKENS) for start in range(0, len(states), TOKENS)):
        rows = states[tokens].to(dtype)
        for words in (slice(start, start + WORDS) for start in range(0, len(weight), WORDS)):
            columns = weight[words].to(dtype)
            tile = torch.mm(rows, columns.T, out=buffer[: len(rows), : len(columns)])
            yield tokens, words, rows, columns, tile if bias is None else tile.add_(bias[words])


def _add_product(total: torch.Tensor, left: torch.Tensor, right: torch.Tensor) -> None:
    """Adds to a float32 sum, without rounding the product first."""
    if total.is_cuda and left.dtype != total.dtype:
        torch.addmm(total, left, right, out_dtype=total.dtype, out=total)
    else:
        torch.addmm(total, left.float(), right.float(), out=total)


class TiledHead(torch.autograd.Function):
    """Each target's log-probability; and the entropy and whether the target is the likeliest, which TRL logs."""

    @staticmethod
    def forward(
        ctx: Any,
        states: torch.Tensor,
        weight: torch.Tensor,
        bias: torch.Tensor | None,
        targets: torch.Tensor,
        shaping: Shaping,
    ) -> tuple[torch.Tensor, ...]:
        kind, reduce = states.device.type, _reductions(states.device)[0]
        ctx.dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else states.dtype
        found = states.new_empty(4, -(-len(weight) // WORDS), len(states), dtype=torch.float32)
        for tokens, words, _, _, tile in _tiles(states, weight, bias, ctx.dtype):
            found[:, words.start // WORDS, tokens] = reduce(tile, targets[tokens] - words.start, shaping)
        log_totals, target = found[0].logsumexp(0), found[3].sum(0)
        entropy, is_best = log_totals - (found[0].softmax(0) * found[1]).sum(0), target >= found[2].amax(0)
        ctx.shaping = shaping
        ctx.save_for_backward(states, weight, bias, targets, log_totals)
        ctx.mark_non_differentiable(entropy, is_best)
        return target - log_totals, entropy, is_best

    @staticmethod
    def backward(ctx: Any, incoming: torch.Tensor, *_: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        *inputs, targets, log_totals = ctx.saved_tensors
        of_states, of_weight, of_bias = sums = [
            torch.zeros_like(one, dtype=torch.float32) if needed else None
            for one, needed in zip(inputs, ctx.needs_input_grad, strict=False)
        ]
        overwrite, incoming = _reductions(incoming.device)[1], incoming.contiguous()
        for tokens, words, rows, columns, tile in _tiles(inputs[0], inputs[1], inputs[2], ctx.dtype):
            overwrite(tile, targets[tokens] - words.start, log_totals[tokens], incoming[tokens], ctx.shaping)
            if of_states is not None:
                _add_product(of_states[tokens], tile, columns)
            if of_weight is not None:
                _add_product(of_weight[words], tile.T, rows)
            if of_bias is not None:
                of_bias[words] += tile.sum(0, dtype=torch.float32)
        return *(None if own is None else own.to(one.dtype) for own, one in zip(sums, inputs, strict=True)), None, None
