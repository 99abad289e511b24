"""The package's sharding, as a training script uses it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch import nn

import tunebench

# The ranks are forked from a torchrun that has made the slow imports.
TORCHRUN = "import torch._dynamo, torch.distributed.run; torch.distributed.run.main()"


def test_every_mesh_of_four_ranks_trains_as_one_process_does(tmp_path):
    options = ["--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=4", f"--log-dir={tmp_path}"]
    script = ["--start-method=fork", "--run-path", Path(__file__).with_name("mesh_job.py")]
    environment = {"PYTHONPATH": str(Path(tunebench.__file__).parent.parent), "GLOO_SOCKET_IFNAME": "lo"}
    done = subprocess.run(
        [sys.executable, "-c", TORCHRUN, *options, *script],
        env=os.environ | environment | {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout.splitlines()[-1])
    assert report.pop("left_alone")  # scripts that bring their own DistributedDataParallel rely on it
    assert {name: one["error"] for name, one in report.items() if not one["error"] < 1e-5} == {}
    assert {name: (*one["part"], one["ways"]) for name, one in report.items()} == {
        "dp": (1, 4, 1),
        "fsdp": (1, 4, 4),
        "tp": (0, 1, 4),
        "dp fsdp": (1, 4, 2),
        "dp tp": (0, 2, 2),
        "fsdp tp": (0, 2, 4),
        "tp fsdp": (1, 2, 4),
        "open": (1, 4, 4),
    }


@pytest.mark.parametrize(
    ("dims", "plan", "words"),
    [
        ([1, 1, 2, 1, 1], None, "axis ep"),
        ([3, 1, 1, 1, 1], None, "does not fit the job's 2 ranks"),
        ([2, 1], None, "a name of its own"),
        ([1, 2, 1, 1, 1], None, "scale, which is a scalar"),
        ([1, 1, 1, 2, 1], None, "this model has none"),
        ([1, 1, 1, 2, 1], {"9": "colwise"}, "no such module"),
        ([1, 1, 1, 2, 1], {"0": "diagonal"}, "no style diagonal"),
        ([1, 1, 1, 2, 1], {"0": "colwise"}, "the 3 features of 0"),
    ],
)
def test_what_cannot_be_sharded_is_refused_before_anything_changes(monkeypatch, dims, plan, words):
    monkeypatch.setenv("WORLD_SIZE", "2")
    model = nn.Sequential(nn.Linear(4, 3))
    model.scale, model.tp_plan = nn.Parameter(torch.tensor(1.0)), plan
    with pytest.raises(tunebench.SettingsError, match=words):
        tunebench.apply(model, {"sharding": {"axis_dims": dims}, "precision": {"weights": "bfloat16"}})
    assert model[0].weight.dtype == torch.float32
