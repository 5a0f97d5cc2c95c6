"""The first try on samplers in the styles of released libraries, each checked from one real call."""

import itertools
import random

import pytest
import wild_skips  # noqa: F401 (it adds to CALLS)
from outcomes import results
from wild_calls import CALLS, CORPUS, FirstFrameOfEachClip, OverrunsItsBudget

from samplercheck.invariants import run

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("project")]
# The invariants whose verdicts depend on what a sampler means to do.
OF_INTENT = {"completes", "well-formed", "length", "num-samples", "coverage", "equal-steps"}
OF_INTENT |= {"batch-composition", "reachable", "switches", "seed-matters", "epochs", "reseed"}


def having(status, report):
    return {name: result for name, result in results(report).items() if result.status == status}


def promise_in(line):
    return eval(line.replace("subject(..., ", "dict("))


@pytest.mark.parametrize(("kind", "call", "fails", "asks"), CALLS, ids=[call[0].__name__ for call in CALLS])
def test_the_verdict_is_right_and_each_line_that_is_shown_does_as_it_says(kind, call, fails, asks):
    report = run(kind, example=call, only=OF_INTENT | fails, timeout=2)
    failed, undecided = having("failed", report), having("undecided", report)
    assert (failed.keys(), undecided.keys()) == (fails, asks), report
    lines = {name: result.question["if intended"] for name, result in undecided.items()}
    lines |= {
        name: f"dict({one.faults[0].if_intended})"
        for name, one in failed.items()
        if one.faults[0].if_intended
    }
    for name, line in lines.items():
        assert run(kind, example=call, only=["completes", name], **promise_in(line)).exit_status == 0, line
    for name, result in undecided.items():
        strict = promise_in(result.question["if not"].removesuffix(" makes it a finding"))
        assert results(run(kind, example=call, only=name, **strict))[name].status == "failed"


class FirstFramesOnEveryRank(FirstFrameOfEachClip):
    def __init__(self, dataset, rank=0, world_size=1):
        super().__init__(dataset)


@pytest.mark.parametrize("promises", [{}, {"leaves_out": True}])
def test_rows_that_may_be_left_out_hide_no_fault_among_the_others(promises):
    kind = FirstFramesOnEveryRank
    assert run(kind, example=lambda: kind(CORPUS), only="coverage", **promises).counts == {"failed": 1}


def test_sizes_from_inside_an_object_reach_no_script():
    kind = OverrunsItsBudget
    result = results(run(kind, example=lambda: kind(CORPUS, 600), only="batch-composition"))[
        "batch-composition"
    ]
    assert "fill_in('the size of each row" in result.reproducer
    assert str(CORPUS.frames[:3])[1:-1] not in result.reproducer


class EndlessWithABrokenLength:
    def __init__(self, dataset):
        self.rows = range(len(dataset.frames))

    def __iter__(self):
        return itertools.cycle(self.rows)

    def __len__(self):
        return self.never_set


def test_a_length_that_crashes_is_the_one_finding_of_an_endless_sampler():
    kind = EndlessWithABrokenLength
    (result,) = having("failed", run(kind, example=lambda: kind(CORPUS))).values()
    assert ["AttributeError" in fault.message for fault in result.faults] == [True]


class ItsOwnIteratorThatCountsEpochs:
    def __init__(self, n, seed):
        self.n, self.seed = n, seed
        self.set_epoch(0)

    def set_epoch(self, epoch):
        self.epoch, self.rest = epoch, random.Random(f"{self.seed} {epoch}").sample(range(self.n), self.n)

    def __iter__(self):
        return self

    def __next__(self):
        if not self.rest:
            self.set_epoch(self.epoch + 1)
            raise StopIteration
        return self.rest.pop()


def test_a_new_epoch_may_rewind_a_sampler_that_is_its_own_iterator():
    assert run(ItsOwnIteratorThatCountsEpochs, only="lifecycle").counts == {"passed": 1}
