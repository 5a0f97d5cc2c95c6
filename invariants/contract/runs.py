"""Settle the contract of a recorded feed: each term as promised, or else as observed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..trace import layout
from ..trace.counting import distinct
from ..trace.feeds import EVALUATION, INDEX, FeedPass, FeedTrace
from ..trace.model import Numbers, Pass
from .drawing import how_it_draws
from .terms import TOLERATED_SHARE, Contract, Tail, Term

FIRST_ROWS, MOST_SHARES = 4096, 64  # of a pass, and passes or workers, that stand for all in a quick look
FEWEST_SHUFFLED = 12  # rows, below which two shuffles may well agree
_DRAW_FLAGS = layout.DREW | layout.SEEDED | layout.PICKED | layout.NOISE
ANY_NUMBER = 2**31  # of tails
COUNTED_STEPS, MOSTLY = 64, 0.8  # over which a count of repeats is observed, and the rows that must have it


@dataclass(frozen=True)
class RunPromises:
    """This says what `pyproject.toml` says of a feed."""

    coverage: str | None = None
    repeats: int | None = None
    equal_steps: bool | None = None
    shares: Any = None
    order: str | None = None
    role: str | None = None
    rows: str | None = None
    require: tuple[str, ...] = ()


_UNKNOWN = Term("unknown")


@dataclass(frozen=True, slots=True)
class RunContract(Contract):
    role: Term[str] = _UNKNOWN  # "training" also where it is not known, and nothing else trains


def contract_of(traces: Sequence[FeedTrace], role: str, promises: RunPromises, is_alone: bool) -> RunContract:
    """Settle each term of a feed's contract. `is_alone` says that no feed of the run is seen to train."""
    passes = [feed_pass for trace in traces for feed_pass in trace.passes]
    role_term = _observed(role, "that is what became of its batches")
    if role == "unknown" and is_alone:
        role_term = Term(
            "training", "assumed", "nothing is seen to train, so it is held to the rules of training"
        )
    terms: dict[str, Term[Any]] = {
        "role": role_term,
        "coverage": _coverage(traces[0], role),
        "tail": _tail(passes),
        "repeats": _repeats(traces[0].by_epoch()[0]),
        "order": _order(passes, any(trace.is_noisy for trace in traces)),
        "equal_steps": _equal_steps(passes),
    }
    for name in ("coverage", "repeats", "equal_steps", "shares", "order", "role"):
        if (value := getattr(promises, name)) is not None:
            terms[name] = Term(value, "declared", "it is promised")
    return RunContract(**terms)


def loosened(contract: RunContract) -> RunContract:
    """Give the contract with the usual tail, in which a last step may be padded or dropped."""
    return replace(contract, coverage=Term("rounded", contract.coverage.source, contract.coverage.because))


def _observed(value: Any, because: str) -> Term[Any]:
    return Term(value, "observed", because)


def _coverage(trace: FeedTrace, role: str) -> Term[str]:
    facts = trace.facts
    if facts.draws_freely or (facts.is_capped and role == EVALUATION):
        return _observed("any", "torch's sampler draws by weights, with replacement, or a number of samples")
    if facts.is_capped:
        return _observed("subset", "torch's sampler was asked for a number of samples, or to skip some")
    if reason := how_it_draws(trace):
        return _observed("any", reason)
    return Term("rounded", "assumed", "an epoch holds each row once, but for a short tail")


def _tail(passes: list[FeedPass]) -> Term[Tail]:
    # A lap begins and ends in the middle of a step.
    steps = 2 if any(feed_pass.is_lap for feed_pass in passes) else 1
    if passes[0].facts.is_stock and not passes[0].facts.is_stream:
        return _observed(Tail(steps=steps), "torch's samplers pad or drop less than one step")
    return Term(
        Tail(ANY_NUMBER, steps, most_share=TOLERATED_SHARE),
        "assumed",
        "each bucket or worker may have a tail",
    )


def _equal_steps(passes: list[FeedPass]) -> Term[Any]:
    if any(feed_pass.progress.joins for feed_pass in passes):
        return _observed(False, "a Join context lets ranks run dry")
    return Term(True, "assumed", "a rank that runs dry leaves the others waiting")


def _order(passes: list[FeedPass], is_noisy: bool) -> Term[str]:
    """Observe whether a feed draws random numbers for its order. Disorder alone may be a curriculum."""
    facts, flags = (
        passes[0].facts,
        [feed_pass.flags for feed_pass in passes if feed_pass.flags is not None and len(feed_pass.flags)],
    )
    seen = int(np.bitwise_or.reduce(np.concatenate(flags))) if flags else 0
    if (
        max(len(distinct(feed_pass.rows[:FIRST_ROWS])) for feed_pass in passes[:MOST_SHARES])
        < FEWEST_SHUFFLED
    ):
        return _observed("fixed", f"a pass needs {FEWEST_SHUFFLED} different rows for its order to count")
    if not facts.is_stream:
        if not any(map(is_out_of_order, passes)):
            return _observed("fixed", "its indices come in order")
        if seen & layout.DREW:
            return _observed("shuffled", "its sampler draws random numbers, and its indices are out of order")
        if passes[0].columns[INDEX][:1].max(initial=0) >= layout.KEY_BITS:
            return Term("fixed", "assumed", "its keys show no order, and its sampler draws no random number")
        return _observed("varied", "its indices are out of order, but its sampler draws no random number")
    # Random crops are whole numbers too. They change the rows, and are drawn for every batch.
    is_augmenting = is_noisy and any((own[max(1, facts.workers) :] & layout.PICKED).any() for own in flags)
    # Draws between slices that follow each other are of something else, such as the steps of a diffusion.
    between_slices = layout.PICKED | layout.ADJOINS
    is_augmenting |= any((own[1:3] & between_slices == between_slices).any() for own in flags[:1])
    if passes[0].draws_of_laps == layout.WENT_ON:
        return Term("fixed", "assumed", "the random numbers that it draws do not repeat with it")
    if passes[0].draws_of_laps == layout.UNSEEN and not is_augmenting:
        return _observed(
            "varied", "it draws whole random numbers, and whether they choose its rows is not seen"
        )
    if not facts.has_loader and not (flags[0][1:3] & layout.PICKED).any():
        # Between two epochs a script may also sample from its model. Only a new seed gives one order again.
        seen = int(np.bitwise_or.reduce(flags[0][flags[0] & layout.SEEDED > 0]))
    if seen & layout.PICKED and not is_augmenting:
        return _observed("shuffled", "it draws whole random numbers as it chooses its rows")
    # The draws of a `RandomState` that is made and dropped in one expression are out of sight.
    makes_one = [own & _DRAW_FLAGS == layout.DREW | layout.SEEDED for own in flags]
    if any(own.any() and not own[1:3].any() for own in makes_one):
        return _observed("varied", "it makes a generator for each pass, whose draws are not seen")
    return Term("fixed", "assumed", "it is not seen to draw random numbers for its order")


def is_out_of_order(feed_pass: FeedPass) -> bool:
    """Say whether its indices step back more than once, since padding wraps around to the start."""
    return feed_pass.flags is not None and int(np.count_nonzero(feed_pass.flags & layout.OUT_OF_ORDER)) > (
        len(feed_pass.flags) > 2
    )


def shares_of(ranks: Sequence[FeedPass]) -> list[tuple[FeedPass, int, Numbers]]:
    """Give the rows of each rank or, in a stream, of each worker of each rank, with that worker."""
    return [
        (feed_pass, worker, feed_pass.rows_of_worker(worker) if feed_pass.n_workers > 1 else feed_pass.rows)
        for feed_pass in ranks
        for worker in range(max(1, feed_pass.n_workers))
    ]


def own_repeats(feed_pass: FeedPass) -> int:
    """Give how often one rank, or its first worker, yields each row in a run of steps."""
    start = feed_pass.part(0, COUNTED_STEPS * max(1, feed_pass.n_workers))
    rows = shares_of([start])[0][2]  # type: ignore[list-item]
    return _running_count(rows, np.arange(len(rows)) // max(1, start.rows_before(1)))


def _repeats(ranks: list[FeedPass]) -> Term[int]:
    """Observe whether each row comes k times running, as for GRPO or repeated augmentation."""
    starts = [
        feed_pass.part(0, COUNTED_STEPS) for feed_pass in ranks[:MOST_SHARES] if feed_pass.sizes is not None
    ]
    own, joint = own_repeats(ranks[0]), 1
    # Ranks that yield just the same rows once each have no share of their own, and that is no count.
    if starts[1:] and (
        _repeats_its_own(starts[0]) or not any(_are_copies(starts[0], feed_pass) for feed_pass in starts[1:])
    ):
        steps = [np.repeat(np.arange(feed_pass.steps), feed_pass.sizes) for feed_pass in starts]  # type: ignore[arg-type]
        joint = _running_count(
            np.concatenate([feed_pass.rows for feed_pass in starts]), np.concatenate(steps)
        )
    count = max(own, joint)
    return _observed(count, f"each row comes {count} times running") if count > 1 else Term(1)


def _repeats_its_own(feed_pass: Pass) -> bool:
    return len(distinct(feed_pass.rows)) < MOSTLY * len(feed_pass.rows)


def _are_copies(one: Pass, other: Pass) -> bool:
    return bool(np.isin(one.rows, other.rows).mean() > MOSTLY)


def _running_count(rows: Numbers, steps: Numbers) -> int:
    order = np.lexsort((steps, rows))
    rows, steps = rows[order], steps[order]
    firsts = np.flatnonzero(np.append(True, rows[1:] != rows[:-1]))
    if len(firsts) < FEWEST_SHUFFLED / 2:
        return 1
    counts = np.diff(firsts, append=len(rows))
    count = Counter(counts.tolist()).most_common(1)[0][0]
    is_running = (counts == count) & (steps[firsts + counts - 1] - steps[firsts] < count)
    return int(count) if is_running.mean() >= MOSTLY else 1
