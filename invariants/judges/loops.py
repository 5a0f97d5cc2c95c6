"""These clauses judge a loop of our own, which knows where it saved a state and can make more passes."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import sqrt
from typing import Literal

from ..contract.runs import RunContract
from ..contract.terms import TOLERATED_SHARE, Contract
from ..trace.counting import n_distinct
from ..trace.feeds import FeedTrace
from ..trace.model import Numbers, Pass, Trace
from . import counts, repeating
from .coverage import coverage as exact_coverage
from .epochs import epochs
from .runs.coverage import coverage as recorded_coverage
from .runs.draws import independent_draws
from .runs.due import ANY, EXACT
from .verdicts import Answer, Passed, RunAnswer, Skipped, Undecided, Violation

# With as few as two orders, so many epochs begin alike with a chance of 2e-6.
EPOCHS_TO_BE_SURE = 20
# After fewer steps, a resumed pass and the next one may be equally long by chance.
FEWEST_STEPS_TO_STICK = 3
DEVIATIONS = 4  # of the rows that a random filter keeps, whose variance is the number that change by epoch
MORE_THAN_A_SHARE = 1.5  # times the rows of one reader, that several yield together

Moment = Literal["middle", "twice", "last step", "after the end"]
_SAVED = {
    "middle": "saved at step {step:,} of epoch {epoch}",
    "twice": "saved at step {first:,} of epoch {epoch} and again one step after resuming",
    "last step": "saved at the last step of epoch {epoch}",
    "after the end": "saved after the end of epoch {epoch}",
}


def yields_rows(n_rows: int) -> Violation | None:
    return None if n_rows else Violation("no rank yields a single row")


def coverage(trace: Trace, contract: Contract, may_be_drawn: bool = False) -> RunAnswer:
    """Judge one epoch. If it was cut short, it counts only where it already has more than is due.

    `may_be_drawn` says that its rows are known by their labels, and that their content is new.
    """
    if contract.coverage.value != "any" and not all(one.is_finished for one in trace.passes):
        if not _has_a_surplus(trace):
            return Skipped("a pass did not come to its end", is_blind=True)
        trace = replace(trace, passes=[replace(one, ending="finished") for one in trace.passes])
    answer = exact_coverage(trace, contract)
    if isinstance(answer, Violation) and may_be_drawn and contract.coverage.source != "declared":
        n_rows, n_due = (
            sum(len(one.rows) for one in trace.passes),
            0 if trace.expected is None else len(trace.expected),
        )
        if n_rows >= (1 - TOLERATED_SHARE) * n_due:
            doubt = "other content comes than on one rank, so each reader may draw rows of its own"
            return Undecided(f"{answer.message}; {doubt}", ANY, EXACT, answer.cause)
    return answer


def coverage_of_inner_loader(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    """Judge a loader behind a wrapper, which may divide the batches that all ranks load alike."""
    answer = recorded_coverage(trace, contract)
    if isinstance(answer, Violation) and answer.clause == "ranks" and contract.coverage.source != "declared":
        doubt = "whether the wrapper around that loader divides them is not seen"
        return Undecided(f"{answer.message}; {doubt}", ANY, EXACT, answer.cause)
    return answer


def shares_of_a_filter(alone: Numbers, together: Numbers, readers: str) -> Undecided | None:
    """Find readers that each go through all rows, where a random filter leaves none of them due."""
    n_repeats = len(together) - n_distinct([together])
    has_no_repeats = n_distinct([alone]) > (1 - TOLERATED_SHARE) * len(alone)
    if (
        not has_no_repeats
        or len(together) < MORE_THAN_A_SHARE * len(alone)
        or n_repeats < TOLERATED_SHARE * len(together)
    ):
        return None
    message = (
        f"one reader yields {len(alone):,} rows, and {readers} {len(together):,}, with {n_repeats:,} repeats"
    )
    return Undecided(message, ANY, cause="Each rank or worker reads all the data. Give each its share.")


def losses_of_readers(
    epochs: list[Numbers], n_together: int, n_in_tails: int, n_ranks: int, readers: str
) -> Undecided | None:
    """Find a stream of steady length that shrinks with more readers, by more than a random filter would."""
    n_alone, n_changed = len(epochs[0]), n_distinct(epochs) - n_distinct(epochs[:1])
    n_spare = n_in_tails + TOLERATED_SHARE * n_alone * (n_ranks > 1)  # ranks may drop rows for equal steps
    if len(epochs[1]) != n_alone or n_alone - n_together <= n_spare + DEVIATIONS * sqrt(n_changed + 1):
        return None
    message = f"one reader yields {n_alone:,} rows in each epoch, and {readers} only {n_together:,}"
    return Undecided(message, ANY, cause="Each keeps some rows back, as in a buffer that is never emptied.")


def _has_a_surplus(trace: Trace) -> bool:
    if trace.tokens is not None:
        return bool(
            sum(one.tokens.sum() for one in trace.passes if one.tokens is not None) > trace.tokens.sum()
        )
    return trace.expected is not None and sum(len(one.rows) for one in trace.passes) > len(trace.expected)


def equal_steps(trace: Trace, contract: Contract) -> Answer:
    """Judge the ranks' steps alone. Whether they hold the right rows is a matter for `coverage`."""
    n_rows = sum(len(one.rows) for one in trace.passes)
    return counts.equal_steps(replace(trace, expected=range(n_rows)), contract)


def epochs_differ(trace: Trace, contract: Contract, all_begin_alike: Callable[[int], bool]) -> RunAnswer:
    """Judge the order of epochs. `all_begin_alike` runs the start of so many, since orders may be few."""
    if contract.order.value == "fixed":
        return Skipped(contract.order.because)
    if contract.order.value == "varied":
        first, second = (ranks[0] for ranks in trace.epochs()[:2])
        if first.first_difference(second) is not None:
            return None
        message = f"epochs 0 and 1 have one order; {contract.order.because}"
        return Undecided(message, cause="It is shuffled only once, or with one seed in every epoch.")
    answer = epochs(trace, contract)
    if isinstance(answer, Violation) and not all_begin_alike(EPOCHS_TO_BE_SURE):
        return Passed(f"two epochs have one order by chance, but not all of {EPOCHS_TO_BE_SURE}")
    return answer


def of_an_untold_epoch(answer: RunAnswer, recorded: Sequence[FeedTrace], method: str) -> RunAnswer:
    """Ask about one order where the loop told no epoch, though a sampler behind a wrapper keeps one."""
    if not isinstance(answer, Violation) or all(trace.passes[0].set_epoch is None for trace in recorded):
        return answer
    return Undecided(
        f"{answer.message}; its sampler keeps an epoch, which only your own loop may know how to set",
        f'next_epoch = "{method}"' if method and len(recorded) == 1 else "",
        cause="The wrapper has no set_epoch. Give it one that passes the epoch on to each sampler.",
    )


def independent_transforms(
    trace: FeedTrace, contract: RunContract, generator: str, feeds_a_transform: Callable[[], bool]
) -> RunAnswer:
    """Judge the draws from one generator. `feeds_a_transform` tries whether they leave the order alone."""
    passes = [
        replace(
            one,
            generators={
                step: {generator: (draws[generator][0], False)}
                for step, draws in one.generators.items()
                if generator in draws
            },
        )
        for one in trace.passes
    ]
    answer = independent_draws(replace(trace, passes=passes), contract)
    if isinstance(answer, Violation) and not feeds_a_transform():
        return Skipped(f"the draws from {generator} may be of its order, on which all must agree")
    return answer


def resume(ways: list[Trace], contract: Contract, moment: Moment, has_steady_length: bool) -> RunAnswer:
    """Judge one saved state. `ways` has a trace for each order in which a loop may load it.

    One of them has to be right. `has_steady_length` says that every unbroken epoch had the same steps.
    """
    (saved, *unbroken), (resumed, *_) = ways[0].runs()
    step = saved.saved_at or 0
    if moment == "last step" and _goes_on_with_the_next_epoch(resumed, saved, unbroken[0]):
        return Skipped("a state of the last step goes straight on with the next epoch")
    chance = {"length"} if not has_steady_length else set[str]()
    chance |= {"sticks"} if step < FEWEST_STEPS_TO_STICK else set()
    answers = [repeating.resume(trace, contract) for trace in ways]
    faults = [answer for answer in answers if isinstance(answer, Violation) and answer.clause not in chance]
    if len(faults) < len(ways):
        return Passed("a new loader goes on from each saved state as the unbroken run does")
    where = _SAVED[moment].format(step=step, first=step - 1, epoch=saved.epoch)
    where = f"on rank {saved.rank}, {where}" if ways[0].world_size > 1 else where
    return replace(faults[0], message=f"{where}, {faults[0].message}")


def _goes_on_with_the_next_epoch(resumed: Pass, saved: Pass, following: Pass) -> bool:
    """Say whether the resumed pass has rows, and they are not just those of the saved epoch again."""
    is_replay = resumed.first_difference(saved) is None and resumed.first_difference(following) is not None
    return bool(resumed.steps) and not is_replay
