"""What follows a resume, for subjects whose items are row numbers."""

import random

import numpy as np
import pytest
from torch.utils.data import DataLoader, Dataset

from samplercheck.invariants import CannotCheck, run
from samplercheck.invariants.contract.terms import Contract, Tail, Term
from samplercheck.invariants.judges.coverage import coverage
from samplercheck.invariants.judges.repeating import resume
from samplercheck.invariants.trace.model import Pass, Trace


def restarted(rest, following):
    unbroken = [Pass.of([0, 1, 2, 3], saved_at=2), Pass.of([3, 1, 0, 2], epoch=1)]
    return Trace([*unbroken, Pass.of(rest, run=1, is_resumed=True), Pass.of(following, run=1, epoch=1)])


@pytest.mark.parametrize(
    ("following", "clause"), [([3, 1, 0, 2], None), ([0, 2], "sticks"), ([], "empty epoch")]
)
def test_the_epoch_after_a_resume_is_named_for_its_fault(following, clause):
    assert getattr(resume(restarted([2, 3], following), Contract()), "clause", None) == clause


@pytest.mark.parametrize(
    ("second", "damage"), [([0, 1, 2], None), ([0, 0, 0], "loses 5"), ([4, 4, 4], "repeats 7")]
)
def test_tokens_are_conserved_up_to_the_tails(second, damage):
    passes = [Pass.of([0], rank=rank, tokens=np.array(each)) for rank, each in enumerate(([4, 2, 1], second))]
    answer = coverage(
        Trace(passes, tokens=np.array([4, 4, 4])), Contract(Term("rounded"), Term(Tail(batch=2)))
    )
    assert (answer and answer.damage[: len(damage)]) == damage


class Restartable:
    def __init__(self, n, seed, start_index=0):
        self.n, self.seed, self.start, self.epoch = n, seed, start_index, 0

    def reshuffle(self):
        self.epoch, self.start = self.epoch + 1, 0

    def __iter__(self):
        return iter(random.Random(f"{self.seed} {self.epoch}").sample(range(self.n), self.n)[self.start :])


class StartSticks(Restartable):
    def reshuffle(self):
        self.epoch += 1


class Skipping:
    def __init__(self, n, seed, epoch=0, consumed=0):
        self.rows = Restartable(n, seed, consumed)
        self.rows.epoch = self.first_epoch(epoch)

    def first_epoch(self, epoch):
        return epoch

    def set_epoch(self, epoch):
        if epoch != self.rows.epoch:
            self.rows.epoch, self.rows.start = epoch, 0

    def __iter__(self):
        return iter(self.rows)


class SkippingLosesTheEpoch(Skipping):
    def first_epoch(self, _):
        return 0


class WrappingLoader:
    def __init__(self, n):
        self.inner = DataLoader(range(n), 2)

    def __iter__(self):
        return iter(self.inner)

    def state_dict(self):
        return self.inner.state_dict()

    def load_state_dict(self, state):
        self.inner.load_state_dict(state)


class EndsForGoodLoader:
    def __init__(self, n):
        self.n, self.start, self.position = n, 0, 0

    def __iter__(self):
        self.position, self.start = self.start, 0
        for row in range(self.position, self.n):
            self.position += 1
            yield row

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.start = self.position = state["position"]


def texts():
    return DataLoader([f"text {row}" for row in range(40)], 8)


def test_real_data_is_read_under_the_recorder():
    """It is not marked slow, so that a change to the recorder is soon tried on our own loops."""
    assert "the same 40 rows" in result(texts, "coverage").message


def result(factory, invariant, **promises):
    (found,) = run(factory, only=invariant, **promises).subjects[0].results
    return found


@pytest.mark.slow
@pytest.mark.parametrize(
    ("factory", "status", "words"),
    [
        (Restartable, "passed", ""),
        (StartSticks, "failed", "the start position sticks"),
        (Skipping, "passed", ""),
        (SkippingLosesTheEpoch, "failed", "the rest of epoch 1 is not what follows"),
        (EndsForGoodLoader, "failed", "the next epoch is empty"),
    ],
)
def test_resume_goes_past_the_first_restart(factory, status, words, project):
    found = result(factory, "resume")
    assert (found.status, words in found.message) == (status, True), found.message
    if found.reproducer:
        with pytest.raises(AssertionError):
            exec(found.reproducer, {"__name__": "__main__"})


@pytest.mark.slow
def test_a_wrapper_of_a_loader_with_no_state_is_not_accused():
    with pytest.raises(CannotCheck, match="resume: it has no state_dict"):
        result(WrappingLoader, "resume")


@pytest.mark.slow
def test_a_finding_shows_the_line_that_declares_the_next_epoch():
    assert result(Restartable, "epochs").faults[0].if_intended == 'next_epoch="reshuffle"'
    assert result(Restartable, "epochs", next_epoch="reshuffle").status == "passed"
    with pytest.raises(CannotCheck, match="names no method of Restartable"):
        result(Restartable, "epochs", next_epoch="reshufle")


class Noisy(Dataset):
    def __init__(self, n):
        self.n, self.rng = n, np.random.default_rng(0)

    def __len__(self):
        return self.n

    def __getitem__(self, row):
        return {"id": row, "noise": self.rng.random()}


def noisy_loader(n, num_workers):
    return DataLoader(Noisy(n), 4, num_workers=num_workers)


@pytest.mark.slow
def test_a_transform_is_judged_where_items_carry_their_index():
    assert "cloned across workers" in result(noisy_loader, "independent-draws").message
