"""A native runner, as a child of this process. profiling/native/main.cpp is the other end."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
from pathlib import Path
from typing import Any

import torch

from tunebench import _allocator
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.system import native_files


class NativeProcess:
    """A native runner in the worker's process group, so that it is suspended and killed with the worker."""

    def __init__(self, options: dict[str, object], scratch: Path, *, on_cpu: bool) -> None:
        libraries = [str(Path(torch.__file__).parent / "lib"), os.environ.get("LD_LIBRARY_PATH", "")]
        environment = os.environ | _allocator.steady_environment(on_cpu=on_cpu)
        environment |= {"LD_LIBRARY_PATH": ":".join(filter(None, libraries)), "TMPDIR": str(scratch)}
        command = [str(native_files.runner()), *(f"{key}={value}" for key, value in options.items())]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
        self.pid = self._process.pid

    def call(self, *fields: object) -> Any:
        requests, replies = self._process.stdin, self._process.stdout
        assert requests is not None
        assert replies is not None
        with contextlib.suppress(BrokenPipeError):  # it has died, which reading finds out
            requests.write(b"".join(os.fsencode(str(field)) + b"\0" for field in fields))
            requests.flush()
        line = replies.readline()
        if not line:
            code = self._process.wait()
            raise KnownError("crash", signal.Signals(-code).name if code < 0 else f"exit status {code}")
        answer = json.loads(line)
        if answer["event"] == "reply":
            return answer["result"]
        if answer["kind"] == "exception":
            # TorchScript puts its cause last, after the model's traceback; libtorch puts its own stack last.
            lines = answer["message"].partition("\nException raised from")[0].strip().splitlines() or [""]
            cause = next((line for line in reversed(lines) if line.startswith("RuntimeError: ")), lines[0])
            raise RuntimeError("\n".join([cause.removeprefix("RuntimeError: "), *lines[1:]]))
        raise KnownError(answer["kind"], answer["message"])

    def close(self) -> None:
        self._process.communicate()
