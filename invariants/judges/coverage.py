"""Judge which rows an epoch holds, and work out how many it may lose or repeat."""

from collections.abc import Sequence

import numpy as np

from ..contract.terms import STAYING_TAIL, Contract
from ..runtime.passes import show
from ..trace.counting import count_rows, n_distinct
from ..trace.model import Numbers, Pass, Trace
from .tokens import conserved_tokens
from .verdicts import Answer, Skipped, Violation, judge
from .wording import MOST_SHOWN, in_epoch, listed, plural, rows_text, steps_text

ONE_PASS = "It keeps one iterator, generator or counter, which the first pass used up. Make it in __iter__."
FEW_ROWS = 3  # padding alone can make two ranks alike in so many


@judge(
    "coverage",
    why="lost rows are never learnt or scored, and repeated ones count twice",
    fix="Ranks or workers shuffle differently before they take their shares, or a remainder is lost. "
    "Shuffle from a shared seed, then shard.",
)
def coverage(trace: Trace, contract: Contract) -> Answer:
    """Over all ranks, an epoch holds the rows that `coverage` promises. Short tails that are dropped or
    padded may not add up to much of the data."""
    if contract.coverage.value == "any":
        return Skipped(contract.coverage.because)
    if not (epochs := trace.whole_epochs()):
        return Skipped("no epoch ran to its end on every rank")
    return next(filter(None, (_of_epoch(trace, ranks, contract) for ranks in epochs)), None)


def _of_epoch(trace: Trace, ranks: list[Pass], contract: Contract) -> Violation | None:
    if trace.tokens is not None:
        limits = allowance(trace, ranks, contract, int(trace.tokens.sum()))
        return conserved_tokens(trace.tokens, ranks, *limits)
    counts = count_rows(ranks, required_rows(trace, contract), contract.repeats.value)
    n_lost, n_repeats = counts.totals()
    if not n_lost and not n_repeats:
        return None
    most_lost, most_repeats = allowance(trace, ranks, contract, counts.n_due)
    faults, damages, n_yielded = [], [], sum(len(rank.rows) for rank in ranks)
    if loses := n_lost > most_lost:
        unnamed = show(["?"] * min(n_lost, MOST_SHOWN))  # ids are numbered as they come
        are_ids = trace.names and isinstance(trace.expected, range)
        lost = unnamed if are_ids else rows_text(trace, counts.lost(MOST_SHOWN))
        how = "never drawn" if contract.repeats.value == 1 else "missing"
        faults.append(f"{n_lost:,} of {counts.n_due:,} rows {how} ({lost[1:-1]})")
        damages.append(f"loses {n_lost:,} of {counts.n_due:,} rows")
    if n_repeats > most_repeats:
        faults.append(
            f"{plural(n_repeats, 'repeat')} (of {rows_text(trace, counts.repeated(MOST_SHOWN))[1:-1]})"
        )
        damages.append(f"repeats {n_repeats:,} of the {n_yielded:,} rows that it yields")
    if not faults:
        return None
    if ranks[1:]:
        drawn = f"the ranks yield {listed(trace, [rank.rows[:MOST_SHOWN].tolist() for rank in ranks])}"
    else:
        drawn = f"the pass is {steps_text(trace, ranks[0])}"
    promise = f'"{contract.coverage.value}"'.replace('"rounded"', "exact but for a short tail")
    promise += f" with each row {contract.repeats.value} times" if contract.repeats.value > 1 else ""
    return Violation(
        f"{in_epoch(ranks[0])}coverage is not {promise}: {' and '.join(faults)}; {drawn}",
        tuple(ranks),
        "losses" if loses else "repeats",
        damage=" and ".join(damages),
        share=max(n_lost / max(1, counts.n_due), n_repeats / max(1, n_yielded)),
        cause=as_positions(trace, ranks) or _likely_cause(trace, ranks, contract, loses, n_repeats > 0),
        limits={"lost": most_lost, "repeated": most_repeats, "rows": counts.rows},
    )


def required_rows(trace: Trace, contract: Contract) -> range | Numbers | None:
    """Give the expected rows, less those that the contract lets it leave out."""
    if contract.left_out.value and trace.expected is not None:
        return np.setdiff1d(trace.expected, list(contract.left_out.value))
    if not contract.kept_lengths.value or trace.lengths is None or trace.expected is None:
        return trace.expected
    low, high = contract.kept_lengths.value
    lengths = np.asarray(trace.lengths)
    if low <= lengths.min() and lengths.max() <= high:
        return trace.expected
    rows = np.asarray(trace.expected)
    required: Numbers = rows[(lengths[rows] >= low) & (lengths[rows] <= high)]
    return required


def allowance(trace: Trace, ranks: Sequence[Pass], contract: Contract, n_due: int) -> tuple[int, int]:
    """Give the most rows that one epoch may lose, and the most that it may repeat."""
    promise, tail = contract.coverage.value, contract.tail.value
    sizes = {size for rank in ranks if rank.sizes is not None for size in np.unique(rank.sizes).tolist()}
    size = contract.batch_size.value or max(1, tail.batch, *sizes)
    size = max([size, *sizes]) if contract.larger_batches.value else size
    step = trace.world_size * max(1, ranks[0].n_workers) * size * tail.steps
    longest = (step - 1) * contract.repeats.value  # a tail may be cut before its rows are repeated
    most = min(tail.groups * longest, max(longest, int(tail.most_share * n_due)))
    is_declared = contract.coverage.source == "declared"
    if promise == "exact" and contract.coverage.source == "observed" and sizes == {size}:
        return 0, most  # it was exact where sizes divide, and elsewhere fills its last batches
    if promise == "padded" and tail.fills_shares and ranks[1:]:
        own = [len(rank.rows) - n_distinct([rank.rows]) for rank in ranks]
        most = max(most, sum(own)) if min(own) < size else most  # the largest share needs no filling
    if promise != "dropped":
        return {
            "exact": (0, 0),
            "subset": (n_due, most if contract.coverage.source == "observed" else 0),
            "padded": (0, most),
            "rounded": (most, most),
        }[promise]
    if not any(rank.steps for rank in ranks) and not contract.batch_size.value and tail.most_share >= 1:
        return n_due, 0  # all may be one short batch, of a size that only the sampler knows
    most += tail.groups if contract.budget.value else 0  # a batch within a budget is never known to be full
    if is_declared:
        return most, 0
    if sizes:
        # Padding the ranks, and then dropping a short batch, is torch's own idiom. Others pad by batches.
        return most, (trace.world_size - 1) * size
    # Or the reverse: drop_last is about the ranks, and each rank then fills its last batch.
    return most, sum(-len(np.unique(rank.rows)) % size for rank in ranks) if contract.batch_size.value else 0


def as_positions(trace: Trace, passes: list[Pass]) -> str:
    """Give the cause, where the rows are not among those expected, and could be positions in them."""
    if trace.expected is None or isinstance(trace.expected, range) or trace.names:
        return ""
    rows = np.concatenate([one.rows for one in passes])
    if np.isin(rows, trace.expected).all() or rows.min() < 0 or rows.max() >= len(trace.expected):
        return ""
    return "Positions in the indices are yielded, not the rows at them. Yield indices[position]."


def _likely_cause(trace: Trace, ranks: list[Pass], contract: Contract, loses: bool, repeats: bool) -> str:
    first = ranks[0]
    if contract.coverage == STAYING_TAIL:
        return "The tail is cut after a sort, so the same rows are lost in each epoch. Cut first, then sort."
    if loses and not repeats and contract.coverage.value == "dropped" and contract.tail.value.groups > 1:
        return (
            "Each class or bucket drops a tail of its own, and they add up. Make fewer, or pool their tails."
        )
    if first.epoch and not any(rank.steps for rank in ranks):
        return ONE_PASS
    if first.n_workers > 1 and (len(ranks) == 1 or n_distinct([first.rows]) <= len(first.rows) / 2):
        return (
            "Each worker has its own copy of the data, and the shares overlap or leave a gap. Split by "
            "get_worker_info(), after a shuffle that all workers agree on."
        )
    if ranks[1:] and len(first.rows) > FEW_ROWS and np.array_equal(first.rows, ranks[1].rows):
        return "Every rank yields the same rows. Take this rank's share, as in rows[rank::world_size]."
    if trace.sources and loses and repeats and len(ranks) == 1:
        return (
            "A source's rows are not shifted by the sizes of all those before it, "
            "or a short source starts again before a long one ends."
        )
    if ranks[1:] and repeats and contract.order.value == "fixed" and contract.order.source == "observed":
        return "The ranks' shares overlap: a start, a stride or a size is wrong."
    if ranks[1:] and repeats:
        return "Ranks shuffle differently, or their shares overlap. Shuffle from a shared seed, then shard."
    if ranks[1:]:
        return "The ranks' shares leave a gap: a remainder is never yielded, or a start or a stride is wrong."
    if loses and not repeats and contract.budget.value:
        return "The row that overflows a batch is thrown away, or the last batch is never yielded. Keep both."
    if loses and not repeats:
        return "A last batch, window or buffer is never yielded. Yield what is left at the end."
    return "Rows are drawn with replacement, slices overlap, or padding goes too far. Cut up one permutation."
