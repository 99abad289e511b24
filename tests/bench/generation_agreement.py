"""usage: generation_agreement.py MODEL WORKLOAD SETTINGS. For each series: our median, a plain loop's, and their ratio.

Our side is a real worker. The other is generate() in this process, timed by a streamer, as users time it.
"""

import json
import random
import statistics
import sys
import time
from pathlib import Path

import torch
import transformers
from real_worker import RealWorker

import tunebench
from tunebench._allocator import fix_thresholds, keep_large_blocks

ROUNDS = 30


class Clock(transformers.generation.BaseStreamer):
    """Is given the prompt, and then each token."""

    def __init__(self):
        self.start, self.times = time.perf_counter(), []

    def put(self, _):
        self.times.append(time.perf_counter())

    def end(self):
        pass


def main(name, workload, settings_file):
    fix_thresholds()
    keep_large_blocks()
    torch.set_num_threads(workload["threads"])
    settings = json.loads(Path(settings_file).read_text()) if settings_file else {}
    config = transformers.AutoConfig.from_pretrained(name)
    kind = transformers.AutoModelForSeq2SeqLM if config.is_encoder_decoder else transformers.AutoModelForCausalLM
    model = kind.from_pretrained(name)
    if settings_file:
        tunebench.apply(model, settings_file)
    prompt, tokens = torch.randint(1000, (workload["batch_size"], workload["sequence_length"])), workload["new_tokens"]

    def theirs():
        clock = Clock()
        model.generate(
            prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=tokens, min_new_tokens=tokens, streamer=clock
        )
        first, end = clock.times[1], time.perf_counter()
        return {"first_token": (first - clock.start) * 1000, "token": (end - first) * 1000 / (tokens - 1)}

    worker = RealWorker({"kind": "hub", "location": name}, workload, settings)

    def ours():
        return {series: ms[0] for series, ms in worker.time(1).items()}

    times = {ours: [], theirs: []}
    for _ in range(3):
        theirs()
    for _ in range(ROUNDS):
        for side in random.sample(list(times), 2):
            times[side].append(side())
    worker.end()
    figures = {}
    for series in ("first_token", "token"):
        both = [[one[series] for one in side] for side in times.values()]
        figures[series] = [*map(statistics.median, both), statistics.median(a / b for a, b in zip(*both, strict=True))]
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]), sys.argv[3])
