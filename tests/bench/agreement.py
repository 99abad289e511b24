"""usage: agreement.py MODEL TASK THREADS. Prints our median, torch.utils.benchmark's, and their median paired ratio.

Our side is a real worker of a real server, stopped between its turns. The other is a plain model in this process.
"""

import json
import math
import os
import random
import runpy
import statistics
import subprocess
import sys

import torch
from torch.utils.benchmark import Timer

from tunebench._allocator import fix_thresholds, keep_large_blocks
from tunebench_runner.protocol.channel import Channel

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
    command = [sys.executable, "-c", "from tunebench_runner.process.server import main; main()"]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=os.environ)
    channel = Channel(server.stdout.fileno(), server.stdin.fileno())

    def ask(**request):
        channel.send(request)
        answer = next(message for message in channel if message["event"] in ("reply", "failure", "exit"))
        return answer["result"]

    ask(op="preload", parts=["dynamo"])
    channel.send({"op": "start", "worker": 1})
    model = {"kind": "file", "location": model_file, "function": "build"}
    job = {"model": model, "workload": {"task": task, "device": "cpu", "threads": threads}, "settings": {}}
    job |= {"purpose": "timing", "new_inputs": False}
    ask(op="call", worker=1, call="prepare", arguments=job)
    passes = math.ceil(TURN_S / ask(op="call", worker=1, call="warm_up", arguments={})["pass_s"])
    turn = {"passes": passes + 1 + passes // 5}
    timer = Timer("step()", globals={"step": plain_step(model_file, task)}, num_threads=threads)

    def ours():
        return statistics.median(ask(op="call", worker=1, call="time", arguments=turn)["series_ms"]["step"][-passes:])

    def theirs():
        return timer.timeit(passes).median * 1000

    times = {ours: [], theirs: []}
    for _ in range(ROUNDS):
        for side in random.sample(list(times), 2):
            times[side].append(side())
    server.communicate()
    ratio = statistics.median(a / b for a, b in zip(*times.values(), strict=True))
    print(json.dumps([*map(statistics.median, times.values()), ratio]))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
