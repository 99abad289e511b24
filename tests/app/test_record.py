"""`tunebench record`, on programs that know nothing of it."""

import json
import signal

import pytest

from support import nvidia_double as double
from support.nvidia_double import Trace

pytestmark = pytest.mark.skipif(not double.is_available(), reason="this torch brings no CUPTI")


@pytest.fixture(autouse=True)
def spool(cli, tmp_path):
    folder = tmp_path / "spool"
    folder.mkdir()
    cli.environment |= double.environment() | {"TMPDIR": str(folder), "NVTX_INJECTION64_PATH": "overridden"}
    return folder


def record(script, *options):
    return ("record", "-o", "trace.json.gz", *options, "--", *double.command(script))


def test_ranges_of_the_program_and_its_children_are_recorded_and_its_status_passes(cli, spool):
    child = double.command("gpu.push('child'); gpu.pop()")
    done = cli(
        *record(f"""
        import subprocess
        gpu.push("parent"), subprocess.run({child!r}), gpu.pop()
        print("--json is the program's own")
        raise SystemExit(7)
        """),
        "--json",
    )
    assert (done.returncode, done.stdout) == (7, "--json is the program's own\n")
    assert "2 ranges" in done.stderr
    assert sorted(Trace(cli.folder / "trace.json.gz").names("user_annotation")) == ["child", "parent"]
    assert cli.json("trace", "summary", "trace.json.gz")[1]["complete_events_by_category"] == {"user_annotation": 2}
    assert not any(spool.iterdir())


def test_the_drivers_injection_attaches_and_exit_flushes(cli):
    script = """
        import ctypes
        print("noise")
        assert ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).InitializeInjection() == 1
        gpu.launch("cuLaunchKernel", "triton_poi_fused", 0, 3)
        """
    report = json.loads(cli(*record(script, "--json")).stdout)
    assert (report["ok"], report["kernels"], report["cuda_calls"], report["notices"]) == (True, 3, 1, [])


def test_a_gpu_that_cannot_be_traced_does_not_stop_the_program(cli):
    done = cli(*record("gpu.fail('subscribe', 39); gpu.collector.InitializeInjection(); print('ran')"))
    assert (done.returncode, done.stdout) == (0, "ran\n")
    assert "Another profiler" in done.stderr


def test_delay_and_duration_choose_the_ranges_and_the_trace_comes_while_the_program_runs(cli):
    script = """
        begin, end = (int(os.environ[f"TUNEBENCH_RECORD_{edge}_NS"]) for edge in ("BEGIN", "END"))
        while not os.path.exists("trace.json.gz"):
            now = time.monotonic_ns()
            gpu.push("before" if now < begin - 10**8 else "after" if now > end else "inside"), gpu.pop()
            time.sleep(0.005)
        """
    assert cli(*record(script, "--delay", "1", "--duration", "1.5")).returncode == 0
    ranges = Trace(cli.folder / "trace.json.gz").slices("user_annotation")
    assert [event["name"] for event in ranges].count("before") <= 1  # the process may be descheduled in between
    assert {event["name"] for event in ranges} - {"before"} == {"inside"}
    assert ranges[-1]["ts"] - ranges[0]["ts"] <= 1.5e6


@pytest.mark.parametrize(("handler", "status"), [("signal.SIG_DFL", -signal.SIGTERM), ("lambda *_: os._exit(3)", 3)])
def test_a_signal_reaches_the_program_and_its_ending_is_ours(cli, handler, status):
    script = f"import signal; signal.signal(15, {handler}); gpu.push('work'); print(flush=True); time.sleep(600)"
    with cli.start(*record(script)) as process:
        process.stdout.readline()
        process.terminate()
        process.communicate()
    assert process.returncode == status
    assert Trace(cli.folder / "trace.json.gz").names("user_annotation") == ["work"]


def test_a_recording_that_cannot_be_written_is_kept_and_recovered(cli, spool):
    done = cli(*record("gpu.push('precious'); os.mkdir('trace.json.gz')"))
    (kept,) = spool.iterdir()
    assert done.returncode == 1
    assert str(kept) in done.stderr
    assert cli("record", "-o", "again.json.gz", "--recover", kept).returncode == 0
    assert Trace(cli.folder / "again.json.gz").names("user_annotation") == ["precious"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["-o", "t.gz", "--", "no-such-program"], "Cannot start no-such-program"),
        (["-o", "t.gz"], "either a command"),
        (["-o", "t.gz", "--delay", "nan", "--", "touch", "ran"], "--delay"),
        (["-o", "no/folder/t.gz", "--", "touch", "ran"], "no/folder"),
        (["-o", "t.gz", "--recover", "."], "holds no recording"),
    ],
)
def test_bad_usage_is_refused_before_anything_runs(cli, spool, arguments, words):
    done = cli("record", *arguments)
    assert done.returncode != 0
    assert words in done.stderr
    assert not [*cli.folder.iterdir(), *spool.iterdir()]
