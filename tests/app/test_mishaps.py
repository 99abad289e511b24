"""Kills, full disks and oversized input: nothing of the user's is damaged, and nothing is left running."""

import gzip
import json
import random
import resource
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import pytest

RECIPE = Path(__file__).parent.parent / "data" / "jobs" / "recipe.yaml"
MODEL = """
    import torch
    def build():
        return torch.nn.Linear(8, 8), (torch.ones(2, 8),)
"""


def processes_in(folder):
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        try:
            if link.readlink() == folder:
                found.append(link.parent.name)
        except OSError:
            continue
    return found


def test_a_run_that_is_killed_at_any_moment_leaves_a_result_that_opens(cli):
    study = cli.study(cli.write("net.py", MODEL), {"eager": {}, "bf16": {"precision": {"autocast": "bf16"}}})
    seeded = random.Random(1)
    for attempt in range(4):
        result = cli.folder / f"result-{attempt}"
        with cli.start("run", study, "--out", result) as process:
            while process.poll() is None and not (result / "result.json").exists():
                time.sleep(0.01)
            time.sleep(seeded.uniform(0, 2))
            process.kill()
        assert cli.json("report", result)[0] == 0
        deadline = time.monotonic() + 60
        while processes_in(cli.folder):
            assert time.monotonic() < deadline
            time.sleep(0.05)
    status, resumed = cli.json("resume", result)
    assert (status, [one["status"] for one in resumed["candidates"]]) == (0, ["ok", "ok"])


def export_command(cli):
    settings = cli.write("settings.yaml", "compile: {enabled: true, dynamic: false}")
    return ["export", settings, "--into", "disk/recipe.yaml", "--yes"]


def test_an_export_that_is_killed_leaves_the_old_file_or_the_new(cli):
    file = cli.folder / "disk" / "recipe.yaml"
    file.parent.mkdir()
    old = RECIPE.read_text() + "# padding\n" * 50_000
    file.write_text(old)
    began = time.monotonic()
    assert cli(*export_command(cli)).returncode == 0
    seconds, new = time.monotonic() - began, file.read_text()
    assert new != old
    seeded = random.Random(1)
    for _ in range(30):
        file.write_text(old)
        with cli.start(*export_command(cli)) as process:
            time.sleep(seconds * seeded.uniform(0.5, 1.1))
            process.kill()
        assert file.read_text() in (old, new)
        for copy in set(file.parent.iterdir()) - {file}:  # no system call both names a file and replaces another
            assert copy.read_text() == new
            copy.unlink()

    def die_halfway():  # the kills above may all miss the write itself
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(new) // 2,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    file.write_text(old)
    with cli.start(*export_command(cli), preexec_fn=die_halfway) as process:
        assert process.wait() == -signal.SIGXFSZ
    assert (file.read_text() == old, list(file.parent.iterdir())) == (True, [file])


def on_small_disk(cli, kibibytes, before, arguments):
    """Runs the shell command `before`, then ours, with `disk` a file system of that size. It is copied to `after`."""
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], check=False).returncode:
        pytest.skip("needs user namespaces, to mount a small file system")
    (cli.folder / "disk").mkdir()
    script = f'mount -t tmpfs -o size={kibibytes}k none disk; {before}; "$@"; status=$?; cp -r disk after; exit $status'
    command = ["unshare", "-rm", "sh", "-c", script, "sh", cli.program, *arguments, "--json"]
    done = subprocess.run(command, cwd=cli.folder, env=cli.environment, capture_output=True, text=True, check=False)
    return done.returncode, json.loads(done.stdout)


def test_an_export_to_a_full_disk_keeps_the_file(cli):
    shutil.copy(RECIPE, cli.folder)
    status, answer = on_small_disk(cli, 64, "cp recipe.yaml disk; cat /dev/zero > disk/filler", export_command(cli))
    assert status != 0
    assert "No space left" in answer["error"]["message"]
    assert sorted(file.name for file in (cli.folder / "after").iterdir()) == ["filler", "recipe.yaml"]
    assert (cli.folder / "after" / "recipe.yaml").read_bytes() == RECIPE.read_bytes()


def test_a_run_that_fills_the_disk_says_so_and_keeps_its_last_result(cli):
    filling = """
    import contextlib, pathlib, torch
    def build():
        with contextlib.suppress(OSError):
            pathlib.Path(__file__).with_name("disk").joinpath("filler").write_bytes(bytes(1 << 20))
        return torch.nn.Linear(8, 8), (torch.ones(2, 8),)
    """
    study = cli.study(cli.write("net.py", filling), {"eager": {}})
    status, answer = on_small_disk(cli, 256, "true", ["run", study, "--out", "disk/result"])
    assert status != 0
    assert "No space left" in answer["error"]["message"]
    assert cli.json("report", "after/result")[0] == 0


def write_oversized(folder, name):
    path = folder / name
    if name == "long.yaml":
        with path.open("w") as file:
            file.truncate(8 << 30)
    elif name == "aliases.yaml":
        path.write_text("a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(60)))
    elif name == "deep.json":
        path.write_text("[" * 1_000_000)
    elif name == "header.safetensors":
        with path.open("wb") as file:
            file.write(struct.pack("<Q", 4 << 30))
            file.truncate(8 << 30)
    else:
        path.write_bytes(gzip.compress(b'{"traceEvents":[{"name":"') + gzip.compress(b"a" * (16 << 20)) * 256)
    return path


@pytest.mark.parametrize(
    ("command", "name", "code"),
    [
        (["validate"], "long.yaml", "too_large"),
        (["validate"], "aliases.yaml", "too_large"),
        (["validate"], "deep.json", "too_deep"),
        (["inspect"], "header.safetensors", "bad_weights"),
        (["trace", "summary"], "event.json.gz", "too_large"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory(cli, command, name, code):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    with cli.start(*command, write_oversized(cli.folder, name), "--json", preexec_fn=cap) as process:
        answer = json.loads(process.communicate()[0])
    refusal = answer.get("error") or answer["diagnostics"][0]
    assert process.returncode in (1, 2)
    assert refusal["code"] == code, refusal
