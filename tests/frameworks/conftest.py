"""Each framework in an environment of its own, from PyPI: ./dev test --frameworks. The first run needs a network."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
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
    "trl": ["trl[peft]=={}", TORCH],
    "axolotl": ["axolotl=={}"],
    "llamafactory": ["llamafactory=={}", TORCH],
    "accelerate": ["accelerate=={}", TORCH],
}
# These need a GPU, and some are not on PyPI themselves.
EXCLUDED = ["tensorrt", "torch-tensorrt", "onnxruntime-gpu", "cupy-cuda12x", "cupy-cuda13x"]


def uv(*arguments):
    """uv links the environments' files to one cache, so that torch is on the disk once."""
    environment = {"UV_SYSTEM_CERTS": "1"} | os.environ
    return subprocess.run([sys.executable, "-m", "uv", *arguments], env=environment, capture_output=True, text=True)


@functools.cache
def base_python():
    """Python 3.12, which every release runs on. Without one, ends the session, since no test could pass."""
    from_conda = ENVIRONMENTS / "python-3.12" / "bin" / "python"
    named = os.environ.get("UV_PYTHON")
    request = named or (from_conda if from_conda.exists() else "3.12")
    with tempfile.TemporaryDirectory() as folder:
        done = uv("venv", "--no-project", "--python", request, folder)  # looks on PATH, then downloads
    if done.returncode == 0:
        return request
    if not named and shutil.which("micromamba"):
        create = ["micromamba", "create", "--yes", "--override-channels", "--channel", "conda-forge"]
        prefix = ["--prefix", from_conda.parents[1]]
        done = subprocess.run([*create, *prefix, "python=3.12"], capture_output=True, text=True)
        if done.returncode == 0:
            return from_conda
    remedy = "Put python3.12 or micromamba on PATH, or name an interpreter in UV_PYTHON."
    pytest.exit(f"These tests need Python 3.12. {remedy}\n{done.stderr[-1000:]}", returncode=1)


def pytest_collection_finish(session):
    if any(HERE in item.path.parents for item in session.items):
        base_python()


def python_with(framework, version):
    folder = ENVIRONMENTS / f"{framework}-{version}"
    python, stamp = folder / "bin" / "python", folder / "installed.txt"
    packages = [package.format(version) for package in PACKAGES[framework]]
    if not stamp.exists() or stamp.read_text().split() != packages:
        if not python.exists():
            done = uv("venv", "--no-project", "--python", base_python(), "--clear", folder)
            assert done.returncode == 0, done.stderr
        (folder / "excluded.txt").write_text("\n".join(EXCLUDED))
        done = uv("pip", "install", "--python", python, "--excludes", folder / "excluded.txt", *packages)
        assert done.returncode == 0, f"{done.stderr}\nThe first run needs PyPI."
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
