"""How fast traces open and paint. The large ones repeat a real recording from beside the checkout."""

import json
import multiprocessing
import os
import pickle
import statistics
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
SHARED = ROOT.parent / "shared"
SOURCE = SHARED / "traces" / "a100_nccl_train.json.gz"
KERNELS_IN_SOURCE = 2700
ROUNDS = 5


def has_recording():
    if not SOURCE.exists():
        print("skipped: the recordings from real GPUs are not beside this checkout")
    return SOURCE.exists()


def summary_of(trace):
    return [BUILD / "bin" / "tunebench", "trace", "summary", trace, "--json"]


def tiled(path, megabytes):
    tile = [sys.executable, SHARED / "tools" / "tile_trace.py", SOURCE, path, "--megabytes", str(megabytes)]
    copies = int(subprocess.check_output(tile))
    os.sync()  # or writing it back would compete with reading it
    assert json.loads(subprocess.check_output(summary_of(path)))["gpu_kernel_count"] == copies * KERNELS_IN_SOURCE
    return path


def cost(command):
    """Seconds on the wall, and peak resident bytes."""
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss * 1024


def costs(*commands):
    """For each command, its median seconds and most bytes. They take turns, so that noise falls on all alike."""
    rounds = [[cost(command) for command in commands] for _ in range(ROUNDS)]
    return [(statistics.median(s for s, _ in own), max(b for _, b in own)) for own in zip(*rounds, strict=True)]


def in_window(*arguments):
    command = [BUILD / "tests" / "timeline_bench", *arguments]
    return json.loads(subprocess.check_output(command, env=os.environ | {"QT_QPA_PLATFORM": "xcb"}))


def painting(what, *file):
    frames = in_window("paint", *file)
    assert frames["slices"] >= 10_000_000
    detail = (
        f"{frames['slices']:,} slices; all frames: median {frames['median']:.1f}, slowest {frames['slowest_frame']:.1f}"
    )
    return f"painting the slowest zoom level of {what} ({detail}), ms", frames["slowest_level"], 8


def trace_open(folder):
    if not has_recording():
        return
    trace, packed = tiled(folder / "trace.json", 300), tiled(folder / "trace.json.gz", 300)
    python = [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", trace]
    simdjson = [BUILD / "tests" / "simdjson_bench", trace]
    (ours, memory), (gzipped, _), (loaded, _), (bare, _) = costs(
        summary_of(trace), summary_of(packed), python, simdjson
    )
    others = f"json.load {loaded:.2f} s, {loaded / ours:.1f} times as long; bare simdjson {bare:.2f} s"
    yield f"300 MB in {ours:.2f} s ({others}), ratio to json.load", ours / loaded, 0.166
    yield f"the same gzipped in {gzipped:.2f} s, ratio to json.load", gzipped / loaded, 0.166
    yield f"peak memory ({memory / 1e6:.0f} MB), share of the file", memory / trace.stat().st_size, 0.6

    rounds = [(in_window("open", trace)["judged"] / 1000, cost(summary_of(trace))[0]) for _ in range(ROUNDS)]
    window = statistics.median(own for own, _ in rounds)
    yield (
        f"the window ready in {window:.2f} s, ratio to the command line",
        statistics.median(own / cli for own, cli in rounds),
        1.3,
    )


def trace_growth(folder):
    if not has_recording():
        return
    small, large = tiled(folder / "small.json", 300), tiled(folder / "large.json", 3000)
    growth = large.stat().st_size / small.stat().st_size
    (small_s, small_bytes), (large_s, large_bytes) = costs(summary_of(small), summary_of(large))
    yield f"3 GB in {large_s:.2f} s, time for each byte against 300 MB", large_s / small_s / growth, 1
    yield (
        f"3 GB in {large_bytes / 1e6:.0f} MB, memory for each byte against 300 MB",
        large_bytes / small_bytes / growth,
        1,
    )
    tiled(large, 4400)  # past 4 GiB, where 32-bit offsets would fail
    yield painting("the 4.4 GB trace", large)


def trace_tables(folder):
    """On a recording that has shapes and memory events."""
    if not has_recording():
        return
    source, trace = SHARED / "traces" / "h100_qwen_flash.json.gz", folder / "trace.json"
    subprocess.check_output([sys.executable, SHARED / "tools" / "tile_trace.py", source, trace, "--megabytes", "300"])
    commands = [[*summary_of(trace), "--table", name] for name in ("classes", "roofline", "memory")]
    assert all(len(json.loads(subprocess.check_output(command))["rows"]) > 1 for command in commands)
    (opening, _), *tables = costs(*commands)
    for name, (seconds, _) in zip(("roofline", "memory"), tables, strict=True):
        yield f"the {name} table of 300 MB, against opening it ({opening:.2f} s)", seconds / opening - 1, 1


def write_snapshot(path, blocks):
    """Made up. As in torch's, the entries share their frames, and each has a list of its own."""
    frames = [{"filename": f"/job/layer_{at}.py", "line": at, "name": "forward"} for at in range(400)]
    history = [
        {"action": action, "addr": 2**46 + 512 * (at % 999), "size": 512, "stream": 0, "time_us": 17 * 10**14 + at}
        | {"frames": frames[at % 300 : at % 300 + 100]}
        for at in range(blocks)
        for action in ("alloc", "free_requested", "free_completed")
    ]
    with path.open("wb") as file:
        pickle.dump({"segments": [], "device_traces": [history]}, file)


def snapshot_open(folder):
    path = folder / "memory.pickle"
    # In another process, or this one's memory would count as the next child's.
    writer = multiprocessing.Process(target=write_snapshot, args=(path, 900_000))
    writer.start()
    writer.join()
    seconds, memory = cost([*summary_of(path), "--table", "memory"])
    size = path.stat().st_size
    yield f"a snapshot of {size / 1e9:.2f} GB in {seconds:.1f} s, memory against its size", memory / size, 1


def trace_window(_):
    yield painting("a screen full of busy streams")
    table = in_window("sort")
    yield f"longest pause while sorting {table['rows']:,} rows, ms", table["longest_stall"], 100


BENCHMARKS = (trace_open, trace_growth, trace_tables, snapshot_open, trace_window)
