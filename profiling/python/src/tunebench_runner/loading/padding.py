"""Seeded batches of rows that vary in length, padded on the right as a job's collator pads them."""

from __future__ import annotations

import itertools
import math
import random

from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner.loading.hub_inputs import IGNORED_LABEL, Batch, InputMaker
from tunebench_runner.protocol.failures import KnownError

# Dynamo compiles for eight shapes, so it takes more to show a candidate that compiles anew for each.
_BATCHES = 10
_DEFAULT_SHORTEST = 8  # as a divisor of the sequence length


def _rounded_up(length: int, multiple: int | None) -> int:
    return math.ceil(length / (multiple or 1)) * (multiple or 1)


def _batch_count(workload: WorkloadSpec, shortest: int, longest: int) -> int:
    """Enough batches to show the shapes, and such that whole steps take each equally often."""
    if workload.padding == "max_length":
        return 1
    shapes = len({_rounded_up(length, workload.pad_to_multiple_of) for length in range(shortest, longest + 1)})
    counts = itertools.count(min(shapes, _BATCHES))
    return next(one for one in counts if one % workload.accumulation == 0 or workload.accumulation % one == 0)


def row_lengths(workload: WorkloadSpec, size: int, shortest: int, longest: int) -> list[list[int]]:
    """The lengths of each batch's rows, spread evenly. The first batch has a full row, which sets a job's peak memory.

    The longest rows are quantiles and not draws, so that a few batches cost what many would.
    """
    generator, span = random.Random(0), longest - shortest
    count = _batch_count(workload, shortest, longest)
    if count == 1:
        return [[shortest + round(span * (row + 0.5) / size) for row in reversed(range(size))]]
    tops = [shortest + round(span * ((index + 0.5) / count) ** (1 / size)) for index in range(count - 1)]
    generator.shuffle(tops)
    return [[top, *(generator.randint(shortest, top) for _ in range(size - 1))] for top in (longest, *tops)]


def _pad(batch: Batch, lengths: list[int], pad_token: int, keeps_last: bool) -> None:
    inputs = batch.inputs
    mask = inputs["attention_mask"] = inputs["input_ids"].new_ones(inputs["input_ids"].shape)
    fillers = {"attention_mask": 0, "input_ids": pad_token, "decoder_input_ids": pad_token, "labels": IGNORED_LABEL}
    for row, length in enumerate(lengths):
        if keeps_last:
            inputs["input_ids"][row, length - 1] = inputs["input_ids"][row, -1]
        for name, filler in fillers.items():
            if name in inputs and inputs[name].shape == mask.shape and not inputs[name].is_floating_point():
                inputs[name][row, length:] = filler
        for name in inputs.keys() & {"start_positions", "end_positions"}:
            inputs[name][row] %= length


def padded_batches(maker: InputMaker, full: Batch, workload: WorkloadSpec) -> list[Batch]:
    """`full` is the batch without padding, which gives the sizes."""
    if "input_ids" not in full.inputs or full.length is None or not maker.accepts("attention_mask"):
        raise KnownError("bad_workload", "workload.padding is set, but this model takes no tokens with a mask")
    shortest = workload.min_sequence_length or full.length // _DEFAULT_SHORTEST
    if shortest > full.length:
        raise KnownError("bad_workload", f"workload.min_sequence_length is above the sequence length, {full.length}")
    shortest = min(max(shortest, full.least_length), full.length)
    batches = []
    for seed, lengths in enumerate(row_lengths(workload, full.size, shortest, full.length)):
        width = full.length if workload.padding == "max_length" else max(lengths)
        batches.append(maker.make(full.size, _rounded_up(width, workload.pad_to_multiple_of), seed))
        _pad(batches[-1], lengths, maker.pad_token(), maker.classifies_by_end_token())
    return batches
