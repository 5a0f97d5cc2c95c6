"""Count the rows that are due in an epoch of a recorded run, and see if its ranks read every share."""

from collections.abc import Hashable
from math import prod
from typing import NamedTuple

from ...contract.runs import RunContract
from ...contract.terms import TOLERATED_SHARE
from ...trace.counting import count_rows, n_distinct
from ...trace.feeds import EVALUATION, INDEX, FeedPass, FeedTrace
from ...trace.model import Numbers
from ..verdicts import Skipped, Undecided, Violation
from ..wording import MOST_SHOWN, in_epoch, plural, rows_text
from . import causes

# A rank's array is a view of its share where the whole has about as many times its size as there are ranks.
LEAST_VIEW, MOST_VIEW = 0.95, 1.5
MOST_SLACK = 0.1  # A count that may be off by more than this share agrees with another by chance.
LEAST_NEVER_DRAWN = 0.01  # of the rows. A filter may leave out a few that are too long
EPOCHS_OF_A_LENGTH = 3  # that show whether a dataset grows, or moves on through its rows
ANY, SUBSET, EXACT = 'coverage = "any"', 'coverage = "subset"', 'coverage = "exact"'
LACKS_RANKS = Skipped("the trace lacks some ranks", is_blind=True)
UNREAD = Skipped("the content of its rows could not be read, so they cannot be compared", is_blind=True)
OWN_DATA = Skipped(
    "each rank holds other numbers, and reads one share of them; they may be made up, or be sharded twice",
    is_blind=True,
)
MAYBE_SHARED = Skipped(
    "each rank reads all of a dataset of one size, and noise hides whether they hold the same rows; "
    "if they do, a DistributedSampler is missing",
    is_blind=True,
)


class EpochCounts(NamedTuple):
    due: int | None
    lost: int
    repeats: int


def n_rows_of(ranks: list[FeedPass]) -> int:
    return sum(len(feed_pass.rows) for feed_pass in ranks)


def n_due(ranks: list[FeedPass]) -> int | None:
    """Count the rows that these ranks have to choose from, where that is known."""
    if ranks[0].facts.is_stream or any(feed_pass.facts.size is None for feed_pass in ranks):
        return None
    total = sum({feed_pass.data: feed_pass.facts.size or 0 for feed_pass in ranks}.values())
    if any(feed_pass.facts.listed is None for feed_pass in ranks):
        return total
    # Lists of indices are the ranks' own shares, unless a sampler takes a share of one list that all have.
    listed = [feed_pass.facts.listed or 0 for feed_pass in ranks]
    is_one_list = (
        ranks[0].facts.shards and n_distinct([feed_pass.rows for feed_pass in ranks]) == listed[0] > 0
    )
    return listed[0] if is_one_list and sum(listed) != total else min(sum(listed), total)


def n_reached(ranks: list[FeedPass]) -> int:
    """Count the different indices that came, of each dataset."""
    by_dataset: dict[Hashable, list[Numbers]] = {}
    for feed_pass in ranks:
        by_dataset.setdefault(feed_pass.data.dataset, []).append(feed_pass.columns[INDEX])
    return sum(map(n_distinct, by_dataset.values()))


def counts_of(ranks: list[FeedPass]) -> EpochCounts:
    facts, n_rows = ranks[0].facts, n_rows_of(ranks)
    if facts.is_stream:
        return EpochCounts(None, 0, 0)
    # torch gives each position once, so a row that comes twice stands twice in the data.
    is_joined = bool(facts.bases) and facts.bases[0][2] not in (None, facts.size)
    is_once = (
        facts.is_stock
        and not facts.is_capped
        and (facts.subset or facts.listed or facts.bases[1:] or is_joined)
    )
    due, reached = n_due(ranks), n_rows if is_once else n_reached(ranks)
    return EpochCounts(due, max(0, (due or 0) - reached), n_rows - reached)


def examples(trace: FeedTrace, ranks: list[FeedPass], are_lost: bool) -> str:
    """Name some of the rows that were lost, or of those that were repeated."""
    if trace.expected is None and are_lost:
        return ""
    counts = count_rows(ranks, trace.expected)
    return f" ({rows_text(trace, (counts.lost if are_lost else counts.repeated)(MOST_SHOWN))[1:-1]})"


def never_drawn(trace: FeedTrace, epochs: list[list[FeedPass]], contract: RunContract) -> Undecided | None:
    """Find rows that pass for a tail in each epoch, and yet are the same ones every time."""
    passes, first = [feed_pass for ranks in epochs for feed_pass in ranks], epochs[0]
    is_one_dataset = trace.identity == INDEX and len({feed_pass.data for feed_pass in passes}) == 1
    is_open = contract.coverage.source == "assumed" and contract.repeats.value == 1
    if epochs[1:] and is_one_dataset and is_open and not first[0].facts.is_stock and (due := n_due(first)):
        step = sum(feed_pass.rows_before(1) for feed_pass in first)
        if (n_never := due - n_reached(passes)) >= max(2 * step, LEAST_NEVER_DRAWN * due):
            message = f"{n_never:,} of {due:,} rows come in none of {len(epochs):,} epochs"
            return Undecided(message + examples(trace, passes, are_lost=True), SUBSET, EXACT, causes.LEFT_OUT)
    return None


def hold_other_data(ranks: list[FeedPass]) -> bool:
    """Say whether each rank's sampler takes a share of a dataset that only this rank has."""
    return bool(ranks[0].facts.shards) and len({feed_pass.data.dataset for feed_pass in ranks}) > 1


def unweighted(feed_pass: FeedPass) -> Violation | None:
    """Find a sampler of torch's that has weights for only the first rows of its dataset."""
    facts = feed_pass.facts
    if (
        not (facts.is_stock and facts.n_weights and facts.size)
        or facts.n_weights >= (1 - TOLERATED_SHARE) * facts.size
    ):
        return None
    lost = f"{facts.size - facts.n_weights:,} of {facts.size:,} rows"
    message = f"the sampler has {plural(facts.n_weights, 'weight')}, so {lost} can never be drawn"
    share = 1 - facts.n_weights / facts.size
    return Violation(
        message, (feed_pass,), "weights", f"loses {lost}", share, causes.FEW_WEIGHTS, promise=ANY
    )


def cut_by_length(trace: FeedTrace, contract: RunContract) -> Undecided | None:
    """Find a dataset that gives only its first rows, less than half, on each rank and in each first epoch."""
    passes, promise = [one for one in trace.passes if one.epoch < EPOCHS_OF_A_LENGTH], contract.coverage
    if not (first := passes[0]).n_held or 2 * (size := first.facts.bases[0][2]) >= first.n_held:
        return None
    if any((one.n_held, one.facts.size) != (first.n_held, first.facts.size) for one in passes):
        return None
    is_allowed = promise.source == "declared" and promise.value in ("any", "subset")
    if is_allowed or contract.role.value == EVALUATION:  # that may be the small part of a split
        return None
    message = f"its dataset holds {first.n_held:,} rows, and len() gives {size:,}, so the others never come"
    return Undecided(message, SUBSET, cause=causes.SHORT_LENGTH)


def unlike_held(ranks: list[FeedPass], is_noisy: bool) -> Undecided | None:
    """Find a stream whose readers together yield one share of what it holds, or each all of it.

    Without noise, the rows themselves would show the second.
    """
    first, n_rows, held = ranks[0], n_rows_of(ranks), ranks[0].facts.held or 0
    n_workers = max(1, first.n_workers)
    slack = len(ranks) * n_workers * (first.rows_before(1) if first.facts.drops_last else 1)
    for n_parts in sorted({len(ranks), n_workers, len(ranks) * n_workers} - {1}):
        if abs(n_rows - held / n_parts) <= slack < MOST_SLACK * n_rows:
            message = f"{in_epoch(first)}the stream holds {held:,} rows, and one in {n_parts:,} comes"
            return Undecided(message, ANY, cause=causes.DIVIDED_TWICE)
        if is_noisy and abs(n_rows - held * n_parts) <= slack < MOST_SLACK * n_rows:
            message = f"{in_epoch(first)}the stream holds {held:,} rows, and {n_parts:,} times as many come"
            return Undecided(message, ANY, cause=causes.NOT_DIVIDED)
    return None


def sharded_twice(trace: FeedTrace, ranks: list[FeedPass]) -> Violation | Undecided | None:
    """Find samplers that make more shares than are read, where the number of rows bears that out."""
    first, facts = ranks[0], ranks[0].facts
    if not facts.shards or facts.is_capped:
        return None
    n_rows, n_shares = n_rows_of(ranks), prod(count for count, _ in facts.shards)
    due = n_due(ranks) or (facts.held if (facts.held or 0) >= n_rows else None)  # it may hold only its files
    n_parts = n_shares // len(ranks)  # of the data, of which these ranks read one
    hold_shares = not facts.is_stream and ranks[1:] and (due or 0) > (facts.listed or facts.size or 0)
    if hold_shares:
        n_parts = facts.shards[0][0]
        whole = max(feed_pass.facts.cut_from or 0 for feed_pass in ranks) / len(ranks)
        if hold_other_data(ranks) and not (LEAST_VIEW <= whole <= MOST_VIEW or facts.cut_from is None):
            return None
    if n_parts < 2:
        return None
    if due is None:
        return _stream_sharded_twice(trace, ranks, n_shares)
    if abs(n_rows - due / n_parts) > (first.rows_before(1) * max(1, first.n_workers) + 1) * len(ranks):
        return None
    lost, cause = f"{due - n_rows:,} of {due:,} rows", causes.sharded_twice(facts, len(ranks))
    message = f"{in_epoch(first)}only a part of the data is read: {lost} never drawn"
    if trace.world_size == 1 and not hold_shares and n_shares == facts.shards[0][0]:
        return Undecided(f"{message}; no other rank was seen", SUBSET, EXACT, cause)
    return Violation(message, tuple(ranks), "shares", f"loses {lost}", 1 - n_rows / due, cause)


def _stream_sharded_twice(
    trace: FeedTrace, ranks: list[FeedPass], n_shares: int
) -> Violation | Undecided | None:
    """Find a stream of unknown size whose own parts say that they make more shares than are read."""
    facts, n_read = ranks[0].facts, len(ranks)
    if max(count for count, _ in facts.shards) <= n_read and "IterableDatasetShard" not in facts.samplers:
        return None  # a wrapper may know the number of shares without taking one
    message = (
        f"{in_epoch(ranks[0])}the stream is one of {n_shares} shares, but only {n_read} of those are read"
    )
    cause = causes.sharded_twice(facts, n_read)
    if facts.is_shard_sure and trace.replicas and trace.world_size > 1:
        return Violation(message, tuple(ranks), "shares", share=1 - 1 / (n_shares // n_read), cause=cause)
    return Undecided(message, ANY, cause=cause)
