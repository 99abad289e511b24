"""Runs the stages in order, and reports after each."""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from gpu_proof import report
from gpu_proof.machine import Machine
from gpu_proof.stage import Stage
from gpu_proof.stages import STAGES

# Each leaves time to stop a command and to pack.
STAGE_LIMIT_S = 9 * 60 - 30
TOTAL_LIMIT_S = 20 * 60 - 30


def _arguments() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12}{plan.run.__doc__}" for name, plan in STAGES.items())
    parser = argparse.ArgumentParser(
        prog="prove",
        description="Runs tunebench's main job on this machine, and holds it against plain PyTorch. It needs no "
        "network.\nTUNEBENCH_PYTHON names the interpreter that has torch (default: python3).",
        epilog=f"stages, in their order:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("out", type=Path, metavar="FOLDER", help="for the table and the packed results")
    parser.add_argument("stages", nargs="*", metavar="STAGE", help="default: all")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.stages if name not in STAGES]:
        parser.error(f"there is no stage {unknown[0]}. The stages are: {', '.join(STAGES)}")
    return arguments


def main() -> int:
    arguments, end = _arguments(), time.monotonic() + TOTAL_LIMIT_S
    names = [name for name in STAGES if name in (arguments.stages or STAGES)]
    stem = arguments.out.absolute() / "-".join(["proof", *(names if arguments.stages else [])])
    try:
        stem.parent.mkdir(parents=True, exist_ok=True)
        machine = Machine.probe()
    except OSError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    print(machine.describe(), flush=True)
    prefix = Path(__file__).absolute().parents[1] / "tunebench"
    stages: list[Stage] = []
    with tempfile.TemporaryDirectory(prefix="tunebench-proof-") as work:
        environment = os.environ | {
            "TUNEBENCH_PYTHON": sys.executable,
            "XDG_DATA_HOME": str(Path(work, "data")),  # to keep these runs out of the user's list
            "HF_HUB_OFFLINE": "1",
        }
        kept = Path(work, "proof")
        for index, name in enumerate(names):
            reserved = sum(STAGES[later].reserve_s for later in names[index + 1 :])
            deadline = min(time.monotonic() + STAGE_LIMIT_S, end - reserved)
            stage = Stage(name, kept / name, machine, prefix, environment, deadline)
            with stage.step("the collector"):
                stage.build_native(only_for_collector=True)
            with stage.step("the rest of the stage"):
                STAGES[name].run(stage)
            stages.append(stage)
            print(report.table([stage]), flush=True)
            report.write(stem, machine, stages, kept)
    print(report.totals(stages))
    return int(any(row.status == "FAIL" for stage in stages for row in stage.rows))


if __name__ == "__main__":
    sys.exit(main())
