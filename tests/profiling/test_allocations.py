"""A rank's peak memory must not depend on which thread frees a collective's buffer."""

from tunebench_runner.profiling import allocations

# A buffer of 100 comes and goes twice, and gradients of 30 stay until the next pass begins.
FIRST = [100, -100, 100, 30, -100]
LATER = [-30, *FIRST]


def test_both_peaks_agree_when_every_free_is_seen():
    assert allocations.peak([FIRST, LATER, LATER]) == allocations.peak_despite_unseen_frees([FIRST, LATER]) == 130


def test_unseen_frees_do_not_add_up():
    passes = [[100, 100, 30, -100], [-30, 100, -100, 100, 30], [-30, 100, 100, 30, -100]]
    assert allocations.peak(passes) == 430
    assert allocations.peak_despite_unseen_frees(passes) == 130
