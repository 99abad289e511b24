"""The copy-on-write view in which a measured command runs, with and without privileges."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support.sandbox import needs_sandbox
from tunebench_runner.scripts import sandbox

NOBODY = 65534
ENTER = """
import os, pathlib, sys
sys.path.insert(0, sys.argv[1])
import sandbox
sandbox.enter(pathlib.Path(sys.argv[1], "stage"), [pathlib.Path(sys.argv[1], "cache")], 4 << 20)
os.execvp("sh", ["sh", "-ec", sys.argv[2]])
"""

pytestmark = needs_sandbox


def snapshot(folder):
    return {path: path.is_file() and (path.read_bytes(), path.stat().st_mode) for path in folder.rglob("*")}


@pytest.fixture(params=["as we are", "without privileges"])
def inside(request):
    drops = request.param == "without privileges"
    if drops and os.geteuid() != 0:
        pytest.skip("the other case is without privileges already")
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        root.chmod(0o755)
        shutil.copy(sandbox.__file__, root)
        work = root / "it's, a: földer"
        for folder in (root / "stage", root / "cache", work / "runs" / "old", work / "team"):
            folder.mkdir(parents=True)
        for file in ("runs/last.pt", "runs/old/a.pt", "log"):
            (work / file).write_text("before")
        for path in (root / "cache", work, *work.rglob("*")) if drops else ():
            os.chown(path, NOBODY, 1 if path.name == "team" else NOBODY)  # a project's folder has another group

        def run(script):
            before = snapshot(work)
            python, who = ("/usr/bin/python3", {"user": NOBODY, "group": NOBODY}) if drops else (sys.executable, {})
            command = [python, "-B", "-c", ENTER, root, script]
            done = subprocess.run(
                command, cwd=work, capture_output=True, text=True, check=False, env={"HOME": name}, **who
            )
            assert snapshot(work) == before
            return done

        run.root = root
        yield run


def test_it_reads_back_its_own_writes_and_changes_nothing(inside):
    name = f"left-by-{inside.root.name}"
    done = inside(
        f"""printf new > runs/last.pt; printf + >> log; chmod 600 log; printf t > team/t
        rm -r runs/old; mkdir runs/old; mv runs/last.pt runs/moved.pt
        printf x > /tmp/{name}; printf y > /dev/shm/{name}; printf kept > ../cache/entry
        cat runs/moved.pt log team/t /tmp/{name} /dev/shm/{name}; ls -A runs/old; ls runs"""
    )
    assert (done.stderr, done.stdout) == ("", "newbefore+txymoved.pt\nold\n")
    assert not Path("/tmp", name).exists()
    assert not Path("/dev/shm", name).exists()
    assert (inside.root / "cache" / "entry").read_text() == "kept"


def test_a_kill_leaves_nothing(inside):
    assert inside("rm -r runs; printf new > log; kill -9 $$").returncode == -9
    assert not list((inside.root / "stage").iterdir())


def test_writes_end_at_the_limit(inside):
    assert "No space left" in inside("head -c 5000000 /dev/zero > large").stderr


def test_a_cache_variable_cannot_open_up_the_working_folder(tmp_path, monkeypatch):
    work = tmp_path / "work"
    work.mkdir()
    for name, value in {"HF_HOME": ".", "HF_DATASETS_CACHE": ".", "TORCHINDUCTOR_CACHE_DIR": str(tmp_path)}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("HF_HUB_CACHE", raising=False)
    shared = sandbox.shared_caches(work)
    assert work / "hub" in shared
    assert not any(work.is_relative_to(path) for path in shared)
