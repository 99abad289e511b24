"""Scripts the stand-in for NVIDIA's libraries (profiling/doubles), and the real collector, through ctypes."""

import ctypes
import functools
import gzip
import importlib.util
import json
import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
DOUBLE = ROOT / "build" / "tests" / "libnvidia_double.so"
NATIVE = ROOT / "build" / "lib" / "tunebench"
COLLECTOR = NATIVE / "libtunebench_collector.so"


def answers_here(cupti):
    """Without a driver, any call into CUPTI 13.2 recurses until the stack overflows."""
    call = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).cuptiGetVersion(ctypes.byref(ctypes.c_uint32()))"
    return subprocess.run([sys.executable, "-c", call, cupti], check=False).returncode == 0


@functools.cache
def real_cuptis():
    """The one that torch uses first, then any others in this environment."""
    packages = Path(importlib.util.find_spec("torch").origin).parents[1]
    patterns = ("nvidia/*/lib/libcupti.so.1?", "triton/backends/nvidia/lib/cupti/libcupti.so.1?")
    return [file for pattern in patterns for file in sorted(packages.glob(pattern)) if answers_here(file)]


def is_available():
    return DOUBLE.exists() and bool(real_cuptis())


def environment(cupti=None):
    return {
        "TUNEBENCH_DRIVER_LIBRARY": str(DOUBLE),
        "TUNEBENCH_CUPTI_LIBRARY": str(DOUBLE),
        "DOUBLE_REAL_CUPTI": str(cupti or real_cuptis()[0]),
        "NVTX_INJECTION64_PATH": str(COLLECTOR),
        "PYTHONPATH": f"{ROOT / 'tests'}:{ROOT / 'profiling' / 'python' / 'src'}",
    }


def command(script):
    """A process records once, so each script has its own. It finds a Gpu in `gpu`."""
    prelude = "import os, time\nfrom support.nvidia_double import Gpu\ngpu = Gpu()\n"
    return [sys.executable, "-c", prelude + textwrap.dedent(script)]


def run(folder, script, cupti=None, **variables):
    variables = os.environ | environment(cupti) | variables
    return subprocess.run(command(script), cwd=folder, env=variables, capture_output=True, text=True, check=False)


class Trace:
    def __init__(self, file):
        content = file.read_bytes()
        self.events = json.loads(gzip.decompress(content) if file.suffix == ".gz" else content)["traceEvents"]
        self.notices = " ".join(event["args"]["name"] for event in self.events if event["name"] == "tunebench_notice")

    @classmethod
    def of_folder(cls, folder):
        assert ctypes.CDLL(COLLECTOR).tunebench_collector_export(bytes(folder), bytes(folder / "trace.json")) == 0
        return cls(folder / "trace.json")

    def slices(self, category):
        return [event for event in self.events if event["ph"] == "X" and event["cat"] == category]

    def names(self, category):
        return [event["name"] for event in self.slices(category)]


class Work(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint64) for name in ("start", "end")),
        *((name, ctypes.c_uint32) for name in ("correlation", "device", "stream", "graph")),
        ("node", ctypes.c_uint64),
    )


class Gpu:
    """Any attribute that is not defined here is the double's function of that name."""

    def __init__(self):
        self.double = ctypes.CDLL(DOUBLE)
        self.double.double_calls.restype = ctypes.c_char_p
        self.collector = ctypes.CDLL(COLLECTOR)
        self.collector.tunebench_collector_error.restype = ctypes.c_char_p
        self.origin = time.monotonic_ns()

    def __getattr__(self, name):
        function = getattr(self.double, f"double_{name}")
        return lambda *arguments: function(*(one.encode() if isinstance(one, str) else one for one in arguments))

    def attach(self):
        """The collector's complaint, or None."""
        failed = self.collector.tunebench_collector_start(b".") or self.collector.tunebench_collector_attach_gpu()
        return self.collector.tunebench_collector_error().decode() if failed else None

    def begin(self):
        assert self.attach() is None
        self.collector.tunebench_collector_begin()
        self.origin = time.monotonic_ns()

    def stop(self):
        self.collector.tunebench_collector_stop()

    def work(self, start, end, correlation=1, device=0, stream=7, graph=0, node=0):
        """Times are nanoseconds after begin(); None stands for CUPTI's zero."""
        start, end = (0 if one is None else self.origin + one for one in (start, end))
        return ctypes.byref(Work(start, end, correlation, device, stream, graph, node))
