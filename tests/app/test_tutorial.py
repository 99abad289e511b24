"""Follows docs/tutorial.md: its own commands, in order, through the real program."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from markdown_it import MarkdownIt

from support.sandbox import needs_sandbox

ROOT = Path(__file__).resolve().parents[2]
SHORTER = {  # a measured script keeps its length, or it would be started again and again
    "--budget 2m": "--budget 20s",
    r"^(tunebench launch .*)?python train\.py$": r"\g<0> --steps 100",
}


def steps():
    """Each command of the tutorial, with the output that is quoted after it."""
    found = {}
    for block in MarkdownIt().parse((ROOT / "docs" / "tutorial.md").read_text()):
        if block.info == "sh":
            found |= dict.fromkeys(block.content.splitlines(), "")
        elif block.info == "text":
            found[next(reversed(found))] += block.content
    return found


def type_in(cli, command):
    for long, short in SHORTER.items():
        command = re.sub(long, short, command)
    path = os.pathsep.join([str(cli.program.parent), str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=cli.folder,
        env=cli.environment | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def wording(output):
    """The lines without their figures, which differ from run to run."""
    lines = (re.sub(r"\d[\d.,]*( [µm]?s\b)?", "N", line).split() for line in output.splitlines())
    return {" ".join(words) for words in lines if words not in ([], ["…"])}


@needs_sandbox
def test_the_tutorial_leads_from_the_script_to_the_same_job_with_the_winner(cli):
    shutil.copy(ROOT / "resources" / "examples" / "train.py", cli.folder)
    printed, saved = {}, {}
    for command, quoted in steps().items():
        name = command.removeprefix("tunebench ").split()[0]
        printed[name] = type_in(cli, command)
        saved[name] = (cli.folder / "model.pt").stat().st_mtime_ns
        if name != "tune":  # how far a search gets, and so its verdict, depends on the machine
            assert wording(quoted) <= wording(printed[name]), command
    assert list(printed) == ["python", "inspect", "tune", "launch", "export", "report"]
    assert saved["python"] == saved["inspect"] == saved["tune"] != saved["launch"]

    result = json.loads((cli.folder / "result" / "result.json").read_text())
    candidates = {one["name"]: one for one in result["candidates"]}
    assert result["baseline"] == "script"
    assert result["script"]["parts_ms"]["data"] > 30  # the script sleeps for 32 ms in each batch
    assert any(one["status"] == "ok" for name, one in candidates.items() if name != "script")
    assert all(name in printed["tune"] for name in candidates)

    alone, launched = (float(re.search(r"loss (\S+)", printed[name])[1]) for name in ("python", "launch"))
    assert abs(launched - alone) < 0.05 * alone
    exported = yaml.safe_load((cli.folder / "config.yaml").read_text())
    assert exported == {"version": 1} | candidates[result["winner"]]["settings"]
    assert result["winner"] in (cli.folder / "report.html").read_text()
