"""What must hold of tunebench's replies."""

from __future__ import annotations

from collections.abc import Iterable

from gpu_proof.machine import Json
from gpu_proof.stage import Judgement

# Notes that a user could live with, but that show a part of tunebench not to work.
_FAULTS = {"tracer_fallback", "trace_incomplete", "trace_failed", "disturbed", "lead_unconfirmed", "hazards_unchecked"}
_FAULTS |= {"outputs_unchecked", "gradients_unchecked"}


def sound(candidate: Json) -> Judgement:
    """It was checked, timed and traced, and its settings took effect."""
    for finding in candidate["findings"]:
        if finding["weight"] != "note" or finding["code"] in _FAULTS:
            return False, f"{finding['code']}: {finding['message']}"
    if candidate["status"] != "ok" or not candidate["trace"]:
        return False, f"its status is {candidate['status']}, and its trace {candidate['trace']}"
    facts = [f"{candidate['median_ms']:.2f} ms"]
    if candidate["verdict"] != "baseline":
        facts += [f"{candidate['speedup']:.2f}×", f"output error {candidate['output_error']:.1g}"]
    ran = candidate["ran"]
    return True, ", ".join([*facts, *(ran["attention"] or []), *(ran["matmul_dtypes"] or [])])


def has_winner(result: Json) -> Judgement:
    return result["complete"] and result["winner"] is not None, f"the winner is {result['winner']}"


def ran_in(candidate: Json, dtype: str) -> Judgement:
    """That no finding says otherwise would also hold if no kernel's name were understood."""
    dtypes, shares = candidate["ran"]["matmul_dtypes"] or [], candidate["ran"]["matmul_shares"]
    return dtype in dtypes, f"matrix products ran in {shares or dtypes}"


def within(ours: float | None, theirs: float, share: float, unit: str) -> Judgement:
    if not ours:
        return False, "tunebench's figure is unknown"
    gap = ours / theirs - 1
    return abs(gap) <= share, f"{ours:.4g} against {theirs:.4g} {unit} ({gap:+.1%})"


def same_count(ours: int, theirs: int) -> Judgement:
    return ours == theirs > 0, f"{ours} against {theirs}"


def half_the_overhead(ours: float, theirs: float) -> Judgement:
    return ours <= theirs / 2, f"{ours:+.0%} against {theirs:+.0%}"


def learns(losses: list[float], plain_losses: list[float]) -> Judgement:
    """Both are the first and the last loss on one batch."""
    alike = abs(losses[0] / plain_losses[0] - 1) <= 0.01
    fall, plain_fall = losses[0] - losses[1], plain_losses[0] - plain_losses[1]
    detail = "the loss went from {:.4g} to {:.4g}, and in plain PyTorch from {:.4g} to {:.4g}"
    return alike and abs(fall - plain_fall) < 0.2 * plain_fall, detail.format(*losses, *plain_losses)


def interleaved(candidates: Iterable[Json]) -> Judgement:
    schedules = sorted({str(one["schedule"]) for one in candidates})
    return schedules == ["interleaved"], f"the schedule was {', '.join(schedules)}"
