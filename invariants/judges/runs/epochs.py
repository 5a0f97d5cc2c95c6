"""Judge `epochs` on a recorded run: where a feed shuffles, no run of steps comes again in one order."""

from collections import Counter
from collections.abc import Iterator

import numpy as np

from ...contract.runs import RunContract, is_out_of_order, shares_of
from ...runtime.orders import looks_shuffled
from ...trace.counting import distinct, n_distinct
from ...trace.feeds import HELD, INDEX, LABELS, FeedPass, FeedTrace
from ..epochs import ROWS_FOR_AN_ORDER, equal_epochs
from ..verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, strongest
from ..wording import plural, rows_text
from . import causes
from .due import UNREAD
from .sharing import runs_of_rows

FEWEST_RESTARTS = 3  # passes that begin alike. Two may be a trial and the real start
FIRST_ROWS = 32  # of a pass, by which its start is known
# Two orders are one if they agree in this share, since a tail or a few copies may differ.
MOST_OF_A_PASS = 0.9
MOST_BY_CHANCE = 3  # equal epochs of a stream, which may shuffle only a few shards
MOST_LISTED = 8  # epochs, in a message
FEWEST_STEPS = 8  # that must come again in one order, within a pass
SHORT_RUN = 4  # rows running that noise leaves as they were, on average, if it changes one in eight
MOST_STEPS_ALIKE = 64  # of two epochs, that are compared place by place
MOST_SEARCHED = 2**22  # rows of a pass, in which a run that comes again is looked for
FIXED, SHUFFLED = 'order = "fixed"', 'order = "shuffled"'


def epochs(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    order = contract.order
    if order.value == "fixed" and order.source == "declared":
        return Skipped(order.because)
    found = trace.by_epoch()
    if trace.is_running:  # a pass that is under way may still be left, and begun again
        found = [ranks for ranks in found if ranks[0].is_finished or ranks is not found[-1] or not found[1:]]
    firsts = [ranks[0] for ranks in found]
    if fault := _restarted(trace, firsts) or _shuffled_in_vain(trace, firsts):
        return fault
    is_in_order = not trace.facts.is_stream and not any(is_out_of_order(ranks[0]) for ranks in found)
    if order.source != "declared" and (is_in_order or (order.value, order.source) == ("fixed", "observed")):
        reason = order.because if order.value == "fixed" else "its indices come in order"
        return _of_starts(found, Skipped(reason))
    if order.source != "declared" and not trace.facts.is_stream:
        # A first stage may be sorted, and one line may build a second loader that does not shuffle.
        found = [ranks for ranks in found if is_out_of_order(ranks[0]) or ranks[0].steps <= 2]
    answer = strongest(_of_stage(trace, _last_stage(found)))
    if not isinstance(answer, Violation | Undecided) or order.value == "shuffled":
        return answer
    if order.value == "varied":
        return Undecided(f"{answer.message}; {order.because}", FIXED, SHUFFLED, "It is shuffled only once.")
    return Skipped(f"its order repeats, but {order.because}", is_blind=True)


def _last_stage(found: list[list[FeedPass]]) -> list[list[FeedPass]]:
    """Leave out the passes before a fresh start, such as a search for a learning rate."""
    starts = [
        at for at in range(1, len(found)) if found[at - 1][0].ending == "left" and found[at][0].is_finished
    ]
    return found[starts[0] :] if len(starts) == 1 else found


def _of_stage(trace: FeedTrace, stage: list[list[FeedPass]]) -> Iterator[RunAnswer]:
    first = stage[0][0]
    by_number = {
        ranks[0].epoch: ranks
        for ranks in stage
        if ranks[0].is_finished or len(ranks[0].rows) >= ROWS_FOR_AN_ORDER
    }
    same = equal_epochs(by_number) if len(by_number) > 1 else []  # type: ignore[arg-type]
    if same and (
        not first.facts.is_stream
        or len(same) >= MOST_OF_A_PASS * len(by_number)
        or len(same) > MOST_BY_CHANCE
    ):
        shown = [*map(str, same[:-1][:MOST_LISTED]), *["..."] * (len(same) > MOST_LISTED + 1)]
        listed = f"{', '.join(shown)} and {same[-1]}"
        yield Violation(
            f"epochs {listed} have one order: {rows_text(trace, by_number[same[0]][0].rows)}",
            (by_number[same[0]][0], by_number[same[1]][0]),
            "order",
            f"{len(same)} of {len(by_number)} epochs have one order",
            1,
            causes.one_order([ranks[0] for ranks in stage]),
            promise=FIXED,
        )
    if not same and trace.identity == INDEX and (question := _partly_alike([*by_number.values()][:2])):
        yield question
    is_open_ended = first.facts.is_stream or first.is_lap or not first.is_finished
    laps = [ranks[0] for ranks in stage] if first.is_lap else [first]
    if is_open_ended and (answer := _comes_again(trace, laps)):
        yield answer
    if first.facts.is_stream and (question := _comes_again_changed([ranks[0] for ranks in stage])):
        yield question
    if first.may_go_round and not stage[1:]:
        message = "a cycle keeps the batches of its only pass, and the loop goes on with inputs that differ"
        yield Undecided(f"{message}, as noise would make them", FIXED, cause=causes.CYCLED)
    are_labels_compared = trace.identity == LABELS and first.facts.has_loader and len(by_number) > 1
    if trace.is_noisy and first.facts.is_stream and not are_labels_compared:
        yield Skipped("it draws random numbers that may change its rows", is_blind=True)
    elif trace.is_unread:
        yield UNREAD
    elif len(by_number) > 1:
        yield Passed(f"{plural(len(by_number), 'epoch')} differ, by {trace.identity}")
    elif 2 * n_distinct([runs := runs_of_rows(first.rows[:MOST_SEARCHED])]) < len(runs):
        yield Skipped("its rows come again and again, and nothing shows where an epoch ends", is_blind=True)
    elif first.ending == "left" and not first.facts.is_stock and first.steps >= 2 * FEWEST_STEPS:
        yield Passed(f"no run of steps comes again in {first.steps:,}, by {trace.identity}")
    else:
        yield _of_starts(stage, Skipped("it ran for less than two epochs", is_blind=True))


def _of_starts(epochs: list[list[FeedPass]], otherwise: Skipped) -> Passed | Skipped:
    """Pass a feed whose passes stop early and begin differently, and else give the skip."""
    starts = {ranks[0].rows[:FIRST_ROWS].tobytes() for ranks in epochs if ranks[0].ending == "left"}
    message = f"{len(epochs):,} passes that stop early begin with different rows"
    return Passed(message) if len(starts) >= FEWEST_RESTARTS else otherwise


def _partly_alike(epochs: list[list[FeedPass]]) -> Undecided | None:
    """Find places in the batch that hold the same shuffled rows in two epochs, as one of two streams may."""
    starts = [ranks[0].part(0, MOST_STEPS_ALIKE) for ranks in epochs]
    size = starts[0].rows_before(1) if starts[1:] else 0
    if not size or any(len(own.rows) != size * starts[0].steps for own in starts):
        return None
    one, other = (own.rows.reshape(-1, size) for own in starts)
    is_alike = (one == other).all(axis=0)
    if len(one) < FEWEST_STEPS or is_alike.all() or not looks_shuffled(one[:, is_alike].ravel().tolist()):
        return None
    message = f"{is_alike.sum():,} of the {size:,} rows of each batch are the same at that step of two epochs"
    return Undecided(message, FIXED, cause="One of the streams that make up a batch is shuffled only once.")


def _comes_again(trace: FeedTrace, laps: list[FeedPass]) -> Violation | None:
    """Find a long run of rows that comes again, at the distance at which most short runs do."""
    rows, size = (
        np.concatenate([shares_of([lap])[0][2] for lap in laps])[:MOST_SEARCHED],
        laps[0].rows_before(1),
    )
    runs = runs_of_rows(rows)
    order = np.argsort(runs, kind="stable")
    distances = np.diff(order)[runs[order][1:] == runs[order][:-1]]
    if not len(distances):
        return None
    distance = int(np.bincount(distances).argmax())
    is_same = np.concatenate([[False], rows[distance:] == rows[:-distance], [False]])
    starts, stops = np.flatnonzero(np.diff(is_same)).reshape(-1, 2).T
    start, length = int(starts[(stops - starts).argmax()]), int((stops - starts).max())
    # Blocks that are kept whole, and shuffled among each other, recur too, but not for a whole distance.
    is_long = length >= max(FEWEST_STEPS * size, MOST_OF_A_PASS * min(distance, len(rows) - distance))
    is_one_batch = distance <= size and not laps[0].facts.has_loader  # training on the whole set at once
    if not is_long or is_one_batch or len(distinct(rows[start : start + length])) < ROWS_FOR_AN_ORDER // 2:
        return None
    return Violation(
        f"from step {(start + distance) // size:,} on, {plural(length // size, 'step')} repeat those "
        f"{distance // size or 1:,} before them, in one order: {rows_text(trace, rows[start:])}",
        (laps[0],),
        "order",
        f"{length:,} of {len(rows):,} rows come again in one order",
        length / len(rows),
        causes.one_order(laps),
        promise=FIXED,
    )


def _comes_again_changed(passes: list[FeedPass]) -> Undecided | None:
    """Find an order that repeats while noise, such as a random flip, changes a part of its rows each time."""
    rows = np.concatenate([shares_of([own])[0][2][:MOST_SEARCHED] for own in passes[:MOST_LISTED]])
    order, size = np.argsort(rows, kind="stable"), passes[0].rows_before(1)
    distances = np.diff(order)[np.diff(rows[order]) == 0]
    if len(distances) < FEWEST_STEPS * size:
        return None
    distance = int(np.bincount(distances).argmax())
    if distance < FEWEST_STEPS * size or np.mean(distances % distance == 0) < MOST_OF_A_PASS:
        return None
    is_same = rows[distance:] == rows[:-distance]
    if np.count_nonzero(np.diff(is_same)) * SHORT_RUN < is_same.sum():  # as whole shards come again
        return None
    message = (
        f"{is_same.mean():.0%} of its rows come again just {distance:,} rows later, and the others seldom"
    )
    return Undecided(message, FIXED, cause=causes.one_order(passes))


def _shuffled_in_vain(trace: FeedTrace, firsts: list[FeedPass]) -> Violation | None:
    """Find a dataset that puts its rows in a new order, while its workers go on giving the old one."""
    if len(pair := firsts[:2]) < 2 or not trace.facts.workers or trace.facts.held_kind in (None, "number"):
        return None
    held, later = (feed_pass.columns.get(HELD, feed_pass.rows) for feed_pass in pair)
    if not np.array_equal(np.sort(held), np.sort(later)) or (held == later).mean() > 1 - MOST_OF_A_PASS:
        return None
    for field in (field for field in pair[0].fields if field.kind != "number"):  # which may be the index
        rows, again = (feed_pass.columns.get(field.column, held[:0]) for feed_pass in pair)
        if np.array_equal(rows, again) and len(distinct(rows)) > max(
            ROWS_FOR_AN_ORDER, MOST_OF_A_PASS * len(rows)
        ):
            message = "the dataset has a new order in epoch 1, and its workers give that of epoch 0 again"
            return Violation(message, tuple(pair), "order", "", 1, causes.OLD_COPY, promise=FIXED)
    return None


def _restarted(trace: FeedTrace, firsts: list[FeedPass]) -> Violation | Undecided | None:
    """Find passes that are all left early at the same first rows, whether or not the feed shuffles."""
    first = firsts[0]
    if (
        len(firsts) < FEWEST_RESTARTS
        or not first.facts.has_loader
        or any(feed_pass.ending != "left" for feed_pass in firsts)
    ):
        return None
    most = Counter(feed_pass.rows[:FIRST_ROWS].tobytes() for feed_pass in firsts).most_common(1)[0][1]
    is_telling = len(distinct(first.rows[:FIRST_ROWS])) > 1 or len(firsts) >= FEWEST_STEPS
    size = first.facts.held if first.facts.is_stream else first.facts.listed or first.facts.size
    is_whole = (
        size
        and n_distinct([feed_pass.rows for feed_pass in trace.by_epoch()[0]])
        + first.rows_before(1) * trace.world_size
        > MOST_OF_A_PASS * size
    )
    if (
        not is_telling
        or most < max(FEWEST_RESTARTS, MOST_OF_A_PASS * len(firsts))
        or (is_whole and first.steps > 2)
    ):
        return None
    message = f"{len(firsts):,} passes stop early, at the same first rows: {rows_text(trace, first.rows)}"
    if not size and first.steps > 2:
        return Undecided(f"{message}; nothing says whether more would follow", FIXED, cause=causes.RESTARTED)
    n_rows = n_distinct([feed_pass.rows for feed_pass in firsts])
    damage = f"a rank trains on only {n_rows:,}{f' of {size:,}' if size else ''} rows"
    return Violation(message, (first,), "restarts", damage, 1, causes.RESTARTED, promise=FIXED)
