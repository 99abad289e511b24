"""Nsight Systems exports in the shapes that ordinary programs give them. All are made here."""

import sqlite3

import pytest

PROCESS = 77 << 24
MAIN, SECOND = PROCESS + 1, PROCESS + 2
MS = 1_000_000


class Report:
    def __init__(self, cli):
        self.cli = cli
        self.database = sqlite3.connect(cli.folder / "report.sqlite")
        self.database.executescript("""
            CREATE TABLE StringIds(id INTEGER PRIMARY KEY, value);
            CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME(start, end, globalTid, correlationId, nameId);
            CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, streamId, correlationId, globalPid, demangledName);
            CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, streamId, correlationId, globalPid, graphId);
            CREATE TABLE NVTX_EVENTS(start, end, eventType, text, globalTid, domainId);
            CREATE TABLE PROFILER_OVERHEAD(start, end, globalTid, nameId);
            CREATE TABLE DIAGNOSTIC_EVENT(severity, text);
        """)

    def add(self, table, *row):
        return self.database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))})", row).lastrowid

    def name(self, text):
        return self.add("StringIds", None, text)

    def range(self, text, start, end, thread=MAIN, domain=0):
        self.add("NVTX_EVENTS", round(start * MS), round(end * MS), 59, text, thread, domain)

    def work(self, start, end, thread=MAIN, stream=7, table="KERNEL"):
        """Launched 10 µs before it starts."""
        call = self.name("cudaLaunchKernel" if table == "KERNEL" else "cudaGraphLaunch")
        start, end = round(start * MS), round(end * MS)
        self.add("CUPTI_ACTIVITY_KIND_RUNTIME", start - 10_000, start - 5000, thread, call, call)
        self.add(f"CUPTI_ACTIVITY_KIND_{table}", start, end, stream, call, PROCESS, self.name("gemm"))

    def summary(self, *options):
        self.database.commit()
        status, answer = self.cli.json("trace", "summary", "report.sqlite", "--top", "20", *options)
        assert status == 0, answer
        return answer


@pytest.fixture
def report(cli):
    made = Report(cli)
    yield made
    made.database.close()


def column(rows, key, by="name"):
    return {row[by]: row[key] for row in rows}


def test_a_whole_graph_is_work_of_an_unknown_kind(report):
    report.range("step 0", 0, 10)
    report.work(0.1, 9.9, table="GRAPH_TRACE")
    found = report.summary()
    assert (found["bottleneck"]["code"], found["bottleneck"]["setting"]) == ("unknown", None)
    assert "busy for 98%" in found["bottleneck"]["message"]
    assert found["classes"][0]["class"] == "unknown"


@pytest.mark.parametrize(("inner", "thread", "domain"), [("step", MAIN, 0), ("iter", SECOND, 0), ("step", SECOND, 1)])
def test_only_the_outermost_names_mark_steps(report, inner, thread, domain):
    for start in (0, 10, 20):
        report.range(f"iteration {start}", start, start + 10)
        report.range(inner, start + 9, start + 9.9, thread, domain)
        report.work(start + 1, start + 9)
    found = report.summary()
    assert [step["host_us"] for step in found["steps"]] == [10_000] * 3
    assert column(found["classes"], "exclusive_us", "class")["matmul"] == 8000


def test_domains_keep_their_ranges_apart_and_may_mark_the_steps(report):
    for number, name in ((1, "loader"), (2, "model")):
        report.add("NVTX_EVENTS", 0, None, 75, name, MAIN, number)
        report.range("run", 1, 1 + number, domain=number)
    report.range("step 4", 0, 10, domain=2)
    found = report.summary("--step", "4")
    assert column(found["top_ranges"], "total_us") == {"loader: run": 1000, "model: run": 2000, "model: step 4": 10_000}


@pytest.mark.parametrize(("recorded", "steps"), [([9.9], 1), ([9.9, 3], 1), ([9.9] * 4, 4)])
def test_time_after_collection_stopped_is_not_idle(report, recorded, steps):
    report.add("DIAGNOSTIC_EVENT", 2, "Not all CUDA events might have been collected.")
    report.add("DIAGNOSTIC_EVENT", 1, "CUDA injection started in: train.py --token private-words")
    for number in range(4):
        report.range(f"step {number}", 10 * number, 10 * number + 10)
    for number, end in enumerate(recorded):
        report.work(10 * number + 0.1, 10 * number + end)
    found = report.summary()
    assert (found["step_count"], found["bottleneck"]["code"]) == (steps, "compute_bound")
    assert "98% of the step" in found["bottleneck"]["message"]
    assert found["notices"][0] == "Nsight Systems: Not all CUDA events might have been collected."
    assert len(found["notices"]) == (1 if steps == 4 else 2)
    assert report.summary("--from", "5ms")["gpus"][0]["idle_us"] <= 700


def test_record_function_gives_ranges_and_not_operators(report):
    report.range("train_step, op_id = 1", 0, 10)
    report.range("FSDP::pre_forward (block), op_id = 2", 1, 4)
    report.range("aten::mm, seq = 0, op_id = 3, sizes = [[2, 3], [3, 4]]", 2, 3)
    found = report.summary()
    assert (found["step_count"], [row["name"] for row in found["top_operators"]]) == (1, ["aten::mm"])
    assert {row["name"] for row in found["top_ranges"]} == {"train_step", "FSDP::pre_forward (block)"}


def test_autograds_thread_works_for_the_range_that_waits_for_it(report):
    report.range("forward", 0, 3)
    report.range("backward", 3, 10)
    report.work(0.1, 3)
    report.work(3.1, 10, SECOND)
    report.work(1, 2, PROCESS + 3, stream=9)  # a loader's
    assert column(report.summary()["top_ranges"], "gpu_total_us") == {"forward": 2900, "backward": 6900}


def test_the_profilers_own_pause_is_drawn_and_blamed(report):
    report.work(1, 6)
    report.work(26.1, 31.1)
    report.add("PROFILER_OVERHEAD", 6 * MS, 26 * MS, MAIN, report.name("CUDA profiling data flush overhead"))
    report.add("PROFILER_OVERHEAD", -900 * MS, -800 * MS, MAIN, report.name("CUDA profiling initialization"))
    found = report.summary()
    assert found["bottleneck"]["message"].startswith("Overhead-bound: the GPU idles 66% of the time while the profiler")
    assert column(found["top_ranges"], "total_us") == {"CUDA profiling data flush overhead": 20_000}
    assert found["span_us"] == 30_110
