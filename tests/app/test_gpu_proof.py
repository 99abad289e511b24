"""The proof's bundle, unpacked elsewhere and run on a CPU; and its judges, on replies that they must fail."""

import json
import random
import subprocess
import sys
import tarfile
import time
from pathlib import Path

import pytest

from gpu_proof import judges, report
from gpu_proof.machine import Machine
from gpu_proof.stage import Stage
from gpu_proof.stages import STAGES

ROOT = Path(__file__).resolve().parents[2]


def test_every_stage_passes_on_a_cpu_and_skips_only_what_needs_a_device(cli):
    subprocess.run(["tools/package.sh", "build", sys.executable, cli.folder, "proof"], cwd=ROOT, check=True)
    bundle = cli.folder / "tunebench-gpu-proof.tar.gz"
    assert bundle.stat().st_size < 30e6
    subprocess.run(["tar", "xf", bundle], cwd=cli.folder, check=True)
    cli.program = cli.folder / "tunebench-gpu-proof" / "prove"
    assert cli("out", "no-such-stage").returncode == 2

    done = cli("out")
    assert done.returncode == 0, done.stdout + done.stderr
    stages = json.loads((cli.folder / "out" / "proof.json").read_text())["stages"]
    assert [stage["name"] for stage in stages] == list(STAGES)
    for stage in stages:
        assert any(row["status"] == "pass" for row in stage["rows"])
        skipped = [row for row in stage["rows"] if row["status"] == "skip" and stage["name"] != "self-test"]
        assert all(row["detail"].startswith("needs a GPU") for row in skipped)
    with tarfile.open(cli.folder / "out" / "proof.tar.gz.0") as archive:
        assert {"proof/llama/llama/result.json", "proof/record/recorded.json.gz"} <= set(archive.getnames())


def test_a_stage_goes_on_after_a_failure_and_ends_a_command_at_its_limit(tmp_path):
    (tmp_path / "bin").mkdir()
    program = tmp_path / "bin" / "tunebench"
    program.write_text('#!/bin/sh\n[ "$1" = hang ] && exec /bin/sleep 600\necho broken >&2\nexit 3\n')
    program.chmod(0o755)
    for word, seconds, said in (("fail", 600, "ended with status 3: broken"), ("hang", 1, "time was up")):
        stage = Stage(word, tmp_path / word, Machine("", [], 0), tmp_path, {}, time.monotonic() + seconds)
        with stage.step("first"):
            stage.tunebench(word, word)
        stage.judge("second", (True, ""))
        assert [row.status for row in stage.rows] == ["FAIL", "pass"]
        assert said in stage.rows[0].detail


def test_the_archive_comes_in_a_few_pieces_and_names_what_it_had_to_leave_out(tmp_path, monkeypatch):
    monkeypatch.setattr(report, "PIECE_BYTES", 1000)
    (tmp_path / "kept").mkdir()
    for name, size in (("result", 2000), ("huge", 9000)):
        (tmp_path / "kept" / name).write_bytes(random.Random(size).randbytes(size))
    assert report.pack(tmp_path / "kept", tmp_path / "proof") == ["huge"]
    pieces = [piece.read_bytes() for piece in sorted(tmp_path.glob("proof.tar.gz.*"))]
    assert (len(pieces), max(map(len, pieces))) == (3, 1000)
    assert (
        subprocess.run(["tar", "tz"], input=b"".join(pieces), capture_output=True, check=True).stdout
        == b"kept/result\n"
    )


SOUND = {"status": "ok", "trace": "t", "findings": [], "verdict": "baseline", "median_ms": 1}
SOUND["ran"] = {"attention": None, "matmul_dtypes": ["float32"], "matmul_shares": None}


def finding(weight, code):
    return SOUND | {"findings": [{"weight": weight, "code": code, "message": ""}]}


@pytest.mark.parametrize(
    ("judge", "passes", "fails"),
    [
        (judges.sound, [SOUND], [SOUND | {"status": "wrong"}]),
        (judges.sound, [finding("note", "graph_break")], [finding("fallback", "setting_not_applied")]),
        (judges.sound, [finding("note", "random_weights")], [finding("note", "tracer_fallback")]),
        (judges.has_winner, [{"complete": True, "winner": "a"}], [{"complete": True, "winner": None}]),
        (judges.ran_in, [SOUND, "float32"], [SOUND, "bfloat16"]),
        (judges.within, [102, 100, 0.03, "ms"], [96, 100, 0.03, "ms"]),
        (judges.within, [98, 100, 0.03, "ms"], [None, 100, 0.03, "ms"]),
        (judges.same_count, [5, 5], [0, 0]),
        (judges.same_count, [5, 5], [5, 6]),
        (judges.half_the_overhead, [0.2, 0.4], [0.21, 0.4]),
        (judges.learns, [[8, 7], [8.01, 7.1]], [[8, 8], [8.01, 7.1]]),
        (judges.interleaved, [[{"schedule": "interleaved"}]], [[{"schedule": "blocks"}]]),
    ],
)
def test_each_judge_can_pass_and_fail(judge, passes, fails):
    assert (judge(*passes)[0], judge(*fails)[0]) == (True, False)


@pytest.mark.parametrize("gibibytes", [16, 24, 40, 80, 141])
def test_the_large_model_takes_over_half_of_any_card_and_still_fits(gibibytes):
    import torch
    import transformers

    config = Machine("", ["a GPU"], gibibytes << 30).large_llama().config()
    with torch.device("meta"):
        weights = transformers.LlamaForCausalLM(transformers.LlamaConfig(**config)).num_parameters()
    assert 16 * weights > 0.5 * (gibibytes << 30)
    assert 20 * weights < 0.8 * (gibibytes << 30)  # with the temporaries of AdamW's foreach
