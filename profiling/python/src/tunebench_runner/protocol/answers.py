"""Merges the ranks' replies, failures and stacks into one answer for the host."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tunebench_runner.protocol import frames
from tunebench_runner.protocol.messages import Exit, Location, Message

# Where the innermost frame lies while a rank waits for its peers.
_WAITING = ("/torch/distributed/", "/torch/autograd/", "/torch/nn/parallel/", "/torch/_ops.py", "/torch/cuda/")


def _union(lists: list[list[str]]) -> list[str]:
    return sorted({word for words in lists for word in words})


def merged(replies: list[dict[str, Any]]) -> dict[str, Any]:
    """The first rank's reply, with the worst of any rank's figures."""
    reply = dict(replies[0])
    for key, combine in _COMBINED.items():
        if values := [one[key] for one in replies if one.get(key) is not None]:
            reply[key] = combine(values)
    if "energy_j" in reply:
        energies = [one["energy_j"] for one in replies]
        reply["energy_j"] = None if None in energies else sum(energies)
    return reply


_COMBINED: dict[str, Callable[[list[Any]], Any]] = {
    "steps_ms": lambda lists: [max(steps) for steps in zip(*lists, strict=True)],
    "compile_s": max,
    "delay_share": max,
    "peak_memory_bytes": max,
    **dict.fromkeys(("held_bytes", "parked_bytes", "host_bytes", "parked_host_bytes", "allocation_retries"), max),
    **dict.fromkeys(("device_room_bytes", "host_room_bytes", "disk_room_bytes"), min),
    "exclusive": any,
    "evidence": merged,
    "diverged": any,
    "graphs": min,
    "recompile_limit": lambda limits: limits[0],
    "cudagraph_skips": max,
    "kernels": min,
    "graph_launches": min,
    "operators": _union,
    "kernel_us": lambda totals: {name: us for one in reversed(totals) for name, us in one.items()},
    "notices": _union,
    "clock_mhz": lambda ranges: [min(low for low, _ in ranges), max(high for _, high in ranges)],
    "throttling": _union,
    "other_processes": max,
    "busy_processes": max,
}


def _place(event: Message) -> Location:
    return {"file": event["file"], "line": event["line"], "source": event["source"]} if "file" in event else {}


def failure(events: list[Message], ranks: int) -> Message:
    """Picks the failure to report: a crash, or else the first. It names the rank unless all failed alike."""
    for event in events:
        if event["event"] == "exit":
            ending = event.get("signal") or f"exit status {event['exit_code']}"
            crash: Message = {"event": "failure", "kind": "crash", "message": ending, "details": event["stack"]}
            return {**crash, **_place(event), "rank": event["worker"]}
    failures = [event for event in events if event["event"] == "failure"]
    alike = len(failures) == ranks and len({one["message"] for one in failures}) == 1
    return failures[0] if alike else failures[0] | {"rank": failures[0]["worker"]}


def _is_waiting(ending: Message) -> bool:
    innermost = frames.printed_frames(ending["stack"])[:1]
    return any(part in file for file, _ in innermost for part in (*_WAITING, "/tunebench_runner/protocol/channel.py"))


def hang(exits: list[Message]) -> Exit:
    """Describes a hang with every rank's stack. It names a rank if all the others were waiting."""
    exits = sorted(exits, key=lambda one: (_is_waiting(one), one["worker"]))
    busy = [one for one in exits if not _is_waiting(one)]
    stacks = "\n".join(f"Rank {one['worker']}: {one['stack'] or 'no stack'}" for one in exits)
    named: Exit = {"rank": busy[0]["worker"]} if len(busy) == 1 < len(exits) else {}
    return {"stack": stacks, **_place(exits[0] if exits else {}), **named}
