"""Runs clang-tidy on each file of a build, except those that passed before with the same inputs.

usage: tidy.py BUILD_FOLDER CACHE_FOLDER
"""

from __future__ import annotations

import functools
import hashlib
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TIDY = "clang-tidy-22"
# The commands are GCC's, which reports the project's use of deprecated names; clang also reports libstdc++ 12's own,
# and Google Benchmark's __COUNTER__.
QUIET = ("-Wno-unknown-warning-option", "-Wno-deprecated-declarations", "-Wno-c2y-extensions")
ROOT = Path(__file__).resolve().parent.parent


@functools.cache
def digest_of(file: Path) -> bytes:
    return hashlib.sha256(file.read_bytes().replace(os.fsencode(ROOT), b"")).digest()


def inputs_by_source(build: Path) -> dict[Path, list[Path]]:
    """Every file that the compiler read for each source, from Ninja's records."""
    listing = subprocess.run(["ninja", "-C", build, "-t", "deps"], check=True, capture_output=True, text=True).stdout
    records = [[build / line.strip() for line in record.splitlines()[1:]] for record in listing.split("\n\n")]
    return {files[0].resolve(): files for files in records if files}


def is_ours(source: Path, build: Path) -> bool:
    """A unity file is generated, but holds nothing except our sources."""
    return source.parent.name == "Unity" or not source.is_relative_to(build)


def main(build: Path, cache: Path) -> int:
    cache.mkdir(parents=True, exist_ok=True)
    inputs = inputs_by_source(build)
    setup = subprocess.check_output([TIDY, "--version"]).partition(b"Host CPU")[0] + digest_of(ROOT / ".clang-tidy")

    def passes(entry: dict[str, str]) -> bool:
        source = Path(entry["file"]).resolve()
        # Without the checkout's path, so that another clone shares the cache.
        key = hashlib.sha256(setup + entry["command"].replace(str(ROOT), "").encode())
        for file in inputs[source]:
            key.update(digest_of(file))
        stamp = cache / key.hexdigest()
        if stamp.exists():
            return True
        command = [TIDY, "-p", str(build), "--quiet", *(f"--extra-arg={flag}" for flag in QUIET), str(source)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            stamp.touch()
        else:
            print(done.stdout or done.stderr, flush=True)
        return done.returncode == 0

    entries = json.loads((build / "compile_commands.json").read_text())
    ours = [entry for entry in entries if is_ours(Path(entry["file"]).resolve(), build)]
    ours.sort(key=lambda entry: -len(inputs[Path(entry["file"]).resolve()]))  # the slowest first
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        failures = list(pool.map(passes, ours)).count(False)
    print(f"clang-tidy: {len(ours)} units, {failures} with findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), Path(sys.argv[2])))
