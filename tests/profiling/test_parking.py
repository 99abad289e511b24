"""A waiting trial gives up its memory and comes back the same; and how much memory the host has."""

import pytest
import torch
from torch import nn

from support import simulated_cuda
from tunebench._settings.reader import load
from tunebench_runner.loading.loaded_model import LoadedModel
from tunebench_runner.system import host_memory
from tunebench_runner.system.device import Device
from tunebench_runner.workloads.kinds import WORKLOADS
from tunebench_runner.workloads.parking import Parking


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(16, 8)
        self.layers = nn.Sequential(*(nn.Sequential(nn.Linear(8, 8), nn.LayerNorm(8)) for _ in range(2)))
        self.head = nn.Linear(8, 16)
        self.head.weight = self.embedding.weight
        self.register_buffer("every_other", torch.arange(32.0)[::2])

    def forward(self, tokens):
        return self.head(self.layers(self.embedding(tokens))) + self.every_other


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"compile": {"enabled": True, "backend": "aot_eager"}},
        {"cuda_graph": {"impl": "full_iteration"}},
        {"cuda_graph": {"impl": "local"}},
        {"precision": {"autocast": "float16", "grad_scaler": True}, "training": {"optimizer": "fused"}},
    ],
    ids=str,
)
def test_a_parked_trial_holds_no_storage_and_returns_with_its_weights(monkeypatch, settings, training):
    calls = simulated_cuda.install(monkeypatch)
    model = LoadedModel(Tied(), [(torch.arange(4),)], "custom")
    trial = WORKLOADS["training" if training else "inference"](model, Device("cpu"), load(settings))
    parking = Parking(trial, moves_weights=True, compiler_captures=False)
    expected = trial.step(trial.fresh_sample(0))
    captures = calls.count("capture")
    for _ in range(2):
        parking.park()
        moments = [state["exp_avg"] for state in trial.optimizer.state.values()] if training else []
        assert not any(one.untyped_storage().nbytes() for one in [*trial.state().values(), *moments])
        parking.unpark()
        with torch.compiler.set_stance("fail_on_recompile"):
            torch.testing.assert_close(trial.step(trial.fresh_sample(0)), expected, rtol=1e-3, atol=1e-3)
    assert calls.count("capture") == 3 * captures
    assert model.module.head.weight is model.module.embedding.weight


@pytest.mark.parametrize(
    ("membership", "group", "limit_file", "stat"),
    [
        ("0::/slurm/job_7/step_0", "slurm/job_7", "memory.max", "anon 1000\nfile 5000"),
        ("5:cpu:/\n4:memory:/slurm/job_7/step_0", "memory/slurm/job_7", "memory.limit_in_bytes", "total_rss 1000"),
        ("4:memory:/docker/abc", "memory", "memory.limit_in_bytes", "rss 1\ntotal_rss 1000"),
    ],
)
def test_the_limit_of_any_enclosing_cgroup_holds(tmp_path, membership, group, limit_file, stat):
    files = {"proc/meminfo": "MemAvailable:  100 kB", "proc/self/cgroup": membership}
    files["sys/fs/cgroup/slurm/job_7/step_0/memory.max"] = "max"
    for expected in (102_400, 7000):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")
        assert host_memory.free_bytes(tmp_path) == expected
        files |= {f"sys/fs/cgroup/{group}/{limit_file}": "8000", f"sys/fs/cgroup/{group}/memory.stat": stat}
