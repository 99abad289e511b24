"""Where a script's steps meet, from the order of its calls (lower case) and updates (upper case)."""

import itertools

import pytest

from tunebench_runner.scripts.step_finder import Event, StepFinder


def find(first, cycle, optimizers, *, may_train=False, most=2000):
    finder = StepFinder(lambda: optimizers, may_train=may_train, must_train=False)
    for letter in itertools.islice(itertools.chain(first, itertools.cycle(cycle)), most):
        if plan := finder.add(Event(letter.isupper(), letter), is_marker=None):
            assert plan["name"] == letter
            return letter
    return (finder.at_the_end() or {}).get("name")


@pytest.mark.parametrize(
    ("first", "cycle", "optimizers", "marker"),
    [
        ("", "mA", 1, "A"),
        ("m" * 500, "mmmmA", 1, "A"),  # evaluation first, and accumulation
        ("", "gccCcG", 2, "G"),
        ("", "gcC" * 5 + "gcG", 2, "G"),  # several updates of the critic for one of the generator
        ("", "gcG" + "gcC" * 5, 2, "G"),
        ("", "tsA", 2, "A"),  # a second optimizer that never steps
        ("mB", "mA", 2, "A"),  # one that steps once
        ("", "es", 0, "e"),
        ("", "ebbbb", 0, "e"),
        ("tt", "u", 0, "u"),  # a prompt is encoded, and then a denoiser loops
    ],
)
def test_a_step_is_the_longest_cycle(first, cycle, optimizers, marker):
    assert find(first, cycle, optimizers) == marker


def test_a_script_that_may_yet_train_is_taken_for_inference_only_at_its_end():
    assert find("m" * 300, "mA", 0, may_train=True) == "A"
    assert find("", "m", 0, may_train=True, most=300) == "m"


def test_one_call_is_no_step():
    assert find("abc", "", 0) is None
