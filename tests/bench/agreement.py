"""usage: agreement.py MODEL TASK THREADS. Prints our median, torch.utils.benchmark's, and their median paired ratio.

Our side is a real worker of a real server, stopped between its turns. The other is a plain model in this process.
"""

import json
import math
import random
import runpy
import statistics
import sys

import torch
from real_worker import RealWorker
from torch.utils.benchmark import Timer

from tunebench._allocator import fix_thresholds, keep_large_blocks

ROUNDS = 150
TURN_S = 0.05  # as in core/measure/verdict/turns.cpp


def plain_step(model_file, task):
    model, inputs = runpy.run_path(model_file)["build"]()
    model.train(task == "training")
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-7)

    def train():
        optimizer.zero_grad()
        model(**inputs)["loss"].backward()
        optimizer.step()

    return train if task == "training" else torch.no_grad()(lambda: model(**inputs))


def main(model_file, task, threads):
    fix_thresholds()  # or this side would differ from itself by a third, from one process to the next
    keep_large_blocks()
    model = {"kind": "file", "location": model_file, "function": "build"}
    worker = RealWorker(model, {"task": task, "device": "cpu", "threads": threads}, {})
    passes = math.ceil(TURN_S / worker.pass_s)
    timer = Timer("step()", globals={"step": plain_step(model_file, task)}, num_threads=threads)

    def ours():
        return statistics.median(worker.time(passes + 1 + passes // 5)["step"][-passes:])

    def theirs():
        return timer.timeit(passes).median * 1000

    times = {ours: [], theirs: []}
    for _ in range(ROUNDS):
        for side in random.sample(list(times), 2):
            times[side].append(side())
    worker.end()
    ratio = statistics.median(a / b for a, b in zip(*times.values(), strict=True))
    print(json.dumps([*map(statistics.median, times.values()), ratio]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
