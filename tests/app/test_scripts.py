"""Commands, measured as they are."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.sandbox import needs_sandbox

SCRIPTS = Path(__file__).resolve().parents[1] / "data" / "scripts"
BF16 = {"precision": {"autocast": "bfloat16"}}
LOADED = """
import torch

class Data(torch.utils.data.Dataset):
    served = 0

    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        self.served += 1
        return {item}

model = torch.nn.Sequential(torch.nn.Linear(4, 64), torch.nn.Dropout(0.1), torch.nn.Linear(64, 1))
optimizer = torch.optim.Adam(model.parameters())
for batch in torch.utils.data.DataLoader(Data(), 4, shuffle=True):
    optimizer.step(lambda: model(batch).square().mean().backward())
    optimizer.zero_grad()
"""

pytestmark = needs_sandbox


def script(cli, name):
    shutil.copy(SCRIPTS / name, cli.folder)
    return ["python", name]


def compare(cli, command, candidates, **measure):
    study = {"command": command, "measure": {"budget_s": 0.1, **measure}, "candidates": {"script": {}} | candidates}
    status, result = cli.json("run", cli.write("study.json", study), "--out", "result")
    assert status == 0, result
    return result, {one["name"]: one for one in result["candidates"]}


def codes(candidate):
    return {one["code"] for one in candidate["findings"]}


def users_files(cli):
    ours = {"result", "cache", "data", "study.json"}
    paths = (path for top in cli.folder.iterdir() if top.name not in ours for path in (top, *top.rglob("*")))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def models_of(found):
    return [(one["name"], one["calls_per_step"], one["trained"]) for one in found["models"]]


@pytest.mark.parametrize(
    ("name", "models", "optimizers", "settings"),
    [
        ("own_settings.py", [("model", 4, True)], ["AdamW"], BF16),
        ("two_models.py", [("generator", 1, True), ("critic", 3, True)], ["RMSprop", "Adam"], {}),
    ],
)
def test_inspect_finds_the_models_the_optimizers_and_the_step(cli, name, models, optimizers, settings):
    status, answer = cli.json("inspect", "--", *script(cli, name))
    found = answer["script"]
    assert (status, models_of(found), found["optimizers"], found["settings"]) == (0, models, optimizers, settings)
    assert all(found["parts_ms"][part] > 0 for part in ("forward", "backward", "optimizer"))


def test_a_training_loop_is_checked_and_traced_and_its_files_are_left_alone(cli):
    command = [*script(cli, "plain_loop.py"), "--batch", "2"]
    (cli.folder / "runs").mkdir()
    for name in ("step_1.pt", "last.pt", "train.log"):
        cli.write(f"runs/{name}", "precious")
    before = users_files(cli)
    fused = {"training": {"optimizer": "fused"}, "memory_format": "channels_last"}
    result, found = compare(cli, command, {"fused": fused, "flash": {"attention": {"implementation": "sdpa"}}})
    assert users_files(cli) == before

    assert (result["command"], result["workload"]["task"]) == (command, "training")
    assert result["script"]["models"] == [
        {"name": "model", "parameter_count": 19914, "calls_per_step": 1, "trained": True}
    ]
    assert result["script"]["optimizers"] == ["SGD"]
    assert sum(result["script"]["parts_ms"].values()) == pytest.approx(result["script"]["step_ms"])
    sound = found["fused"]
    assert (sound["status"], sound["applied"]["optimizer"], sound["applied"]["channels_last_convolutions"]) == (
        "ok",
        "fused",
        3,
    )
    assert 0 < sound["gradient_error"] < 1e-3
    assert (found["flash"]["status"], codes(found["flash"])) == ("unavailable", {"setting_unavailable"})
    summary = cli.json("trace", "summary", cli.folder / "result" / sound["trace"], "--top", "50")[1]
    assert {"data", "forward", "backward", "optimizer"} <= {one["name"] for one in summary["top_ranges"]}
    assert "Where a step goes" in cli("report", "result").stdout

    for words in (["check", "result"], ["run", "result"], ["inspect", "result"], ["launch", "result"]):
        refusal = cli.json(*words)[1]["error"]
        assert (refusal["code"], "plain_loop.py --batch 2" in refusal["message"]) == ("untrusted_code", True)
    done = cli("launch", "result", "--candidate", "fused", "--", *command, "--steps", "12")
    assert (done.returncode, len((cli.folder / "runs" / "train.log").read_text().splitlines())) == (0, 12)


def test_a_killed_run_changes_no_file_and_leaves_no_process(cli):
    cli.write("loop.py", 'import os, time\nos.remove("precious")\nprint("removed")\ntime.sleep(600)')
    cli.write("precious", "kept")
    with cli.start("run", "--out", "result", "--", "python", "loop.py", cli.folder) as run:
        while not any("removed" in log.read_text() for log in cli.folder.glob("result/logs/*")):
            assert run.poll() is None
            time.sleep(0.05)
        run.kill()
    deadline = time.monotonic() + 30
    while subprocess.run(["pgrep", "-f", f"loop.py {cli.folder.parent}"], check=False, capture_output=True).stdout:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert (cli.folder / "precious").read_text() == "kept"


def test_more_workers_win_where_the_job_waits_for_data(cli):
    result, found = compare(cli, script(cli, "slow_loader.py"), {"workers": {"data": {"workers": 4}}})
    assert result["script"]["parts_ms"]["data"] >= 160
    assert (result["winner"], found["workers"]["applied"]["loader_workers"]) == ("workers", 4)
    assert found["workers"]["mean_ms"] >= 160 / 4 * 0.9  # batches loaded while it was held must not flatter it
    assert "other_draws" not in codes(found["workers"])


@pytest.mark.parametrize(
    ("item", "status", "code"),
    [
        ("torch.randn(4) + index % 3", "ok", "other_draws"),
        ("torch.full([4], float(self.served))", "wrong", "other_batches"),
    ],
)
def test_workers_may_draw_differently_but_must_give_the_same_samples(cli, item, status, code):
    cli.write("train.py", LOADED.format(item=item))
    workers = compare(cli, ["python", "train.py"], {"workers": {"data": {"workers": 2}}})[1]["workers"]
    assert (workers["status"], code in codes(workers)) == (status, True)


def test_a_fault_that_only_the_scripts_own_step_shows_is_wrong(cli):
    model = """
import torch

class Model(torch.nn.Sequential):
    def forward(self, values):
        return super().forward(values + 4096) - super().forward(torch.full_like(values, 4096))

model = Model(torch.nn.Linear(8, 8, bias=False))
optimizer = torch.optim.SGD(model.parameters(), 1e-6)
while True:
    model(torch.randn(4, 8)).square().mean().backward()
    optimizer.step()
"""
    cli.write("train.py", model)
    result, found = compare(cli, ["python", "train.py"], {"bf16": BF16})
    assert (found["bf16"]["status"], result["winner"]) == ("wrong", "script")


def test_a_loop_that_feeds_a_model_its_outputs_does_not_magnify_rounding(cli):
    loop = """
import torch
model, state = torch.nn.Sequential(torch.nn.Linear(64, 64)), torch.randn(8, 64)
with torch.inference_mode():
    while True:
        state = (20 * model(state)).sin()
"""
    cli.write("sample.py", loop)
    found = compare(cli, ["python", "sample.py"], {"bf16": BF16})[1]["bf16"]
    assert (found["status"], "matches_by_module" in codes(found), 0 < found["output_error"] < 0.01) == (
        "ok",
        False,
        True,
    )


def test_the_trainer_keeps_its_checkpoint_and_static_shapes_cannot_win(cli):
    (cli.folder / "output" / "checkpoint-1").mkdir(parents=True)
    cli.write("output/checkpoint-1/weights", "precious")
    command = script(cli, "with_trainer.py")
    before = users_files(cli)
    static = {"compile": {"enabled": True, "backend": "eager", "dynamic": False, "recompile_limit": 3}}
    result, found = compare(cli, command, {"static": static})
    assert users_files(cli) == before
    assert (result["winner"], models_of(result["script"])) == ("script", [("model", 1, True)])
    assert "recompile_limit" in codes(found["static"])


def test_inference_that_ends_early_is_started_again(cli):
    command = script(cli, "batch_inference.py")
    short = (cli.folder / command[1]).read_text().replace("range(200)", "range(90)")
    cli.write(command[1], short + "print('the end')\n")
    cli.write("scores.txt", "precious")
    result, found = compare(cli, command, {})
    assert (models_of(result["script"]), result["script"]["optimizers"]) == (
        [("encoder", 1, False), ("scorer", 1, False)],
        [],
    )
    assert (result["workload"]["task"], len(found["script"]["samples_ms"]) >= 10) == ("inference", True)
    assert "the end" in (cli.folder / "result" / found["script"]["log"]).read_text()
    assert (cli.folder / "scores.txt").read_text() == "precious"


def test_copies_of_a_job_on_two_ranks_share_no_port_and_trip_no_timeout(cli):
    job = """
import datetime, torch
torch.distributed.init_process_group("gloo", timeout=datetime.timedelta(seconds=8))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.Tanh()))
optimizer = torch.optim.AdamW(model.parameters())
while True:
    model(torch.randn(8, 64)).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()
"""
    cli.write("train.py", job)
    command = ["torchrun", "--nproc-per-node", "2", "--master-port", "29555", "train.py"]
    result, found = compare(cli, command, {"foreach": {"training": {"optimizer": "foreach"}}})
    assert (result["script"]["ranks"], models_of(result["script"])) == (2, [("model", 1, True)])
    assert (found["foreach"]["status"], found["foreach"]["gradient_error"]) == ("ok", 0)


@pytest.mark.parametrize(
    ("code", "error", "said"),
    [
        ("print('loading'); raise OSError('no data here')", "script_failed", "no data here"),
        ("input('Overwrite? ')", "asks_for_input", "Overwrite?"),
        ("print('nothing to do')", "no_step", "nothing to do"),
        ("print('waiting'); import time; time.sleep(600)", "no_step", "waiting"),
        ("open('large', 'wb').write(bytes(1 << 24))", "write_limit", "No space left"),
    ],
)
def test_a_script_that_reaches_no_step_is_reported_with_its_last_output(cli, code, error, said):
    study = {"command": ["python", "-c", code], "measure": {"timeout_s": 3, "write_limit_gib": 0.004}}
    status, answer = cli.json("inspect", cli.write("study.json", study))
    assert (status, answer["error"]["code"], said in answer["error"]["message"]) == (1, error, True)


def test_without_protection_nothing_runs_unless_that_is_allowed(cli):
    def inspect(*options):
        # A user namespace in which no other can be made, and then no capability to do without one.
        forbid = 'echo 0 > /proc/sys/user/max_user_namespaces; exec setpriv --bounding-set -all "$@"'
        words = [cli.program, "inspect", "--json", *options, "--", sys.executable, "-c", "open('written', 'w')"]
        command = ["unshare", "-r", "sh", "-c", forbid, "sh", *words]
        done = subprocess.run(command, cwd=cli.folder, env=cli.environment, capture_output=True, check=False)
        return json.loads(done.stdout)["error"]["code"], (cli.folder / "written").exists()

    assert inspect() == inspect("--trust-remote-code") == ("unprotected", False)
    assert inspect("--allow-writes") == ("no_step", True)


def test_uploads_are_switched_off(cli):
    code = "import huggingface_hub as h, os; print(h.upload_file(path_or_fileobj=b'', path_in_repo='a', repo_id='a/b', run_as_future=True).result(), h.create_repo('a/b').repo_id, os.environ['WANDB_MODE'])"  # noqa: E501
    cli.environment |= {"WANDB_MODE": "online", "PATH": os.defpath}  # and `python` is that of TUNEBENCH_PYTHON
    assert "None a/b disabled" in cli.json("inspect", "--", "python", "-c", code)[1]["error"]["message"]


def test_a_credential_that_the_script_prints_reaches_no_file_of_the_result(cli):
    script = cli.write("talk.py", "import sys\nprint(sys.argv)\nsys.exit(1)")
    cli("run", "--out", "result", "--", "python", script, "--hub-token", "plain-words")
    texts = [file.read_text() for file in (cli.folder / "result").rglob("*") if file.is_file()]
    assert any("'--hub-token', '•••'" in text for text in texts)
    assert not any("plain-words" in text for text in texts)
