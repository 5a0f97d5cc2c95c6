"""`coverage` on a recorded run: each set of replicas covers the data once, and evaluation drops no row."""

from collections.abc import Hashable, Iterator
from math import prod

import numpy as np

from ...contract.runs import ORDINARY, RunContract, loosened, shares_of
from ...trace.counting import count_rows, distinct, n_distinct, n_repeats
from ...trace.feeds import CONTENT, EVALUATION, HELD, INDEX, FeedPass, FeedTrace, Partition
from ...trace.model import Numbers, Trace
from ..coverage import allowance
from ..verdicts import Passed, RunAnswer, Skipped, Undecided, Violation, strongest
from ..wording import MOST_SHOWN, in_epoch, plural, rows_text
from . import causes
from .sharing import shared_rows, without_peers

DISCARDED = 0.1  # of an epoch's rows. A shorter last window is like a dropped batch
MOST_COMPARED = 2**20  # rows of an epoch, whose content is compared with their indices
FEWEST_COPIES = 8
FEWEST_STEPS = 8  # without a repeat, for that alone to be worth saying
ANY, EXACT = 'coverage = "any"', 'coverage = "exact"'
LACKS_RANKS = Skipped("the trace lacks some ranks", is_blind=True)


def coverage(trace: FeedTrace, contract: RunContract) -> RunAnswer:
    if contract.role.value == EVALUATION:
        return strongest(_of_evaluation(trace, ranks, contract) for ranks in trace.by_epoch())
    everyone = [sorted({one.rank for one in trace.passes})]
    answers = []
    for reading in trace.replicas or [everyone]:
        answers.append(answer := strongest(_of_reading(trace, reading, contract)))
        if not answer:  # it is sound in one reading
            break
    answer = (
        answers[-1] if not answers[-1] else next((a for a in answers if isinstance(a, Undecided)), answers[0])
    )
    may_be_peers = not trace.replicas and len(everyone[0]) > 1 and contract.coverage.source != "declared"
    if may_be_peers and isinstance(answer, Violation) and answer.clause in ("ranks", "overlap"):
        message = f"{answer.message}; no model's weights were seen, so they may hold parts of one model"
        return Undecided(message, f"repeats = {len(everyone[0])}", 'coverage = "padded"', answer.cause)
    return LACKS_RANKS if trace.lacks_ranks and isinstance(answer, Passed) else answer


def _of_reading(trace: FeedTrace, reading: Partition, contract: RunContract) -> Iterator[RunAnswer]:
    epochs, n_rows, doubts = trace.by_epoch(), 0, []
    n_readers = max(map(len, epochs))
    is_whole = is_shared = False
    for ranks in epochs:
        by_rank = {one.rank: one for one in ranks}
        for replicas in reading:
            if not (own := without_peers([by_rank[rank] for rank in replicas if rank in by_rank])):
                continue
            n_rows += sum(len(one.rows) for one in own)
            is_shared |= len(shares_of(own[:2])) > 1 and own[0].steps > 1
            if found := shared_rows(trace, own, contract, _allowed(own, contract)[1]) or _altered_rows(
                trace, own
            ):
                yield found
            is_all_in = len(by_rank) >= n_readers and ranks[0].epoch not in trace.unfinished
            answer = _of_epoch(trace, own, contract) if is_all_in else LACKS_RANKS
            is_whole |= answer is None
            doubts += [answer] if isinstance(answer, Skipped) else []
            if answer:
                yield answer
    first, is_blind = epochs[0][0], bool(doubts) and doubts[0].is_blind
    ranks_text = plural(len({one.rank for one in trace.passes}), "rank")
    evidence = f"{plural(n_rows, 'row')} by {trace.identity}, on {ranks_text}"
    if is_whole:
        yield Passed(evidence)
    elif trace.is_noisy and trace.facts.is_stream:
        yield Skipped("random transforms hide which rows it yields, so only an exact copy would show", True)
    elif is_shared and _OWN_DATA not in doubts:
        yield Passed(f"{evidence}, share none; {doubts[0].reason}" if doubts else evidence)
    elif _OWN_DATA not in doubts and first.steps >= FEWEST_STEPS and not n_repeats(first.rows) and is_blind:
        yield Passed(f"{evidence}, none twice; {doubts[0].reason}")
    else:
        yield from doubts


_OWN_DATA = Skipped(
    "each rank holds other numbers, and reads one share of them; they may be made up, or be sharded twice",
    True,
)


def _allowed(ranks: list[FeedPass], contract: RunContract) -> tuple[int, int]:
    n_rows = sum(len(one.rows) for one in ranks)
    if contract.coverage.value == "any":
        contract = loosened(contract)
    return allowance(Trace(ranks, world_size=len(ranks)), ranks, contract, n_due(ranks) or n_rows)


def n_due(ranks: list[FeedPass]) -> int | None:
    """Gives the rows that these ranks have to choose from, where that is known."""
    if ranks[0].facts.is_stream or any(one.facts.size is None for one in ranks):
        return None
    sizes = {one.data: one.facts.size or 0 for one in ranks}
    if all(one.facts.listed is not None for one in ranks):
        listed = [one.facts.listed or 0 for one in ranks]
        # The lists are the ranks' own shares, unless all ranks have one
        # list, of which a sampler takes a share.
        is_one_list = bool(ranks[0].facts.shards) and n_distinct([one.rows for one in ranks]) == listed[0] > 0
        return (
            listed[0]
            if is_one_list and sum(listed) != sum(sizes.values())
            else min(sum(listed), sum(sizes.values()))
        )
    return sum(sizes.values())


def n_reached(ranks: list[FeedPass]) -> int:
    """Gives the different indices that came, of each dataset."""
    by_data: dict[Hashable, list[Numbers]] = {}
    for one in ranks:
        by_data.setdefault(one.data[0], []).append(one.columns[INDEX])  # type: ignore[index]
    return sum(map(n_distinct, by_data.values()))


def _counts(ranks: list[FeedPass]) -> tuple[int | None, int, int]:
    """Gives the rows that are due, the rows that were lost, and the repeats."""
    facts, n_rows = ranks[0].facts, sum(len(one.rows) for one in ranks)
    if facts.is_stream:
        return None, 0, 0
    due, reached = n_due(ranks), n_reached(ranks)
    if facts.is_stock and not facts.is_capped and (facts.subset or facts.listed or len(facts.bases) > 1):
        reached = n_rows  # torch gives each position once, so a row that comes twice stands twice in the data
    return due, max(0, (due or 0) - reached), n_rows - reached


def _of_epoch(trace: FeedTrace, ranks: list[FeedPass], contract: RunContract) -> RunAnswer:
    """Gives None where the epoch is whole, and holds the rows that it should."""
    first, promise, repeats = ranks[0], contract.coverage, contract.repeats.value
    is_finished = all(one.is_finished for one in ranks)
    if promise.value == "any":
        return Skipped(promise.because)
    if is_finished and (answer := _sharded_twice(trace, ranks)):
        return answer
    if first.facts.is_stream:
        return _of_stream(ranks, contract)
    due, n_lost, n_again = _counts(ranks)
    most_lost, most_repeats = _allowed(ranks, contract)
    n_rows = sum(len(one.rows) for one in ranks)
    n_again -= (n_rows - n_again) * (repeats - 1)
    has_more = trace.passes[-1].epoch > 0 and first.progress.has_read
    may_be_rest = not first.epoch and (trace.is_resumed or first.progress.has_loaded or has_more)
    is_chosen = repeats > 1 or (first.facts.is_capped and promise.source != "declared")
    loses = is_finished and n_lost > most_lost and not is_chosen
    faults = []
    if loses and not (may_be_rest and (trace.is_resumed or promise.source != "declared")):
        if _hold_other_data(ranks) and promise.source != "declared":
            return _OWN_DATA
        faults.append(f"{n_lost:,} of {due:,} rows never come{_examples(trace, ranks, True)}")
    if n_again > most_repeats and not first.facts.is_capped and (is_finished or not may_be_rest):
        faults.append(f"{n_again:,} of {n_rows:,} rows are repeats{_examples(trace, ranks, False)}")
    if faults:
        message = in_epoch(first) + ", and ".join(faults)
        cause = "A remainder, a bucket or a source is never yielded, or rows are drawn with replacement."
        if promise.source != "declared":
            return Undecided(message, ANY if n_again > most_repeats else 'coverage = "subset"', EXACT, cause)
        share = max(n_lost / max(1, due or 1), n_again / max(1, n_rows))
        return Violation(
            f'coverage is not "{promise.value}": {message}', tuple(ranks), "promise", message, share, cause
        )
    if not is_finished:
        return Skipped("no epoch ran to its end on every rank, so no row was due", is_blind=True)
    if due is None:
        return Skipped("the run never asked for the dataset's length, so no row was due", is_blind=True)
    return Skipped("its only whole pass may be the rest of a resumed epoch", True) if loses else None


def _of_stream(ranks: list[FeedPass], contract: RunContract) -> RunAnswer:
    """Where the size of the data is not known, no row is due, and one
    rank's repeats may be a replay buffer's."""
    n_again, n_rows = n_repeats(*(one.rows for one in ranks)), sum(len(one.rows) for one in ranks)
    if contract.coverage.source == "declared":
        if n_again - (n_rows - n_again) * (contract.repeats.value - 1) <= _allowed(ranks, contract)[1]:
            return None
        message = f"{in_epoch(ranks[0])}{n_again:,} of {n_rows:,} rows are repeats"
        return Violation(
            f'coverage is not "{contract.coverage.value}": {message}', tuple(ranks), "promise", message
        )
    is_cut = ranks[0].ending == "cut"
    advice = "; a dry run cuts a stream short" if is_cut else ""
    return Skipped(f"nothing says how many rows it has, so none was due{advice}", is_blind=True)


def _examples(trace: FeedTrace, ranks: list[FeedPass], are_lost: bool) -> str:
    if trace.expected is None and are_lost:
        return ""
    counts = count_rows(ranks, trace.expected)
    return f" ({rows_text(trace, (counts.lost if are_lost else counts.repeated)(MOST_SHOWN))[1:-1]})"


def _hold_other_data(ranks: list[FeedPass]) -> bool:
    return bool(ranks[0].facts.shards) and len({one.data[0] for one in ranks}) > 1  # type: ignore[index]


def _sharded_twice(trace: FeedTrace, ranks: list[FeedPass]) -> Violation | Undecided | None:
    """Samplers say how many shares they make.

    It is a fault where fewer are read, and the rows bear that out.
    """
    first, facts = ranks[0], ranks[0].facts
    if not facts.shards or facts.is_capped:
        return None
    n_rows, n_shares = sum(len(one.rows) for one in ranks), prod(count for count, _ in facts.shards)
    due = n_due(ranks) or (facts.held if (facts.held or 0) >= n_rows else None)  # it may hold only its files
    n_parts = n_shares // len(ranks)  # of the data, of which these ranks read one
    are_shares = not facts.is_stream and ranks[1:] and (due or 0) > (facts.listed or facts.size or 0)
    if are_shares:
        n_parts = facts.shards[0][0]
        is_a_view = 0.95 <= max(one.facts.cut_from or 0 for one in ranks) / len(ranks) <= 1.5
        if _hold_other_data(ranks) and not (is_a_view or facts.cut_from is None):
            return None
    if n_parts < 2:
        return None
    cause = causes.sharded_twice(facts, len(ranks))
    if due is None:
        if (
            max(count for count, _ in facts.shards) <= len(ranks)
            and "IterableDatasetShard" not in facts.samplers
        ):
            return None  # a wrapper may know the number of shares without taking one
        message = (
            f"{in_epoch(first)}the stream is one of {n_shares} shares, "
            f"but only {len(ranks)} of those are read"
        )
        is_sure = facts.is_shard_sure and bool(trace.replicas) and trace.world_size > 1
        share = 1 - 1 / n_parts
        return (
            Violation(message, tuple(ranks), "shares", "", share, cause)
            if is_sure
            else Undecided(message, ANY, cause=cause)
        )
    if abs(n_rows - due / n_parts) > first.rows_before(1) * len(ranks) * max(1, first.n_workers) + len(ranks):
        return None
    lost = f"{due - n_rows:,} of {due:,} rows"
    message = f"{in_epoch(first)}only a part of the data is read: {lost} never drawn"
    if trace.world_size == 1 and not are_shares and n_shares == facts.shards[0][0]:
        return Undecided(f"{message}; no other rank was seen", 'coverage = "subset"', EXACT, cause)
    return Violation(message, tuple(ranks), "shares", f"loses {lost}", 1 - n_rows / due, cause)


def _altered_rows(trace: FeedTrace, ranks: list[FeedPass]) -> Violation | Undecided | None:
    """The sampler's rows are not the ones that were trained on."""
    first, n_rows = ranks[0], sum(len(one.rows) for one in ranks)
    n_discarded = sum(one.n_discarded for one in ranks)
    if DISCARDED * n_rows <= n_discarded < n_rows and first.is_finished:
        message = f"{in_epoch(first)}the last {n_discarded:,} of {n_rows:,} rows never reach an update: "
        message += "their gradients are cleared first"
        damage = f"loses {n_discarded:,} of {n_rows:,} rows"
        return Violation(message, tuple(ranks), "discarded", damage, n_discarded / n_rows, causes.DISCARDED)
    if first.facts.is_stream or first.epoch > 1 or CONTENT not in first.columns:
        return None
    indices, contents = indexed_contents(ranks)
    values, counts = np.unique(contents, return_counts=True)
    n_copies = int(counts.max(initial=0))
    is_telling = np.count_nonzero(counts == 1) > (len(contents) - n_copies) * 0.8 > 0
    if n_copies < max(FEWEST_COPIES, ORDINARY * len(contents)) or not is_telling:
        return None
    copies = indices[contents == values[counts.argmax()]]
    message = f"{in_epoch(first)}{n_copies:,} of {len(contents):,} indices give one and the same row: "
    message += rows_text(trace if trace.identity == INDEX else Trace([]), copies)
    if HELD in first.columns:
        held = first.columns[HELD][np.isin(first.columns[INDEX], copies)]
        if len(distinct(held[held > 0])) < len(held) / 2:
            return None  # they stand in the data
        damage = f"one row stands in for {n_copies - 1:,} others"
        return Violation(
            message, tuple(ranks), "substituted", damage, n_copies / len(contents), causes.SUBSTITUTED
        )
    return Undecided(message, ANY, cause=causes.SUBSTITUTED)


def indexed_contents(ranks: list[FeedPass]) -> tuple[Numbers, Numbers]:
    """Gives different indices of one dataset, each with the content that it gave, where that is known."""
    alike = [one for one in ranks if one.data[0] == ranks[0].data[0] and CONTENT in one.columns]  # type: ignore[index]
    alike = alike[: max(1, MOST_COMPARED // max(1, len(ranks[0].rows)))]
    indices, contents = (np.concatenate([one.columns[name] for one in alike]) for name in (INDEX, CONTENT))
    firsts = np.unique(indices[contents > 0], return_index=True)[1]
    return indices[contents > 0][firsts], contents[contents > 0][firsts]


def _of_evaluation(trace: FeedTrace, ranks: list[FeedPass], contract: RunContract) -> RunAnswer:
    """Every rank may score every row, so only losses count."""
    first, facts, promise = ranks[0], ranks[0].facts, contract.coverage
    if promise.value in ("any", "subset"):
        return Skipped(promise.because)
    if facts.site is not None:
        return Skipped("it has no loader, so no row was due")
    if not all(one.is_finished for one in ranks):
        return Skipped("no pass ran to its end on every rank", is_blind=True)
    if first.epoch in trace.unfinished:
        return LACKS_RANKS
    if n_repeats(*(one.rows for one in ranks[:2])) > first.rows_before(2) and not facts.shards:
        ranks = ranks[:1]
    if answer := _sharded_twice(trace, ranks):
        return answer
    n_rows, step = (
        sum(len(one.rows) for one in ranks),
        first.rows_before(1) * len(ranks) * max(1, first.n_workers),
    )
    due, n_lost, n_again = _counts(ranks)
    if (
        facts.is_stream
        and facts.held
        and 0 <= facts.held - n_rows < (step if facts.drops_last else len(ranks))
    ):
        due, n_lost = facts.held, facts.held - n_rows
    if due is None:
        return Skipped("nothing says how many rows it has, so none was due", is_blind=True)
    message = f"{n_lost:,} of {due:,} rows never drawn{_examples(trace, ranks, True) if n_lost else ''}"
    if promise.value == "exact" and n_again:
        return Violation(
            f'coverage is not "exact": {n_again:,} of {n_rows:,} rows are repeats', tuple(ranks), "promise"
        )
    is_tail = n_lost < len(ranks) or (
        n_lost < step + len(ranks) and (facts.drops_last or _is_all_full(first))
    )
    # A loader of just the dropped rows is how a script scores each row once, with no padding.
    is_made_up_for = bool(facts.bases) and (facts.bases[0][0], n_lost) in first.progress.subsets
    if not n_lost or (is_tail and (promise.value == "dropped" or is_made_up_for)):
        return Passed(f"{plural(due, 'row')} by {trace.identity}, on {plural(len(ranks), 'rank')}")
    if is_tail:
        damage = f"loses {n_lost:,} of {due:,} rows"
        message, promised = f"evaluation drops its tail: {message}", 'coverage = "dropped"'
        return Violation(
            message, tuple(ranks), "tail", damage, n_lost / due, causes.TAIL_DROPPED, promise=promised
        )
    if _hold_other_data(ranks):
        return _OWN_DATA
    if promise.source == "declared":
        return Violation(
            f'coverage is not "{promise.value}": {message}', tuple(ranks), "promise", message, n_lost / due
        )
    return Undecided(message, 'coverage = "subset"', EXACT, "The sampler leaves rows out of the score.")


def _is_all_full(one: FeedPass) -> bool:
    return one.sizes is not None and bool((one.sizes == one.sizes[0]).all())
