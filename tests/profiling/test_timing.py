"""The order of a timed step's calls, which on a GPU decides what the time means."""

from types import SimpleNamespace

from tunebench_runner import timing


def recording_trial(calls):
    return SimpleNamespace(
        samples=[None],
        fresh_sample=lambda _: calls.append("copy"),
        step=lambda _: calls.append("step"),
        device=SimpleNamespace(synchronize=lambda: calls.append("sync")),
    )


def test_the_clock_runs_between_two_synchronisations_and_after_the_copy(monkeypatch):
    calls = []
    monkeypatch.setattr(timing.time, "perf_counter_ns", lambda: calls.append("clock") or 0)
    timing.time_pass(recording_trial(calls))
    assert calls == ["copy", "sync", "clock", "step", "sync", "clock"]


def test_a_pass_that_compiled_is_not_counted():
    calls = []
    compiles_in_second_step = SimpleNamespace(activity=lambda: calls.count("step") >= 2)
    assert len(timing.time_passes(recording_trial(calls), compiles_in_second_step, passes=3, discarded=0)) == 3
    assert calls.count("step") == 4
