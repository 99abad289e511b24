"""`tunebench launch` and `tunebench.attach`: the real job, with only what the settings spell out changed."""

import json
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
# It has settings of its own, and prints what its steps really did.
JOB = """
import json, os, sys, torch
from torch import nn
from torch.utils.checkpoint import checkpoint
from torch.utils.data import DataLoader, get_worker_info

seen, graphs = {"forward calls": 0}, []
torch._dynamo.register_backend(lambda graph, _: graphs.append("own") or graph.forward, name="own")
torch._dynamo.register_backend(lambda graph, _: graphs.append("other") or graph.forward, name="other")

class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 24

    def __getitem__(self, index):
        return torch.full([4], float(index)), get_worker_info().num_workers if get_worker_info() else 0

def head_of(hidden):
    seen["forward calls"] += 1
    return head(hidden)

body, head = torch.compile(nn.Sequential(nn.Linear(4, 4), nn.Tanh()), backend="own"), nn.Linear(4, 1)
groups = [{"params": body.parameters(), "lr": 0.5}, {"params": head.parameters()}]
optimizer = torch.optim.SGD(groups, 1e-3, foreach=True)
schedule = torch.optim.lr_scheduler.StepLR(optimizer, 100)
for values, workers in DataLoader(Data(), 2, num_workers=1):
    with torch.autocast("cpu", torch.bfloat16):
        hidden = body(values)
        loss = checkpoint(head_of, hidden, use_reentrant=False).float().mean()
    loss.backward()
    optimizer.step()
    schedule.step()
    seen.setdefault("order", []).append(int(values[0, 0]))
torch.save(head, "head.pt")
torch.jit.script(head), torch.jit.trace(head, torch.ones(4)), torch.export.export(head, (torch.ones(4),))
@torch.jit.script
class Scripted:
    def __init__(self):
        self.ones = torch.ones(1) * nn.functional.relu(torch.ones(1))
group = optimizer.param_groups[0]
seen |= {"dtype": str(hidden.dtype), "workers": int(workers[0]), "graphs": sorted(set(graphs))}
seen |= {"optimizer": [type(optimizer).__name__, float(group["lr"]), group["foreach"], group["fused"]]}
print(json.dumps(seen | {"keys": list(body.state_dict())}))
"""
AS_WRITTEN = {
    "forward calls": 24,
    "order": list(range(0, 24, 2)),
    "dtype": "torch.bfloat16",
    "workers": 1,
    "graphs": ["own"],
    "optimizer": ["SGD", 0.5, True, None],
    "keys": ["_orig_mod.0.weight", "_orig_mod.0.bias"],
}
LOOP = """
import itertools, torch
model = torch.nn.Linear(2, 2)
optimizer = torch.optim.RMSprop(model.parameters())
for step in itertools.count():
    print(step, flush=True)
    model(torch.ones(2)).sum().backward()
    optimizer.step()
"""


def launch(cli, settings, *command):
    return cli("launch", cli.write("settings.json", settings), "--", *command)


@pytest.mark.parametrize(
    ("settings", "changes"),
    [
        (
            {"data": {"workers": 2}, "training": {"optimizer": "fused"}, "compile": {"backend": "eager"}},
            {"workers": 2, "optimizer": ["SGD", 0.5, None, True], "graphs": []},
        ),
        (
            {
                "compile": {"enabled": False},
                "precision": {"autocast": None},
                "training": {"optimizer": None, "activation_checkpointing": False},
                "data": {"workers": None},
            },
            {
                "graphs": [],
                "dtype": "torch.float32",
                "optimizer": ["SGD", 0.5, None, None],
                "workers": 0,
                "forward calls": 12,
            },
        ),
    ],
)
def test_only_what_is_spelled_out_changes(cli, settings, changes):
    done = launch(cli, settings, "python", cli.write("job.py", JOB))
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout) == AS_WRITTEN | changes


def test_attach_does_the_same_and_a_pickled_model_needs_no_tunebench(cli):
    settings = cli.write("settings.yaml", "precision: {autocast: float16}\ncompile: {enabled: true, backend: other}")
    job = cli.write("job.py", f"import tunebench\ntunebench.attach({str(settings)!r})\n{JOB}")
    environment = cli.environment | {"PYTHONPATH": str(ROOT / "profiling" / "python" / "src")}
    output = subprocess.check_output([sys.executable, job], cwd=cli.folder, env=environment)
    assert json.loads(output) == AS_WRITTEN | {"dtype": "torch.float16", "graphs": ["other"]}
    assert b"tunebench" not in (cli.folder / "head.pt").read_bytes()


def test_a_job_on_a_cpu_reuses_its_heap_whatever_the_settings(cli):
    code = """
    import resource, torch
    torch.nn.Linear(1, 1)(torch.ones(1))
    for _ in range(3):
        before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        blocks = [bytearray(1 << 20) for _ in range(128)]
        del blocks
    print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)
    """
    job = cli.write("job.py", code)
    alone = int(subprocess.check_output([sys.executable, job]))
    assert int(launch(cli, {"compile": {"enabled": False}}, "python", job).stdout) < alone / 10


def test_an_export_keeps_what_turns_a_setting_off(cli):
    settings = cli.write("settings.yaml", "precision: {autocast: off}\ncompile: {enabled: no}")
    exported = cli.json("export", settings)[1]["settings"]
    assert exported == {"version": 1, "compile": {"enabled": False}, "precision": {"autocast": None}}


def test_a_setting_that_cannot_take_effect_fails_in_the_first_steps(cli):
    done = launch(cli, {"training": {"optimizer": "fused"}}, "python", cli.write("loop.py", LOOP))
    assert (done.returncode, int(done.stdout.split()[-1]) < 10) == (1, True)
    assert "training.optimizer cannot take effect" in done.stderr
    done = launch(cli, {"runtime": "aoti"}, "touch", "started")
    assert (done.returncode, (cli.folder / "started").exists()) == (1, False)


def test_a_command_that_drops_the_hooks_is_ended(cli):
    done = launch(
        cli, {"memory_format": "channels_last"}, "sh", "-c", "PYTHONPATH=. python loop.py", cli.write("loop.py", LOOP)
    )
    assert (done.returncode, "without tunebench's hooks" in done.stderr) == (-signal.SIGTERM, True)


def test_the_job_has_its_own_words_streams_signals_and_status(cli):
    code = """
    import signal, sys
    signal.signal(signal.SIGUSR1, lambda *_: sys.exit(7))
    print(sys.argv[1:], input(), flush=True)
    signal.pause()
    """
    settings = cli.write("settings.json", {"compile": {"enabled": True}})
    words = ["[a,b]", "", "--json", "--", "$HOME it's"]
    with cli.start(
        "launch", settings, "--", "python", "-c", textwrap.dedent(code), *words, stdin=subprocess.PIPE
    ) as job:
        print("typed", file=job.stdin, flush=True)
        assert job.stdout.readline() == f"{words} typed\n"
        job.send_signal(signal.SIGUSR1)
        assert job.wait() == 7
