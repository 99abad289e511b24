"""Runs as jobs of a real one-node Slurm, from its login node and through ssh."""

import gzip
import json
import shutil
import signal
import subprocess
import sys
import venv

import pytest

from cluster.servers import wait_for
from cluster.work import by_name, finish, processes_with

THROUGH_SSH = ("--host", "box", "--python", sys.executable, "--slurm")


def only_job(slurm):
    (job,) = slurm.queue()
    return job


def assert_resumed(work, status, result):
    """bf16 was timed in the first allocation, and traced and confirmed in the second."""
    assert (status, result["winner"], result["environment"]["slurm"]["allocation"]) == (0, "bf16", 2)
    bf16, eager = by_name(result)["bf16"], by_name(result)["eager"]
    assert "timed_earlier" in [finding["code"] for finding in bf16["findings"]]
    assert set(bf16["baseline_samples_ms"]).isdisjoint(eager["samples_ms"])
    assert (work.out / bf16["trace"]).is_file()


def test_a_job_waits_in_the_queue_and_runs_with_nobody_attached(work, slurm, far_home):
    blocker = slurm.occupy("--wrap=sleep 900")
    comment = "--comment=it's $(x); y"
    status, answer = work.run(*THROUGH_SSH, "--detach", "--time", "2h", "--gpus", "1", f"--slurm-arg={comment}")
    job = answer["job"]
    assert (status, answer["complete"], slurm.queue()[job]) == (0, False, "PENDING")
    assert " ".join(slurm("squeue", "-h", "-j", job, "-o%l %k")) == "2:00:00 it's $(x); y"
    assert "gpu:1" in slurm("squeue", "-h", "-j", job, "-o%b")[0]
    (listed,) = work.cli.json("jobs")[1]["jobs"]
    assert (listed["folder"], listed["detail"].startswith(f"job {job}, waiting")) == (str(work.out), True)
    assert work.run()[1]["error"]["code"] == "folder_in_use"

    model = work.model.read_text()
    work.model.write_text("raise SystemExit('the job must have its own copy')")
    slurm("scancel", blocker)
    wait_for(lambda: not slurm.queue())
    work.model.write_text(model)
    status, result = work.cli.json("resume", work.out)
    assert (status, result["winner"], result["model"]) == (0, "bf16", str(work.model))
    assert (result["environment"]["host"], result["environment"]["slurm"]["job"]) == ("box", job)
    found = by_name(work.saved())
    assert found["broken"]["findings"][0]["file"] == str(work.model)
    assert json.loads(gzip.decompress((work.out / found["bf16"]["trace"]).read_bytes()))["traceEvents"]
    assert "not with TF32" in (work.out / found["broken"]["log"]).read_text()
    assert work.cli.json("jobs")[1]["jobs"] == []
    assert list((far_home / ".local/share/tunebench/jobs").iterdir()) == []


def test_stop_cancels_the_job_and_resuming_submits_another(work, slurm):
    process = work.start_up_to_gate("--slurm")
    job = only_job(slurm)
    programs = [line for line in processes_with(work.cli.folder) if "slurm-job" in line]
    assert any("/bin/loader" in line for line in programs)
    process.send_signal(signal.SIGINT)
    status, result, messages = finish(process)
    assert (slurm.queue(), processes_with(work.cli.folder)) == ({}, [])
    assert f"job {job} on node1" in messages
    assert (status, result["complete"], by_name(result)["bf16"]["status"]) == (1, False, "ok")

    work.gate.unlink()
    status, resumed = work.cli.json("resume", work.out)
    assert (status, resumed["winner"]) == (0, "bf16")
    assert resumed["environment"]["slurm"]["job"] != job
    assert by_name(resumed)["bf16"]["samples_ms"] == by_name(result)["bf16"]["samples_ms"]


def test_a_job_outlasts_its_connection_and_its_terminal_but_not_scancel(work, slurm, sshd):
    process = work.start_up_to_gate("--host", "flaky", *THROUGH_SSH[2:])
    job = only_job(slurm)
    sshd.relay.cut()
    assert "The job is not affected" in finish(process)[1]["error"]["fix"]

    def follow():
        follower = work.cli.start("resume", work.out, "--json")
        assert any(f"job {job} on" in line for line in iter(follower.stderr.readline, ""))
        return follower

    process = follow()
    process.send_signal(signal.SIGHUP)
    assert (finish(process)[0], slurm.queue()) == (0, {job: "RUNNING"})

    process = follow()
    slurm("scancel", job)
    status, answer, _ = finish(process)
    assert (status, answer["error"]["message"]) == (1, f"Slurm job {job} was cancelled.")
    assert by_name(work.saved())["bf16"]["status"] == "ok"


def test_a_job_that_a_sibling_cluster_took_over_is_not_taken_for_ended(work, slurm, tmp_path):
    slurm.occupy("--wrap=sleep 900")
    job = work.run("--slurm", "--detach")[1]["job"]
    squeue = tmp_path / "federation" / "squeue"
    squeue.parent.mkdir()
    squeue.write_text(f'#!/bin/sh\n{shutil.which("squeue")} "$@" | sed s/PENDING/REVOKED/\n')
    squeue.chmod(0o700)
    work.cli.environment["PATH"] = f"{squeue.parent}:{work.cli.environment['PATH']}"
    follower = work.cli.start("resume", work.out, "--json")
    assert any(f"job {job}, revoked" in line for line in iter(follower.stderr.readline, ""))
    follower.send_signal(signal.SIGHUP)
    assert (finish(follower)[0], slurm.queue()[job]) == (0, "PENDING")


def test_cancel_ends_a_job_that_is_still_queued(work, slurm):
    blocker = slurm.occupy("--wrap=sleep 900")
    assert work.run("--slurm", "--detach")[0] == 0
    status, result = work.cli.json("cancel", work.out)
    assert (status, {one["status"] for one in result["candidates"]}) == (0, {"cancelled"})
    assert list(slurm.queue()) == [blocker]
    assert work.cli.json("cancel", work.out)[1]["error"]["code"] == "no_job"


@pytest.mark.parametrize("partition", ["requeuing", "cancelling"])
def test_a_run_that_is_pre_empted_resumes(work, slurm, partition):
    process = work.start_up_to_gate("--slurm", "--partition", partition)
    urgent = slurm.occupy("--partition=urgent", "--wrap=sleep 900")
    wait_for(lambda: slurm.queue()[urgent] == "RUNNING")
    work.gate.unlink()
    slurm("scancel", urgent)
    status, result, messages = finish(process)
    assert_resumed(work, status, result)
    assert ("was pre-empted" in messages) == (partition == "cancelling")


def test_a_job_hands_over_to_the_next_before_its_time_limit(work, slurm):
    work.gate.touch()
    first = work.run("--slurm", "--time", "1m", "--detach")[1]["job"]
    wait_for(lambda: first not in slurm.queue())
    work.gate.unlink()
    assert slurm("squeue", "-h", "-tall", "-j", first, "-o%T") == ["COMPLETED"]
    assert_resumed(work, *work.cli.json("resume", work.out))


def test_a_search_runs_as_a_job(work, slurm):
    status, result = work.run("--slurm", "--budget", "2s", command="tune")
    assert (status, result["search"]["finished"], result["environment"]["slurm"]["allocation"]) == (0, False, 1)
    assert work.cli("validate", work.out / "study.yaml").returncode == 0


def test_the_traces_of_all_ranks_arrive_whatever_sbatch_would_inherit(work, slurm):
    work.cli.environment |= {"SBATCH_ARRAY_INX": "0-3", "SBATCH_CLUSTERS": "elsewhere", "PET_NNODES": "4:8"}
    workload = {"device": "cpu", "ranks": 2, "threads": 1}
    study = {"model": "net.py", "workload": workload, "measure": {"budget_s": 0.1}, "candidates": {"eager": {}}}
    work.study.write_text(json.dumps(study))
    status, result = work.run("--slurm")
    assert status == 0, result
    traces = work.out / result["candidates"][0]["trace"]
    assert sorted(file.name for file in traces.iterdir()) == ["rank-0.json.gz", "rank-1.json.gz"]


def test_what_goes_wrong_inside_a_job_is_brought_back(work, slurm):
    venv.create(work.cli.folder / "bare")
    status, answer = work.run("--slurm", "--python", "bare/bin/python")
    assert (status, answer["error"]["code"]) == (1, "no_torch")

    blind = f'#!/bin/sh\nCUDA_VISIBLE_DEVICES= exec {sys.executable} "$@"\n'
    work.cli.write("blind", blind).chmod(0o700)
    status, answer = work.run("--slurm", "--device", "auto", "--python", "./blind")
    assert (status, answer["error"]["message"]) == (1, "The job has GPUs on node1, but PyTorch cannot see them.")


def test_what_slurm_refuses_is_said_before_anything_is_made(work, slurm):
    status, answer = work.run(*THROUGH_SSH, "--partition=--wrap=true")
    assert (status, answer["error"]["code"]) == (1, "slurm_refused")
    assert "invalid partition specified: --wrap=true" in answer["error"]["message"]
    assert (work.out.exists(), slurm.queue()) == (False, {})

    status, report = work.cli.json("doctor", "--slurm", "--gpus", "2")
    assert (status, report["checks"][-1]["name"], report["checks"][-1]["status"]) == (1, "Slurm", "broken")


def test_the_window_picks_a_machine_and_a_run_that_it_left(work, slurm):
    program = work.cli.program.parents[1] / "tests" / "cluster_window"
    variables = {
        "QT_QPA_PLATFORM": "offscreen",
        "QTEST_DISABLE_STACK_DUMP": "1",
        "STUDY": str(work.study),
        "GATE": str(work.gate),
    }
    done = subprocess.run([program], env=work.cli.environment | variables, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    assert slurm.queue() == {}


def test_a_command_is_measured_in_a_job(work, slurm):
    command = work.write_script()
    study = work.cli.write(
        "script.json", {"command": command, "measure": {"budget_s": 0.1}, "candidates": {"script": {}}}
    )
    status, result = work.cli.json("run", study, *THROUGH_SSH, "--device", "cpu", "--threads", "1", "--out", "made")
    assert (status, result["script"]["optimizers"]) == (0, ["SGD"]), result
    assert (result["command"], result["directory"]) == (command, str(work.cli.folder))
    assert (work.cli.folder / "log").read_text() == "precious"
