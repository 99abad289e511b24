"""Peak CPU tensor memory, from the sizes that torch.profiler saw allocated (positive) and freed (negative)."""

from __future__ import annotations

import itertools
from collections.abc import Iterable


def peak(passes: list[list[int]]) -> int:
    return max(itertools.accumulate(itertools.chain(*passes), initial=0))


def peak_after_first(passes: list[list[int]]) -> int:
    """The peak above the level between passes. The first is left out: it frees blocks that were never seen."""
    return peak(passes[1:] or passes)


def peak_despite_unseen_frees(passes: list[list[int]]) -> int:
    """Estimates the peak under Gloo. The profiler misses a free if a Gloo thread is the last to release a buffer.

    That only ever adds to the sum, so each pass counts from its own low point, and the lowest of them is the truest.
    """
    return min(map(_largest_rise, passes))


def _largest_rise(changes: Iterable[int]) -> int:
    return max(itertools.accumulate(changes, lambda risen, change: max(0, risen + change), initial=0))
