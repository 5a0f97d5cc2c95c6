"""Judge `equal-steps` on a recorded run: no rank runs dry while another goes on, and waits for it."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from operator import attrgetter

from ...contract.runs import RunContract
from ...runtime.passes import show
from ...trace.feeds import EVALUATION, FeedPass, FeedTrace
from ..verdicts import Passed, RunAnswer, Skipped, Violation
from ..wording import in_epoch, plural
from . import causes

MOST_AHEAD = 2  # steps. A rank that is further ahead in an evaluation was not waiting in a collective


def equal_steps(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    if not contract.equal_steps.value:
        return Skipped(contract.equal_steps.because)
    if trace.world_size == 1:
        return Skipped("it ran on one rank")
    epochs = [ranks for ranks in trace.by_epoch() if ranks[1:]]
    if not epochs:
        return (
            Skipped("the trace lacks some ranks", is_blind=True)
            if trace.lacks_ranks
            else Skipped("only one rank reads it")
        )
    ended = [
        ranks
        for ranks in epochs
        if any(feed_pass.is_finished and not feed_pass.is_lap for feed_pass in ranks)
    ]
    if not ended:
        return _left_waiting(trace) or Skipped("no rank reached the end of its data")
    # A rank that was stopped may have had more to come, but not fewer than it took.
    uneven = (
        ranks
        for ranks in ended
        if min(feed_pass.n_delivered for feed_pass in ranks if feed_pass.is_finished) < _most(ranks)
    )
    if not (ranks := next(uneven, None)):
        if violation := _skips_steps(trace):
            return violation
        if any(len({own.steps for own in ranks if own.is_finished}) > 1 for ranks in ended):
            return Skipped("some ranks skip batches alone, but none ran dry while another went on")
        n_passes = len(ended)
        return Passed(
            f"{plural(len(ended[0]), 'rank')} took equal steps in {n_passes:,} pass{'es' * (n_passes > 1)}"
        )
    if contract.equal_steps.source != "declared" and (reason := _why_harmless(trace, contract)):
        return _skips_steps(trace) or Skipped(reason)
    steps = show([feed_pass.n_delivered for feed_pass in ranks])
    message = f"{in_epoch(ranks[0])}the ranks take {steps} steps, so a collective would wait for ever"
    return Violation(
        message, tuple(ranks), "", "the run hangs or fails", 1, causes.UNEQUAL, promise="equal_steps = false"
    )


def _skips_steps(trace: FeedTrace) -> Violation | None:
    """Find a replica that has run dry after it trained on fewer batches than another, which still waits."""
    lasts, n_steps = _lasts(trace), _totals(trace, attrgetter("n_learnt"))
    n_steps.update(rank for rank, last in lasts.items() if last.progress.is_in_a_step)
    for short, long in _unequal_replicas(trace, lasts, n_steps):
        is_dry = short.is_finished and short.progress.has_asked_again and short.progress.is_last_pass
        waits = long.progress.is_last_pass and not (long.progress.has_asked_again or long.progress.has_exited)
        if is_dry and waits and long.epoch <= short.epoch:
            message = f"rank {short.rank} has run dry after training on {n_steps[short.rank]:,} batches, "
            message += f"and rank {long.rank} waits in one more step"
            return Violation(message, (short, long), "", "the run hangs or fails", 1, causes.SKIPS_ALONE)
    return None


def _left_waiting(trace: FeedTrace) -> Violation | None:
    """Find a replica that has left its loop for a barrier, while another waits in a further step."""
    lasts, n_steps = _lasts(trace), _totals(trace, attrgetter("steps"))
    for short, long in _unequal_replicas(trace, lasts, n_steps):
        has_left = short.progress.is_at_a_barrier and short.progress.n_barriers > long.progress.n_barriers
        if has_left and not long.progress.has_exited:
            message = f"rank {short.rank} has left its loop after {plural(n_steps[short.rank], 'step')}, "
            message += f"and rank {long.rank} waits in a further one"
            return Violation(message, (short, long), "", "the run hangs or fails", 1, causes.UNEQUAL)
    return None


def _unequal_replicas(
    trace: FeedTrace, lasts: dict[int, FeedPass], n_steps: Counter[int]
) -> Iterator[tuple[FeedPass, FeedPass]]:
    """Give the last passes of the ranks with the fewest steps and the most, in each set that goes in step."""
    for replicas in chain.from_iterable(trace.replicas) if trace.is_in_lockstep else ():
        ranks = sorted(lasts.keys() & set(replicas), key=n_steps.__getitem__)
        if ranks and n_steps[ranks[0]] < n_steps[ranks[-1]]:
            yield lasts[ranks[0]], lasts[ranks[-1]]


def _lasts(trace: FeedTrace) -> dict[int, FeedPass]:
    return {feed_pass.rank: feed_pass for feed_pass in trace.passes}


def _totals(trace: FeedTrace, count: Callable[[FeedPass], int]) -> Counter[int]:
    """Add up a count over the passes of each rank."""
    totals = Counter[int]()
    for feed_pass in trace.passes:
        totals[feed_pass.rank] += count(feed_pass)
    return totals


def _most(ranks: list[FeedPass]) -> int:
    return max(feed_pass.n_delivered for feed_pass in ranks)


def _why_harmless(trace: FeedTrace, contract: RunContract) -> str:
    lasts, totals = _lasts(trace), _totals(trace, attrgetter("n_delivered"))
    short, long = (lasts[pick(totals, key=totals.__getitem__)] for pick in (min, max))
    ahead = totals[long.rank] - totals[short.rank]
    if not ahead or not short.is_finished:
        return "their passes differ in length, but no rank ran dry while another went on"
    is_stuck = not long.progress.has_exited and long.progress.is_last_pass
    if contract.role.value == EVALUATION:
        is_waiting = (
            is_stuck and long.ending != "cut" and not long.progress.has_asked_again and ahead <= MOST_AHEAD
        )
        return "" if is_waiting else "ranks may evaluate at their own pace, and none was left waiting"
    took_more = long.progress.backwards != short.progress.backwards or long.progress.is_dry_run
    # Workers that each talk to a parameter server communicate too, and end when they like.
    in_step = (trace.communicates and (long.progress.is_dry_run or not long.progress.has_exited)) or any(
        len(replicas) > 1 for reading in trace.replicas[:1] for replicas in reading
    )
    return (
        "" if is_stuck or (took_more and in_step) else "the ranks agreed when to stop, or need not go in step"
    )
