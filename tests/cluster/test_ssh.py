"""Runs on another machine, which is a real sshd on loopback."""

import gzip
import json
import os
import pty
import select
import signal
import subprocess
import sys
import venv

import pytest

from cluster.servers import wait_for
from cluster.work import by_name, finish, processes_with
from tunebench_runner.remote_end import LINKS_FILE
from tunebench_runner.scripts.environment import working_folder

PYTHON = ("--python", sys.executable)


def sent_files(far_home):
    return {path: path.stat().st_mtime_ns for path in (far_home / ".cache/tunebench/sent/files").iterdir()}


def test_a_run_through_a_jump_host_brings_everything_back_with_local_paths(work, far_home):
    wrapper = far_home / "it's my; $python"
    wrapper.write_text(f'#!/bin/sh\necho "Welcome to the cluster"\nexec {sys.executable} "$@"\n')
    wrapper.chmod(0o700)
    status, result, messages = finish(work.start("--host", "jumped", "--python", f"~/{wrapper.name}"))
    assert (status, result["winner"], result["environment"]["host"]) == (0, "bf16", "jumped")
    assert "bf16: tracing" in messages
    assert result["model"] == str(work.model)

    found = by_name(result)
    failure = found["broken"]["findings"][0]
    assert failure["file"] == str(work.model)
    assert any("not with TF32" in line for line in failure["excerpt"]["lines"])
    assert json.loads(gzip.decompress((work.out / found["bf16"]["trace"]).read_bytes()))["traceEvents"]
    assert str(far_home)[::-1] in (work.out / found["eager"]["log"]).read_text()
    names = {path.name for path in far_home.rglob("*")}
    assert {"net.py", "layers.py", "the width.txt"} <= names
    assert "private.txt" not in names
    collector = "libtunebench_collector.so"
    assert (collector in names) == (work.cli.program.parents[1] / "lib/tunebench" / collector).exists()

    before = sent_files(far_home)
    (work.folder / "the width.txt").write_text("6")
    status, info = work.cli.json("inspect", work.study, "--host", "box", *PYTHON)
    assert (status, info["parameter_count"]) == (0, 42)
    assert [path.read_text() for path, _ in sent_files(far_home).items() - before.items()] == ["6"]


def test_our_connection_never_becomes_the_master_of_the_users_others(work, servers_folder):
    assert work.cli("inspect", work.study, "--host", "shared", *PYTHON).returncode == 0
    assert not (servers_folder / "master").exists()


def test_validation_and_doctor_speak_of_that_machine(work, far_home):
    wrapper = far_home / "python with a backend"
    (far_home / "extra").mkdir()
    (far_home / "extra/sitecustomize.py").write_text("import torch._dynamo\ntorch._dynamo.register_backend(id, 'far')")
    wrapper.write_text(
        f'#!/bin/sh\ncase "$3" in *server*) export PYTHONPATH="$HOME/extra";; esac\nexec {sys.executable} "$@"\n'
    )
    wrapper.chmod(0o700)
    settings = work.cli.write("settings.yaml", "compile: {enabled: true, backend: far}")
    assert work.cli("validate", settings, "--strict").returncode == 1
    assert work.cli("validate", settings, "--strict", "--host", "box", "--python", wrapper).returncode == 0

    status, report = work.cli.json("doctor", "--host", "box", *PYTHON)
    assert (status, report["checks"][0]["detail"].endswith(f"at box:{sys.executable}")) == (0, True)


@pytest.mark.parametrize(
    ("host", "code", "words"),
    [
        ("deaf", "ssh_failed", "Connection refused"),
        ("unknown", "ssh_host_key", "Host key verification failed"),
        ("forbidden", "ssh_denied", "Permission denied"),
        ("box", "no_python", "no such python"),
    ],
)
def test_a_machine_that_cannot_be_used_says_why(work, host, code, words):
    status, answer = work.run("--host", host, "--python", "no such python")
    assert (status, answer["error"]["code"]) == (1, code)
    assert words in answer["error"]["message"]
    assert not work.out.exists()


def test_a_missing_torch_names_the_machine_and_the_interpreter(work, far_home):
    venv.create(far_home / "bare")
    status, answer = work.run("--host", "box", "--python", "~/bare/bin/python")
    assert (status, answer["error"]["code"]) == (1, "no_torch")
    assert answer["error"]["message"] == "box:~/bare/bin/python has no PyTorch."


def test_stop_keeps_what_is_finished(work, far_home):
    process = work.start_up_to_gate("--host", "box", *PYTHON)
    process.send_signal(signal.SIGINT)
    status, result, _ = finish(process)
    assert processes_with(far_home) == []
    assert (status, result["complete"], by_name(result)["bf16"]["status"]) == (1, False, "ok")


def test_a_dropped_connection_keeps_what_is_finished_and_the_run_resumes(work, sshd, far_home):
    process = work.start_up_to_gate("--host", "flaky", *PYTHON)
    sshd.relay.cut()
    status, answer, _ = finish(process)
    assert (status, answer["error"]["code"]) == (1, "connection_lost")
    assert "tunebench resume" in answer["error"]["fix"]
    wait_for(lambda: not processes_with(far_home), 30)
    kept = by_name(work.saved())["bf16"]

    work.gate.unlink()
    status, answer = work.cli.json("resume", work.out)
    assert (status, "another machine" in answer["error"]["message"]) == (2, True)  # a result chooses no host
    status, result = work.cli.json("resume", work.out, "--host", "box", *PYTHON)
    resumed = by_name(result)["bf16"]
    assert (status, result["winner"]) == (0, "bf16")
    assert (resumed["samples_ms"], resumed["baseline_samples_ms"]) == (kept["samples_ms"], kept["baseline_samples_ms"])
    assert (work.out / resumed["trace"]).is_file()


def test_both_ends_give_up_on_a_connection_that_falls_silent(work, sshd, far_home):
    work.cli.environment["TUNEBENCH_SSH_TIMEOUT"] = "8s"
    process = work.start_up_to_gate("--host", "flaky", *PYTHON)
    with pytest.raises(subprocess.TimeoutExpired):
        process.wait(10)  # a model that is silent is no reason to
    sshd.relay.silent = True
    status, answer, _ = finish(process)
    wait_for(lambda: not processes_with(far_home), 30)  # though sshd has seen nothing
    sshd.relay.cut()
    assert (status, answer["error"]["code"]) == (1, "connection_lost")


def test_ssh_asks_its_own_questions_on_the_terminal(work):
    child, terminal = pty.fork()
    if child == 0:
        arguments = ["doctor", "--host", "asking", "--python", "/bin/false"]
        os.execve(work.cli.program, [work.cli.program, *arguments], work.cli.environment)
    shown = bytearray()

    def has_shown(text):
        if select.select([terminal], [], [], 0)[0]:
            shown.extend(os.read(terminal, 4096))
        return text in shown

    wait_for(lambda: has_shown(b"Enter passphrase"))
    os.write(terminal, b"open sesame\n")
    wait_for(lambda: has_shown(b"Cannot start Python on asking"))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 1
    os.close(terminal)


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_command_runs_in_its_own_folder_where_that_is_shared_and_else_in_what_was_sent(tmp_path, is_shared):
    original = tmp_path / "project"
    sent = tmp_path / "tree" / original.relative_to("/")
    for folder, text in ((original, "new" if is_shared else "old"), (sent, "new")):
        folder.mkdir(parents=True)
        (folder / "train.py").write_text(text)
    (tmp_path / "tree" / LINKS_FILE).write_text("[]")
    assert working_folder(sent) == (original if is_shared else sent)


def test_a_command_is_inspected_there_and_changes_no_file(work, far_home):
    command = work.write_script()
    status, answer = work.cli.json("inspect", "--host", "box", *PYTHON, "--", *command)
    assert (status, answer["script"]["optimizers"]) == (0, ["SGD"]), answer
    assert {"train.py", "sizes.py"} <= {path.name for path in far_home.rglob("*")}
    assert (work.cli.folder / "log").read_text() == "precious"
