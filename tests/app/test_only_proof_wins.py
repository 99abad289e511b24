"""What may win, be exported and pass a check, through real processes."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support import planted_faults

BF16 = {"precision": {"autocast": "bfloat16"}}

# Under autocast it is quick, and skips its body if asked to.
NET = """
    import time, torch
    from parts import PAUSE
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.head = torch.nn.Linear(16, 16), torch.nn.Linear(16, 16)
        def forward(self, x):
            quick = torch.is_autocast_enabled("cpu")
            time.sleep(PAUSE if quick else 0.02)
            logits = self.head(x if quick and {skips} else self.body(x)).float()
            return {result}
    def build():
        torch.set_num_threads(1)
        return Net(), (torch.randn(64, 16),)
    """


def net(cli, result="logits", skips=False):
    cli.write("parts.py", "PAUSE = 0.002")
    return cli.write("net.py", NET.format(result=result, skips=skips))


def codes(candidate):
    return [one["code"] for one in candidate["findings"]]


@pytest.mark.parametrize(("architecture", "form"), [("resnet", "masked"), ("bert", "with tokens")])
def test_no_planted_fault_is_eligible_and_no_sound_candidate_is_rejected(cli, architecture, form):
    cli.environment |= {"PLANTED_ARCHITECTURE": architecture, "PLANTED_FORM": form}
    planted = dict(list(planted_faults.candidates(BF16, training=True).items())[architecture == "bert" :: 2])
    rows = cli.compare(planted_faults.__file__, {"eager": {}, "sound": BF16} | planted, "training")[2]
    assert {name: row["status"] for name, row in rows.items()} == dict.fromkeys(planted, "wrong") | {
        "eager": "ok",
        "sound": "ok",
    }
    for name in planted:
        assert codes(rows[name]) == ["gradient_mismatch"] or name.startswith("forward"), name
    sound = rows["sound"]
    assert (sound["output_tolerance"], sound["gradient_tolerance"]) == (0.03, 0.1)
    assert (sound["output_error"] <= 0.03, sound["gradient_error"] <= 0.1) == (True, True)
    assert architecture != "resnet" or codes(sound) == ["matches_by_module"]


@pytest.mark.parametrize(
    "result",
    [
        "logits + torch.where(torch.arange(16) > 2, -1e4, 0)",
        "{'tokens': logits.argmax(-1), 'mean': x.mean()}",
        "(logits.argmax(-1).tolist(), logits.new_zeros(1))",
    ],
)
def test_neither_a_mask_nor_a_right_float_hides_a_wrong_output(cli, result):
    rows = cli.compare(net(cli, result, skips=True), {"eager": {}, "bf16": BF16})[2]
    assert (rows["bf16"]["status"], rows["bf16"]["diverges_at"]) == ("wrong", "head")
    status, answer = cli.json("export", "result", "--candidate", "bf16", "--accept-unchecked")
    assert (status, answer["error"]["code"]) == (1, "wrong_candidate")
    assert cli("export", "result", "--candidate", "bf16", "--force").returncode == 0


def test_a_fault_of_training_mode_or_of_compiled_gradients_is_not_excused_with_dropout(cli):
    model = cli.write(
        "net.py",
        """
        import torch
        class Net(torch.nn.Sequential):
            def forward(self, x):
                x = torch.nn.functional.dropout(self[0](x), 0.3, self.training)
                x = x + torch.randn_like(x)
                if self.training and x.dtype == torch.float16:
                    x = x * 0.8
                if torch.compiler.is_compiling() and x.dtype == torch.bfloat16:
                    x = 2 * x.detach() - x
                return self[2](self[1](x))
        def build():
            return Net(torch.nn.Linear(32, 32), torch.nn.Dropout(), torch.nn.Linear(32, 32)), (torch.randn(32, 32),)
        """,
    )
    compiled = {"compile": {"enabled": True, "backend": "aot_eager", "fullgraph": True}}
    candidates = {"bf16": BF16, "compiled": compiled, "fp16": {"precision": {"autocast": "float16"}}}
    rows = cli.compare(model, {"eager": {}, **candidates, "both": BF16 | compiled}, "training")[2]
    assert [row["status"] for row in rows.values()] == ["ok", "ok", "ok", "wrong", "wrong"]
    assert rows["both"]["diverges_at"] == "0"


def test_a_tensor_out_of_reach_needs_the_users_word_each_time(cli):
    model = net(cli, "x.mean(), lambda: logits")
    status, result, rows = cli.compare(model, {"eager": {}, "bf16": BF16})
    assert (status, result["winner"], codes(rows["bf16"])) == (0, "eager", ["outputs_unchecked"])
    assert rows["bf16"]["speedup"] > 2
    assert cli.json("export", "result", "--candidate", "bf16")[1]["error"]["code"] == "unchecked"
    assert cli("export", "result", "--candidate", "bf16", "--accept-unchecked").returncode == 0
    assert cli.compare(model, {"eager": {}, "bf16": BF16}, options=["--accept-unchecked"])[1]["winner"] == "bf16"
    assert cli.json("check", "result")[1]["check"]["code"] == "unchecked"


def test_check_measures_the_copy_and_asks_before_it_runs_a_strangers_code(cli):
    assert cli.compare(net(cli), {"eager": {}, "bf16": BF16})[1]["winner"] == "bf16"
    job = cli.write("job.yaml", "model_name_or_path: org/huge\nper_device_train_batch_size: 2\nbf16: false\n")
    status, answer = cli.json("export", "result", "--into", job, "--yes")
    assert (status, answer["error"]["code"], "bf16: false" in job.read_text()) == (1, "other_job", True)

    original, cli.folder = cli.folder, shutil.copytree(cli.folder, cli.folder.with_name("copy"))
    cli.write("parts.py", "PAUSE = 0.0071")
    status, answer = cli.json("check", "result", "--max-slowdown", "50%")
    assert (status, answer["model"]) == (1, str(cli.folder / "net.py"))
    assert answer["check"]["code"] in ("slower", "not_measured")  # the second on a busy machine
    assert answer["changes"]["mean_ms"]["now"] > 2 * answer["changes"]["mean_ms"]["stored"]
    assert cli("check", "result", "--max-slowdown", "2").returncode == 2

    cli.environment["XDG_DATA_HOME"] = str(original / "another user")
    cli.write("net.py", "open('ran', 'w')")
    assert cli.json("check", "result")[1]["error"]["code"] == "untrusted_code"
    assert not (cli.folder / "ran").exists()
    (cli.folder / ".git").mkdir()
    cli("check", "result")
    assert (cli.folder / "ran").exists()


def test_a_job_file_cannot_name_code_to_run(cli):
    cli.write("sidecar.py", "open('ran', 'w')")
    job = cli.write("job.yaml", "model_name_or_path: 'sidecar:build'\nper_device_train_batch_size: 2\n")
    assert cli.json("run", job)[1]["error"]["code"] == "no_model"
    assert not (cli.folder / "ran").exists()


def test_resuming_keeps_a_candidate_only_while_what_the_model_imports_is_unchanged(cli):
    cli.compare(net(cli), {"eager": {}, "bf16": BF16})

    def resumed():
        file = cli.folder / "result" / "result.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"complete": False, "winner": None}, indent=1))
        return codes(cli.json("resume", "result")[1]["candidates"][1])

    assert "timed_earlier" in resumed()
    assert "changed" not in str(cli.json("export", "result", "--candidate", "bf16")[1]["note"])
    cli.write("parts.py", "PAUSE = 0.0031")
    assert "files have changed" in cli.json("export", "result", "--candidate", "bf16")[1]["note"]
    assert cli.json("runs", "study.json")[1]["runs"][0]["stale"] == ["the model's files have changed"]
    assert "timed_earlier" not in resumed()
    assert (cli.folder / "result" / "earlier" / "1" / "result.json").exists()


def test_a_budget_that_is_too_short_is_said_to_be_at_the_start(cli):
    model = cli.write("net.py", NET.format(result="logits", skips=False).replace("0.02", "0.3"))
    cli.write("parts.py", "PAUSE = 0.1")
    done = cli("tune", model, "--budget", "0.1s", "--json")
    assert "one alternative takes about" in done.stderr
    assert [one["name"] for one in json.loads(done.stdout)["candidates"]] == ["eager"]


def test_waiting_for_a_core_is_measured_and_sleeping_is_not():
    script = """
import os, subprocess, sys, time
from tunebench_runner.system.interference import SchedulerDelay
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
delay = SchedulerDelay([os.getpid()])
time.sleep(0.5)
print(delay.share())
rivals = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(2)]
delay, end = SchedulerDelay([os.getpid()]), time.monotonic() + 0.5
while time.monotonic() < end:
    pass
print(delay.share())
for rival in rivals:
    rival.kill()
"""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    asleep, crowded = map(float, subprocess.check_output([sys.executable, "-c", script], env=environment).split())
    assert asleep < 0.1 < crowded
