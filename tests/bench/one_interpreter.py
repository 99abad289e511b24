"""What a script does for one candidate: import, load, compile, warm up, check, time as many turns, and trace."""

import json
import math
import sys
from pathlib import Path

from tunebench._allocator import fix_thresholds, keep_large_blocks
from tunebench_runner.calls import Calls

fix_thresholds()
keep_large_blocks()
job = json.loads(sys.argv[1])
calls = Calls(lambda _: None, Path.cwd())
model = {"kind": "file", "location": job["model"], "function": "build"}
calls.prepare(model, job["workload"], job["candidate"]["settings"], "checking", new_inputs=False)
if job["first"] and job["baseline"]:
    calls.record_reference()
elif job["first"]:
    calls.compare(without_dropout=False)
passes = math.ceil(0.05 / calls.warm_up()["pass_s"])
for _ in job["candidate"]["samples_ms"]:
    calls.time(passes + 1 + passes // 5)
if job["first"]:
    calls.trace(steps=3)
