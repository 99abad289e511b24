"""Each framework in an environment of its own, from PyPI: ./dev test --frameworks. The first run needs a network."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ENVIRONMENTS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tunebench" / "frameworks"
TORCH = "torch==2.14.1"
# With what each imports, but does not declare.
PACKAGES = {
    "automodel": ["nemo-automodel=={}", TORCH],
    "megatron": ["megatron-core=={}", TORCH, "pyyaml"],
    "aitune": ["aitune=={}", TORCH, "pyyaml", "onnxruntime"],
    "easydel": ["easydel=={}", TORCH, "pillow"],
}
# These need a GPU, and some are not on PyPI themselves.
EXCLUDED = ["tensorrt", "torch-tensorrt", "onnxruntime-gpu", "cupy-cuda12x", "cupy-cuda13x"]


def uv(*arguments):
    """uv links the environments' files to one cache, so that torch is on the disk once."""
    environment = {"UV_PYTHON": "3.12", "UV_SYSTEM_CERTS": "1"} | os.environ
    done = subprocess.run([sys.executable, "-m", "uv", *arguments], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, f"{done.stderr}\nThis needs PyPI and Python 3.12, which UV_PYTHON can name."


def python_with(framework, version):
    folder = ENVIRONMENTS / f"{framework}-{version}"
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    packages = [package.format(version) for package in PACKAGES[framework]]
    if not stamp.exists() or stamp.read_text().split() != packages:
        if not python.exists():
            uv("venv", "--clear", folder)
        (folder / "excluded.txt").write_text("\n".join(EXCLUDED))
        uv("pip", "install", "--python", python, "--excludes", folder / "excluded.txt", *packages)
        stamp.write_text("\n".join(packages))
    return python


@pytest.fixture
def probe(cli):
    """Runs probes/FRAMEWORK_probe.py, or another script, on jobs in that release's environment; gives its answers."""

    def run(framework, version, jobs, script=None, **variables):
        question, answer = cli.write("question.json", jobs), cli.folder / "answer.json"
        package = HERE.parents[1] / "profiling" / "python" / "src"
        environment = cli.environment | {"PYTHONPATH": str(package), "HOME": str(cli.folder)} | variables
        file = HERE / "probes" / f"{script or framework}_probe.py"
        command = [python_with(framework, version), file, question, answer]
        done = subprocess.run(command, cwd=cli.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]
        return json.loads(answer.read_text())

    return run


@pytest.fixture
def vectors():
    def read(name):
        return [json.loads(line) for line in (HERE.parent / "data" / "vectors" / f"{name}.jsonl").open()]

    return read
