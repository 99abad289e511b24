"""The job gets what was measured, or an error."""

import os
import subprocess
import sys
import time

import pytest
import torch

import tunebench
from tunebench._settings.study_schema import WorkloadSpec
from tunebench_runner import remote_end
from tunebench_runner.loading.exported_model import load_exported_model
from tunebench_runner.loading.models import require_unchanged_links
from tunebench_runner.protocol.failures import KnownError
from tunebench_runner.system import processes

ENVIRONMENT = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
FUSED = {"training": {"optimizer": "fused"}}
INFERENCE = {"task": "inference", "device": "cpu"}


def groups_of(model):
    return [{"params": [model.weight], "weight_decay": 0.1}, {"params": [model.bias], "weight_decay": 0.0}]


def take_steps(model, optimizer):
    for _ in range(2):
        optimizer.zero_grad()
        model(torch.ones(2, 4)).sum().backward()
        optimizer.step()


@pytest.mark.parametrize("algorithm", [torch.optim.AdamW, torch.optim.SGD])
def test_the_jobs_own_optimizer_takes_the_implementation_and_keeps_its_groups(algorithm):
    models = [torch.nn.Linear(4, 4) for _ in range(3)]
    for model in models[1:]:
        model.load_state_dict(models[0].state_dict())
    tunebench.apply(models[1], FUSED)
    optimizers = [algorithm(groups_of(model), lr=0.1) for model in models[:2]]
    optimizers.append(tunebench.make_optimizer(groups_of(models[2]), FUSED, algorithm=algorithm, lr=0.1))
    for model, optimizer in zip(models, optimizers, strict=True):
        take_steps(model, optimizer)
        torch.testing.assert_close(model.state_dict(), models[0].state_dict())
    assert [one.param_groups[1]["fused"] for one in optimizers] == [None, True, True]


def test_an_optimizer_without_that_implementation_is_refused():
    model = tunebench.apply(torch.nn.Linear(4, 4), FUSED)
    with pytest.raises(tunebench.UnsupportedSettingError, match="RMSprop"):
        take_steps(model, torch.optim.RMSprop(model.parameters()))


def test_a_cpu_job_gets_the_heap_that_was_measured():
    script = """
import resource, torch, tunebench
def faults():
    for _ in range(30):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        bytearray(64 << 20)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before
plain = faults()
tunebench.apply(torch.nn.Linear(2, 2), {})
print(plain, faults())
"""
    output = subprocess.check_output([sys.executable, "-c", script], env=ENVIRONMENT | {"CUDA_VISIBLE_DEVICES": ""})
    plain, applied = map(int, output.split())
    assert applied * 10 < plain


class ByRow(torch.nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh() * int(x.shape[0])


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("runtime", ["aoti", "torchscript"])
def test_an_exported_file_refuses_a_batch_that_it_would_get_wrong(tmp_path, runtime):
    model, file, x = ByRow(4, 4), tmp_path / f"model.{'pt2' if runtime == 'aoti' else 'pt'}", torch.randn(8, 4)
    tunebench.export_model(model, {"runtime": runtime}, file, example_inputs={"x": x[:4]})
    run = torch._inductor.aoti_load_package(str(file)) if runtime == "aoti" else torch.jit.load(file)
    torch.testing.assert_close(run(x[:4])[0], model(x[:4]))
    with pytest.raises((RuntimeError, torch.jit.Error)):
        run(x)


def test_a_flag_that_a_file_cannot_carry_is_refused(cli):
    settings = {"runtime": "torchscript", "torch_config": {"torch.backends.cudnn.benchmark": True}}
    status, answer = cli.json("validate", cli.write("settings.json", settings))
    assert (status, answer["diagnostics"][0]["code"]) == (1, "runtime_with_backend_flag")
    with pytest.raises(tunebench.UnsupportedSettingError, match="benchmark"):
        tunebench.export_model(torch.nn.Linear(2, 2), settings, cli.folder / "m.pt", example_inputs=torch.ones(2))


def test_the_native_runner_loads_torchvisions_operators(cli):
    model = cli.write(
        "net.py",
        """
        import torch, torchvision
        class Net(torch.nn.Module):
            def forward(self, boxes, scores):
                return scores[torch.ops.torchvision.nms(boxes, scores, 0.5)]
        def build():
            return Net(), (torch.rand(9, 4) + torch.tensor([0, 0, 1, 1]), torch.rand(9))
        """,
    )
    row = cli.compare(model, {"eager": {}, "script": {"runtime": "torchscript"}})[2]["script"]
    assert (row["status"], row["output_error"]) == ("ok", 0), row["findings"]


def test_a_program_under_a_name_for_weights_needs_consent(tmp_path):
    torch.export.save(torch.export.export(torch.nn.Linear(2, 2), (torch.ones(2),)), tmp_path / "model.pt2")
    file = (tmp_path / "model.pt2").rename(tmp_path / "weights.pt")
    with pytest.raises(KnownError, match="can run any code"):
        load_exported_model(file, WorkloadSpec(device="cpu"), to_run=True, trusted=False)


@pytest.fixture
def far_end(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    return remote_end.Requests(None), tmp_path / "cache" / "tunebench" / "sent"


def test_a_linked_checkpoint_that_changes_while_a_job_waits_is_noticed(far_end, tmp_path, monkeypatch):
    (requests, sent), checkpoint = far_end, tmp_path / "last.ckpt"
    checkpoint.write_bytes(b"old")
    file = {"digest": "d", "path": str(checkpoint), "size": 3, "modified_s": int(checkpoint.stat().st_mtime)}
    assert requests.lacks("tree", [file]) == []
    requests.assemble("tree", {"work/last.ckpt": "d"})
    monkeypatch.chdir(sent / "trees" / "tree" / "work")
    require_unchanged_links()
    os.utime(checkpoint, (0, time.time() + 5))
    with pytest.raises(KnownError, match=r"last\.ckpt"):
        require_unchanged_links()
    assert requests.lacks("another", [file]) == ["d"]


def test_the_far_cache_drops_its_oldest_trees_but_none_that_a_job_needs(far_end, monkeypatch):
    requests, sent = far_end
    requests.lacks("first", [])
    for age, name in enumerate(["newest", "stale", "queued"], start=2):
        (sent / "files" / name).write_bytes(bytes(1000))
        requests.assemble(name, {"weights": name})
        for path in (sent / "files" / name, sent / "trees" / name):
            os.utime(path, (0, time.time() - age * 86_400))
    requests.write("job/order.json", '{"working_folder": "/trees/queued/work"}')
    monkeypatch.setenv("TUNEBENCH_SENT_CACHE_GIB", str(2500 / 2**30))
    requests.lacks("next", [])
    for folder in ("files", "trees"):
        assert sorted(one.name for one in (sent / folder).iterdir()) == ["newest", "queued"]


def test_a_killed_runs_scratch_folder_is_removed_and_a_live_ones_is_not(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (tmp_path / "tunebench-results").mkdir()
    live = processes.make_scratch()
    script = "from tunebench_runner.system.processes import make_scratch; make_scratch()"
    subprocess.run([sys.executable, "-c", script], env=ENVIRONMENT | {"TMPDIR": str(tmp_path)}, check=True)
    assert len(list(tmp_path.iterdir())) == 3
    latest = processes.make_scratch()
    assert set(tmp_path.iterdir()) == {tmp_path / "tunebench-results", live, latest}
