"""A reading assumes one place for a checkpoint, and splits the passes into trained, due and resumed."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, starmap

import numpy as np

from ...contract.runs import RunContract
from ...trace import layout
from ...trace.counting import distinct
from ...trace.feeds import GRAM_STEPS, GRAMS, FeedPass, FeedTrace
from ...trace.model import Numbers
from ..epochs import ROWS_FOR_AN_ORDER
from .due import n_due, n_rows_of

EpochPasses = list[FeedPass]  # the passes of all ranks, and of all attempts that had a part in it
COMPARED_ROWS = 4 * ROWS_FOR_AN_ORDER  # at the start of two passes
FEWEST_DIFFERENT = 4  # among those, for equal ones to be no accident
MOST_COMPARED_EPOCHS = 16


@dataclass
class Reading:
    trace: FeedTrace
    contract: RunContract
    trained: list[EpochPasses]  # up to the checkpoint. The last is the one that it was saved in
    broken: EpochPasses  # the earlier attempt's own passes of that epoch, with what followed the checkpoint
    step: int  # of those passes, after which it was saved
    due: list[EpochPasses]  # what the earlier attempt went on to, after the checkpoint
    before: list[EpochPasses]  # all of the earlier attempt
    after: list[EpochPasses]  # all of the later one
    has_empty_pass: bool  # a pass of the later attempt, after its first, gave nothing

    @property
    def steps_done(self) -> int:
        return n_steps(self.trained[-1])

    @property
    def place(self) -> str:
        return f"after step {self.steps_done:,} of epoch {len(self.trained) - 1}"

    @property
    def shuffles(self) -> bool:
        return self.contract.order.value == "shuffled"

    @property
    def reorders(self) -> bool:
        """Say whether the earlier attempt gave the same rows in another order in each of its epochs."""
        firsts = [ranks[0] for ranks in self.before[:MOST_COMPARED_EPOCHS]]
        if len(firsts) < 2 or self.contract.order.source == "declared":
            return False
        are_same_rows = np.isin(firsts[1].rows[:COMPARED_ROWS], rows_of(self.before[0])).all()
        return bool(are_same_rows) and not any(starmap(begin_alike, combinations(firsts, 2)))

    @property
    def whole_epochs(self) -> list[EpochPasses]:
        """Give the epochs before the restart that ran from their start to their end."""
        # An attempt that had read a file may itself have resumed, so its first epoch may be partial.
        earlier = self.before[1:] if self.before[0][0].progress.has_read else self.before
        return [ranks for ranks in [*self.trained[:-1], *earlier] if ranks[-1].is_finished]

    @property
    def is_random(self) -> bool:
        """Say whether each batch is drawn anew, so that any rows are as good as those that were due."""
        first = self.before[0][0]
        picks = first.flags is not None and (first.flags[max(1, first.n_workers) :] & layout.PICKED).any()
        return self.contract.coverage.value == "any" or bool(picks and not first.facts.has_loader)

    @cached_property
    def is_at_an_epochs_end(self) -> bool:
        """Say whether the checkpoint ends an epoch.

        A loop may know its last step without asking for another, or end its epochs after so many steps.
        """
        first, after = self.broken[0], self.after
        if self.step < first.steps or first.is_finished:
            return self.step >= first.steps
        if len(self.before) > first.epoch + 1:
            return True
        size = n_due(self.broken) if self.contract.coverage.value != "any" else None
        dropped = first.rows_before(1) * len(self.broken) if first.facts.drops_last else 0
        if size and size - n_rows_of(self.trained[-1]) <= dropped:
            return True
        # Otherwise it is an end if another epoch has exactly as many steps.
        later = [ranks for ranks in after if ranks[0].is_finished or after[1:]]
        others = [*self.trained[:-1], *(ranks for ranks in later if ranks is not after[0] or not size)]
        return any(n_steps(ranks) == self.steps_done for ranks in others)


def part(feed_pass: FeedPass, start: int, stop: int | None) -> FeedPass:
    """Give some of its steps, which keep their n-grams."""
    steps: FeedPass = feed_pass.part(start, stop)  # type: ignore[assignment]
    ending = feed_pass.ending if stop is None or stop >= feed_pass.steps else "left"
    return replace(steps, ending=ending, first_step=feed_pass.first_step + start)


def first_steps(epoch: EpochPasses, count: int) -> EpochPasses:
    return [part(feed_pass, 0, count) for feed_pass in epoch]


def n_steps(epoch: EpochPasses) -> int:
    return sum(feed_pass.steps for feed_pass in epoch if feed_pass.rank == epoch[0].rank)


def rows_of(epoch: EpochPasses) -> Numbers:
    return np.concatenate([np.zeros(0, np.int32), *(feed_pass.rows for feed_pass in epoch)])


def grams_of(epoch: EpochPasses) -> Numbers:
    found: list[Numbers] = [np.zeros(0, np.int64)]
    for feed_pass in (feed_pass for feed_pass in epoch if GRAMS in feed_pass.columns):
        steps = feed_pass.columns[GRAM_STEPS] - feed_pass.first_step
        found.append(feed_pass.columns[GRAMS][(steps >= 0) & (steps < feed_pass.steps)])
    return distinct(np.concatenate(found))


def begin_alike(one: FeedPass, other: FeedPass) -> bool:
    """Say whether two passes start with the same rows, enough of them distinct to rule out chance."""
    common = min(len(one.rows), len(other.rows), COMPARED_ROWS)
    fewest = min(ROWS_FOR_AN_ORDER // 2, max(FEWEST_DIFFERENT, one.rows_before(1)))
    return len(distinct(one.rows[:common])) >= fewest and np.array_equal(
        one.rows[:common], other.rows[:common]
    )
