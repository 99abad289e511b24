"""Other frameworks' files through the command line."""

import json
import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
RECIPE = "# é\ndistributed:\n  strategy: ddp\ncompile:\n  enabled: false  # later\nseed: 1\n"
COMPILED = {"compile": {"enabled": True, "dynamic": False}}


@pytest.mark.skipif(not (SHARED / "configs").is_dir(), reason="other people's job files are not in ../shared")
def test_real_job_files_are_edited_in_place(cli):
    command = [sys.executable, SHARED / "tools" / "conformance.py", "edits", "--binary", cli.program]
    done = subprocess.run(command, env=cli.environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
    for file in (SHARED / "configs").glob("*/*.yaml"):
        status, answer = cli.json("validate", file)
        assert (status, answer["target"]) == (0, file.parent.name), file


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_into_keeps_every_other_byte_and_the_permissions(cli, encoding):
    text = RECIPE.replace("\n", "\r\n", 3).removesuffix("\n")
    recipe = cli.folder / "real.yaml"
    recipe.write_bytes(text.encode(encoding))
    recipe.chmod(0o640)
    (cli.folder / "link.yaml").symlink_to(recipe)
    export = ["export", cli.write("settings.json", COMPILED), "--into", "link.yaml"]
    shown = cli(*export, "--dry-run")
    assert "-  enabled: false  # later\n+  enabled: true  # later\n" in shown.stdout
    assert recipe.read_bytes() == text.encode(encoding)
    assert cli(*export).stdout == shown.stdout
    assert recipe.read_bytes() == text.replace("false", "true").encode(encoding)
    assert recipe.stat().st_mode & 0o777 == 0o640
    assert (cli.folder / "link.yaml").is_symlink()


@pytest.mark.parametrize(("meanwhile", "answer", "status"), [("", "y", 0), ("", "n", 1), ("more: 1\n", "y", 1)])
def test_a_terminal_is_asked_and_a_file_changed_meanwhile_is_not_overwritten(cli, meanwhile, answer, status):
    recipe = cli.write("recipe.yaml", RECIPE)
    ours, theirs = pty.openpty()
    cli.environment["TERM"] = "xterm"
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with cli.start("export", cli.write("settings.json", COMPILED), "--into", recipe, **streams) as process:
        os.close(theirs)
        seen = b""
        while b"[y/N]" not in seen:
            seen += os.read(ours, 4096)
        assert b"+  enabled: true" in seen
        recipe.write_text(RECIPE + meanwhile)
        os.write(ours, f"{answer}\n".encode())
    os.close(ours)
    assert process.returncode == status
    assert recipe.read_text() == (RECIPE + meanwhile if status else RECIPE.replace("false", "true"))


def test_a_setting_that_cannot_take_effect_stops_the_export_unless_skipped(cli):
    text = "distributed: {pp_size: 2}\nmodel:\n  torch_dtype: auto\n"
    recipe = cli.write("recipe.yaml", text)
    settings = {"compile": {"enabled": True, "scope": "layer"}, "precision": {"weights": "bf16"}}
    export = ["export", cli.write("settings.json", settings), "--target", "automodel", "--into", recipe]
    status, answer = cli.json(*export)
    assert (status, answer["error"]["code"], recipe.read_text()) == (1, "not_supported", text)
    assert {one["key"]: one["status"] for one in answer["outcomes"]} == {
        "compile.enabled": "not_supported",
        "compile.scope": "not_supported",
        "precision.weights": "written",
    }
    done = cli(*export, "--skip-unsupported")
    assert (done.returncode, recipe.read_text()) == (0, text.replace("auto", "bfloat16"))
    assert "pipelining" in done.stderr


def test_a_new_file_replaces_an_earlier_export_and_nothing_else(cli):
    export = ["export", cli.write("settings.json", COMPILED), "--target"]
    for target, name in (("automodel", "a.yaml"), ("aitune", "b.json"), ("python", "c.py"), ("automodel", "d.args")):
        assert [cli(*export, target, "-o", name).returncode for _ in range(2)] == [0, 0]
        assert cli.json("validate", name)[1]["target"] == target
    for target, name, text in (("automodel", "recipe.yaml", RECIPE), ("python", "train.py", "import torch\n")):
        status, answer = cli.json(*export, target, "-o", cli.write(name, text))
        assert (status, answer["error"]["code"], (cli.folder / name).read_text()) == (2, "would_overwrite", text)


def test_fix_migrates_and_a_dry_run_only_shows_it(cli):
    text = "MODEL_ARGS:\n  --enable-cuda-graph: true  # old\n"
    job = cli.write("job.yaml", text)
    assert cli("validate", job, "--strict", "--fix", "--dry-run").returncode == 1
    assert job.read_text() == text
    status, answer = cli.json("validate", job, "--strict", "--fix")
    assert (status, answer["fixed"]) == (0, ["Use today's spelling"])
    assert job.read_text() == "MODEL_ARGS:\n  --cuda-graph-impl: local  # old\n"


def test_overrides_win_over_the_recipe_on_the_command_line_and_in_a_script(cli):
    cli.write("recipe.yaml", RECIPE)
    overrides = ["--compile.enabled", "--compile.options", "{'triton.cudagraphs': True}", "--compile.dynamic=none"]
    expected = {"fullgraph": False, "dynamic": None, "options": {"triton.cudagraphs": True}}
    answer = json.loads(cli("validate", "recipe.yaml", "--json", "--", *overrides).stdout)
    assert answer["normalized"]["compile_kwargs"] == expected
    script = cli.write("launch.sh", f"#!/bin/sh\nautomodel recipe.yaml {shlex.join(overrides)}\n")
    assert cli.json("validate", script)[1]["normalized"]["compile_kwargs"] == expected

    options = {"cpp.march": "$(touch ran); 'x'"}
    cli.write("settings.json", {"compile": {"enabled": True, "options": options}})
    assert cli("export", "settings.json", "--into", script).returncode == 0
    assert cli.json("validate", script)[1]["normalized"]["compile_kwargs"]["options"] == options
    shell = f"automodel() {{ echo $#; }}; . ./{script.name}"
    assert subprocess.check_output(["sh", "-c", shell], cwd=cli.folder, text=True) == "5\n"
    assert not (cli.folder / "ran").exists()


def test_import_makes_a_study_and_runs_nothing_of_the_recipe(cli):
    cli.write("hook.py", "open('ran', 'w')")
    cli.write("recipe.yaml", "model: {_target_: 'hook.py:make', pretrained_model_name_or_path: org/model}\n")
    assert cli("import", "recipe.yaml", "-o", "study.yaml").returncode == 0
    study = cli.json("validate", "study.yaml")[1]["normalized"]
    assert (study["model"], study["baseline"], study["measure"]["target"]) == ("org/model", "recipe", "automodel")
    assert [one["key"] for one in study["measure"]["unmodelled"] if one["changes_step"]] == ["model._target_"]
    assert study["candidates"]["compiled-layers"]["compile"]["scope"] == "layer"
    assert not (cli.folder / "ran").exists()
    assert cli("import", "recipe.yaml", "-o", "study.yaml").returncode == 2


def test_a_gpu_from_the_list_and_the_models_config_decide_on_attention(cli):
    (cli.folder / "model").mkdir()
    cli.write("model/config.json", {"model_type": "gpt2", "n_embd": 64, "n_head": 1, "attn_pdrop": 0.1})
    half = {"precision": {"autocast": "fp16", "grad_scaler": True}}
    kernels = {name: half | {"attention": {"backends": [name]}} for name in ("flash", "cudnn")}
    study = cli.study("model", kernels, "training")
    found = {gpu: cli.json("validate", study, "--gpu", gpu)[1]["diagnostics"] for gpu in ("H100", "7.5")}
    assert [(one["path"].split(".")[1], "dropout" in one["message"]) for one in found["H100"]] == [("cudnn", True)]
    assert [one["code"] for one in found["7.5"]] == ["no_attention_kernel"] * 2


def test_easydel_binds_a_task_by_the_models_architecture(cli):
    (cli.folder / "model").mkdir()
    cli.write("model/config.json", {"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"]})
    arguments = {"pretrained_model_name_or_path": "model", "sharding_axis_dims": [1, -1, 1, 2, 1]}
    assert cli.json("validate", cli.write("a.json", arguments))[1]["diagnostics"][0]["code"] == "task_not_bound"
    cli.write("a.json", arguments | {"model_task": "causal-language-model"})
    assert cli.json("validate", "a.json", "--devices", 8)[1]["normalized"]["sharding_axis_dims"] == [1, 4, 1, 2, 1]


@pytest.mark.parametrize(
    ("text", "status", "code"),
    [
        ("torch_compile: true\ntorch_compile: false\n", 0, "duplicate_key"),
        ('{"torch_compile": true, // on\n}', 0, "not_strict_json"),
        ("torch_compile: true\n---\nbf16: true\n", 1, "several_documents"),
        ("a:\n\tb: 1\n", 1, "syntax"),
        ("Torch_Compile: true\n", 0, "unknown_key"),
        ("a:\n  b:\u00a01\n", 0, "no_break_space"),
        ("", 1, "empty_file"),
        ("[" * 100_000, 1, "too_deep"),
    ],
    ids=range(8),
)
def test_an_untidy_job_file_gets_a_message_that_names_the_cause(cli, text, status, code):
    actual, answer = cli.json("validate", cli.write("job.txt", text), "--target", "transformers")
    assert (actual, [one["code"] for one in answer["diagnostics"]]) == (status, [code])


def test_the_published_schema_is_current_and_takes_what_we_write(cli):
    published = (ROOT / "docs" / "tunebench.schema.json").read_text()
    assert cli("schema").stdout == published, "Renew it as docs/development.md says"
    jsonschema.Draft7Validator.check_schema(json.loads(published))
    validator = jsonschema.Draft7Validator(json.loads(published))
    for example in (ROOT / "resources" / "examples").glob("*.yaml"):
        validator.validate(yaml.safe_load(example.read_text()))
    validator.validate({"compile": {"enabled": True, "options": {"triton.cudagraphs": True}}})
    for wrong in ({"compile": {"mode": "fast"}}, {"complie": {}}, {"compile": {"options": {"max_autotune": 1}}}):
        assert not validator.is_valid(wrong)
