"""Describing models without their weights."""

import json
import runpy
import statistics
import struct
import subprocess
import time
from pathlib import Path

PROGRAM = Path(__file__).resolve().parents[2] / "build" / "bin" / "tunebench"
TENSORS = 1000
LLAMA_70B = runpy.run_path(Path(__file__).parents[1] / "support" / "llama_shapes.py")["LLAMA_70B"]


def write_shards(folder, count):
    """With 32 MiB in each tensor, as holes that take no room on the disk."""
    size, index = 4096 * 4096 * 2, {}
    for shard in range(count):
        names = [f"model.layers.{n // 10}.part_{n % 10}.weight" for n in range(shard, TENSORS, count)]
        entry = {"dtype": "BF16", "shape": [4096, 4096]}
        table = {name: entry | {"data_offsets": [n * size, (n + 1) * size]} for n, name in enumerate(names)}
        header, path = json.dumps(table).encode(), folder / f"model-{shard}-of-{count}.safetensors"
        with path.open("wb") as file:
            file.write(struct.pack("<Q", len(header)) + header)
            file.truncate(8 + len(header) + len(names) * size)
        index |= dict.fromkeys(names, path.name)
    if count > 1:
        path = folder / "model.safetensors.index.json"
        path.write_text(json.dumps({"weight_map": index}))
    return path


def safetensors(folder):
    """The whole of `inspect`, from starting the program to its last line."""
    for count in (1, 30):
        command, seconds = [PROGRAM, "inspect", write_shards(folder, count), "--json"], []
        for _ in range(9):
            start = time.perf_counter()
            output = subprocess.check_output(command)
            seconds.append(time.perf_counter() - start)
        assert json.loads(output)["parameter_count"] == TENSORS * 4096 * 4096
        yield f"inspecting 1,000 tensors of safetensors (files: {count}), ms", statistics.median(seconds) * 1000, 100


def kilobytes(process, file, name):
    return int(Path(f"/proc/{process}/{file}").read_text().partition(f"\n{name}:")[2].split()[0])


def tree_kilobytes(process):
    """Their own memory, in which a page that a fork shares counts once, and the most that one has of libraries."""
    try:
        tasks = Path(f"/proc/{process}/task").iterdir()
        below = [tree_kilobytes(child) for task in tasks for child in (task / "children").read_text().split()]
        below.append((kilobytes(process, "smaps_rollup", "Pss_Anon"), kilobytes(process, "status", "RssFile")))
    except (OSError, IndexError):  # it has just ended
        return 0, 0
    return sum(own for own, _ in below), max(mapped for _, mapped in below)


def llama_70b(folder):
    """The program, the runner and its worker together, sampled every 20 ms."""
    (folder / "config.json").write_text(json.dumps(LLAMA_70B))
    peak, start = 0, time.perf_counter()
    with (folder / "answer").open("w") as answer:
        process = subprocess.Popen([PROGRAM, "inspect", folder, "--json"], stdout=answer, stderr=subprocess.DEVNULL)
        while process.poll() is None:
            peak = max(peak, 1024 * sum(tree_kilobytes(process.pid)))
            time.sleep(0.02)
    seconds = time.perf_counter() - start
    assert json.loads((folder / "answer").read_text())["parameter_count"] == 70_553_706_496
    assert peak > 100e6, "the runner was not seen"
    yield f"inspecting Llama 70B from its config (70,553,706,496 parameters, {seconds:.1f} s), GB", peak / 1e9, 1


BENCHMARKS = [safetensors, llama_70b]
