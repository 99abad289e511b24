"""The collector's speed, on records from the double through the real cuptiActivityGetNextRecord."""

import json
import os
import subprocess
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1]))
from support import nvidia_double as double


def collector(folder):
    command = [double.DOUBLE.with_name("collector_bench"), "--benchmark_format=json", folder]
    ranges, decoding = json.loads(subprocess.check_output(command, env=os.environ | double.environment()))["benchmarks"]
    yield "an NVTX range, ns", ranges["real_time"], 200
    rate = decoding["items_per_second"]
    yield f"decoding a record ({rate / 1e6:.1f} million a second), ns", 1e9 / rate, 200


BENCHMARKS = [collector]
