"""The real collector, down to the real cuptiActivityGetNextRecord, fed by a scripted double."""

import json
import os
import random
import shutil
import signal
import subprocess

import pytest

from support import nvidia_double as double
from support.nvidia_double import Trace

pytestmark = pytest.mark.skipif(not double.is_available(), reason="this torch brings no CUPTI")
SHARED_TRACES = double.ROOT.parent / "shared" / "traces"


@pytest.fixture
def record(tmp_path):
    def run(script, status=0, **options):
        done = double.run(tmp_path, script, **options)
        assert done.returncode == status, done.stderr
        trace = Trace.of_folder(tmp_path)
        trace.printed = done.stdout
        return trace

    return run


@pytest.mark.parametrize("cupti", double.real_cuptis(), ids=lambda file: file.name)
def test_every_kind_of_record_keeps_its_fields_and_comes_out_in_order(record, cupti):
    trace = record(
        """
        gpu.begin()
        gpu.kernel("late", gpu.work(9000, 9500, correlation=5, device=1, stream=9))
        gpu.hand_over()
        gpu.sync(gpu.work(6000, 7000, correlation=4))
        gpu.memset(64, gpu.work(5000, 5100, correlation=3))
        gpu.copy(1, 4096, gpu.work(3000, 4000, correlation=2))
        gpu.kernel("_Z3addPfi", gpu.work(1001, 2235))
        gpu.call("cudaLaunchKernel", 42, gpu.work(100, 200))
        gpu.call("cuLaunchKernel", 42, gpu.work(8000, 8100, correlation=5))
        gpu.call("cudaGetDevice", 42, gpu.work(50, 60, correlation=9))
        gpu.stop()
        """,
        cupti=cupti,
    )
    first, late = trace.slices("kernel")
    assert (first["name"], first["dur"], late["name"]) == ("add(float*, int)", 1.234, "late")
    assert first["args"] == {
        "device": 0,
        "stream": 7,
        "correlation": 1,
        "grid": [4, 2, 1],
        "block": [128, 1, 1],
        "registers per thread": 32,
        "shared memory": 3072,
    }
    assert (late["pid"], late["tid"]) == (1, 9)
    assert [(one["name"], one["args"]["bytes"]) for one in trace.slices("gpu_memcpy") + trace.slices("gpu_memset")] == [
        ("Memcpy HtoD (Pinned -> Device)", 4096),
        ("Memset (Device)", 64),
    ]
    assert trace.names("cuda_sync") == ["Stream Sync"]
    assert [(call["name"], call["tid"]) for call in trace.slices("cuda_runtime")] == [("cudaLaunchKernel", 42)]
    assert trace.names("cuda_driver") == ["cuLaunchKernel"]
    assert trace.notices == ""


def test_the_clock_and_thread_ids_are_chosen_before_anything_is_enabled(record):
    calls = record("gpu.begin(); gpu.stop(); print(gpu.calls().decode())").printed.split()
    assert list(dict.fromkeys(calls)) == [
        "version",
        "subscribe",
        "clock",
        "threads",
        "attribute",
        "buffers",
        "enable",
        "flush",
        "disable",
        "force",
    ]


def test_kernels_link_to_their_operator_and_module_and_a_replay_to_all_its_kernels(record):
    trace = record("""
        gpu.begin()
        gpu.push("nn.Module: layers.0")
        gpu.push("aten::linear, seq = 3, op_id = 1, sizes = [[4, 8], []]")
        gpu.push("aten::addmm, seq = 3, op_id = 2")
        gpu.launch("cudaLaunchKernel", "gemm", 0, 1)
        gpu.pop(), gpu.pop(), gpu.pop()
        gpu.push("autograd::engine::evaluate_function: AddmmBackward0, seq = 3, op_id = 7")
        gpu.push("aten::mm, op_id = 8")
        gpu.launch("cudaLaunchKernel", "gemm_backward", 0, 1)
        gpu.pop(), gpu.pop()
        gpu.launch("cudaGraphLaunch", "node", 5, 3)
        gpu.stop()
        """)
    forward, backward, *nodes = (kernel["args"] for kernel in trace.slices("kernel"))
    assert (forward["operator"], forward["module"]) == ("aten::addmm", "layers.0")
    assert (backward["operator"], backward["module"]) == ("aten::mm", "layers.0")
    assert trace.slices("cpu_op")[0]["args"]["Input Dims"] == [[4, 8], []]
    launch = trace.slices("cuda_runtime")[-1]
    assert launch["name"] == "cudaGraphLaunch"
    assert [(node["correlation"], node["graph id"]) for node in nodes] == [(launch["args"]["correlation"], 5)] * 3
    assert len({node["graph node id"] for node in nodes}) == 3
    assert all("operator" not in node for node in nodes)


def test_losses_are_counted_and_kept_out(record):
    trace = record("""
        gpu.begin()
        gpu.kernel("untimed", gpu.work(None, None))
        gpu.kernel("reversed", gpu.work(500, 400))
        gpu.kernel("before the beginning", gpu.work(-9_000_000, -8_000_000))
        gpu.kernel(None, gpu.work(1, 2))
        gpu.drop(5), gpu.hand_over(), time.sleep(0.2), gpu.drop(2)
        gpu.stop()
        """)
    assert trace.names("kernel") == ["unnamed kernel"]
    assert "lack of buffer space: 7." in trace.notices
    assert "no valid time, and are left out: 2." in trace.notices


def test_buffers_are_bounded_and_what_does_not_fit_is_counted(record):
    trace = record("""
        gpu.begin()
        gpu.hold(1)
        for index in range(50):
            gpu.kernel("k", gpu.work(index, index + 1)), gpu.hand_over()
        gpu.hold(0)
        gpu.stop()
        """)
    kept = len(trace.slices("kernel"))
    assert 32 <= kept <= 33  # those that wait, and one in the decoder's hands
    assert f"faster than they could be written: {50 - kept}." in trace.notices


def test_an_unknown_release_of_cupti_is_named_and_its_records_are_doubted(record):
    trace = record("""
        gpu.set_version(140000), gpu.begin()
        gpu.kernel("plausible", gpu.work(1, 2)), gpu.kernel("next year", gpu.work(1, 10**16))
        gpu.stop()
        """)
    assert trace.names("kernel") == ["plausible"]
    assert "version 140000" in trace.notices


@pytest.mark.parametrize(
    ("script", "words", "last_call"),
    [
        ('gpu.fail("subscribe", 39)', "Another profiler", "subscribe"),
        ('gpu.fail("enable", 33)', "virtual GPU does not support", "unsubscribe"),
        ('gpu.fail("enable", 35)', "NVreg_RestrictProfilingToAdminUsers", "unsubscribe"),
        ('gpu.fail("enable", 40)', "hypervisor", "unsubscribe"),
        ('gpu.fail("enable", 15)', "CUPTI_ERROR_NOT_INITIALIZED", "unsubscribe"),
        ('gpu.fail("clock", 999)', "cannot work with this driver", "unsubscribe"),
        ("gpu.set_devices(0)", "reports no GPU", "none"),  # some releases of CUPTI crash there
        ('os.environ["TUNEBENCH_DRIVER_LIBRARY"] = "absent.so"', "no NVIDIA driver", "none"),
        ('os.environ["TUNEBENCH_CUPTI_LIBRARY"] = "absent.so"', "TUNEBENCH_CUPTI_LIBRARY", "none"),
    ],
)
def test_each_refusal_has_its_own_words_and_leaves_cupti_free(record, script, words, last_call):
    trace = record(f"{script}; print(gpu.attach()); print('none', gpu.calls().decode())")
    complaint, calls = trace.printed.splitlines()
    assert words in complaint
    assert calls.split()[-1] == last_call


def test_the_real_cupti_in_the_process_is_found_and_its_refusal_is_reported(record):
    trace = record("""
        import ctypes
        del os.environ["TUNEBENCH_CUPTI_LIBRARY"]
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        ctypes.CDLL(os.environ["DOUBLE_REAL_CUPTI"])
        print(gpu.attach(), gpu.calls())
        """)
    assert "(cuptiSubscribe gave CUPTI_ERROR_" in trace.printed
    assert trace.printed.strip().endswith("b''")


def test_a_killed_process_leaves_a_trace_that_says_so(record):
    trace = record(
        """
        gpu.begin()
        gpu.push("never ended"), gpu.launch("cudaLaunchKernel", "survivor", 0, 1)
        while gpu.calls().count(b"flush") < 3:
            time.sleep(0.05)
        os.kill(os.getpid(), 9)
        """,
        status=-signal.SIGKILL,
    )
    assert (trace.names("user_annotation"), trace.names("kernel")) == (["never ended"], ["survivor"])
    assert "did not end in order" in trace.notices


def test_a_forked_child_keeps_its_ranges_apart_and_leaves_cupti_alone(record):
    trace = record("""
        gpu.begin()
        gpu.push("parent"), gpu.launch("cudaLaunchKernel", "once", 0, 1)
        if (child := os.fork()) == 0:
            before = gpu.calls()
            gpu.push("child"), gpu.pop(), gpu.stop()
            raise SystemExit(gpu.calls() != before)
        assert os.waitpid(child, 0)[1] == 0
        gpu.pop(), gpu.stop()
        """)
    assert len({event["pid"] for event in trace.slices("user_annotation")}) == 2
    assert sorted(trace.names("user_annotation")) == ["child", "parent"]
    assert (trace.names("kernel"), trace.notices) == (["once"], "")


def test_every_form_of_nvtx_call_and_any_bytes_in_a_name(record):
    trace = record(r"""
        gpu.begin()
        gpu.use_every_nvtx_call()
        gpu.push(b'"\\\n\xff, sizes = [[1}]'), gpu.pop()
        gpu.push("x" * 100_000), gpu.pop()
        gpu.stop()
        """)
    ranges = trace.slices("user_annotation")
    names = ["registered", "wide é中😀", "mark", "across threads", '"\\\n\ufffd', "x" * 30_000]
    assert [event["name"] for event in ranges] == names
    assert ranges[0]["args"]["domain"] == "NCCL"
    assert ranges[0]["ts"] + ranges[0]["dur"] <= ranges[2]["ts"] <= ranges[1]["ts"] + ranges[1]["dur"]
    assert any("(loader)" in event["args"]["name"] for event in trace.events if event["name"] == "thread_name")


def test_names_of_any_length_stay_whole_when_chunks_are_used_again(record):
    trace = record("""
        import json, random
        draw = random.Random(1)
        names = [f"{index}:" + "n" * draw.choice([draw.randrange(40), draw.randrange(400)]) for index in range(60_000)]
        gpu.begin()
        for name in names:
            gpu.push(name), gpu.pop()
        gpu.stop()
        print(json.dumps(names))
        """)
    assert sorted(trace.names("user_annotation")) == sorted(json.loads(trace.printed))


@pytest.mark.parametrize(("version", "known"), [(130500, True), (130600, False)])
def test_only_an_unknown_cupti_marks_the_trace(record, version, known):
    assert (record(f"gpu.set_version({version}); gpu.begin(); gpu.stop()").notices == "") == known


def test_a_damaged_spool_gives_valid_json(record, tmp_path):
    record("""
        gpu.begin()
        for _ in range(20):
            gpu.push("aten::mm, seq = 1, sizes = [[1]]"), gpu.launch("cudaLaunchKernel", "k", 1, 2), gpu.pop()
        gpu.stop()
        """)
    (spool,) = tmp_path.glob("*.spool")
    whole, draw = spool.read_bytes(), random.Random(1)
    used = [at for at, byte in enumerate(whole) if byte]
    complaints = 0
    for _ in range(200):
        damaged = bytearray(whole)
        for at in draw.sample(used, 3):
            damaged[at] = draw.randrange(256)
        spool.write_bytes(damaged[: draw.choice([len(whole), draw.choice(used)])])
        complaints += bool(Trace.of_folder(tmp_path).notices)
    assert complaints > 50


def test_thread_sanitizer_finds_no_race(tmp_path):
    library = str(double.DOUBLE.with_name("libcollector_tsan.so"))
    names = ("TUNEBENCH_DRIVER_LIBRARY", "TUNEBENCH_CUPTI_LIBRARY", "NVTX_INJECTION64_PATH")
    command = [double.DOUBLE.with_name("collector_stress"), tmp_path, tmp_path / "trace.json"]
    # GCC's ThreadSanitizer cannot start under the wider address randomisation of newer kernels.
    if shutil.which("setarch") and subprocess.run(["setarch", "-R", "true"], check=False).returncode == 0:
        command = ["setarch", "-R", *command]
    variables = os.environ | double.environment() | dict.fromkeys(names, library)
    done = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
    if "unexpected memory mapping" in done.stderr:
        pytest.skip("ThreadSanitizer cannot start on this kernel")
    assert done.returncode == 0, done.stdout + done.stderr
    assert [kernel["args"]["operator"] for kernel in Trace(tmp_path / "trace.json").slices("kernel")] == [
        "aten::mm"
    ] * 24_000


@pytest.mark.skipif(not SHARED_TRACES.is_dir(), reason="the real traces are not beside this checkout")
@pytest.mark.parametrize("name", ["a100_cuda_graphs.json.gz", "h100_qwen_flash.json.gz"])
def test_a_real_recording_replayed_as_records_gives_its_figures_back(record, cli, tmp_path, name):
    record(f"""
        import decimal, gzip, json
        events = json.load(gzip.open({str(SHARED_TRACES / name)!r}), parse_float=decimal.Decimal)["traceEvents"]
        events = [event for event in events if event["ph"] == "X" and "correlation" in event.get("args", ())]
        first = min(event["ts"] for event in events)
        gpu.begin()
        for event in reversed(events):
            start, args = int((event["ts"] - first) * 1000), event["args"]
            place = args.get("device", 0), args.get("stream", 0)
            work = gpu.work(start, start + int(event["dur"] * 1000), args["correlation"], *place)
            if event["cat"] == "kernel":
                gpu.kernel(event["name"], work)
            elif event["cat"] == "gpu_memcpy":
                gpu.copy(1, args["bytes"], work)
            elif event["cat"] == "gpu_memset":
                gpu.memset(args["bytes"], work)
            elif event["cat"] in ("cuda_runtime", "cuda_driver"):
                gpu.call(event["name"], 1, work)
        gpu.stop()
        """)
    expected = json.loads((SHARED_TRACES / "expected.json").read_text())[name]
    status, summary = cli.json("trace", "summary", tmp_path / "trace.json")
    assert status == 0
    for key in expected.keys() - {"hta", "complete_events_by_category", "top_kernels"}:
        assert summary[key] == pytest.approx(expected[key], abs=0.01), key
    for ours, theirs in zip(summary["top_kernels"], expected["top_kernels"], strict=False):
        assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=0.01)
