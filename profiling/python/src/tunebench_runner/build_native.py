"""Builds the native runner and the collector for this interpreter's torch. It prints JSON lines."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys

from tunebench_runner.system import native_files

_BYTES_FOR_A_JOB = 2 << 30


def _say(event: str, **fields: object) -> None:
    print(json.dumps({"event": event, **fields}), flush=True)


def main() -> None:
    if shutil.which("cmake") is None:
        _say("failure", message="CMake is not installed.", fix="Install it, for example with `pip install cmake`.")
        return
    folder = native_files.build_folder()
    folder.mkdir(parents=True, exist_ok=True)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    jobs = max(1, min(len(os.sched_getaffinity(0)), memory // _BYTES_FOR_A_JOB))
    sources = native_files.SHARED_FOLDER / "profiling" / "native"
    (folder / "CMakeCache.txt").unlink(missing_ok=True)  # another installation may have made it
    options = ["-DCMAKE_BUILD_TYPE=Release", f"-DTUNEBENCH_PYTHON={sys.executable}"]
    log = folder / "build.log"
    with log.open("w") as output:
        for phase, command in (
            ("configuring", ["cmake", "-S", str(sources), "-B", str(folder), *options]),
            ("compiling", ["cmake", "--build", str(folder), "--parallel", str(jobs)]),
        ):
            _say("phase", phase=phase)
            if subprocess.run(command, stdout=output, stderr=subprocess.STDOUT, check=False).returncode != 0:
                fix = f"It needs a C++20 compiler, such as g++ 12. The output is in {log}."
                _say("failure", message=f"The build failed while {phase}.", fix=fix)
                return
    built = folder / "lib" / "tunebench"
    _say("reply", result={"folder": str(built), "collector": (built / native_files.COLLECTOR).is_file()})


if __name__ == "__main__":
    main()
