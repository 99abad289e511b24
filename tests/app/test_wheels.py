"""The Linux wheels, installed by pip into an environment of their own."""

import json
import re
import signal
import site
import subprocess
import sys
import time
import venv
import zipfile
from pathlib import Path

import pytest

from support import nvidia_double

ROOT = Path(__file__).resolve().parents[2]
MODEL = "import torch\ndef build():\n    return torch.nn.Linear(8, 8), (torch.randn(2, 8),)\n"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """An environment that has this one's torch, and both wheels through the extra."""
    folder = tmp_path_factory.mktemp("wheels")
    command = ["tools/package.sh", "build", sys.executable, folder, "linux_wheel", "window_wheel"]
    subprocess.run(command, cwd=ROOT, check=True)
    venv.create(folder / "env", symlinks=True)
    [packages] = (folder / "env").glob("lib/*/site-packages")
    (packages / "torch.pth").write_text("\n".join(site.getsitepackages()))
    install = ["-m", "pip", "install", "--no-index", "--find-links", folder / "linux", "tunebench[gui]"]
    subprocess.run([folder / "env" / "bin" / "python", *install], env=bare(folder), check=True)
    return folder


def bare(folder, **more):
    return {"PATH": "/usr/bin:/bin", "HOME": str(folder), **more}


def test_the_wheels_command_measures_with_its_environments_torch_and_opens_the_window(installed):
    [wheel] = installed.glob("linux/tunebench-*-py3-none-manylinux_2_28_*.whl")
    assert wheel.stat().st_size < 15e6
    programs = installed / "env" / "bin"

    def call(program, *words, **more):
        done = subprocess.run(
            [programs / program, *words], cwd=installed, env=bare(installed, **more), capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    (installed / "net.py").write_text(MODEL)
    study = {"model": "net.py", "measure": {"budget_s": 0.1}, "candidates": {"eager": {}}}
    (installed / "study.json").write_text(json.dumps(study), encoding="utf-16")
    assert json.loads(call("tunebench", "run", "study.json", "--out", "result", "--json"))["winner"] == "eager"

    ignored = call("tunebench", "launch", "result", "--", "grep", "SigIgn", "/proc/self/status").split()[-1]
    assert not int(ignored, 16) >> (signal.SIGPIPE - 1) & 1

    version = call("python", "-c", "import tunebench; print(tunebench.__version__)").strip()
    assert f"-{version}-" in wheel.name
    for program in ("tunebench", "tunebench-gui"):
        assert call(program, "--version", QT_QPA_PLATFORM="offscreen").split()[-1] == version

    # With no command it becomes the window, which then uses only the libraries that came with it.
    window = subprocess.Popen([programs / "tunebench"], env=bare(installed, QT_QPA_PLATFORM="offscreen"))
    try:
        while "libqoffscreen" not in (maps := Path(f"/proc/{window.pid}/maps").read_text()):
            assert window.poll() is None
            time.sleep(0.05)
    finally:
        window.kill()
        window.wait()
    libraries = set(re.findall(r"/\S+\.so[.\d]*$", maps, re.MULTILINE))
    assert [one for one in libraries if "tunebench_programs" not in one and "/gconv/" not in one] == []

    [gui] = installed.glob("linux/tunebench_gui-*.whl")
    terms = [
        name
        for name in zipfile.ZipFile(gui).namelist()
        if re.search("licenses/COPYING|libraries/(qt6-base|qcustomplot)_", name)
    ]
    assert len(terms) == 3

    if nvidia_double.is_available():  # or there were no headers to build the collector with
        [collector] = installed.glob("env/lib/*/site-packages/tunebench_programs/lib/tunebench/*.so")
        needs = subprocess.check_output(["objdump", "-p", collector], text=True)
        assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", needs))) <= 28
        assert "libstdc++" not in needs


def test_a_source_build_names_every_package_that_it_lacks(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "simdjson")]
    command = ["cmake", "-S", ROOT, "-B", tmp_path, "-DTUNEBENCH_GUI=OFF", *hidden]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode != 0
    assert "sudo apt install libfmt-dev libsimdjson-dev\n" in done.stderr
