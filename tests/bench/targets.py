"""Measures the speed targets: ./dev bench [NAME...]. Exits with 1 if one is missed. Run it on an idle machine."""

import importlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build"
EXAMPLE = ROOT / "resources" / "examples" / "tiny_gpt.py"
os.environ["TUNEBENCH_PYTHON"] = sys.executable


def run_study(folder, study):
    (folder / "study.json").write_text(json.dumps(study))
    command = [BUILD / "bin" / "tunebench", "run", folder / "study.json", "--out", folder / "result", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert all(candidate["status"] == "ok" for candidate in result["candidates"]), result["candidates"]
    return result


def validation(_):
    command = [BUILD / "tests" / "validation_bench", "--benchmark_format=json"]
    for row in json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["benchmarks"]:
        yield f"validating an edit ({row['name'].partition('/')[2]}), ms", row["real_time"] / 1e6, 1


def window(folder):
    """From starting the program until the X server shows its window, with the example open."""
    seconds = []
    for _ in range(7):
        start = time.perf_counter()
        command = [BUILD / "bin" / "tunebench-gui", "--example"]
        environment = os.environ | {"XDG_CONFIG_HOME": str(folder), "QT_QPA_PLATFORM": "xcb"}
        with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as program:
            search = ["xdotool", "search", "--onlyvisible", "--pid", str(program.pid)]
            while subprocess.run(search, capture_output=True, check=False).returncode != 0:
                assert program.poll() is None, "the window did not open"
                time.sleep(0.005)
            seconds.append(time.perf_counter() - start)
            program.terminate()
        time.sleep(0.5)  # its children follow it
    yield "window up, s", statistics.median(seconds), 0.5


def agreement(folder):
    """Our turns against torch.utils.benchmark's, alternating, on the same model with the same threads."""
    for task, threads in (("inference", 1), ("inference", 2), ("training", 2)):
        command = [sys.executable, Path(__file__).with_name("agreement.py"), EXAMPLE, task, str(threads)]
        ours, theirs, ratio = json.loads(subprocess.check_output(command, cwd=folder))
        assert theirs >= 10, "the step is too short for this comparison"
        label = f"median against torch.utils.benchmark ({task}, threads: {threads}, {ours:.1f} and {theirs:.1f} ms), %"
        yield label, abs(ratio - 1) * 100, 3


def startup(folder):
    """Six candidates with a warm compile cache, against a new interpreter for each that does the same work."""
    inductor, bf16 = {"compile": {"enabled": True}}, {"precision": {"autocast": "bfloat16"}}
    math = {"attention": {"backends": ["math"]}}
    candidates = {"eager": {}, "math": math, "bf16": bf16, "compiled": inductor}
    candidates |= {"compiled-math": inductor | math, "compiled-bf16": inductor | bf16}
    workload = {"task": "inference", "batch_size": 2, "sequence_length": 64, "device": "cpu", "threads": None}
    study = {"model": str(EXAMPLE), "workload": workload, "measure": {"budget_s": 0.1}, "candidates": candidates}
    run_study(folder, study)  # fills the cache

    start = time.perf_counter()
    result = run_study(folder, study)
    ours = time.perf_counter() - start
    assert all(one["compile_cache"] != "cold" for one in result["candidates"])

    start = time.perf_counter()
    by_name = {one["name"]: one for one in result["candidates"]}
    confirmed = [one for one in result["candidates"] if one["confirmation"]]
    again = [by_name["eager"]] * 2 * max(1, len(confirmed)) + confirmed  # the baseline, its twin and each leader
    for one, first in [*((one, True) for one in result["candidates"]), *((one, False) for one in again)]:
        job = {
            "model": str(EXAMPLE),
            "workload": workload,
            "candidate": one,
            "baseline": one["name"] == "eager",
            "first": first,
        }
        command = [sys.executable, Path(__file__).with_name("one_interpreter.py"), json.dumps(job)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    theirs = time.perf_counter() - start
    yield f"six candidates against a new interpreter each ({ours:.1f} and {theirs:.1f} s), ratio", ours / theirs, 0.5


def main(names):
    benchmarks = {function.__name__: function for function in (validation, window, agreement, startup)}
    for file in sorted(Path(__file__).parent.glob("*_targets.py")):
        benchmarks |= {function.__name__: function for function in importlib.import_module(file.stem).BENCHMARKS}
    if set(names) - set(benchmarks):
        sys.exit("The benchmarks are: " + ", ".join(benchmarks))
    os.environ["PYTHONPATH"] = str(ROOT / "profiling" / "python" / "src")
    missed = False
    for name in names or [name for name, one in benchmarks.items() if not hasattr(one, "only_by_name")]:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["XDG_DATA_HOME"] = folder
            for label, figure, target in benchmarks[name](Path(folder)):
                missed |= figure > target
                print(
                    f"{'MISSED' if figure > target else 'met':6} {figure:7.3f} (at most {target})  {label}", flush=True
                )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
