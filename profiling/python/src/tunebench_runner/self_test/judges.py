"""The self-test's assertions on traces and replies. Each returns a summary, or raises CheckError."""

from __future__ import annotations

import collections
import statistics

from tunebench_runner.protocol.messages import Document

Events = list[Document]

_CALLS = ("cuda_runtime", "cuda_driver")
_CLOCK_SLACK_US = 20  # CUPTI interpolates between the GPU's clock and ours
_KERNEL_TIME_GAP = 0.25  # the two tracers run in different processes, and maybe at different clocks
_ERROR_LIMIT = 1e-3  # the work is float32 throughout


class CheckError(Exception):
    pass


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise CheckError(otherwise)


def _slices(events: Events, *categories: str) -> Events:
    return [event for event in events if event.get("ph") == "X" and event.get("cat") in categories]


def _kernels(events: Events) -> Events:
    kernels = _slices(events, "kernel")
    require(kernels, "the trace has no kernels")
    return kernels


def complete(events: Events) -> None:
    notices = [event["args"]["name"] for event in events if event["name"] == "tunebench_notice"]
    require(not notices, " ".join(notices))


def kernels_arrive(events: Events) -> str:
    complete(events)
    return f"{len(_kernels(events))} kernels"


def operators_arrive(events: Events) -> str:
    operators = _slices(events, "cpu_op")
    linear = [one for one in operators if one["name"] == "aten::linear" and one["args"].get("Input Dims")]
    require(linear, "the trace lacks the model's linear layers, or their shapes")
    return f"{len(operators)} operator ranges"


def one_clock(events: Events) -> str:
    steps = [event for event in _slices(events, "user_annotation") if event["name"].startswith("ProfilerStep#")]
    require(steps, "the trace has no steps")
    spill = max(
        min(max(step["ts"] - kernel["ts"], kernel["ts"] + kernel["dur"] - step["ts"] - step["dur"]) for step in steps)
        for kernel in _kernels(events)
    )
    require(spill <= _CLOCK_SLACK_US, f"a kernel lies {spill:.0f} µs outside its step")
    return "every kernel lies inside a synchronised step"


def linked(events: Events, *arguments: str) -> str:
    """Checks that each kernel links to a launch on a known thread, and that most carry each of `arguments`."""
    kernels = _kernels(events)
    launches = {call["args"]["correlation"]: call for call in _slices(events, *_CALLS)}
    threads = {event["tid"] for event in _slices(events, "cpu_op", "user_annotation")}
    for kernel in kernels:
        launch = launches.get(kernel["args"]["correlation"], {})
        require(launch, f"{kernel['name'][:60]} has no launch")
        require(launch["tid"] in threads, f"CUPTI's thread {launch['tid']} is none of NVTX's")
    counts = {argument: sum(argument in kernel["args"] for kernel in kernels) for argument in arguments}
    for argument, count in counts.items():
        require(2 * count > len(kernels), f"only {count} of {len(kernels)} kernels have their {argument}")
    return f"of {len(kernels)} kernels, " + ", ".join(f"{count} have their {name}" for name, count in counts.items())


def compiled_kernels_linked(events: Events) -> str:
    fused = [kernel for kernel in _kernels(events) if kernel["name"].startswith("triton")]
    require(fused, "the trace has no Triton kernels")
    require(all("operator" in kernel["args"] for kernel in fused), "a Triton kernel has no operator range")
    return f"{len(fused)} Triton kernels have their ranges"


def graphs_replay(events: Events) -> str:
    complete(events)
    launches = {call["args"]["correlation"] for call in _slices(events, *_CALLS) if "GraphLaunch" in call["name"]}
    replayed = [kernel for kernel in _kernels(events) if "graph id" in kernel["args"]]
    require(launches and replayed, "no kernel ran from a graph")
    require(all(kernel["args"]["correlation"] in launches for kernel in replayed), "a graph's kernel has no launch")
    return f"{len(launches)} replays ran {len(replayed)} kernels"


def agrees_with_profiler(ours: Events, theirs: Events) -> str:
    mine, other = _kernels(ours), _kernels(theirs)
    require(len(mine) == len(other), f"{len(mine)} kernels, against torch.profiler's {len(other)}")
    grids = [collections.Counter(tuple(kernel["args"]["grid"]) for kernel in side) for side in (mine, other)]
    require(grids[0] == grids[1], "the kernels' grids differ from torch.profiler's")
    ratio = sum(kernel["dur"] for kernel in mine) / sum(kernel["dur"] for kernel in other)
    require(abs(ratio - 1) <= _KERNEL_TIME_GAP, f"kernel time is {ratio:.2f} of torch.profiler's")
    return f"the same {len(mine)} kernels, in {ratio:.3f} of the time"


def injected(events: Events, kernels: int) -> str:
    complete(events)
    require(any(event["name"] == "known work" for event in events), "the program's NVTX range is missing")
    found = len(_slices(events, "kernel"))
    require(found == kernels, f"{found} of {kernels} kernels were recorded")
    return f"its range and its {kernels} kernels were recorded" if kernels else "its range was recorded"


def outputs_match(reply: Document) -> str:
    rows = reply["outputs"]
    require(any(row["new_inputs"] for row in rows), "nothing was compared on new inputs")
    for row in rows:
        require(row["same_shape"] and row["finite_alike"] and row["error"] <= _ERROR_LIMIT, f"{row['path']} differs")
    return f"within {max(row['error'] for row in rows):.1g} of eager"


def overhead(untraced: Document, ours: Document, theirs: Document) -> str:
    plain, collector, profiler = (statistics.median(reply["steps_ms"]) for reply in (untraced, ours, theirs))
    return f"{collector / plain - 1:+.0%} on a {plain:.2f} ms step; torch.profiler's is {profiler / plain - 1:+.0%}"
