"""What a script does for one candidate: import, load, compile, warm up, check, time as many turns, and trace."""

import json
import math
import sys
from pathlib import Path

from tunebench_runner.allocator import keep_large_blocks, steady_allocator
from tunebench_runner.calls import Calls

steady_allocator()
keep_large_blocks()
job = json.loads(sys.argv[1])
calls = Calls(lambda _: None, Path.cwd())
model = {"kind": "file", "location": job["model"], "function": "build"}
calls.prepare(model, job["workload"], job["candidate"]["settings"], "checking", new_inputs=False)
if job["first"] and job["baseline"]:
    calls.record_reference()
    for rounding in (2**-20, 2**-8):
        calls.spread(rounding)
elif job["first"]:
    calls.compare(without_dropout=False)
passes = math.ceil(0.05 / calls.warm_up()["pass_s"])
for _ in job["candidate"]["samples_ms"]:
    calls.time(passes, discarded=1 + passes // 5)
if job["first"]:
    calls.trace(steps=3)
