"""Judge the number of steps and rows in a pass."""

from ..contract.terms import Contract
from ..runtime.passes import show
from ..trace.counting import count_rows
from ..trace.model import Pass, Trace
from .coverage import ONE_PASS, required_rows
from .verdicts import Answer, Skipped, Violation, judge
from .wording import in_epoch, place, plural, steps_text

_OF_WORKERS = "Each worker ends on a short batch of its own, or yields more than its share."


@judge(
    "length",
    why="progress bars and learning-rate schedules trust len()",
    fix="The length and the pass round differently. Compute both from one function.",
)
def length(trace: Trace, contract: Contract) -> Answer:
    """`len` or `n_batches` equals what a pass yields, on every rank."""
    if contract.length.value != "exact":
        return Skipped(contract.length.because)
    told = [one for one in trace.passes if one.length is not None and one.is_finished]
    if not told:
        return Skipped("it has no length")
    for one in told:
        if one.length != one.steps and not one.is_resumed:
            return Violation(
                f"{place(trace, one)}len() is {one.length:,}, but a pass yields "
                f"{plural(one.steps, 'item')}: {steps_text(trace, one)}",
                (one,),
                damage=f"len() is {one.length:,}, but a pass has {one.steps:,} steps",
                cause=ONE_PASS if one.epoch and not one.steps else _OF_WORKERS * (one.n_workers > 1),
            )
    return None


@judge(
    "num-samples",
    why="num_samples sets the size of an epoch, and with it the training budget",
    fix="Whole chunks or batches are drawn and the surplus is not cut off. Trim the last one.",
)
def num_samples(trace: Trace, contract: Contract) -> Answer:
    """A pass yields `num_samples` rows, less a dropped tail. On several ranks it may count for all together,
    to within one step."""
    if (draws := contract.draws.value) is None:
        return Skipped(contract.draws.because)
    if not (epochs := trace.whole_epochs()):
        return Skipped("no epoch ran to its end on every rank")
    for ranks in epochs:
        size = (contract.batch_size.value or 1) * max(1, ranks[0].n_workers)
        tail = size - 1 if ranks[0].n_workers > 1 else draws % size if contract.full_batches.value else 0
        counts, step = [len(rank.rows) for rank in ranks], size * len(ranks)
        counts_for_all = ranks[1:] and abs(sum(counts) - draws) < step
        if counts_for_all or all(draws - tail <= count <= draws for count in counts):
            continue
        if ranks[1:]:
            got = f"the ranks yield {show(counts)} rows"
        else:
            got = f"a pass yields {counts[0]:,} rows: {steps_text(trace, ranks[0])}"
        message = f"{in_epoch(ranks[0])}num_samples is {draws:,}, but {got}"
        return Violation(message, tuple(ranks), limits={"draws": draws, "tail": tail, "step": step})
    return None


@judge(
    "equal-steps",
    why="a rank with one more step waits for ever in the next collective",
    fix="The remainder goes to the first ranks. Pad it or drop it, in whole steps.",
)
def equal_steps(trace: Trace, contract: Contract) -> Answer:
    """Every rank takes the same number of steps. Those of a sampler that does not shuffle may differ where
    together they give every row exactly once, as suits evaluation."""
    if not contract.equal_steps.value:
        return Skipped(contract.equal_steps.because)
    if trace.world_size == 1:
        return Skipped("it ran on one rank")
    epochs = [ranks for ranks in trace.epochs() if ranks[1:] and any(rank.is_finished for rank in ranks)]
    if not epochs:
        return Skipped("no rank reached the end of an epoch")
    for ranks in epochs:
        # A rank that was stopped may have had more to come, but not fewer than it took.
        steps = [rank.steps for rank in ranks]
        if min(rank.steps for rank in ranks if rank.is_finished) == max(steps):
            continue
        due = None if contract.equal_steps.value is True else _exact_sizes(trace, ranks, contract)
        # Whether those are each row once is a matter for `coverage`.
        if due is None or sum(len(rank.rows) for rank in ranks) not in due:
            message = f"the ranks take {show(steps)} steps, so a collective would wait for ever"
            return Violation(in_epoch(ranks[0]) + message, tuple(ranks), limits={"rows": due} if due else {})
    return None


def _exact_sizes(trace: Trace, ranks: list[Pass], contract: Contract) -> range:
    """Give how many rows the ranks may have together, if they repeat and lose none."""
    if trace.expected is None or (required := required_rows(trace, contract)) is None:
        size = count_rows(ranks, None, contract.repeats.value).n_due
        return range(size, size + 1)
    return range(len(required) * contract.repeats.value, len(trace.expected) * contract.repeats.value + 1)
