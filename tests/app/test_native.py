"""Exported models on the real native runner, and what a CPU can say about CUDA graphs."""

import json
import shutil
import subprocess
import warnings

import pytest
import torch

import tunebench
from support.nvidia_double import COLLECTOR, NATIVE, Trace
from tunebench_runner.self_test.model import build

needs_collector = pytest.mark.skipif(not COLLECTOR.exists(), reason="this torch brings no CUDA headers")

MODEL = """
    import torch

    class Model(torch.nn.Linear):
        def forward(self, x, **options):
            hidden = super().forward(x)
            return {{"hidden": hidden, "more": [{more}]}}

    def build():
        return Model(8, 8), [{{"x": torch.randn(rows, 8), "unused": None}} for rows in (4, 6)]
    """


def codes(candidate):
    return {finding["code"] for finding in candidate["findings"]}


def messages(candidate):
    return " ".join(f"{finding['message']} {finding['fix']}" for finding in candidate["findings"])


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    inputs = (torch.randn(8, 4),)
    for runtime, name, method in (("torchscript", "script.pt", "script"), ("aoti", "package.pt2", "aoti")):
        exported = tunebench.export_model(
            torch.nn.Linear(4, 2), {"runtime": runtime}, folder / name, example_inputs=inputs
        )
        assert exported == tunebench.Exported(method, ["[0]"], ["output"])
    torch.export.save(torch.export.export(torch.nn.Linear(4, 2), inputs), folder / "program.pt2")
    torch.save(torch.nn.Linear(4, 2).state_dict(), folder / "weights.pt")
    (folder / "cut.pt").write_bytes((folder / "script.pt").read_bytes()[:100])
    return folder


def run_file(cli, file, inputs, **candidates):
    study = {"model": str(file), "workload": {"inputs": inputs}, "measure": {"budget_s": 0.1}}
    study = cli.write("study.json", study | {"candidates": {"native": {}} | candidates})
    status, result = cli.json("run", study, "--out", "result")
    return status, *result["candidates"]


def test_libtorch_and_eager_stand_in_one_table(cli):
    model = cli.write("model.py", MODEL.format(more="hidden.relu().sum(1)"))
    status, _, rows = cli.compare(
        model, {"eager": {}, "traced": {"runtime": "torchscript"}, "aoti": {"runtime": "aoti"}}
    )
    assert status == 0
    for name in ("traced", "aoti"):
        assert (rows[name]["status"], rows[name]["output_error"] < 1e-5) == ("ok", True), messages(rows[name])
        assert rows[name]["speedup"] > 0
        assert rows[name]["compile_s"] > 0
    assert all(row["trace_overhead"] is not None for row in rows.values())
    if COLLECTOR.exists():
        assert [row["tracer"] for row in rows.values()] == ["torch.profiler", "collector", "collector"]
        trace = Trace(cli.folder / "result" / rows["traced"]["trace"])
        assert "aten::relu" in trace.names("cpu_op")
        assert trace.names("user_annotation")[:2] == ["ProfilerStep#0", "forward"]


def test_a_value_that_tracing_froze_is_caught_on_new_inputs(cli):
    source = MODEL.format(more="hidden * x.tolist()[0][0]").replace("(4, 6)", "(4,)")
    _, result, rows = cli.compare(cli.write("model.py", source), {"eager": {}, "traced": {"runtime": "torchscript"}})
    assert (result["winner"], rows["traced"]["status"]) == ("eager", "wrong")
    assert "on new inputs" in messages(rows["traced"])


def test_a_runner_for_another_torch_is_refused_and_a_missing_collector_gives_way_to_the_profiler(cli, files):
    folder = cli.folder / "native"
    folder.mkdir()
    shutil.copy(NATIVE / "tunebench-native", folder)
    cli.environment["TUNEBENCH_NATIVE_FOLDER"] = str(folder)
    (folder / "torch-version.txt").write_text("2.0.0")
    status, native = run_file(cli, files / "script.pt", [{"shape": [8, 4]}])
    assert (status, native["status"]) == (1, "unavailable")
    assert "built for torch 2.0.0" in messages(native)
    assert "build-native" in messages(native)

    shutil.copy(NATIVE / "torch-version.txt", folder)
    status, native = run_file(cli, files / "package.pt2", [{"shape": [8, 4]}])
    assert (status, native["tracer"], codes(native)) == (0, "torch.profiler", {"tracer_fallback"})
    assert cli.json("inspect", files / "package.pt2")[1]["parameter_count"] is None


def ask_runner(call, **environment):
    done = subprocess.run(
        [NATIVE / "tunebench-native"], input=call + b"\0", env=environment, capture_output=True, check=True
    )
    return json.loads(done.stdout)


def test_the_runner_itself_refuses_the_libraries_of_another_version(tmp_path):
    assert ask_runner(b"version")["result"] == torch.__version__
    (tmp_path / "lib").mkdir()
    shutil.copy(f"{torch.__path__[0]}/lib/libc10.so", tmp_path / "lib")
    (tmp_path / "version.py").write_text("__version__ = '2.0.0'\n")
    assert "the one in use is 2.0.0" in ask_runner(b"version", LD_LIBRARY_PATH=str(tmp_path / "lib"))["message"]


@needs_collector
@pytest.mark.skipif(torch.version.cuda is None, reason="this torch is built without CUDA")
def test_every_symbol_of_the_cuda_graph_module_resolves():
    assert ask_runner(b"check_graph_module") == {"event": "reply", "result": True}


@pytest.mark.parametrize("name", ["script.pt", "program.pt2"])
def test_an_exported_file_can_be_the_model(cli, files, name):
    status, native, graph = run_file(
        cli, files / name, [{"shape": [8, 4]}], graph={"cuda_graph": {"impl": "full_iteration"}}
    )
    assert (status, native["median_ms"] > 0, graph["status"]) == (0, True, "unavailable")
    assert cli.json("inspect", files / name)[1]["parameter_count"] == 10


@pytest.mark.parametrize(
    ("name", "inputs", "words"),
    [
        ("package.pt2", [{"shape": [16, 4]}], "do not suit"),  # unchecked, it would return wrong rows
        ("script.pt", [{"shape": [8, 5]}], "cannot be multiplied"),
        ("weights.pt", [{"shape": [8, 4]}], "no program"),
        ("cut.pt", [{"shape": [8, 4]}], "cut short"),
    ],
)
def test_a_file_or_input_that_does_not_fit_is_named(cli, files, name, inputs, words):
    status, native = run_file(cli, files / name, inputs)
    assert (status, native["status"]) == (1, "error")
    assert words in messages(native)


def test_export_refuses_what_the_file_could_not_hold(tmp_path):
    model, inputs = build()
    settings = {"runtime": "aoti", "attention": {"backends": ["math"]}}
    with pytest.raises(tunebench.UnsupportedSettingError, match=r"attention\.backends"):
        tunebench.export_model(model, settings, tmp_path / "model.pt2", example_inputs=inputs)
    with pytest.raises(tunebench.UnsupportedSettingError, match="export_model"):
        tunebench.apply(model, {"runtime": "aoti"})
    assert not any(tmp_path.iterdir())


def test_autocast_is_traced_into_the_file(tmp_path):
    (model, inputs), file = build(), tmp_path / "model.pt"
    plain = model(*inputs)
    tunebench.export_model(
        model, {"runtime": "torchscript", "precision": {"autocast": "bf16"}}, file, example_inputs=inputs
    )
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore", FutureWarning)
        (exported,) = torch.jit.load(file)(*inputs)
    assert 1e-4 < (exported - plain).norm() / plain.norm() < 3e-2


def test_without_a_gpu_graphs_are_unavailable_but_their_hazards_are_listed(cli):
    model = cli.write(
        "model.py",
        """\
        import torch

        class Model(torch.nn.Linear):
            def forward(self, x):
                x = super().forward(x)[torch.arange(4)]
                if x.sum() > 0:
                    x = -x
                positive = x[x > 0]
                x = x + len(x.tolist())
                x = x * torch.tensor(2.0, device=x.device)
                return x.to(x.device) + positive.sum()

        def build():
            return Model(8, 8), (torch.randn(4, 8),)
        """,
    )
    graphs = {
        "local": {"cuda_graph": {"impl": "full_iteration"}},
        "backend": {"compile": {"enabled": True, "backend": "cudagraphs"}},
    }
    status, _, rows = cli.compare(model, {"eager": {}} | graphs)
    assert (status, rows["eager"]["findings"]) == (0, [])
    for name in graphs:
        assert rows[name]["status"] == "unavailable"
        hazards = [(one["file"], one["line"]) for one in rows[name]["findings"] if one["code"] == "capture_hazard"]
        assert hazards == [(str(model), line) for line in (6, 8, 9, 10)]


@needs_collector
def test_the_self_test_runs_what_it_can_and_keeps_its_traces(cli):
    status, report = cli.json("doctor", "--self-test", "--out", "proof")
    checks = {check["name"]: check["status"] for check in report["checks"]}
    assert status == 0, report
    assert [checks[name] for name in ("TorchScript outputs", "Native ranges", "Injection")] == ["ok"] * 3
    assert checks["Kernels and graphs"] == "missing"
    assert "aten::linear" in Trace(cli.folder / "proof" / "torchscript-inference-tracing.json.gz").names("cpu_op")
