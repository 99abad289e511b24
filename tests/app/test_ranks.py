"""Whole runs on two Gloo ranks under the real torchrun, and what happens when one of them goes wrong."""

import bisect
import contextlib
import json
import os
import signal
import time
from pathlib import Path

import pytest
import yaml

from support.findings import FROM_NOISE

DDP, FSDP, TP = ({"sharding": {"axis_dims": dims}} for dims in ([-1, 1, 1, 1, 1], [1, -1, 1, 1, 1], [1, 1, 1, -1, 1]))
BODY_LINE = 13


def write_model(cli, body="pass", layer="nn.Identity()", setup=""):
    """Runs `body` in each step. There, `act` is what the candidate was given by acting()."""
    lines = "\n".join(" " * 8 + line for line in body.splitlines())
    return cli.write(
        "net.py",
        f"""import ctypes, os, subprocess, threading, time, torch
from torch import nn
RANK = int(os.environ["RANK"])
class Net(nn.Module):
    tp_plan = {{"blocks.*.0": "colwise", "blocks.*.2": "rowwise"}}
    def __init__(self):
        super().__init__()
        block = lambda: nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64), {layer})
        self.blocks, self.calls = nn.Sequential(*(block() for _ in range(4))), 0
    def forward(self, x, scale):
        act, self.calls = torch.compiler.config.job_id, self.calls + 1
        y = self.blocks(x * scale)
{lines}
        return {{"features": y, "by_feature": y.T, "loss": (y - x).square().mean()}}
def build(batch_size=8):
    return Net(), (torch.randn(batch_size, 64), torch.rand(64))
{setup}
""",
    )


def acting(act, mesh=DDP):
    return mesh | {"torch_config": {"torch.compiler.config.job_id": act}}


def write_study(cli, model, candidates, task="inference", timeout_s=300, **workload):
    workload = {"task": task, "ranks": 2} | workload
    study = {"model": str(model), "workload": workload, "measure": {"budget_s": 0.1, "timeout_s": timeout_s}}
    return cli.write("study.json", study | {"candidates": candidates})


def run(cli, *arguments, **named):
    status, result = cli.json("run", write_study(cli, *arguments, **named), "--out", "result")
    assert processes_of(cli) == []
    assert list((cli.folder / 'a "$$" ${local_rank}').glob("tunebench-*")) == []
    return status, {candidate["name"]: candidate for candidate in result["candidates"]}


def outcomes(found):
    codes = {name: [one["code"] for one in candidate["findings"]] for name, candidate in found.items()}
    return {name: (found[name]["status"], *(c for c in codes[name] if c not in FROM_NOISE)) for name in found}


def processes_of(cli):
    """Every living process that inherited this test's environment, whatever session it has moved to."""
    mark, found = os.fsencode(f"XDG_DATA_HOME={cli.environment['XDG_DATA_HOME']}\0"), []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            found += [int(process.name)] if mark in (process / "environ").read_bytes() else []
    return found


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(autouse=True)
def _awkward_surroundings(cli):
    temporary = cli.folder / 'a "$$" ${local_rank}'
    temporary.mkdir()
    cli.environment = {name: value for name, value in cli.environment.items() if not name.startswith("SLURM_")}
    cli.environment["TMPDIR"] = str(temporary)


def test_meshes_agree_despite_dropout_and_are_traced_planned_and_exported(cli):
    model = write_model(cli, 'assert os.environ["TORCHELASTIC_RUN_ID"] and x.shape[0] in (4, 8)', "nn.Dropout(0.2)")
    experts = {"sharding": {"axis_dims": [1, 1, 2, 1, 1]}}
    status, found = run(cli, model, {"ddp": DDP, "fsdp": {}, "tp": TP, "experts": experts}, "training")
    assert status == 0
    assert outcomes(found) == {"ddp": ("ok",), "fsdp": ("ok",), "tp": ("ok",)} | {
        "experts": ("unavailable", "mesh_unavailable")
    }
    for name in ("fsdp", "tp"):
        assert max(found[name]["output_error"], found[name]["gradient_error"]) < 1e-5
        assert found[name]["peak_memory_bytes"] < 0.8 * found["ddp"]["peak_memory_bytes"]
    for name in ("ddp", "fsdp", "tp"):
        assert 0.7 < found[name]["planned_memory_bytes"] / found[name]["peak_memory_bytes"] < 1.3
        assert found[name]["throughput"] == pytest.approx(8 * 1000 / found[name]["mean_ms"])

    summary = cli.json("trace", "summary", cli.folder / "result" / found["fsdp"]["trace"])[1]
    assert sorted(rank["rank"] for rank in summary["ranks"]) == [0, 1]
    assert cli("report", "result", "-o", "report.md").returncode == 0
    assert {"Planned", "fsdp 2"} <= {cell.strip() for cell in (cli.folder / "report.md").read_text().split("|")}
    exported = yaml.safe_load(cli("export", "result", "--candidate", "fsdp", "--target", "tunebench").stdout)
    assert exported["sharding"]["axis_dims"] == [1, 2, 1, 1, 1]


def test_batch_norm_is_excused_across_meshes_but_one_ranks_wrong_gradient_is_not(cli):
    body = 'if act == "skews" and RANK == 1: y.register_hook(lambda gradient: 2 * gradient)'
    model = write_model(cli, body, "nn.BatchNorm1d(64)")
    status, found = run(cli, model, {"tp": TP, "ddp": DDP, "skews": acting("skews")}, "training", batch_size=32)
    assert status == 0
    assert outcomes(found) == {
        "tp": ("ok",),
        "ddp": ("ok", "depends_on_batch_split"),
        "skews": ("wrong", "gradient_mismatch", "modules_unchecked"),
    }
    assert found["ddp"]["gradient_error"] < 1e-3


def test_a_step_takes_as_long_as_its_slowest_rank_while_other_candidates_are_suspended(cli):
    setup = """def note(name, *times):
    with open(name, "a") as file: print(*times, file=file)
def tick(act):
    while not time.sleep(0.004): note(f"ticks-{act}", time.monotonic())"""
    body = """if self.calls == 1: threading.Thread(target=tick, args=[act], daemon=True).start()
start = time.monotonic()
if RANK == "ab".index(act): time.sleep(0.03); note(f"steps-{act}", start, time.monotonic())"""
    status, found = run(cli, write_model(cli, body, setup=setup), {"a": acting("a"), "b": acting("b")})
    assert status == 0
    assert min(found["a"]["samples_ms"] + found["b"]["samples_ms"]) >= 30  # whichever rank is the slow one
    ticks = sorted(map(float, (cli.folder / "ticks-a").read_text().split()))
    disturbed = {}
    for name in "ab":
        steps = [[*map(float, line.split())] for line in (cli.folder / f"steps-{name}").read_text().splitlines()]
        disturbed[name] = sum(bisect.bisect(ticks, end) > bisect.bisect(ticks, start) for start, end in steps) / len(
            steps
        )
    assert disturbed["b"] < 0.1 < disturbed["a"]


def test_one_ranks_death_error_or_hang_costs_only_its_candidate(cli):
    body = """if RANK == 1 and act == "dies": ctypes.string_at(0)
if RANK == 1 and act == "hangs": subprocess.Popen(["sleep", "900"], start_new_session=True); time.sleep(900)
if RANK == 0 and act == "raises": raise ValueError("boom")
if RANK == 1 and act == "quits" and self.calls > 12: os._exit(4)"""
    acts = ("dies", "hangs", "raises", "quits")
    model = write_model(cli, body)
    status, found = run(cli, model, {"ddp": DDP} | {act: acting(act) for act in acts}, "training", timeout_s=20)
    assert status == 0
    assert outcomes(found) == {
        "ddp": ("ok",),
        "dies": ("crash", "crash"),
        "hangs": ("timeout", "timeout"),
        "raises": ("error", "model_error"),
        "quits": ("crash", "crash"),
    }
    assert found["ddp"]["median_ms"] > 0
    causes = {act: found[act]["findings"][0] for act in acts}
    assert {act: cause["message"] for act, cause in causes.items()} == {
        "dies": "Rank 1: The process died while warming up, with SIGSEGV.",
        "hangs": "Rank 1: It was still warming up after 20 s.",
        "raises": "Rank 0: The model failed while warming up: ValueError: boom.",
        "quits": "Rank 1: The process died while measuring, with exit status 4.",
    }
    assert [(causes[act]["file"], causes[act]["line"] - BODY_LINE) for act in acts[:3]] == [
        (str(model), line) for line in range(3)
    ]
    assert "[rank 0] ValueError: boom" in (cli.folder / "result" / found["raises"]["log"]).read_text()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_ending_a_run_leaves_no_rank_and_keeps_what_is_known(cli, ending):
    body = """if act == "raises": raise ValueError("boom")
if act == "hangs": open(f"hung-{RANK}", "w").close(); time.sleep(900)"""
    study = write_study(cli, write_model(cli, body), {"ddp": DDP, "raises": acting("raises"), "hangs": acting("hangs")})
    with cli.start("run", study, "--out", "result") as process:
        wait_for(lambda: len(list(cli.folder.glob("hung-*"))) == 2)
        assert len(processes_of(cli)) > 8
        process.send_signal(ending)
        process.communicate()
    wait_for(lambda: not processes_of(cli))
    _, raises, hangs = json.loads((cli.folder / "result" / "result.json").read_text())["candidates"]
    assert (raises["status"], hangs["status"]) == ("error", "cancelled")
    assert raises["findings"][0]["message"].startswith("The model failed")  # every rank did


def give_stand_in_srun(cli, script):
    """An allocation of two nodes, both of which are this machine."""
    (cli.folder / "bin").mkdir()
    cli.write("bin/srun", script).chmod(0o755)
    cli.environment |= {"SLURM_JOB_ID": "7", "SLURM_JOB_NUM_NODES": "2", "GLOO_SOCKET_IFNAME": "lo"}
    cli.environment["PATH"] = f"{cli.folder / 'bin'}:{cli.environment['PATH']}"


def test_in_an_allocation_each_node_gets_a_torchrun_through_srun(cli):
    give_stand_in_srun(
        cli,
        """\
        #!/bin/sh
        echo "$@" | grep -q -e --overlap || exit 1
        while [ "${1#--}" != "$1" ]; do
            case $1 in --relative=*) export SLURM_NODEID="${1#*=}";; esac
            shift
        done
        echo "A task prolog's greeting"
        SLURMD_NODENAME=127.0.0.1 exec "$@"
        """,
    )
    body = """assert os.environ["SLURM_NODEID"] == os.environ["GROUP_RANK"] == str(RANK)
if RANK == 1 and act == "dies": os._exit(4)"""
    status, found = run(cli, write_model(cli, body), {"fsdp": FSDP, "dies": acting("dies")})
    assert (status, outcomes(found)) == (0, {"fsdp": ("ok",), "dies": ("crash", "crash")})
    assert found["dies"]["findings"][0]["message"].startswith("Rank 1: ")
    assert len(list((cli.folder / "result" / found["fsdp"]["trace"]).iterdir())) == 2


def test_a_step_that_slurm_refuses_is_explained(cli):
    give_stand_in_srun(cli, "#!/bin/sh\necho 'srun: error: Unable to create step' >&2\nexit 1\n")
    status, found = run(cli, write_model(cli), {"fsdp": FSDP})
    assert (status, outcomes(found)) == (1, {"fsdp": ("crash", "ranks_lost")})
    assert "Unable to create step" in (cli.folder / "result" / found["fsdp"]["log"]).read_text()


@pytest.mark.parametrize(
    ("workload", "settings", "code", "words"),
    [
        ({"ranks": 1}, {"sharding": {"axis_dims": [2, 1, 1, 2, 1]}}, "mesh_unavailable", "needs several ranks"),
        ({"ranks": 4}, {"sharding": {"axis_dims": [3, 1, 1, 1, 1]}}, "device_count_mismatch", "the 4 devices"),
        ({"ranks": 4}, {"sharding": {"axis_dims": [1, -1, 1, 1, 2]}}, "mesh_unavailable", "Sequence parallelism"),
        ({"ranks": 4}, {"sharding": {"axis_dims": [-1], "axis_names": ["pp"]}}, "mesh_unavailable", "called pp"),
        ({"ranks": 4, "batch_size": 6}, {}, "mesh_unavailable", "batch of 6"),
        ({"ranks": 2}, {"runtime": "aoti"}, "mesh_unavailable", "one process"),
        ({"ranks": 4, "batch_size": 6}, {"sharding": {"axis_dims": [-1, 1, 1, 2, 1]}}, None, None),
    ],
)
def test_validation_says_what_cannot_run_on_the_ranks(cli, workload, settings, code, words):
    found = cli.json("validate", write_study(cli, write_model(cli), {"one": settings}, **workload))[1]["diagnostics"]
    assert [(one["code"], words in one["message"]) for one in found] == ([(code, True)] if code else [])
