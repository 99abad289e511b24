"""`--table memory`, for a trace that torch.profiler records here and for allocator snapshots in torch's shape."""

import gzip
import json
import os
import pickle
from collections import Counter

import pytest
import torch

from support.trace_events import SHARED, needs_shared, summary, table

WIDTH, BATCH = 256, 512


def by_category(rows):
    sizes = Counter()
    for row in rows:
        sizes[row["category"]] += row["bytes"]
    return sizes


def recorded_peak(events):
    return max(one["args"]["Total Allocated"] for one in events if one.get("name") == "[memory]")


def test_a_real_training_step_has_its_categories(cli):
    model = torch.nn.Sequential(*(torch.nn.Linear(WIDTH, WIDTH, bias=False) for _ in range(3)))
    optimizer, inputs = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9), torch.ones(BATCH, WIDTH)
    with torch.profiler.profile(profile_memory=True, with_stack=True) as profiler:
        loss = model(inputs).sum()
        with torch.profiler.record_function("between"):
            pass
        loss.backward()
        optimizer.step()
        with torch.profiler.record_function("after"):
            pass
    profiler.export_chrome_trace(str(cli.folder / "trace.json"))
    starts = {
        row["name"]: row for row in json.loads((cli.folder / "trace.json").read_text())["traceEvents"] if "ts" in row
    }
    first = min(one["ts"] for one in starts.values() if one["ph"] == "X")

    def alive_at(name):
        return table(cli, "memory", "trace.json", "--at", f"{starts[name]['ts'] - first + 1:.3f}us")

    weights = 3 * WIDTH * WIDTH * 4
    saved = [row for row in alive_at("between") if row["category"] == "activations"]
    assert {row["module"]: row["bytes"] for row in saved} == dict.fromkeys(("Linear_0", "Linear_1"), BATCH * WIDTH * 4)
    after = by_category(alive_at("after"))
    assert (after["gradients"], after["optimizer state"], after["activations"]) == (weights, weights, 0)
    peak = recorded_peak(json.loads((cli.folder / "trace.json").read_text())["traceEvents"])
    assert by_category(table(cli, "memory", "trace.json")).total() == peak
    assert max(
        sum(row.values()) - row["time_us"] for row in table(cli, "memory_over_time", "trace.json")
    ) == pytest.approx(peak)


@needs_shared
def test_a_real_gpus_memory_adds_up_to_its_peak(cli):
    file = SHARED / "traces" / "h100_qwen_flash.json.gz"
    sizes = by_category(table(cli, "memory", file))
    events = [one for one in json.loads(gzip.decompress(file.read_bytes()))["traceEvents"] if one["name"] == "[memory]"]
    first = min(events, key=lambda one: one["ts"])["args"]
    assert sizes.total() == recorded_peak(events)
    assert sizes["before the recording"] == first["Total Allocated"] - first["Bytes"]


def frames(*names):
    return [{"filename": file, "line": 7, "name": name} for file, name in (one.split(":") for one in names)]


FORWARD = frames(
    "/lib/torch/nn/functional.py:linear", "/job/net.py:forward", "/lib/torch/nn/modules/module.py:_call_impl"
)
BACKWARD = frames("/lib/torch/autograd/graph.py:_engine_run_backward", "/job/train.py:main")
UPDATE = frames("/lib/torch/optim/adam.py:_init_group", "/job/train.py:main")
LOADING = frames("/lib/torch/nn/modules/module.py:_apply", "/job/train.py:load")
BASE = 0x7F00_0000_0000


def snapshot():
    history = [
        ("alloc", 2, 300, FORWARD),
        ("alloc", 3, 40, FORWARD),
        ("alloc", 4, 1000, BACKWARD),
        ("alloc", 5, 2000, UPDATE),
        ("oom", 0, 2**30, FORWARD),
        ("free_requested", 2, 300, BACKWARD),
        ("free_completed", 2, 300, BACKWARD),
        ("free_requested", 3, 40, FORWARD),
        ("free_requested", 6, 5, FORWARD),
    ]
    entries = [
        {
            "action": action,
            "addr": BASE + 4096 * slot,
            "size": size,
            "time_us": 1_700_000_000_000_000 + 10 * at,
            "frames": stack,
        }
        for at, (action, slot, size, stack) in enumerate(history)
    ]

    def segment(slot, pool, *blocks):
        described = [
            {"address": BASE + 4096 * at, "size": 4096, "requested_size": size, "state": state, "frames": stack}
            for at, size, state, stack in blocks
        ]
        return {
            "device": 1,
            "address": BASE + 4096 * slot,
            "total_size": 2**15,
            "segment_pool_id": pool,
            "blocks": described,
        }

    used = "active_allocated"
    blocks = [(1, 1000, used, LOADING), (2, 300, "inactive", []), (4, 1000, used, BACKWARD), (5, 2000, used, UPDATE)]
    return {
        "segments": [segment(0, (0, 0), *blocks), segment(8, (1, 0), (9, 70, used, FORWARD))],
        "device_traces": [[], entries],
    }


@pytest.mark.parametrize("protocol", [2, 4, 5, "gzip"])
def test_a_snapshot_is_replayed_from_before_its_history(cli, protocol):
    data = gzip.compress(pickle.dumps(snapshot())) if protocol == "gzip" else pickle.dumps(snapshot(), protocol)
    (cli.folder / "memory.pickle").write_bytes(data)
    found = summary(cli, "memory.pickle", "--table", "memory")
    assert [(row["category"], row["origin"], row["bytes"]) for row in found["rows"]] == [
        ("optimizer state", "main · train.py:7", 2000),
        ("weights", "load · train.py:7", 1000),
        ("gradients", "main · train.py:7", 1000),
        ("activations", "forward · net.py:7", 300),
        ("graph pools", None, 70),
        ("temporaries", "forward · net.py:7", 40),
        ("before the recording", None, 5),
    ]
    assert found["notices"] == ["GPU 1 ran out of memory for 1.00 GiB, with 4.31 KiB allocated and 64.0 KiB reserved."]
    assert by_category(table(cli, "memory", "memory.pickle", "--at", "5us")).total() == 1375
    assert "optimizer state" in cli("trace", "summary", "memory.pickle").stdout


def test_a_snapshot_without_history_has_its_last_state(cli):
    (cli.folder / "memory.pickle").write_bytes(pickle.dumps(snapshot() | {"device_traces": [[], []]}))
    found = summary(cli, "memory.pickle", "--table", "memory")
    assert (by_category(found["rows"]).total(), "no history" in found["notices"][0]) == (4070, True)


class MakesFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (pickle.dumps({"segments": [MakesFolder()]}), "Nothing in it was run"),
        (pickle.dumps(snapshot())[:-40], "cut short"),
        (pickle.dumps({"weights": [1.5]}), "no allocator snapshot"),
        (b"\x80\x04h\x09.", "damaged"),
    ],
    ids=["code", "cut", "other", "damaged"],
)
def test_any_other_pickle_is_refused_and_not_run(cli, data, cause):
    (cli.folder / "memory.pickle").write_bytes(data)
    status, answer = cli.json("trace", "summary", "memory.pickle")
    assert (status, answer["error"]["code"], cause in answer["error"]["message"]) == (1, "not_a_trace", True)
    assert not (cli.folder / "made").exists()
