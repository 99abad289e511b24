"""The time to a verdict, against the first release, which is built from the history for the purpose."""

import json
import os
import statistics
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
RELEASE = "7c45a77"


def released_program():
    source = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tunebench" / f"release-{RELEASE}"
    program = source / "build" / "bin" / "tunebench"
    if not program.is_file():
        source.mkdir(parents=True, exist_ok=True)
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "x"], input=archive, cwd=source, check=True)
        for step in (["--preset", "dev", "-DTUNEBENCH_GUI=OFF"], ["--build", "build", "--target", "tunebench"]):
            subprocess.run(["cmake", *step], cwd=source, stdout=subprocess.DEVNULL, check=True)
    return program


def run_example(program, folder):
    study = program.parents[1] / "share" / "tunebench" / "examples" / "tiny_gpt.yaml"
    command = [program, "run", study, "--out", folder / str(time.time_ns()), "--json"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    start = time.perf_counter()
    result = json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)
    assert all(one["status"] == "ok" and one["trace"] for one in result["candidates"]), result["candidates"]
    return time.perf_counter() - start, result["winner"]


def answer(folder):
    programs = (ROOT / "build" / "bin" / "tunebench", released_program())
    for program in programs:
        run_example(program, folder)  # fills the compile cache
    runs = [[run_example(program, folder) for program in programs] for _ in range(3)]
    ours, theirs = (statistics.median(seconds for seconds, _ in side) for side in zip(*runs, strict=True))
    winners = "; ".join(", ".join(winner for _, winner in side) for side in zip(*runs, strict=True))
    yield (
        f"the example's verdict against {RELEASE} ({ours:.1f} and {theirs:.1f} s; {winners}), ratio",
        ours / theirs,
        0.5,
    )


answer.only_by_name = True
BENCHMARKS = (answer,)
