"""Judge the part of `coverage` that holds on any stretch of steps: replicas and workers share no rows."""

from collections.abc import Hashable, Sequence
from math import comb, inf, sqrt

import numpy as np

from ...contract.runs import FIRST_ROWS, MOST_SHARES, RunContract, own_repeats, shares_of
from ...contract.terms import TOLERATED_SHARE
from ...trace.counting import distinct, equal_pairs, n_distinct, n_repeats
from ...trace.feeds import INDEX, FeedPass, FeedTrace
from ...trace.fingerprints import mixed
from ...trace.model import Numbers
from ..draws import DISTINCT, DRAWS
from ..verdicts import RunAnswer, Undecided, Violation, strongest
from ..wording import in_epoch, plural, rows_text
from . import causes
from .due import ANY
from .shared_text import shared_text

MOST_COUNTED = 2**21  # rows, beyond which a sample is taken by their numbers
NEARLY_ALL = 0.9  # This share of the rows counts as all of them, which leaves room for tails and copies.
MARGIN, ERRORS = 1.5, 3  # so many standard errors bound a count's mean in all but 1 of 300 runs
MARGIN_OF_SHARDS = 4  # A shard that two readers happen to draw makes all of its rows equal at once
LARGEST_PART = 1.25  # A rank may take so many times its even part of a batch, since sizes are rounded up.
# Where one share is a shifted copy of another, this share of their runs of rows is common.
LEAST_COMMON_RUNS = 0.5
COPIES_OF_A_READER = 0.02  # This share of a reader's rows may be copies within one lap.
SHARED_IN_A_LAP = 0.25  # of them. Readers that shuffle apart share half of their rows or more
PARTS, FEWEST_IN_A_PART = 4, 4  # of a lap, and the shared rows that each must have

Share = tuple[FeedPass, int, Numbers]


def without_peers(ranks: Sequence[FeedPass]) -> list[FeedPass]:
    """Keep one of the ranks that load the same batch, and each give the model another part of it."""
    alike: dict[Hashable, list[FeedPass]] = {}
    for feed_pass in ranks:
        alike.setdefault(feed_pass.rows[: 2 * DRAWS].tobytes(), []).append(feed_pass)
    kept = []
    for group in alike.values():
        by_input: dict[bytes, list[FeedPass]] = {}
        for feed_pass in group:
            by_input.setdefault(
                b"" if feed_pass.inputs is None else feed_pass.inputs[:1].tobytes(), []
            ).append(feed_pass)
        take_parts = all(feed_pass.input_share * len(by_input) <= LARGEST_PART for feed_pass in group)
        kept += next(iter(by_input.values())) if take_parts else group
    return kept


def shared_rows(
    trace: FeedTrace, ranks: list[FeedPass], contract: RunContract, most_repeats: int
) -> RunAnswer:
    shares = [share for share in shares_of(ranks) if len(share[2])]
    own = own_repeats(ranks[0]) if contract.repeats.value > 1 else 1
    if len(shares) < 2 or contract.repeats.value > own:
        return None
    if own > 1:
        most_repeats //= own * own  # a step has so many times fewer different rows, and each counts once
        shares = [
            (feed_pass, worker, rows[np.sort(np.unique(rows, return_index=True)[1])])
            for feed_pass, worker, rows in shares
        ]
    if pair := _identical(shares):
        return _of_copies(trace, ranks, shares, *pair)
    has_repeats = n_repeats(*(rows for _, _, rows in shares)) > (most_repeats if ranks[0].is_finished else 0)
    if has_repeats and (pair := _shifted_copy(shares)):
        return _of_copies(trace, ranks, shares, *pair)
    if contract.coverage.value == "any" or ranks[0].facts.is_capped:  # independent draws overlap by chance
        return None
    found: RunAnswer = _overlap(trace, ranks, shares, most_repeats) if has_repeats else None
    if has_repeats and not isinstance(found, Violation):
        found = strongest([found, _overlap_in_first_lap(ranks, shares)])
    if found:
        return found
    return shared_text(ranks) if ranks[0].facts.is_stream else None


def same_inputs(trace: FeedTrace, replicas: list[int], contract: RunContract) -> Violation | None:
    """Find replicas whose models get the same inputs, whatever their loaders gave."""
    copies = max((sorted(set(ranks) & set(replicas)) for ranks in trace.same_inputs), key=len, default=[])
    if len(copies) <= contract.repeats.value:
        return None
    return Violation(
        f"ranks {copies[0]} and {copies[1]} give their models the same input in every step",
        (trace.passes[0],),
        "ranks",
        f"each of these rows is trained on {len(copies)} times in one epoch",
        1 - 1 / len(copies),
        causes.BROADCAST,
    )


def _is_telling(rows: Numbers) -> bool:
    """Say whether these rows are enough. Sixteen, of which eight differ, agree by chance once in 5e10."""
    return len(rows) >= DRAWS and len(distinct(rows[:FIRST_ROWS])) >= DISTINCT


def _identical(shares: list[Share]) -> tuple[Share, Share] | None:
    firsts: dict[bytes, Share] = {}
    for share in shares:
        feed_pass, _, rows = share
        is_constant = not feed_pass.facts.has_loader and n_distinct(
            [rows[:FIRST_ROWS]]
        ) <= feed_pass.rows_before(1)
        if feed_pass.steps > 1 and _is_telling(rows) and not is_constant:
            first = firsts.setdefault(rows[:DRAWS].astype(np.int64).tobytes(), share)
            common = min(len(rows), len(first[2]))
            if first is not share and np.array_equal(rows[:common], first[2][:common]):
                return first, share
    return None


def runs_of_rows(rows: Numbers) -> Numbers:
    """Give a fingerprint of the sixteen rows that begin at each place."""
    hashes = mixed(rows.astype(np.int64).view(np.uint64))
    for shift in (1, 2, 4, 8):
        hashes = mixed(hashes[:-shift]) + hashes[shift:]
    return hashes.view(np.int64)


def _shifted_copy(shares: list[Share]) -> tuple[Share, Share] | None:
    """Find a rank that yields another's rows at other steps, as after an estimate of the loss."""
    runs = [
        distinct(runs_of_rows(rows[: MOST_COUNTED // len(shares)])) for _, _, rows in shares[:MOST_SHARES]
    ]
    for share, own in zip(shares[1:], runs[1:], strict=False):
        is_varied = len(own) > max(
            DRAWS, NEARLY_ALL * min(len(share[2]) - DRAWS, MOST_COUNTED // len(shares) - DRAWS)
        )
        if is_varied and n_repeats(runs[0], own) > LEAST_COMMON_RUNS * len(own) and share[0].steps > 2:
            return shares[0], share
    return None


def _of_copies(
    trace: FeedTrace, ranks: list[FeedPass], shares: list[Share], first: Share, second: Share
) -> Violation | Undecided:
    (feed_pass, worker, rows), (other, its_worker, its_rows), facts = first, second, first[0].facts
    who = (
        f"workers {worker} and {its_worker}"
        if feed_pass is other
        else f"ranks {feed_pass.rank} and {other.rank}"
    )
    common = min(len(rows), len(its_rows))
    is_shifted = bool(np.mean(rows[:common] == its_rows[:common]) < LEAST_COMMON_RUNS / 2)
    message = (
        f"{in_epoch(feed_pass)}{who} both yield {rows_text(trace, its_rows[np.isin(its_rows, rows)])}"
        + is_shifted * ", at different steps"
    )
    copies = max(2, sum(np.array_equal(share[2][:DRAWS], its_rows[:DRAWS]) for share in shares))
    cause = causes.same_workers() if feed_pass is other else causes.same_ranks(facts)
    n_reached = n_distinct([share[2] for share in shares]) if feed_pass.is_finished else 0
    is_thinned = (
        0 < n_reached < NEARLY_ALL * (facts.size or 0)
        if feed_pass.is_finished
        else len({str(r.facts.shards) for r in ranks}) > 1
    )
    if is_thinned and not (facts.is_stock or facts.is_stream or n_repeats(rows)):
        # Repeated augmentation gives each row to several ranks, and so reaches only a part of the data.
        return Undecided(message, f"repeats = {copies}", cause=cause)
    return Violation(
        message,
        (feed_pass, other),
        "workers" if feed_pass is other else "ranks",
        f"each of these rows is trained on {copies} times in one epoch",
        1 - 1 / copies,
        cause,
    )


def _n_shared(parts: list[Numbers]) -> int:
    """Count the rows that a further part has too, whatever each repeats of its own."""
    return sum(n_distinct([part]) for part in parts) - n_distinct(parts)


def _beyond_chance(parts: list[Numbers]) -> bool:
    """Say whether equal rows lie in different parts far more often than within one."""
    total = sum(map(len, parts))
    if total > MOST_COUNTED:
        parts = [
            part[mixed(part.astype(np.int64).view(np.uint64)) < 2**64 // total * MOST_COUNTED]
            for part in parts
        ]
        total = sum(map(len, parts))
    within = sum(map(equal_pairs, parts))
    across = equal_pairs(np.concatenate(parts)) - within
    n_pairs_within = sum(comb(len(part), 2) for part in parts)
    ratio = (comb(total, 2) - n_pairs_within) / max(1, n_pairs_within)
    return across > MARGIN * ratio * (within + ERRORS * sqrt(within) + ERRORS * 2)


def _times_chance(trace: FeedTrace, parts: list[Numbers]) -> float:
    """Compare equal rows across these parts with those within a share, in any epoch that has many."""
    shares = [
        rows[: MOST_COUNTED // MOST_SHARES]
        for _, _, rows in shares_of(trace.passes[:MOST_SHARES])[:MOST_SHARES]
    ]
    if all(n_repeats(rows) <= TOLERATED_SHARE * len(rows) for rows in shares):
        return inf
    parts = [part[: MOST_COUNTED // len(parts)] for part in parts]
    across = equal_pairs(np.concatenate(parts)) - sum(map(equal_pairs, parts))
    n_pairs = comb(sum(map(len, parts)), 2) - sum(comb(len(part), 2) for part in parts)
    return across / n_pairs / (sum(map(equal_pairs, shares)) / sum(comb(len(rows), 2) for rows in shares))


def _overlap(
    trace: FeedTrace, ranks: list[FeedPass], shares: list[Share], most_repeats: int
) -> Violation | Undecided | None:
    parts, first = [rows for _, _, rows in shares], ranks[0]
    n_rows = sum(map(len, parts))
    n_shared = _n_shared(parts)
    if trace.identity == INDEX and not any(feed_pass.is_finished or feed_pass.is_lap for feed_pass in ranks):
        most_repeats = min(most_repeats, first.rows_before(1) * len(ranks))  # padding comes only at the end
    elif trace.identity != INDEX:
        # Equal rows may stand side by side in the data.
        most_repeats = max(most_repeats, int(TOLERATED_SHARE * n_rows))
    if n_shared <= most_repeats or not _beyond_chance(parts):
        return None
    times_chance = _times_chance(trace, parts) if first.facts.is_stream else inf
    if times_chance <= MARGIN:
        return None
    some = np.sort(np.concatenate([distinct(part[: MOST_COUNTED // len(parts)]) for part in parts]))
    examples = rows_text(trace, distinct(some[1:][some[1:] == some[:-1]]))[1:-1]
    each_has_all = (first.length or first.steps) * first.rows_before(1) >= NEARLY_ALL * (
        first.facts.size or 2**62
    )
    message = f"{in_epoch(first)}ranks or workers share rows: {plural(n_shared, 'repeat')} (of {examples})"
    if times_chance < MARGIN_OF_SHARDS:
        return Undecided(
            f"{message}; each repeats its own too, as when shards are drawn with replacement", ANY
        )
    may_be_endless = first.facts.is_stream and first.facts.has_loader and first.ending == "left"
    if may_be_endless and not _share_throughout(parts):
        return Undecided(f"{message}; those lie together, as in a shard that two readers both drew", ANY)
    return Violation(
        message,
        tuple(ranks),
        "overlap",
        f"repeats {n_shared:,} of the {n_rows:,} rows that it yields",
        n_shared / n_rows,
        causes.overlap(first.facts, each_has_all, len(ranks)),
    )


def _share_throughout(parts: list[Numbers]) -> bool:
    """Say whether some reader's shared rows lie all through it. Those of one shard lie together."""
    parts = [part[: MOST_COUNTED // len(parts)] for part in parts]
    rows, n_readers = np.unique(np.concatenate(list(map(distinct, parts))), return_counts=True)
    for part in parts[:MOST_SHARES]:
        counts = list(map(np.count_nonzero, np.array_split(np.isin(part, rows[n_readers > 1]), PARTS)))
        if min(counts) >= max(FEWEST_IN_A_PART, max(counts) / 2):
            return True
    return False


def _overlap_in_first_lap(ranks: list[FeedPass], shares: list[Share]) -> Violation | Undecided | None:
    """Find readers that share rows before they repeat their own. Many laps make that look like chance."""
    first, most = ranks[0], MOST_COUNTED // len(shares)
    rows = shares[0][2][:most]
    is_new = np.zeros(len(rows), bool)
    is_new[np.unique(rows, return_index=True)[1]] = True
    n_again = np.cumsum(~is_new)
    lap = int(np.flatnonzero(is_new & (n_again <= COPIES_OF_A_READER * np.arange(len(rows))))[-1]) + 1
    if lap >= NEARLY_ALL * len(rows) or first.is_lap:
        return None
    parts = [own[:lap] for _, _, own in shares]
    n_of_first = np.isin(parts[0], np.concatenate(parts[1:])).sum()
    if not _share_throughout(parts) or n_of_first < SHARED_IN_A_LAP * lap or not _beyond_chance(parts):
        return None
    n_shared, n_rows = _n_shared(parts), sum(map(len, parts))
    message = (
        f"ranks or workers share rows before they repeat their own: {n_shared:,} of the first {n_rows:,}"
    )
    cause = causes.overlap(first.facts, bool(n_of_first > NEARLY_ALL * lap), len(ranks))
    if first.facts.is_stream and first.facts.has_loader:
        return Undecided(f"{message}; they may draw shards with replacement", ANY, cause=cause)
    share = n_shared / n_rows
    return Violation(
        message, tuple(ranks), "overlap", f"{share:.0%} of an epoch's rows are repeats", share, cause
    )
