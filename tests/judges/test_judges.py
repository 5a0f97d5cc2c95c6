"""Each judge, on traces that are written out here."""

import numpy as np
import pytest

from samplercheck.invariants.contract.terms import Contract, Tail
from samplercheck.invariants.judges.batches import batch_composition, well_formed
from samplercheck.invariants.judges.counts import equal_steps, length, num_samples
from samplercheck.invariants.judges.coverage import coverage
from samplercheck.invariants.judges.draws import independent_draws
from samplercheck.invariants.judges.epochs import epochs
from samplercheck.invariants.judges.repeating import reproducible, resume
from samplercheck.invariants.judges.verdicts import Skipped
from samplercheck.invariants.trace.model import Pass, Trace


def answer(judge, trace, **terms):
    found = judge(trace, Contract.declaring(**terms))
    return "holds" if found is None else "skipped" if isinstance(found, Skipped) else found.message


def ranks(*passes, n=None, **facts):
    expected = range(n) if isinstance(n, int) else n
    return Trace([Pass.of(steps, rank=rank, **facts) for rank, steps in enumerate(passes)], expected)


def shuffle(seed, n=40):
    return np.random.default_rng(seed).permutation(n).tolist()


@pytest.mark.parametrize(
    ("trace", "terms", "expected"),
    [
        (ranks([0, 2], [3, 1], n=4), {}, "holds"),
        (ranks([0, 2], [3, 0], n=4), {}, "1 of 4 rows never drawn (1) and 1 repeat (of 0)"),
        (ranks([0, 2], [1, 0], n=3), {"coverage": "padded"}, "holds"),
        (ranks([0, 2, 1], [1, 0, 2], n=3), {"coverage": "padded"}, "3 repeats (of 0, 1, 2)"),
        (ranks([[0, 1]], [[2, 3]], n=7), {"coverage": "dropped"}, "holds"),
        (ranks([[0, 1]], [[2, 3]], n=8), {"coverage": "dropped"}, "4 of 8 rows never drawn"),
        (ranks([5, 1], n=9), {"coverage": "subset"}, "holds"),
        (ranks([5, 5], n=9), {"coverage": "subset"}, "1 repeat (of 5)"),
        (ranks([0, 1, 1, 0], n=2), {"repeats": 2}, "holds"),
        (ranks([0, 1, 1, 1], n=2), {"repeats": 2}, "1 of 4 rows missing (0) and 1 repeat (of 1)"),
        (ranks([7, 7, -3], n=np.array([7, -3, 7])), {}, "holds"),
        (ranks([7, -3], n=np.array([7, -3, 7])), {}, "1 of 3 rows never drawn (7)"),
        (ranks([4, 9, 4]), {}, "1 repeat (of 4)"),
        (ranks([0, 0], n=2), {"coverage": "any"}, "skipped"),
        (ranks([0], n=2, ending="left"), {}, "skipped"),
    ],
)
def test_coverage(trace, terms, expected):
    assert expected in answer(coverage, trace, **terms)


@pytest.mark.parametrize(("n_kept", "expected"), [(900, "holds"), (400, "600 of 1,000 rows never drawn")])
def test_tails_may_not_add_up_to_much_of_the_data(n_kept, expected):
    trace = ranks([list(range(at, at + 10)) for at in range(0, n_kept, 10)], n=1000)
    assert expected in answer(coverage, trace, coverage="dropped", tail=Tail(groups=500))


def test_rows_outside_the_kept_lengths_may_be_left_out():
    trace = Trace([Pass.of([0, 2])], range(3), lengths=[4, 99, 5])
    assert answer(coverage, trace, kept_lengths=(0, 10)) == "holds"
    assert "never drawn (1)" in answer(coverage, trace, kept_lengths=(0, 100))


@pytest.mark.parametrize(
    ("trace", "promise", "expected"),
    [
        (ranks([0, 2], [1, 0], n=3), True, "holds"),
        (ranks([0, 2], [1], n=3), True, "the ranks take [2, 1] steps"),
        (ranks([0, 2], [1], n=3), "unless exact", "holds"),
        (ranks([0, 2], [1], n=4), "unless exact", "the ranks take [2, 1] steps"),
        (ranks([0, 2], [1], n=3), False, "skipped"),
        (ranks([0, 2], n=3), True, "skipped"),
        # One rank ran dry, and the other was stopped while it waited.
        (Trace([Pass.of([0]), Pass.of([1, 2], rank=1, ending="left")]), True, "[1, 2] steps"),
        (Trace([Pass.of([0, 2]), Pass.of([1], rank=1, ending="left")]), True, "holds"),
    ],
)
def test_equal_steps(trace, promise, expected):
    assert expected in answer(equal_steps, trace, equal_steps=promise)


def epochs_of(*orders, run=0):
    return [Pass.of(order, epoch=epoch, run=run) for epoch, order in enumerate(orders)]


@pytest.mark.parametrize(
    ("passes", "order", "expected"),
    [
        (epochs_of(shuffle(0), shuffle(1), shuffle(2)), "shuffled", "holds"),
        (epochs_of(shuffle(0), shuffle(0), shuffle(0)), "shuffled", "epochs 0, 1 and 2 have one order"),
        (epochs_of(shuffle(0), shuffle(1), shuffle(0)), "shuffled", "epochs 0 and 2 have one order"),
        (epochs_of(shuffle(0)), "shuffled", "skipped"),
        (epochs_of(shuffle(0), shuffle(0)), "fixed", "skipped"),
        (epochs_of([1, 0], [1, 0]), "varied", "skipped"),
        ([p for seed in range(12) for p in epochs_of(*[shuffle(seed)] * 2, run=seed)], "varied", "any seed"),
        ([*epochs_of([1, 0], [1, 0]), *epochs_of([0, 1], [1, 0], run=1)], "varied", "holds"),
    ],
)
def test_epochs(passes, order, expected):
    assert expected.replace("any seed", "whatever the seed") in answer(epochs, Trace(passes), order=order)


def by_turns(one, other):
    return [row for pair in zip(one, other, strict=True) for row in pair]


@pytest.mark.parametrize(
    ("trace", "terms", "expected"),
    [
        (ranks(shuffle(0), shuffle(1), shuffle(2)), {}, "holds"),
        (ranks(shuffle(0), shuffle(1), shuffle(1)), {}, "ranks 1 and 2 both yield"),
        (ranks(shuffle(0), shuffle(0)), {"repeats": 2}, "skipped"),
        (ranks([1, 0], [1, 0]), {}, "skipped"),
        (ranks(by_turns(shuffle(0), shuffle(1)), n_workers=2), {}, "holds"),
        (ranks(by_turns(shuffle(0), shuffle(0)), n_workers=2), {}, "workers 0 and 1 both yield"),
    ],
)
def test_independent_draws(trace, terms, expected):
    assert expected in answer(independent_draws, trace, **terms)


@pytest.mark.parametrize(
    ("restart", "expected"),
    [
        ([[2, 3]], "holds"),
        ([[2, 3], [3, 1, 0, 2]], "holds"),
        ([[0, 1, 2, 3]], "it resumes with [0, 1, 2, 3], not [2, 3]"),
        ([[3]], "it resumes with [3], not [2, 3]"),
        ([[3, 2]], "it resumes with [3, 2], not [2, 3]"),
        ([[2, 3], [1, 0, 2]], "the next epoch is [1, 0, 2], not [3, 1, 0, 2]"),
        ([[2, 3], [0, 2]], "the start position sticks"),
        ([], "skipped"),
    ],
)
def test_resume(restart, expected):
    unbroken = [Pass.of([0, 1, 2, 3], saved_at=2), Pass.of([3, 1, 0, 2], epoch=1)]
    later = [Pass.of(steps, run=1, epoch=at, is_resumed=not at) for at, steps in enumerate(restart)]
    assert expected in answer(resume, Trace([*unbroken, *later]))


def test_a_state_of_an_epochs_end_may_start_the_next_one():
    unbroken = [Pass.of([0, 1], saved_at=2), Pass.of([1, 0], epoch=1)]
    answers = [
        answer(resume, Trace([*unbroken, Pass.of(steps, run=1, epoch=1, is_resumed=True)]))
        for steps in ([1, 0], [0, 1])
    ]
    assert answers == ["holds", "the next epoch is [0, 1], not [1, 0]"]


@pytest.mark.parametrize(
    ("again", "expected"),
    [
        (Pass.of(shuffle(0), run=1), "holds"),
        (Pass.of(shuffle(0)[:9], run=1, ending="left"), "holds"),
        (Pass.of(shuffle(0)[:9], run=1), "from step 9 on"),
        (Pass.of([*shuffle(0)[:20], *shuffle(0)[:19:-1]], run=1), "from step 20 on"),
        (Pass.of(shuffle(0), run=1, epoch=1), "skipped"),
    ],
)
def test_reproducible(again, expected):
    assert expected in answer(reproducible, Trace([Pass.of(shuffle(0)), again]))


@pytest.mark.parametrize(
    ("judge", "trace", "terms", "expected"),
    [
        (length, ranks([[0, 1], [2]], length=2), {}, "holds"),
        (length, ranks([[0, 1], [2]], length=1), {}, "len() is 1, but a pass yields 2 items"),
        (length, ranks([0], length=2), {"length": "estimate"}, "skipped"),
        (num_samples, ranks([0, 1], [2, 0]), {"draws": 3}, "holds"),
        (num_samples, ranks([0, 1]), {"draws": 3}, "num_samples is 3, but a pass yields 2 rows"),
        (well_formed, ranks([[0, 1], [2]], n=3), {"batch_size": 2}, "holds"),
        (well_formed, ranks([0, 3], n=3), {}, "row 3 is outside rows 0..2"),
        (well_formed, ranks([[0], []], n=3), {}, "a batch is empty"),
        (well_formed, ranks([[0, 1], [2]], n=3), {"batch_size": 2, "full_batches": True}, "has 1 rows"),
    ],
)
def test_the_shape_of_a_pass(judge, trace, terms, expected):
    assert expected in answer(judge, trace, **terms)


def test_what_batches_hold():
    labels = [row // 20 for row in range(40)]

    def judged(steps, **terms):
        trace = Trace([Pass.of(steps)], range(40), labels=labels, lengths=[5] * 40)
        return answer(batch_composition, trace, **terms)

    assert judged([[0, 1], [20]], batches="one_class", budget=10) == "holds"
    assert "mixes classes [0, 1]" in judged([[0, 20]], batches="one_class")
    assert "sum to 15, above the budget of 10" in judged([[0, 1, 2]], budget=10)
    copies = [[row, row, row + 20, row + 20] for row in range(20)]
    assert "with one row, though it has more" in judged(copies, coverage="any")
    assert judged([[0, 1, 20, 20], *copies], coverage="any") == "holds"
