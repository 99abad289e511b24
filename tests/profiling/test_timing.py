"""The order of a timed step's calls, which on a GPU decides what the time means."""

from types import SimpleNamespace

import pytest

from tunebench_runner.workloads import timing
from tunebench_runner.workloads.workload import Workload


class Queue:
    """A GPU and its host. A step is 4 ms of launches before its first kernel, and then 10 ms of kernels."""

    is_cuda = True

    def __init__(self):
        self.host_ms = self.done_ms = 0
        self.calls = []

    def step(self, _):
        self.calls.append("step")
        self.host_ms += 4
        self.done_ms = max(self.done_ms, self.host_ms) + 10

    def synchronize(self):
        self.calls.append("sync")
        self.host_ms = self.mark()

    def mark(self):
        return max(self.host_ms, self.done_ms)

    def ms_between(self, before, after):
        return after - before

    def trial(self):
        workload = SimpleNamespace(
            steps_in_pass=lambda: 1,
            fresh_step=lambda _: self.calls.append("copy"),
            step=self.step,
            repeats_in=lambda _: 1,
            timed_step=lambda sample: Workload.timed_step(workload, sample),
            device=self,
        )
        return workload


def test_a_single_step_is_timed_between_two_synchronisations_and_after_the_copy(monkeypatch):
    gpu = Queue()
    monkeypatch.setattr(timing.time, "perf_counter_ns", lambda: gpu.calls.append("clock") or gpu.host_ms * 1e6)
    assert timing.time_singly(gpu.trial(), gpu.step) == pytest.approx(0.014)
    assert gpu.calls == ["copy", "sync", "clock", "step", "sync", "clock"]


def test_in_a_run_the_host_gets_ahead_as_in_a_job():
    quiet = SimpleNamespace(activity=lambda: 0)
    assert timing.time_passes(Queue().trial(), quiet, passes=3)["step"] == [
        14,
        10,
        10,
    ]  # the first also waits for its launch


def test_a_run_that_compiled_is_not_counted():
    gpu = Queue()
    compiles_in_second_step = SimpleNamespace(activity=lambda: gpu.calls.count("step") >= 2)
    assert len(timing.time_passes(gpu.trial(), compiles_in_second_step, passes=3)["step"]) == 3
    assert gpu.calls.count("step") == 6
