"""Whole runs of small models, and what happens when they go wrong."""

import gzip
import json
import os
import signal
import time
from pathlib import Path

import pytest
import torch

import tunebench

CASES = Path(__file__).parent.parent / "data" / "cases"
BF16 = {"precision": {"autocast": "bfloat16"}}


def write_model(cli, body):
    """A model that runs `body`, in which `half` says whether it is autocast."""
    lines = "\n".join(" " * 8 + line for line in body.splitlines())
    return cli.write(
        "net.py",
        f"""import os, subprocess, sys, time, torch
class Net(torch.nn.Sequential):
    def forward(self, x):
        half = torch.is_autocast_enabled("cpu")
{lines}
        return super().forward(x)
def build(batch_size=2):
    return Net(torch.nn.Linear(8, 8)), (torch.ones(batch_size, 8),)
""",
    )


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_from_a_study_to_training_with_its_export(cli, start_method):
    cli.environment["TUNEBENCH_START_METHOD"] = start_method
    model = write_model(cli, "time.sleep(0 if half else 0.02)")
    candidates = {"eager": {}, "bf16": BF16}
    status, result, found = cli.compare(model, candidates, "training", options=["--batch-size", 3])
    assert (status, result["winner"], result["environment"]["start_method"]) == (0, "bf16", start_method)
    assert result["inputs"]["batch_size"] == 3
    assert found["eager"]["median_ms"] >= 20
    assert 1 < found["bf16"]["speedup_interval"][0] <= found["bf16"]["speedup"] <= found["bf16"]["speedup_interval"][1]
    assert (found["bf16"]["compile_s"], found["bf16"]["graphs"]) == (None, None)
    assert found["eager"]["peak_memory_bytes"] >= 4 * 72 * 4  # weights, gradients and AdamW's two moments
    events = json.loads(gzip.decompress((cli.folder / "result" / found["bf16"]["trace"]).read_bytes()))["traceEvents"]
    assert {"forward", "backward", "Optimizer.step#AdamW.step"} <= {event["name"] for event in events}

    assert cli("export", "result", "--target", "tunebench", "-o", "config.yaml").returncode == 0
    config = cli.folder / "config.yaml"
    torch.manual_seed(0)
    net = tunebench.apply(torch.nn.Sequential(torch.nn.Linear(8, 1)), config)
    dtypes = set()
    net[0].register_forward_hook(lambda _module, _inputs, output: dtypes.add(output.dtype))
    optimizer = tunebench.make_optimizer(net, config, lr=0.02)
    step = tunebench.wrap_step(lambda x: (net(x) - 3).square().mean(), optimizer, config)
    losses = [step(torch.ones(4, 8)).item() for _ in range(10)]
    assert losses[-1] < losses[0] / 2
    assert dtypes == {torch.bfloat16}


def test_each_way_of_failing_costs_only_its_own_candidate(cli):
    model = write_model(
        cli,
        """mode = torch._dynamo.config.recompile_limit if torch.compiler.config.job_id else 0
if mode == 1: raise ValueError("boom")
if mode == 2: sys.exit(3)
if mode == 3: os._exit(4)
if mode == 4: torch.empty(1 << 60, dtype=torch.uint8)
if mode == 5: x = x / 0 * 0""",
    )
    flags = {"torch.compiler.config.job_id": "test"}
    names = ["raises", "exits", "dies", "hungry", "nan"]
    candidates = {"eager": {}, "typo": {"complie": {}}, "graphs": {"cuda_graph": {"impl": "local"}}, "bf16": BF16}
    for mode, name in enumerate(names, start=1):
        candidates[name] = {"torch_config": flags | {"torch._dynamo.config.recompile_limit": mode}}
    status, _, found = cli.compare(model, candidates)
    assert status == 0
    assert {
        name: (one["status"], *(finding["code"] for finding in one["findings"])) for name, one in found.items()
    } == {
        "eager": ("ok",),
        "bf16": ("ok",),
        "typo": ("invalid", "unknown_key"),
        "graphs": ("unavailable", "needs_gpu"),
        "raises": ("error", "model_error"),
        "exits": ("error", "model_error"),
        "dies": ("crash", "crash"),
        "hungry": ("error", "out_of_memory"),
        "nan": ("wrong", "non_finite"),
    }
    [finding] = found["raises"]["findings"]
    assert "ValueError: boom" in finding["message"]
    assert (finding["file"], finding["line"]) == (str(model), 6)
    assert found["raises"]["median_ms"] is None


def test_the_run_fails_with_its_baseline(cli):
    model = cli.write("net.py", "def build():\n    return 1\n")
    status, result, found = cli.compare(model, {"eager": {}, "bf16": BF16})
    assert (status, result["winner"], found["bf16"]["status"]) == (1, None, "cancelled")
    assert "(module, example_inputs)" in found["eager"]["findings"][0]["fix"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL, "runner"])
def test_no_process_outlives_the_run(cli, ending):
    # A helper in a session of its own is the hardest to find. Nothing could if the runner itself were killed.
    model = write_model(
        cli,
        f"""if half:
    helper = subprocess.Popen(["sleep", "1000"], start_new_session={ending != "runner"})
    with open("pids.tmp", "w") as file: print(os.getppid(), os.getpid(), helper.pid, file=file)
    os.rename("pids.tmp", "pids")
    time.sleep(1000)""",
    )
    with cli.start("run", cli.study(model, {"eager": {}, "bf16": BF16}), "--out", "result", "--json") as process:
        wait_for((cli.folder / "pids").exists)
        pids = (cli.folder / "pids").read_text().split()
        pids += Path(f"/proc/{pids[0]}/task/{pids[0]}/children").read_text().split()  # the idle baseline too
        os.kill(int(pids[0]), signal.SIGKILL) if ending == "runner" else process.send_signal(ending)
        out, _ = process.communicate()
    wait_for(lambda: not any(map(is_alive, pids)))
    saved = json.loads((cli.folder / "result" / "result.json").read_text())
    assert (saved["complete"], saved["winner"], saved["candidates"][1]["status"]) == (False, None, "cancelled")
    if ending != signal.SIGKILL:
        assert (process.returncode, json.loads(out)["ok"]) == (1, False)


def test_an_idle_candidate_cannot_disturb_the_one_being_timed(cli):
    model = write_model(
        cli,
        """siblings = open(f"/proc/{os.getppid()}/task/{os.getppid()}/children").read().split()
states = [open(f"/proc/{pid}/stat").read().rpartition(")")[2].split()[0] for pid in siblings if int(pid) != os.getpid()]
print("others:", *states)""",
    )
    _, _, found = cli.compare(model, {"a": {}, "b": {}})
    lines = (cli.folder / "result" / found["b"]["log"]).read_text().splitlines()
    assert lines.count("others: T") > 0.8 * len(lines)  # a stop takes a moment to land, and tracing is done alone


@pytest.mark.parametrize("check", json.loads((CASES / "checks.json").read_text()), ids=lambda c: c["model"] + c["task"])
def test_a_troublesome_model_gets_its_true_story(cli, check):
    expected = check["candidates"]
    candidates = {name: one["settings"] for name, one in expected.items()}
    timeout = 10 if "timeout_s" in check else 600
    status, result, found = cli.compare(CASES / check["model"], candidates, check["task"], timeout_s=timeout)
    assert (status, result["environment"]["start_method"]) == (0, "fork")
    for name, wanted in expected.items():
        findings = found[name]["findings"]
        assert found[name]["status"] == wanted.get("status", "ok"), findings
        for finding in wanted.get("findings", []):
            assert any(finding.items() <= actual.items() for actual in findings), findings
        assert not {finding["code"] for finding in findings} & set(wanted.get("absent", []))
        if wanted.get("cannot_win") or "status" in wanted:
            assert result["winner"] != name
        if wanted.get("status") in ("crash", "timeout"):
            assert findings[0]["file"] == str(CASES / check["model"])


@pytest.mark.parametrize("blocks", ["[torch.ones(1 << 18) for _ in range(16)]", "torch.ones(1 << 24)"])
def test_temporaries_are_not_faulted_in_again_on_every_step(cli, blocks):
    model = write_model(
        cli,
        f"""import resource
before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
blocks = {blocks}
print("faults", resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)""",
    )
    _, _, found = cli.compare(model, {"eager": {}})
    lines = (cli.folder / "result" / found["eager"]["log"]).read_text().splitlines()
    faults = sorted(int(line.split()[1]) for line in lines if line.startswith("faults"))
    assert faults[len(faults) // 2] < 100  # of the 4,096 or more pages that each step touches


def test_training_that_ends_in_nan_is_wrong(cli):
    model = write_model(cli, "x = x * 0  # a gradient of 0 makes AdamW divide by its epsilon, which float16 lacks")
    _, result, found = cli.compare(model, {"eager": {}, "half": {"precision": {"weights": "float16"}}}, "training")
    assert (result["winner"], found["half"]["status"]) == ("eager", "wrong")
    assert found["half"]["findings"][0]["code"] == "non_finite"


def test_settings_that_are_ignored_or_unconfirmed_cannot_win(cli):
    model = write_model(
        cli,
        """time.sleep(0 if half else 0.02)
assert not (half and torch.autograd._profiler_enabled())""",
    )
    candidates = {"eager": {}, "untraced": BF16 | {"attention": {"backends": ["flash"]}}}
    candidates["ignored"] = BF16 | {"compile": {"enabled": True, "backend": "eager", "mode": "lite"}}
    _, result, found = cli.compare(model, candidates)
    assert result["winner"] == "eager"
    for name, code in (("untraced", "setting_unconfirmed"), ("ignored", "setting_not_applied")):
        assert found[name]["verdict"] == "faster"
        assert code in [finding["code"] for finding in found[name]["findings"]]


def test_lazy_modules_and_shared_inputs_are_run_as_written(cli):
    model = cli.write(
        "net.py",
        """
        import torch
        class Net(torch.nn.Sequential):
            def forward(self, query, key):
                assert query is key
                return super().forward(query)
        def build():
            x = torch.ones(2, 8)
            return Net(torch.nn.LazyLinear(4)), (x, x)
        """,
    )
    _, _, found = cli.compare(model, {"eager": {}, "bf16": {"precision": {"weights": "bfloat16"}}})
    assert [one["status"] for one in found.values()] == ["ok", "ok"]
