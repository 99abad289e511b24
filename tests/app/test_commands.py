"""The command line's contract, where no model has to run."""

import gzip
import json
import sys
import venv

import pytest
import yaml

import tunebench


def test_the_program_and_the_package_have_one_version(cli):
    assert cli("--version").stdout == f"tunebench {tunebench.__version__}\n"


@pytest.mark.parametrize(
    ("arguments", "status", "code"),
    [
        (["run"], 2, "usage"),
        (["run", "some/model", "--task", "dancing"], 2, "usage"),
        (["run", "absent.py"], 2, "model_not_found"),
        (["run", "absent.yaml"], 2, "unreadable_file"),
        (["run", "broken.yaml"], 1, "syntax"),
        (["run", "model.pth"], 1, "unsupported_model"),
        (["run", "some/model", "--python", "/absent/python"], 1, "no_python"),
        (["run", "some/model", "--python", "false"], 1, "runner_died"),
        (["validate", "absent.yaml"], 2, "unreadable_file"),
        (["validate", "broken.yaml", "--target", "nonesuch"], 2, "unknown_target"),
        (["export", "broken.yaml"], 1, "invalid_settings"),
        (["trace", "summary", "broken.yaml"], 1, "not_a_trace"),
    ],
)
def test_a_failure_has_a_status_a_cause_and_a_remedy(cli, arguments, status, code):
    cli.write("broken.yaml", "model: [")
    cli.write("model.pth", "")
    actual, answer = cli.json(*arguments)
    assert (actual, answer["ok"], answer["error"]["code"]) == (status, False, code)
    assert answer["error"]["message"]
    assert answer["error"]["fix"]
    assert not (cli.folder / "tunebench-results").exists()


def test_validate_places_each_finding(cli):
    cli.write("settings.yaml", "compile:\n  enabled: true\n  mode: max-autotun\n")
    status, answer = cli.json("validate", "settings.yaml")
    [found] = answer["diagnostics"]
    assert (status, answer["ok"], answer["normalized"]) == (1, False, None)
    assert [found[key] for key in ("severity", "path", "line", "column")] == ["error", "compile.mode", 3, 9]
    assert found["fix"] == "Use max-autotune"
    assert "settings.yaml:3:9: error:" in cli("validate", "settings.yaml").stdout


def test_only_strict_fails_on_a_warning(cli):
    cli.write("settings.yaml", "compile: {fullgraph: true}")
    assert [cli("validate", "settings.yaml", *flags).returncode for flags in ([], ["--strict"])] == [0, 1]


def test_an_export_means_the_same_to_other_readers(cli):
    flags = {"torch.a.config.word": "off", "torch.a.config.small": 1e-05, "torch.a.config.text": "1e-4"}
    cli.write("settings.json", {"precision": {"autocast": "BF16"}, "torch_config": flags})
    expected = {"version": 1, "precision": {"autocast": "bfloat16"}, "torch_config": flags}
    assert yaml.safe_load(cli("export", "settings.json", "--target", "tunebench").stdout) == expected
    as_json = cli("export", "settings.json", "--format", "json").stdout
    assert json.loads(as_json) == yaml.safe_load(as_json) == expected


def test_export_writes_only_what_is_safe_to_replace(cli):
    study = cli.study("some/model", {"a": {}, "b": {"compile": {"enabled": True}}})
    before = study.read_text()
    assert cli("export", study).returncode == 1
    assert cli("export", study, "--candidate", "b", "-o", "out.json", "--dry-run").returncode == 0
    assert not (cli.folder / "out.json").exists()
    for name in "ab":
        assert cli("export", study, "--candidate", name, "-o", "out.json").returncode == 0
    assert json.loads((cli.folder / "out.json").read_text())["compile"] == {"enabled": True}
    assert cli("export", study, "--candidate", "b", "-o", study).returncode == 2
    assert study.read_text() == before


def test_a_cut_gzip_trace_gives_what_it_has(cli):
    event = {"ph": "X", "cat": "kernel", "name": "\x1b[2Jk", "pid": 0, "tid": 7, "dur": 1}
    text = json.dumps({"traceEvents": [event | {"ts": 1 + 2 * index} for index in range(20_000)]}).encode()
    packed = gzip.compress(text[:1000]) + gzip.compress(text[1000:])
    (cli.folder / "whole.gz").write_bytes(packed)
    (cli.folder / "cut.gz").write_bytes(packed[: len(packed) // 2])
    whole, cut = (cli.json("trace", "summary", name)[1] for name in ("whole.gz", "cut.gz"))
    assert (whole["gpu_kernel_count"], whole["gpu_busy_us"], whole["notices"]) == (20_000, 20_000, [])
    assert 5_000 < cut["gpu_kernel_count"] < 15_000
    assert "cut short" in cut["notices"][0]
    assert ["Part of the file is missing" in str(one["bottleneck"]) for one in (whole, cut)] == [False, True]
    assert "\x1b" not in cli("trace", "summary", "whole.gz").stdout


def test_doctor_finds_torch_and_validation_then_uses_it(cli):
    cli.write("settings.yaml", "compile: {enabled: true, backend: nonesuch}")
    assert "tunebench doctor" in cli("validate", "settings.yaml").stdout
    status, answer = cli.json("doctor")
    checks = {check["name"]: check for check in answer["checks"]}
    assert (status, checks["PyTorch"]["status"], checks["GPU"]["status"]) == (0, "ok", "missing")
    assert sys.executable in checks["Python"]["detail"]
    assert "tunebench doctor" not in cli("validate", "settings.yaml").stdout


def test_the_runner_turns_off_onnx_runtimes_telemetry(cli):
    del cli.environment["ORT_DISABLE_TELEMETRY"]
    cli.write("net.py", 'import os\nraise RuntimeError("disabled=" + os.environ["ORT_DISABLE_TELEMETRY"])')
    assert "disabled=1" in cli("inspect", "net.py").stderr


def test_a_python_without_torch_is_named_with_the_remedy(cli):
    venv.create(cli.folder / "bare")
    python = cli.folder / "bare" / "bin" / "python"
    for command in (["doctor"], ["run", "some/model"]):
        done = cli(*command, "--python", python)
        assert done.returncode == 1
        assert f"{python} has no PyTorch" in done.stdout + done.stderr
        assert "pip install torch" in done.stdout + done.stderr
