"""The clauses that real runs need, on traces written by hand."""

import numpy as np
import pytest

from samplercheck.invariants.contract.terms import Contract
from samplercheck.invariants.judges.coverage import coverage
from samplercheck.invariants.judges.draws import independent_draws
from samplercheck.invariants.judges.repeating import resume
from samplercheck.invariants.judges.splits import disjoint_splits
from samplercheck.invariants.trace.model import Pass, Trace


def batches(seed):
    return np.random.default_rng(seed).permutation(100).reshape(10, 10).tolist()


def test_equal_draws_count_only_for_different_rows():
    def judged(second):
        passes = [Pass.of([[0, 1]], draws=np.array([7])), Pass.of([second], epoch=1, draws=np.array([7]))]
        return independent_draws(Trace(passes), Contract())

    assert judged([0, 1]) is None
    assert "cloned across epochs" in judged([2, 3]).message


def test_slack_bounds_what_an_epoch_loses():
    trace = Trace([Pass.of([0, 1, 2])], range(5))
    assert coverage(trace, Contract.declaring(slack=(2, 0))) is None
    assert coverage(trace, Contract.declaring(slack=(1, 0)))


def test_an_evaluation_row_may_not_be_trained_on_by_any_rank():
    trace = Trace([Pass.of([0, 1]), Pass.of([2, 3], rank=1), Pass.of([3, 4], run=1)])
    assert disjoint_splits(trace, Contract()).message.startswith("1 of 2 evaluation rows")
    assert disjoint_splits(trace, Contract.declaring(slack=(0, 1))) is None


@pytest.mark.parametrize(
    ("saved_at", "later", "clause"),
    [
        (4, [batches(0)[4:], batches(1)], None),
        (4, [batches(0)[:3:-1], batches(1)], None),
        (10, [batches(1)], None),
        (4, [batches(0)], "restarts"),
        (4, [batches(0)[3:]], "position"),
        (4, [batches(0)[5:]], "position"),
        (4, [batches(1)], "position"),
        (4, [batches(1)[4:]], "order"),
        (4, [batches(0)[4:], batches(1)[4:]], "short"),
        (10, [[], batches(2)], "short"),
        (10, [batches(0)], "old order"),
    ],
)
def test_a_real_restart_repeats_and_loses_no_row(saved_at, later, clause):
    ending = "finished" if saved_at == 10 else "left"
    first = Pass.of(batches(0)[:saved_at], saved_at=saved_at, length=10, ending=ending)
    passes = [first, *(Pass.of(steps, run=1, epoch=at) for at, steps in enumerate(later))]
    answer = resume(Trace(passes, range(100)), Contract.declaring(resumes="rows", order="shuffled"))
    assert (answer and answer.clause) == clause
