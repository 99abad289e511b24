"""The Python runner's GPU path, as far as it goes without one: the collector, NVML and the self-test's judges."""

import copy
import ctypes
import json
import os
from types import SimpleNamespace

import pytest
import torch

from support import nvidia_double as double
from tunebench._settings.schema import Settings
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.profiling import allocator_history, trace_facts
from tunebench_runner.protocol.failures import KnownError, describe_failure
from tunebench_runner.runtimes import health
from tunebench_runner.runtimes.native_runtime import export_once
from tunebench_runner.runtimes.runtime import WorkerConfig
from tunebench_runner.self_test import judges
from tunebench_runner.self_test import main as self_test
from tunebench_runner.system import nvml
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.kinds import WORKLOADS

pytestmark = pytest.mark.skipif(not double.is_available(), reason="this torch brings no CUPTI")


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """Training steps under the real emit_nvtx, in which each mm and addmm launches a kernel on the double."""
    folder = tmp_path_factory.mktemp("traced")
    script = """
        import json, pathlib, types, torch
        from torch import nn
        from tunebench_runner.profiling import tracing
        from tunebench_runner.profiling.collector import Collector
        from tunebench_runner.profiling.notes import Notes
        from tunebench_runner.system.device import Device
        from tunebench_runner.loading.loaded_model import LoadedModel
        from tunebench._settings.schema import Settings
        from tunebench_runner.workloads.training import Training

        def launching(product):
            def kernel(*arguments, **options):
                gpu.launch("cudaLaunchKernel", "gemm", 0, 1)
                return product(*arguments, **options, out=torch.empty(0))
            return kernel

        library = torch.library.Library("aten", "IMPL")
        library.impl("mm", launching(torch.mm), "CPU"), library.impl("addmm", launching(torch.addmm), "CPU")
        torch.cuda.synchronize = lambda: None
        del os.environ["NVTX_INJECTION64_PATH"]
        collector = Collector.attach(pathlib.Path.cwd(), types.SimpleNamespace(is_cuda=True))
        model = LoadedModel(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), [(torch.randn(2, 4),)], "custom")
        trial = Training(model, Device("cpu"), Settings())
        trial.step(trial.fresh_sample(0))
        with Notes(trial).marking(modules=True):
            print(json.dumps(tracing.with_collector(tracing.Steps(trial, 2), collector, pathlib.Path("trace.json"))))
        """
    done = double.run(folder, script, TUNEBENCH_NATIVE_FOLDER=str(double.NATIVE))
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), double.Trace(folder / "trace.json")


def test_a_step_has_ranges_for_its_parts_and_each_kernel_its_operator_and_module(traced):
    facts, trace = traced
    assert (facts["tracer"], facts["kernels"], facts["notices"], len(facts["steps_ms"])) == ("collector", 10, [], 2)
    parts = {"ProfilerStep#0", "ProfilerStep#1", "forward", "backward", "optimizer", "nn.Module: 0", "nn.Module: 1"}
    assert parts <= set(trace.names("user_annotation"))
    step = [("aten::addmm", "0"), ("aten::addmm", "1"), ("aten::mm", "1"), ("aten::mm", "1"), ("aten::mm", "0")]
    assert [(one["args"]["operator"], one["args"]["module"]) for one in trace.slices("kernel")] == 2 * step


def test_the_collectors_operators_get_the_types_and_scalars_that_nvtx_lacks(traced):
    first = next(one["args"] for one in traced[1].slices("cpu_op") if one["name"] == "aten::addmm")
    assert first["Input Dims"][:3] == [[4], [2, 4], [4, 4]]
    assert first["Input type"] == ["float", "float", "float", "", ""]
    assert (first["Input Strides"][2], first["Concrete Inputs"][3:]) == ([1, 4], ["1", "1"])


def test_the_allocators_history_becomes_memory_events_of_the_thread_that_was_at_work():
    trace = [
        {"name": "ProfilerStep#0", "pid": 7, "tid": 1, "ts": 100, "dur": 100},
        {"name": "autograd::engine", "cat": "cpu_op", "pid": 7, "tid": 2, "ts": 150, "dur": 20},
        {"name": "aten::mm", "cat": "cpu_op", "pid": 7, "tid": 2, "ts": 151, "dur": 2},
    ]
    history = [("free_requested", 8, 99), ("segment_alloc", 2048, 110), ("alloc", 64, 110), ("alloc", 32, 160)]
    history += [("free_requested", 64, 180), ("free_completed", 64, 181)]
    entries = [{"action": action, "addr": size, "size": size, "time_us": at} for action, size, at in history]
    events = allocator_history.as_events(entries, trace, 0)
    assert [(one["ts"], one["tid"], one["args"]["Bytes"], one["args"]["Total Allocated"]) for one in events] == [
        (100, 1, -8, 0),
        (110, 1, 64, 64),
        (160, 2, 32, 96),
        (180, 1, -64, 32),
    ]


@pytest.mark.parametrize(
    ("judge", "category", "damage"),
    [
        (judges.kernels_arrive, "kernel", lambda event: event.update(cat="other")),
        (judges.operators_arrive, "cpu_op", lambda event: event.update(cat="other")),
        (judges.one_clock, "kernel", lambda event: event.update(ts=event["ts"] + 1e9)),
        (judges.linked, "cuda_runtime", lambda event: event.update(tid=1)),
        (judges.linked, "kernel", lambda event: event["args"].update(correlation=-1)),
        (lambda events: judges.linked(events, "module"), "kernel", lambda event: event["args"].pop("module")),
    ],
)
def test_the_self_test_passes_a_sound_trace_and_fails_a_damaged_one(traced, judge, category, damage):
    damaged = copy.deepcopy(traced[1])
    assert judge(damaged.events)
    for event in damaged.slices(category):
        damage(event)
    with pytest.raises(judges.CheckError):
        judge(damaged.events)


def test_the_self_test_compares_counts_and_times_with_the_profilers(traced):
    ours, slower = traced[1], copy.deepcopy(traced[1])
    assert "the same 10 kernels" in judges.agrees_with_profiler(ours.events, slower.events)
    for kernel in slower.slices("kernel"):
        kernel["dur"] *= 2
    with pytest.raises(judges.CheckError, match=r"0\.50 of"):
        judges.agrees_with_profiler(ours.events, slower.events)
    with pytest.raises(judges.CheckError, match="against"):
        judges.agrees_with_profiler(ours.events, ours.slices("kernel")[1:])
    with pytest.raises(judges.CheckError, match="no kernel ran from a graph"):
        judges.graphs_replay(ours.events)


def test_a_replay_is_counted_once_and_its_kernels_are_totalled():
    launches = ["cudaGraphLaunch", "cuGraphLaunch"]
    flash = "void pytorch_flash::flash_fwd_kernel<Traits>(Params)"
    facts = trace_facts.of_names(launches, [(flash, 5), ("gemm", 1), ("gemm", 2)])
    assert facts.pop("kernel_us") == {flash: 5, "gemm": 3}
    assert facts == {"kernels": 3, "operators": [], "graph_launches": 1}


def watch(uuid):
    return health.GpuMonitor(nvml.Gpu.open(uuid), os.getpid())


def test_health_is_the_worst_of_what_nvml_showed_and_energy_is_per_step(monkeypatch):
    monkeypatch.setenv("TUNEBENCH_NVML_LIBRARY", str(double.DOUBLE))
    set_health, passes = ctypes.CDLL(double.DOUBLE).double_set_health, []
    runtime = SimpleNamespace(steps_in_pass=lambda: 2, time=lambda count: passes.append(count) or {"step": [10.0]})
    watched = watch("double")
    for reasons, clock, processes in ((0x41, 1200, 3), (0x04, 1980, 1)):
        set_health(ctypes.c_ulonglong(reasons), clock, os.getpid(), processes)
        watched.look()
    assert watched.report(runtime) == {
        "device_ms": 10.0,
        "energy_j": 3.0,  # the double's counter moves by 600 J between readings
        "clock_mhz": [1200, 1980],
        "throttling": ["power_cap", "thermal"],
        "other_processes": 2,
        "busy_processes": 0,  # they only have it open
    }
    assert passes == [3, 100]
    ctypes.CDLL(double.DOUBLE).double_set_utilisation(40)
    set_health(ctypes.c_ulonglong(0), 1980, os.getpid(), 2)
    watched.look()
    assert watched.report(runtime)["busy_processes"] == 1

    unknown = watch("another")
    unknown.look()
    assert [name for name, value in unknown.report(runtime).items() if value is not None] == ["device_ms"]


def test_in_a_container_processes_are_counted_since_their_ids_differ():
    ours = {os.getpid(), 2}
    assert [health.count_others(on_gpu, ours, os.getpid()) for on_gpu in ([], [10**7, 10**7 + 1], [-1, -2, -3])] == [
        0,
        0,
        1,
    ]


def test_the_compute_mode_and_what_a_process_holds_are_read(monkeypatch):
    monkeypatch.setenv("TUNEBENCH_NVML_LIBRARY", str(double.DOUBLE))
    library, gpu = ctypes.CDLL(double.DOUBLE), nvml.Gpu.open("double")
    library.double_set_health(ctypes.c_ulonglong(0), 0, 77, 1)
    assert (gpu.process_bytes(77), gpu.process_bytes(78)) == (1, None)
    for mode, exclusive in ((3, True), (0, False)):
        library.double_set_compute_mode(mode)
        assert gpu.is_exclusive() == exclusive


def test_a_driver_too_old_for_torch_is_named_and_the_cpu_is_not_measured_unasked(cli):
    if torch.cuda.is_available():
        pytest.skip("the real driver works")
    cli.environment["TUNEBENCH_NVML_LIBRARY"] = str(double.DOUBLE)
    del cli.environment["CUDA_VISIBLE_DEVICES"]
    gpu = next(check for check in cli.json("doctor")[1]["checks"] if check["name"] == "GPU")
    assert (gpu["status"], gpu["detail"].endswith("only up to CUDA 11.8")) == ("broken", True)
    model = cli.write("net.py", "import torch\nbuild = lambda: (torch.nn.Linear(8, 8), (torch.ones(4, 8),))")
    assert cli.compare(model, {"eager": {}})[1]["error"]["code"] == "gpu_unusable"
    assert cli.compare(model, {"eager": {}}, options=["--device", "cpu"])[1]["winner"] == "eager"


def test_a_graphs_pool_counts_in_the_peak_although_a_replay_allocates_nothing(monkeypatch):
    segments = [
        {"segment_pool_id": (0, 0), "total_size": 400, "allocated_size": 100},
        {"segment_pool_id": (0, 1), "total_size": 1000, "allocated_size": 50},
    ]
    monkeypatch.setattr(torch.cuda, "set_device", lambda _: None)
    monkeypatch.setattr(torch.cuda, "memory_snapshot", lambda: segments)
    monkeypatch.setattr(torch.cuda, "max_memory_allocated", lambda device: 150 * device.index)
    assert Device("cuda:1").peak_bytes() == 1100


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", "device_busy"),
        ("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED", "out_of_memory"),
        ("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", "out_of_memory"),
        (
            "[ONNXRuntimeError] : 6 : RUNTIME_EXCEPTION : Failed to allocate memory for requested buffer",
            "out_of_memory",
        ),
        ("GET was unable to find an engine to execute this computation", "cuda_error"),
        ("CUDA error: CUBLAS_STATUS_NOT_INITIALIZED when calling `cublasCreate(handle)`", "cuda_error"),
        ("mat1 and mat2 shapes cannot be multiplied", "exception"),
    ],
)
def test_errors_that_sharing_the_gpu_can_cause_are_told_from_the_models(text, kind):
    assert describe_failure(RuntimeError(text))["kind"] == kind


def test_aotinductor_without_a_toolkit_says_so(monkeypatch, tmp_path):
    monkeypatch.setattr("torch.utils.cpp_extension.CUDA_HOME", None)
    job = WorkerConfig(
        Settings(runtime="aoti"),
        SimpleNamespace(is_cuda=True),
        WORKLOADS["inference"],
        "checking",
        False,
        tmp_path,
        print,
    )
    with pytest.raises(KnownError) as raised:
        export_once(LoadedModel(torch.nn.Linear(2, 2), [(torch.ones(2),)], "custom"), job)
    assert raised.value.kind == "no_toolkit"


@pytest.mark.parametrize("initialises", [False, True])
def test_an_import_that_would_initialise_cuda_is_left_to_the_workers(tmp_path, initialises):
    (tmp_path / "greedy.py").write_text(f"import torch\ntorch.cuda._initialized = {initialises}")
    script = """
        import sys, torch
        from tunebench_runner.process import preload
        torch.cuda.is_available = lambda: True
        preload._MODULES["transformers"] = ["greedy"]
        preload.preload(["transformers"])
        print("greedy" in sys.modules, torch.cuda.is_initialized())
        """
    assert double.run(tmp_path, script).stdout.split() == [str(not initialises), "False"]


def test_the_self_test_keeps_its_report_when_a_judge_or_the_whole_of_it_breaks(tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    checks = [("first", lambda: {}["grid"]), ("second", lambda: "fine"), ("third", interrupt)]
    monkeypatch.setattr(self_test, "_checks", lambda *_: checks)
    monkeypatch.setattr(self_test, "_timed_checks", lambda *_: [])
    monkeypatch.setattr("sys.argv", ["self-test", "--out", str(tmp_path)])
    with pytest.raises(KeyboardInterrupt):
        self_test.main()
    report = json.loads((tmp_path / "report.json").read_text())
    assert [(one["status"], one["detail"]) for one in report["checks"]] == [
        ("broken", "KeyError('grid')"),
        ("ok", "fine"),
    ]
    assert not report["complete"]
