"""Judge `coverage` on a recorded run: each set of replicas covers the data once."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from operator import itemgetter

from ...contract.runs import RunContract, loosened, shares_of
from ...contract.terms import TOLERATED_SHARE
from ...trace.counting import n_repeats
from ...trace.feeds import EVALUATION, INDEX, FeedPass, FeedTrace, Partition
from ...trace.model import Trace
from ..coverage import allowance
from ..verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, strongest
from ..wording import in_epoch, plural
from . import causes
from .delivery import (
    altered_rows,
    copies_of_unseen_data,
    dwindling,
    exhausted,
    ignored_list,
    piled_up,
    replaced_rows,
)
from .due import (
    ANY,
    EXACT,
    LACKS_RANKS,
    MAYBE_SHARED,
    OWN_DATA,
    SUBSET,
    UNREAD,
    counts_of,
    cut_by_length,
    examples,
    hold_other_data,
    n_due,
    n_reached,
    n_rows_of,
    never_drawn,
    sharded_twice,
    unlike_held,
    unweighted,
)
from .evaluation import scores_every_row
from .readings import first_steps, rows_of
from .sharing import same_inputs, shared_rows, without_peers
from .unlearnt import unlearnt_rows

FEWEST_STEPS = 8  # without a repeat, for that alone to be worth saying


def coverage(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    if contract.role.value == EVALUATION:
        answer = strongest(scores_every_row(trace, ranks, contract) for ranks in trace.by_epoch())
    else:
        answer = _of_training(trace, contract)
    if isinstance(answer, Passed) and trace.is_unread:
        answer = UNREAD
    found: RunAnswer = ignored_list(trace) or exhausted(trace, contract.role.value)
    found = found or piled_up(trace) or replaced_rows(trace, contract) or cut_by_length(trace, contract)
    found = found or dwindling(trace, contract)
    return strongest([answer, found]) if found else answer


def _of_training(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    """Judge a feed that trains.

    Where the ranks can be read as replicas in several ways, one sound reading is enough.
    """
    everyone, answers = sorted({feed_pass.rank for feed_pass in trace.passes}), []
    for reading in trace.replicas or [[everyone]]:
        answer = strongest(_of_reading(trace, reading, contract))
        if not (answer := answer or _peers_fed_apart(trace, reading) or answer):
            return LACKS_RANKS if trace.lacks_ranks and isinstance(answer, Passed) else answer
        answers.append((len(reading), answer))
    # The question that supposes the fewest models is the likeliest to be the right one.
    questions = [pair for pair in answers if isinstance(pair[1], Undecided)]
    answer = min(questions or answers[:1], key=itemgetter(0))[1]
    if (
        not isinstance(answer, Violation)
        or answer.clause not in ("ranks", "overlap")
        or contract.coverage.source == "declared"
    ):
        return answer
    if not trace.replicas and len(everyone) > 1:
        doubt, n_peers = "no model's weights were seen, so they may hold parts of one model", len(everyone)
    elif trace.n_parts_inside > 1 and len(everyone) % trace.n_parts_inside == 0:
        doubt, n_peers = "the model seems to divide each batch among them itself", trace.n_parts_inside
    else:
        return answer
    return Undecided(
        f"{answer.message}; {doubt}", f"repeats = {n_peers}", 'coverage = "padded"', answer.cause
    )


def _peers_fed_apart(trace: FeedTrace, reading: Partition) -> Undecided | None:
    """Find ranks that seem to hold parts of one model, and yet read the data in different orders."""
    if not trace.is_in_lockstep or len(reading) < 2 or trace.facts.draws_freely:
        return None
    if trace.identity != INDEX and (not trace.facts.is_stream or trace.is_noisy or trace.is_unread):
        return None
    by_rank = {feed_pass.rank: feed_pass for feed_pass in trace.by_epoch()[0]}
    sets = [[by_rank[rank] for rank in replicas if rank in by_rank] for replicas in reading]
    steps = {ranks[0].rank: set(rows_of(first_steps(ranks, 1)).tolist()) for ranks in sets if ranks}
    (first, rows), *others = steps.items()
    if not (apart := [rank for rank, own in others if 2 * len(own & rows) < len(rows)]):
        return None
    message = f"ranks {first} and {apart[0]} hold different weights and exchange data in every step, "
    return Undecided(message + "as parts of one model do, but get different rows", cause=causes.PEERS_APART)


def _of_reading(trace: FeedTrace, reading: Partition, contract: RunContract) -> Iterator[RunAnswer]:
    """Give what is wrong in each epoch of each set of replicas, and then what was compared."""
    epochs, n_rows, doubts = trace.by_epoch(), 0, []
    n_readers = max(map(len, epochs))
    has_shares, come_later = False, cache(partial(_lost_rows_come_later, trace, reading, contract))
    whole: dict[int, list[list[FeedPass]]] = defaultdict(list)  # the sound epochs of each set of replicas
    for epoch in epochs:
        by_rank = {feed_pass.rank: feed_pass for feed_pass in epoch}
        is_all_in = len(by_rank) >= n_readers and epoch[0].epoch not in trace.unfinished
        for replicas in reading:
            if not (ranks := without_peers([by_rank[rank] for rank in replicas if rank in by_rank])):
                continue
            n_rows += n_rows_of(ranks)
            has_shares |= len(shares_of(ranks[:2])) > 1 and ranks[0].steps > 1
            most_repeats = _allowance(ranks, contract)[1]
            found = shared_rows(trace, ranks, contract, most_repeats) or same_inputs(
                trace, replicas, contract
            )
            if (
                found := found
                or altered_rows(trace, ranks, contract)
                or unlearnt_rows(trace, ranks, contract)
            ):
                yield found
            answer = _of_epoch(trace, ranks, contract) if is_all_in else LACKS_RANKS
            may_be_late = isinstance(answer, Undecided) and (answer.promise == SUBSET or ranks[0].is_lap)
            if may_be_late and come_later():
                continue
            if answer is None:
                whole[replicas[0]].append(ranks)
            doubts += [answer] if isinstance(answer, Skipped) else []
            if answer:
                yield answer
    first, n_ranks = epochs[0][0], len({feed_pass.rank for feed_pass in trace.passes})
    evidence = f"{plural(n_rows, 'row')} by {trace.identity}, on {plural(n_ranks, 'rank')}"
    if whole:
        yield from filter(None, (never_drawn(trace, own, contract) for own in whole.values()))
        is_promised = contract.coverage.source == "declared"
        ranks = next(iter(whole.values()))[0]
        doubt = None if is_promised else copies_of_unseen_data(ranks)
        if doubt is None and ranks[1:] and any(feed_pass.data.may_be_shared for feed_pass in ranks):
            doubt = MAYBE_SHARED
        yield Passed(evidence) if doubt is None else doubt
    elif trace.is_noisy and trace.facts.is_stream:
        yield Skipped(
            "it draws random numbers that may change its rows, so only an exact copy would show",
            is_blind=True,
        )
    elif OWN_DATA in doubts or not doubts:
        yield from (doubt for doubt in doubts if doubt == OWN_DATA)
    elif has_shares:
        yield Passed(f"{evidence}, share none beyond chance; {doubts[0].reason}")
    elif (
        first.steps >= FEWEST_STEPS
        and doubts[0].is_blind
        and not any(n_repeats(ranks[0].rows) for ranks in epochs)
    ):
        yield Passed(f"{evidence}, none twice in an epoch; {doubts[0].reason}")
    else:
        yield from doubts


def _lost_rows_come_later(trace: FeedTrace, reading: Partition, contract: RunContract) -> bool:
    """Say whether epochs grow until one has every row, as in a curriculum, or laps blur into each other."""
    epochs = [[own for own in ranks if own.rank in reading[0]] for ranks in trace.by_epoch()]
    if trace.passes[0].is_lap and (due := n_due(epochs[0])):
        return n_reached([own for ranks in epochs for own in ranks]) >= (1 - TOLERATED_SHARE) * due
    epochs = [without_peers(ranks) for ranks in epochs if ranks and all(own.is_finished for own in ranks)]
    sizes = list(map(n_rows_of, epochs))
    return sizes[1:] != [] and sizes == sorted(sizes) and _of_epoch(trace, epochs[-1], contract) is None


def _allowance(ranks: list[FeedPass], contract: RunContract) -> tuple[int, int]:
    """Give how many rows may be lost, and how many may be repeated."""
    contract = loosened(contract) if contract.coverage.value == "any" else contract
    return allowance(Trace(ranks, world_size=len(ranks)), ranks, contract, n_due(ranks) or n_rows_of(ranks))


def _of_epoch(trace: FeedTrace, ranks: list[FeedPass], contract: RunContract) -> RunAnswer:
    """Give None where the epoch is whole, and holds the rows that it should."""
    first, promise, repeats = ranks[0], contract.coverage, contract.repeats.value
    is_finished, is_promised = all(feed_pass.is_finished for feed_pass in ranks), promise.source == "declared"
    if not is_promised and (violation := unweighted(first)):
        return violation
    if promise.value == "any":
        return Skipped(promise.because)
    if is_finished and (answer := sharded_twice(trace, ranks)):
        return answer
    if first.facts.is_stream:
        return _of_stream(trace, ranks, contract)
    (due, n_lost, n_again), n_rows = counts_of(ranks), n_rows_of(ranks)
    most_lost, most_repeats = _allowance(ranks, contract)
    # A loop may skip a few batches, as a collate function may drop a few rows.
    if not is_promised and any(own.n_delivered > own.n_skipped + own.steps for own in ranks):
        most_lost += int(TOLERATED_SHARE * (due or 0))
    n_again -= (n_rows - n_again) * (repeats - 1)
    # The first pass after a state was loaded may be the rest of an epoch.
    may_have_loaded = first.progress.has_loaded or (trace.passes[-1].epoch > 0 and first.progress.has_read)
    may_be_rest = not first.epoch and (trace.is_resumed or may_have_loaded)
    is_part_chosen = repeats > 1 or (first.facts.is_capped and not is_promised)
    loses = is_finished and n_lost > most_lost and not is_part_chosen
    faults, cause = [], causes.lost_or_repeated(first)
    if loses and not (may_be_rest and (trace.is_resumed or not is_promised)):
        if hold_other_data(ranks):
            if not (is_promised or first.progress.has_read):
                return OWN_DATA
            cause = causes.sharded_twice(first.facts, len(ranks))
        faults.append(f"{n_lost:,} of {due:,} rows never come{examples(trace, ranks, are_lost=True)}")
    # A pass that goes on and on rightly repeats rows, once all have come.
    is_too_soon = is_finished or (not may_be_rest and (due is None or n_lost > most_lost))
    if n_again > most_repeats and not first.facts.is_capped and is_too_soon:
        faults.append(f"{n_again:,} of {n_rows:,} rows are repeats{examples(trace, ranks, are_lost=False)}")
    if faults:
        message = in_epoch(first) + ", and ".join(faults)
        if not is_promised:
            return Undecided(message, ANY if n_again > most_repeats else SUBSET, EXACT, cause)
        share = max(n_lost / (due or 1), n_again / (n_rows or 1))
        return Violation(
            f'coverage is not "{promise.value}": {message}', tuple(ranks), "promise", message, share, cause
        )
    if not is_finished:
        return Skipped("no epoch ran to its end on every rank, so no row was due", is_blind=True)
    if due is None:
        return Skipped("the run never asked for the dataset's length, so no row was due", is_blind=True)
    return Skipped("its only whole pass may be the rest of a resumed epoch", is_blind=True) if loses else None


def _of_stream(trace: FeedTrace, ranks: list[FeedPass], contract: RunContract) -> RunAnswer:
    """Judge one epoch of a stream.

    No row is due, and one rank's repeats may be a replay buffer's, so a finding needs a promise.
    """
    if contract.coverage.source != "declared":
        is_finished = all(feed_pass.is_finished for feed_pass in ranks)
        if is_finished and (question := unlike_held(ranks, trace.is_noisy)):
            return question
        advice = "; a dry run cuts a stream short" if ranks[0].ending == "cut" else ""
        return Skipped(f"nothing says how many rows it has, so none was due{advice}", is_blind=True)
    n_again, n_rows = n_repeats(*(feed_pass.rows for feed_pass in ranks)), n_rows_of(ranks)
    if n_again - (n_rows - n_again) * (contract.repeats.value - 1) <= _allowance(ranks, contract)[1]:
        return None
    message = f"{in_epoch(ranks[0])}{n_again:,} of {n_rows:,} rows are repeats"
    return Violation(
        f'coverage is not "{contract.coverage.value}": {message}', tuple(ranks), "promise", message
    )
