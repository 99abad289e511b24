"""`tunebench trace` on recordings from real GPUs, and on small files made here."""

import csv
import gzip
import io
import json
import shutil
import sqlite3

import pytest

from support.trace_events import SHARED, event, needs_shared, summary

REAL = SHARED / "traces"
EXPECTED = json.loads((REAL / "expected.json").read_text()) if REAL.is_dir() else {}

# The only launches that Holistic Trace Analysis sees.
HTA_CALLS = {"cudaLaunchKernel", "cudaLaunchKernelExC", "cudaMemcpyAsync", "cudaMemsetAsync"}
# Microseconds that it moves from one cause of idling to another: by rounding to doubles, or for a missing launch.
HTA_MOVES = {"v100_epoch_ns.json.gz": 57, "h100_qwen_flash.json.gz": 9.2, "v100_dlrm_rank1.json.gz": 93.1}


def steps(*kernel_lengths):
    """A step of a millisecond, numbered from 5, for each kernel."""
    events = []
    for index, length in enumerate(kernel_lengths):
        start = index * 1000
        events += [
            event("user_annotation", f"ProfilerStep#{index + 5}", start, 1000),
            event("cuda_runtime", "cudaLaunchKernel", start + 1, 1, correlation=index + 1),
            event("kernel", "gemm", start + 10, length, correlation=index + 1),
        ]
    return {"traceEvents": events}


@needs_shared
@pytest.mark.parametrize("name", EXPECTED or [None])
def test_real_recordings_give_their_known_figures(cli, name):
    expected, found = dict(EXPECTED[name]), summary(cli, REAL / name)
    del expected["hta"]
    found["top_kernels"] = [{key: row[key] for key in ("name", "count", "total_us")} for row in found["top_kernels"]]
    assert {key: found[key] for key in expected} == expected
    assert found["notices"] == []


@needs_shared
@pytest.mark.parametrize(
    "name", [name for name, one in EXPECTED.items() if one["hta"] and one["gpu_span_us"]] or [None]
)
def test_analyses_agree_with_holistic_trace_analysis(cli, name):
    theirs, ours = EXPECTED[name]["hta"]["whole_trace"], summary(cli, REAL / name)
    (gpu,) = ours["gpus"]
    in_doubles = name == "v100_epoch_ns.json.gz"
    assert {key: gpu[key] for key in theirs["temporal_breakdown"]} == pytest.approx(
        theirs["temporal_breakdown"], abs=0.05 if in_doubles else 0.0051
    )
    overlap = gpu["communication_overlap"]
    assert (overlap and round(overlap * 100, 2)) == theirs["comm_comp_overlap_pct"]

    streams = {row["stream"].removeprefix("Stream "): row for row in ours["streams"]}
    assert streams.keys() == theirs["idle_breakdown_us_by_stream"].keys()
    for stream, causes in theirs["idle_breakdown_us_by_stream"].items():
        found = {cause: streams[stream][cause.removesuffix("_wait") + "_wait_us"] for cause in causes}
        assert found == pytest.approx(causes, abs=HTA_MOVES.get(name, 0.011))

    rows = [row for row in ours["launches"] if row["call"] in HTA_CALLS]
    found = {key: sum(row[key] for row in rows) for key in ("count", "cpu_us", "gpu_us", "delay_us")}
    found["max_delay_us"] = max((row["max_delay_us"] for row in rows), default=0)
    stats = {key: value or 0 for key, value in theirs["launch_stats"].items()}
    assert found == pytest.approx(stats, abs=10.5 if in_doubles else 0.0051)


@needs_shared
def test_real_graph_launches_and_ranks(cli):
    assert summary(cli, REAL / "a100_cuda_graphs.json.gz")["graph_kernel_count"] == 135
    assert summary(cli, REAL / "amd_vllm_graph_decode.json.gz")["graph_kernel_share"] == 421 / 425
    names = ["v100_dlrm_rank0.json.gz", "v100_dlrm_rank1.json.gz"]
    for name in names:
        shutil.copy(REAL / name, cli.folder)
    both = summary(cli, ".")
    assert both["gpu_busy_us_by_device"] == {f"{rank}:{rank}": EXPECTED[names[rank]]["gpu_busy_us"] for rank in (0, 1)}
    assert (both["step_count"], both["slowest_rank"], both["notices"]) == (1, 0, [])


def test_ranks_are_aligned_by_their_clocks_and_the_late_one_is_slowest(cli):
    (cli.folder / "job").mkdir()
    for name, rank, base, work in (("a.json", 1, 0, 800), ("b.json", 0, 4_000_000, 100)):
        start = 5000 - base // 1000
        events = [event("kernel", "gemm", start, work), event("kernel", "ncclKernel", start + work, 1000 - work)]
        cli.write(
            f"job/{name}", {"traceEvents": events, "distributedInfo": {"rank": rank}, "baseTimeNanoseconds": base}
        )
    cli.write("job/notes.json", {"about": "not a trace"})
    found = summary(cli, "job")
    assert (found["gpu_span_us"], found["gpu_busy_us"], found["slowest_rank"]) == (1000, 2000, 1)
    assert "rank 1 is the slowest" in found["bottleneck"]["message"]


def test_a_step_or_a_range_narrows_every_figure(cli):
    cli.write("trace.json", steps(100, 200, 400))
    assert summary(cli, "trace.json", "--step", "6")["gpu_kernel_time_us"] == 200
    part = summary(cli, "trace.json", "--from", "1.11ms", "--to", "2100us")
    assert (part["gpu_kernel_count"], part["gpu_busy_us"], part["gpus"][0]["idle_us"]) == (1, 190, 800)
    for options, status, code in (
        (["--step", "4"], 1, "no_such_step"),
        (["--from", "1s"], 1, "empty_range"),
        (["--from", "3"], 2, "usage"),
        (["--from", "2ms", "--to", "1ms"], 2, "usage"),
        (["-o", "trace.json"], 2, "usage"),
    ):
        failed, answer = cli.json("trace", "summary", "trace.json", *options)
        assert (failed, answer["error"]["code"]) == (status, code)


def test_a_diff_is_for_one_step_whatever_was_recorded(cli):
    cli.write("a.json", steps(100, 300, 500))
    cli.write("b.json", steps(200))
    status, diff = cli.json("trace", "diff", "a.json", "b.json")
    assert (status, diff["change_us"], diff["kernels"][0]["change_us"]) == (0, 0, -100)
    assert cli.json("trace", "diff", "a.json", "b.json", "--step", "7,5")[1]["kernels"][0]["change_us"] == -300
    assert "matmul −100 µs" in cli("trace", "diff", "a.json", "b.json").stdout


def test_exported_names_stay_text(cli):
    names = ["=1+1", "+a", "-b", "@c", "\t=d", " =e", 'f,"g"\nh', "i;=j"]
    cli.write("trace.json", [event("kernel", name, 10 * index + 1, 9.001 - index) for index, name in enumerate(names)])
    rows = list(csv.DictReader(io.StringIO(cli("trace", "summary", "trace.json", "--csv").stdout)))
    assert [row["name"] for row in rows] == ["'" + name for name in names[:6]] + names[6:]
    assert rows[0]["total_us"] == "9.001"
    assert cli("trace", "summary", "trace.json", "--table", "kernels", "-o", "table.json").returncode == 0
    assert [row["name"] for row in json.loads((cli.folder / "table.json").read_text())] == names


def test_the_collectors_notices_and_arguments_are_used(cli):
    notice = {"ph": "M", "name": "tunebench_notice", "args": {"name": "CUPTI dropped 3 records."}}
    node = event("kernel", "k", 1, 5, operator="aten::mm", module="block.fc", **{"graph id": 2, "graph node id": 9})
    (cli.folder / "trace.gz").write_bytes(gzip.compress(json.dumps({"traceEvents": [node, notice]}).encode()))
    found = summary(cli, "trace.gz")
    assert (found["notices"], found["graph_kernel_share"]) == (["CUPTI dropped 3 records."], 1)
    assert {row["short_name"]: row["gpu_self_us"] for row in found["top_modules"]} == {"block": 0, "block.fc": 5}
    assert "CUPTI dropped 3 records." in cli("trace", "summary", "trace.gz").stderr


def test_xla_kernels_are_known_by_their_process(cli):
    names = [("process_name", "/device:GPU:1"), ("thread_name", "Stream #13(Compute)")]
    events = [{"ph": "M", "pid": 3, "tid": 13, "name": key, "args": {"name": name}} for key, name in names]
    cli.write(
        "trace.json",
        {"traceEvents": [*events, {"ph": "X", "pid": 3, "tid": 13, "name": "fusion", "ts": 1, "dur": 2}, {}]},
    )
    found = summary(cli, "trace.json")
    assert (found["gpu_busy_us_by_device"], found["notices"]) == ({"1": 2}, [])


def test_the_profiler_before_kineto_has_operators(cli):
    cli.write("trace.json", [{"name": "addmm", "ph": "X", "ts": 0, "dur": 2.5, "tid": 1, "pid": "CPU functions"}])
    assert summary(cli, "trace.json")["top_operators"][0]["self_us"] == 2.5


def test_an_nsight_export_needs_few_tables_and_may_hold_whole_graphs(cli):
    process = 77 << 24
    database = sqlite3.connect(cli.folder / "report.sqlite")
    database.executescript(f"""
        CREATE TABLE StringIds(id, value);
        INSERT INTO StringIds VALUES (1, 'cudaGraphLaunch_v10000');
        CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);
        INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (1000, 2000, {process + 5}, 4, 1);
        CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, deviceId, streamId, correlationId, globalPid, graphId);
        INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (2500, 9501, 0, 7, 4, {process}, 2);
        CREATE TABLE META_DATA_CAPTURE(name, value);
        INSERT INTO META_DATA_CAPTURE VALUES ('ENVIRONMENT', 'private-words');
    """)
    database.close()
    found = summary(cli, "report.sqlite")
    assert (found["gpu_busy_us"], found["gpu_kernel_count"], found["graph_kernel_share"]) == (7.001, 0, None)
    assert (found["launches"][0]["call"], found["launches"][0]["delay_us"]) == ("cudaGraphLaunch", 0.5)
    assert "--cuda-graph-trace=node" in found["notices"][0]
    assert "private-words" not in json.dumps(found)


@pytest.mark.parametrize(
    ("name", "remedy"), [("report.nsys-rep", "nsys export"), ("empty.json", "Chrome trace"), (".", "each rank")]
)
def test_what_is_not_a_trace_gets_a_remedy(cli, name, remedy):
    if name != ".":
        cli.write(name, "")
    status, answer = cli.json("trace", "summary", name)
    assert (status, answer["error"]["code"]) == (1, "not_a_trace")
    assert remedy in answer["error"]["fix"]


def test_an_event_whose_value_was_left_out_is_kept(cli):
    trace = steps(200, 200)
    for one in trace["traceEvents"]:
        one["args"] |= {"Process Group Description": None, "Last": None}
    summary = cli.json("trace", "summary", cli.write("trace.json", json.dumps(trace).replace("null", "")))[1]
    assert (summary["gpu_kernel_count"], summary["notices"]) == (2, ["Repaired the invalid JSON of 6 events."])


def test_other_files_in_a_folder_do_not_pass_for_ranks(cli):
    (cli.folder / "ranks").mkdir()
    for rank in (0, 1):
        for window in (100, 200):
            trace = {"distributedInfo": {"rank": rank}} | steps(window + 400 * rank)
            cli.write(f"ranks/box_{7 - rank}.{window}.pt.trace.json", trace)
    cli.write("ranks/a_front_end.json", {"traceEvents": [event("cpu_op", "aten::add", 0, 5)]})
    summary = cli.json("trace", "summary", "ranks")[1]
    assert ([one["rank"] for one in summary["ranks"]], summary["gpu_kernel_time_us"]) == ([1, 0], 800)
    assert all(part in " ".join(summary["notices"]) for part in ("a_front_end.json", "2 earlier files"))


@pytest.mark.parametrize("count", [3, 20_000])
def test_a_trace_that_another_was_written_over_says_so(cli, count):
    shorter, longer = (json.dumps(steps(*[200] * number)) for number in (count // 2, count))
    for text, mixed in ((longer, False), (shorter + longer[len(shorter) :], True)):
        notices = cli.json("trace", "summary", cli.write("trace.json", text))[1]["notices"]
        assert any("two recordings" in notice for notice in notices) == mixed


def test_work_on_an_unknown_accelerator_is_not_taken_for_overhead(cli):
    named = {"ph": "M", "name": "process_name", "pid": 5, "args": {"name": "Ascend Hardware"}}
    events = [event("cpu_op", "ProfilerStep#1", 0, 990), event("cpu_op", "aten::matmul", 10, 30)]
    events += [named, event("", "aclnnMatmul", 50, 930) | {"pid": 5}]
    assert cli.json("trace", "summary", cli.write("trace.json", events))[1]["bottleneck"]["code"] == "unknown"


def test_onnx_runtimes_copies_are_not_kernels(cli):
    events = [event("Kernel", "MemcpyHostToDevice", 10, 8000), event("Kernel", "ampere_sgemm_128x64_nn", 8010, 2000)]
    found = summary(cli, cli.write("trace.json", events))
    assert (found["bottleneck"]["code"], found["gpu_kernel_count"]) == ("copy_bound", 1)


@pytest.mark.parametrize(
    ("key", "halves", "total"),
    [
        ({"id": "0x1"}, [("b", 1, 1000), ("e", 2, 1500)], 500),
        ({"id2": {"global": "0x1"}}, [("b", 1, 1000), ("e", 2, 1500)], 500),
        ({"id2": {"local": "0x1"}}, [("b", 1, 1000), ("e", 2, 1500), ("e", 1, 1700)], 700),
        ({"id": "0x1"}, [("b", 1, 1000), ("b", 2, 1100), ("e", 1, 1500), ("e", 2, 1600)], 1000),
    ],
)
def test_an_asynchronous_slice_may_end_in_another_process(cli, key, halves, total):
    events = [{"ph": phase, "cat": "rpc", "name": "call", "pid": pid, "ts": at} | key for phase, pid, at in halves]
    rows = summary(cli, cli.write("trace.json", [*events, event("app", "serve", 1000, 60_000)]))["top_ranges"]
    assert [(row["total_us"], row["median_us"] * row["count"]) for row in rows if row["name"] == "call"] == [
        (total, total)
    ]


@needs_shared
def test_real_kernels_have_their_operators_classes(cli):
    classes = {row["class"]: row for row in summary(cli, REAL / "a100_nccl_train.json.gz")["classes"]}
    assert classes["matmul"]["total_us"] == pytest.approx(190, abs=5)
    assert {"convolution", "norm", "elementwise", "optimizer"} <= classes.keys()
    found = summary(cli, REAL / "h100_qwen_flash.json.gz")
    assert sum(row["share"] for row in found["classes"] if row["class"] == "other") < 0.01
    assert found["bottleneck"]["message"].startswith("Bandwidth-bound: unfused kernels take 57%")


@needs_shared
@pytest.mark.parametrize("name", EXPECTED or [None])
def test_distinct_kernels_have_distinct_short_names(cli, name):
    rows = summary(cli, REAL / name, "--table", "kernels")["rows"]
    assert len({row["short_name"] for row in rows}) == len(rows)
