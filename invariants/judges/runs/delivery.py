"""Judge whether the rows that the sampler chose are those that were learnt, as a part of `coverage`."""

from itertools import pairwise

import numpy as np

from ...contract.runs import RunContract, is_out_of_order
from ...contract.terms import TOLERATED_SHARE
from ...trace.counting import are_among, distinct, n_distinct, n_repeats
from ...trace.feeds import CONTENT, EVALUATION, HELD, INDEX, FeedPass, FeedTrace
from ...trace.model import Numbers, Trace
from ..verdicts import Skipped, Undecided, Violation
from ..wording import in_epoch, plural, rows_text
from . import causes
from .comparable import IDENTIFYING_KINDS, values_of
from .due import ANY, n_rows_of

LEAST_DISCARDED = 0.1  # A last window with less than this share of an epoch's rows is like a dropped batch.
MOST_COMPARED = 2**20  # rows of an epoch, whose content is compared with their indices
COMPARED_EPOCHS = 2  # a dataset that alters its rows does so from the start
FEWEST_COPIES = 8  # of one row, that stand in for others
# Swapping views loses a third of the different rows in the second lap, and a quarter in the third.
DWINDLING_LAPS, LEAST_DWINDLED = 3, 0.1
FEWEST_REPLACED = 4  # of the sampled rows, since one unreadable file may be met again
FEWEST_STALE = 8  # steps on an old batch
FEWEST_SPENT = 3  # A loop that reads ahead may ask once or twice more after its last step
LEAST_UNIQUE = 0.8  # Equal content means one row only if this share of the other rows is unique.
FEWEST_STEPS, MOST_STEPS, FEWEST_ROWS = 4, 64, 4  # and rows of each, that are searched for a reused buffer
Objection = Violation | Undecided | None


def altered_rows(trace: FeedTrace, ranks: list[FeedPass], contract: RunContract) -> Objection:
    found: Objection = stale_batch(ranks) or _discarded(ranks)
    if found:
        return found
    if ranks[0].epoch < COMPARED_EPOCHS and CONTENT in ranks[0].columns:
        found = _overwritten(ranks[0]) or (
            _slid(ranks[0]) if ranks[0].facts.is_stream else _substituted(trace, ranks)
        )
    found = found or _passed_over(ranks) or _reused(ranks) or _kept(ranks[0]) or _accumulated_again(ranks[0])
    return None if _is_anything_promised(contract) and isinstance(found, Undecided) else found


def exhausted(trace: FeedTrace, role: str) -> Objection:
    """Find a loader whose passes have stopped giving any batch."""
    last = next((feed_pass for feed_pass in trace.by_epoch()[-1] if feed_pass.n_empty_after), None)
    if not last:
        is_made_up = trace.is_noisy and not trace.facts.has_loader  # so its rows never come again
        return _spent(trace.passes[-1]) if not (trace.passes[-1].epoch or is_made_up) else None
    passes = (
        "the next pass gives" if last.n_empty_after == 1 else f"the next {last.n_empty_after:,} passes give"
    )
    message = f"after a pass of {plural(last.n_delivered, 'step')}, {passes} no batch"
    if last.n_empty_after == 1:  # a loop may read a stream piece by piece, until nothing comes
        return Undecided(message, cause=causes.EXHAUSTED)
    damage = f"nothing is {'scored' if role == EVALUATION else 'trained on'} in them"
    return Violation(message, (last,), "exhausted", damage, 1, causes.EXHAUSTED)


def _spent(last: FeedPass) -> Objection:
    after = f"after a pass of {plural(last.n_delivered, 'step')}"
    if last.n_idle > 1:  # a loop may ask once more to learn that its data has ended
        message = f"{after}, {last.n_idle:,} more epochs get no batch, and only score the same weights again"
        return Violation(message, (last,), "exhausted", "nothing is trained on in them", 1, causes.SPENT)
    if last.n_spent >= FEWEST_SPENT:
        message = f"{after}, its iterator is asked {last.n_spent:,} more times, and gives no batch"
        return Undecided(message, cause=causes.SPENT)
    is_whole = last.is_finished if last.facts.has_loader else last.steps >= FEWEST_STEPS
    if last.n_rescored > 1 and is_whole and n_repeats(last.rows) <= TOLERATED_SHARE * len(last.rows):
        message = f"{after}, the same weights are scored {last.n_rescored:,} more times, with no step between"
        return Undecided(message, cause=causes.USED_UP)
    return None


def piled_up(trace: FeedTrace) -> Undecided | None:
    """Find rows that a fetch changes in the dataset, just as an earlier fetch had left them."""
    for later in (feed_pass for feed_pass in trace.passes if feed_pass.altered):
        earlier = (own for own in trace.passes if own.rank == later.rank and own.epoch < later.epoch)
        if are_among(np.unique(later.altered), (values_of(own, [HELD]) for own in earlier)).any():
            message = (
                f"{in_epoch(later)}fetching a row changes it in the dataset once more, so the changes pile up"
            )
            return Undecided(message, cause=causes.IN_PLACE)
    return None


def dwindling(trace: FeedTrace, contract: RunContract) -> Undecided | None:
    """Find data that, once all of its rows have come, goes on losing them to copies of the rest."""
    passes = [one for one in trace.passes if one.rank == trace.passes[0].rank][:DWINDLING_LAPS]
    if contract.coverage.value in ("any", "subset") or sum(len(one.rows) for one in passes) > MOST_COMPARED:
        return None
    if any(n_repeats(one.columns[INDEX]) for one in passes if not one.facts.is_stream):
        return None  # its rows are drawn again, and not overwritten
    rows = np.concatenate([values_of(one, [CONTENT]) for one in passes])
    lap = int(np.unique(rows, return_index=True)[1].max(initial=0)) + 1
    if lap < FEWEST_STEPS * passes[0].rows_before(1) or len(rows) < DWINDLING_LAPS * lap:
        return None
    counts = [len(distinct(rows[at * lap :][:lap])) for at in range(DWINDLING_LAPS)]
    if any(
        before - after < max(FEWEST_COPIES, LEAST_DWINDLED * before) for before, after in pairwise(counts)
    ):
        return None
    message = f"its different rows dwindle from epoch to epoch: {', then '.join(f'{n:,}' for n in counts)}"
    return Undecided(message, ANY, cause=causes.SWAPPED_VIEWS)


def replaced_rows(trace: FeedTrace, contract: RunContract) -> Undecided | None:
    """Find a `__getitem__` that answers many errors with another row, which noise would hide."""
    seen = [insides for feed_pass in trace.passes for insides in feed_pass.insides]
    n_items, n_replaced = sum(own.n_items for own in seen), sum(own.n_replaced for own in seen)
    if n_replaced < max(FEWEST_REPLACED, TOLERATED_SHARE * n_items) or _is_anything_promised(contract):
        return None
    message = (
        f"for {n_replaced:,} of {n_items:,} sampled rows, __getitem__ meets an error and gives another row"
    )
    return Undecided(message, ANY, cause=causes.SUBSTITUTED)


def ignored_list(trace: FeedTrace) -> Violation | None:
    """Find a wrapper that lists a part of a dataset's rows, and reads the first ones in their place."""
    for feed_pass in trace.passes:
        size, bases = feed_pass.facts.size, feed_pass.facts.bases
        for n_rows, n_listed, n_unchanged in (seen.lookups for seen in feed_pass.insides):
            if FEWEST_ROWS <= n_rows == n_unchanged > 2 * n_listed and size != bases[0][2]:
                message = f"its dataset lists {size:,} rows of another, and reads the first {size:,} instead"
                damage = "the listed rows never come"
                return Violation(message, (feed_pass,), "ignored", damage, 1, causes.IGNORED_LIST)
    return None


def _reused(ranks: list[FeedPass]) -> Undecided | None:
    if not (dry := next((own for own in ranks if own.n_reused >= FEWEST_STALE and own.steps > 1), None)):
        return None
    message = f"{in_epoch(dry)}the pass has ended, and {dry.n_reused:,} more steps ask it for a batch"
    return Undecided(f"{message}, so they may train on its last one", ANY, cause=causes.SWALLOWED)


def _kept(first: FeedPass) -> Undecided | None:
    if first.n_kept < FEWEST_STALE or first.is_finished:
        return None
    message = f"{in_epoch(first)}only its first batch is fetched, and is trained on in {first.n_kept:,} steps"
    return Undecided(f"{message} of another loader", ANY, cause=causes.FETCHED_ONCE)


def _accumulated_again(first: FeedPass) -> Undecided | None:
    if first.n_echoes < max(FEWEST_STALE, first.steps / 3):
        return None
    message = f"{first.n_echoes:,} of {first.steps:,} steps add the gradient of the same batch again, "
    return Undecided(message + "with no update between", ANY, cause=causes.ECHOED)


def _is_anything_promised(contract: RunContract) -> bool:
    return (contract.coverage.value, contract.coverage.source) == ("any", "declared")


def stale_batch(ranks: list[FeedPass]) -> Violation | None:
    if not (stale := next((feed_pass for feed_pass in ranks if feed_pass.is_stale), None)):
        return None
    message = f"{in_epoch(stale)}the loader gives {stale.n_delivered:,} batches, "
    message += "but the model gets one and the same batch in every step"
    return Violation(message, (stale,), "stale", "only one batch reaches the model", 1, causes.STALE)


def _passed_over(ranks: list[FeedPass]) -> Undecided | None:
    if not (
        unused := next((own for own in ranks if own.n_passed_over >= max(FEWEST_STALE, own.steps / 4)), None)
    ):
        return None
    message = f"{in_epoch(unused)}the loader gives {unused.n_delivered:,} batches, "
    message += f"but in {unused.n_passed_over:,} steps the model gets an old input, which is none of them"
    return Undecided(message, ANY, cause=causes.NOT_COPIED)


def _discarded(ranks: list[FeedPass]) -> Violation | None:
    n_rows, n_discarded = n_rows_of(ranks), sum(feed_pass.n_discarded for feed_pass in ranks)
    if not (LEAST_DISCARDED * n_rows <= n_discarded < n_rows and ranks[0].is_finished):
        return None
    lost = f"{n_discarded:,} of {n_rows:,} rows"
    message = f"{in_epoch(ranks[0])}the last {lost} never reach an update: their gradients are cleared first"
    return Violation(
        message, tuple(ranks), "discarded", f"loses {lost}", n_discarded / n_rows, causes.DISCARDED
    )


def _overwritten(feed_pass: FeedPass) -> Objection:
    """Find batches whose rows differ, and yet share every array, as when they are views of one buffer."""
    start, facts = feed_pass.part(0, MOST_STEPS), feed_pass.facts
    arrays = [field for field in feed_pass.fields if field.kind == "array"]
    if not arrays or not facts.has_loader or any(field.kind == "text" for field in feed_pass.fields):
        return None
    if not facts.is_stream and not (facts.is_stock and not facts.listed and is_out_of_order(feed_pass)):
        return None  # only torch's own shuffle is known not to put like rows together
    ends = np.cumsum(start.sizes)[:-1]  # type: ignore[arg-type]
    steps = [step for step, rows in enumerate(np.split(start.rows, ends)) if len(distinct(rows)) > 1]
    for field in arrays:
        batches = np.split(feed_pass.columns[field.column][: len(start.rows)], ends)
        loaded = [
            batches[step] for step in steps if len(batches[step]) >= FEWEST_ROWS and batches[step].all()
        ]
        is_varied = len({int(batch[0]) for batch in loaded}) >= max(FEWEST_STEPS, LEAST_UNIQUE * len(loaded))
        if not is_varied or any(len(distinct(batch)) > 1 for batch in loaded):
            return None
    message = f"the rows of each batch differ, and yet all have the same {arrays[0].name!r} field"
    if facts.is_stream:
        return Undecided(message, cause=causes.OVERWRITTEN)
    return Violation(message, (feed_pass,), "overwritten", "a batch holds one row", 1, causes.OVERWRITTEN)


def _slid(feed_pass: FeedPass) -> Undecided | None:
    """Find batches that each hold all but the first row of the one before."""
    batches = feed_pass.part(0, 2 * FEWEST_STEPS).as_lists()
    if len(batches) < 2 * FEWEST_STEPS or len(set(batches[0])) < FEWEST_ROWS:
        return None
    if any(batch[1 : len(later) + 1] != later[: len(batch) - 1] for batch, later in pairwise(batches)):
        return None
    return Undecided("each batch is the one before it, moved by one row", ANY, cause=causes.OVERLAPPING)


def _substituted(trace: FeedTrace, ranks: list[FeedPass]) -> Objection:
    """Find one row that stands in for many others."""
    first, (indices, contents) = ranks[0], indexed_contents(ranks)
    values, counts = np.unique(contents, return_counts=True)
    n_copies = int(counts.max(initial=0))
    is_telling = np.count_nonzero(counts == 1) > (len(contents) - n_copies) * LEAST_UNIQUE > 0
    if n_copies < max(FEWEST_COPIES, TOLERATED_SHARE * len(contents)) or not is_telling:
        return None
    copies = indices[contents == values[counts.argmax()]]
    message = f"{in_epoch(first)}{n_copies:,} of {len(contents):,} indices give one and the same row: "
    message += rows_text(trace if trace.identity == INDEX else Trace([]), copies)
    if HELD not in first.columns:
        return Undecided(message, ANY, cause=causes.SUBSTITUTED)
    held = first.columns[HELD][np.isin(first.columns[INDEX], copies)]
    if len(distinct(held[held > 0])) < len(held) / 2:
        return None  # the copies stand in the data
    damage = f"one row stands in for {n_copies - 1:,} others"
    return Violation(
        message, tuple(ranks), "substituted", damage, n_copies / len(contents), causes.SUBSTITUTED
    )


def copies_of_unseen_data(ranks: list[FeedPass]) -> Skipped | None:
    """Give the doubt where most indices give copies, and nothing shows what the dataset holds."""
    first = ranks[0]
    if first.facts.is_stream or HELD in first.columns or CONTENT not in first.columns:
        return None
    if not any(field.kind in IDENTIFYING_KINDS for field in first.fields):
        return None
    indices, contents = indexed_contents(ranks)
    if 2 * (n_rows := n_distinct([contents])) >= len(indices):
        return None
    reason = (
        f"{len(indices):,} indices give {n_rows:,} different rows, and whether the data has more is not seen"
    )
    return Skipped(reason, is_blind=True)


def indexed_contents(ranks: list[FeedPass]) -> tuple[Numbers, Numbers]:
    """Give different indices of one dataset, each with the content that it gave, where that is known."""
    dataset = ranks[0].data.dataset
    alike = [
        feed_pass for feed_pass in ranks if feed_pass.data.dataset == dataset and CONTENT in feed_pass.columns
    ]
    alike = alike[: max(1, MOST_COMPARED // max(1, len(ranks[0].rows)))]
    indices, contents = (
        np.concatenate([feed_pass.columns[name] for feed_pass in alike]) for name in (INDEX, CONTENT)
    )
    indices, contents = indices[contents > 0], contents[contents > 0]
    firsts = np.unique(indices, return_index=True)[1]
    return indices[firsts], contents[firsts]
