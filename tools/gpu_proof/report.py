"""The table, and the archive of everything that the stages left."""

from __future__ import annotations

import collections
import dataclasses
import io
import json
import tarfile
from pathlib import Path

from gpu_proof.machine import Machine
from gpu_proof.stage import Stage

PIECE_BYTES = 14_000_000
MAX_PIECES = 4
_DETAIL_LENGTH = 200


def table(stages: list[Stage]) -> str:
    lines = []
    for stage in stages:
        lines.append(f"\n{stage.name} ({stage.seconds:.0f} s)")
        lines += [
            f"  {one.status}  {one.check:42} {' '.join(one.detail.split())[:_DETAIL_LENGTH]}" for one in stage.rows
        ]
    return "\n".join(lines)


def totals(stages: list[Stage]) -> str:
    counts = collections.Counter(row.status for stage in stages for row in stage.rows)
    seconds = sum(stage.seconds for stage in stages)
    return f"\n{counts['pass']} passed, {counts['FAIL']} failed and {counts['skip']} skipped, in {seconds:.0f} s."


def pack(folder: Path, stem: Path) -> list[str]:
    """Into STEM.tar.gz.0 and so on, which `cat` joins. Gives the largest files, if some had to be left out."""
    files = sorted((one for one in folder.rglob("*") if one.is_file()), key=lambda one: one.stat().st_size)
    left_out = []
    while True:
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz", compresslevel=3) as tar:
            for file in files:
                tar.add(file, file.relative_to(folder.parent))
        if archive.tell() <= MAX_PIECES * PIECE_BYTES:
            break
        left_out.append(str(files.pop().relative_to(folder)))
    archive.seek(0)
    for index in range(MAX_PIECES):
        piece = Path(f"{stem}.tar.gz.{index}")
        piece.unlink(missing_ok=True)
        if content := archive.read(PIECE_BYTES):
            piece.write_bytes(content)
    return left_out


def write(stem: Path, machine: Machine, stages: list[Stage], kept: Path) -> None:
    Path(f"{stem}.txt").write_text(f"{machine.describe()}\n{table(stages)}\n{totals(stages)}\n", encoding="utf-8")
    listed = [
        {"name": stage.name, "seconds": stage.seconds, "rows": [dataclasses.asdict(row) for row in stage.rows]}
        for stage in stages
    ]
    content = {"machine": dataclasses.asdict(machine), "stages": listed, "left_out": pack(kept, stem)}
    Path(f"{stem}.json").write_text(json.dumps(content, indent=2))
