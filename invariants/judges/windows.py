"""Judge `coverage` for a sampler whose items are windows of consecutive rows, which may overlap."""

from collections import Counter
from itertools import pairwise

from ..contract.terms import Contract
from ..trace.model import Pass, Trace
from .coverage import coverage
from .verdicts import Answer, Judge, Skipped, Violation
from .wording import in_epoch, steps_text


def _windows(trace: Trace, contract: Contract) -> Answer:
    if not (epochs := trace.whole_epochs()):
        return Skipped("no epoch ran to its end on every rank")
    return next(filter(None, (_of_epoch(trace, ranks) for ranks in epochs)), None)


def _of_epoch(trace: Trace, ranks: list[Pass]) -> Violation | None:
    def violation(clause: str, problem: str, **limits: int) -> Violation:
        message = f"{in_epoch(ranks[0])}{problem}: {steps_text(trace, ranks[0])}"
        cause = "A window's bounds or its stride are off. Make the list of starts once, then shard it."
        return Violation(message, tuple(ranks), clause, cause=cause, limits=limits)

    windows = [window for rank in ranks if rank.sizes is not None for window in rank.as_lists()]
    if not all(windows) or not windows:
        return None  # an empty one is a matter for `well-formed`
    if any(window != list(range(window[0], window[0] + len(window))) for window in windows):
        return violation("window", "an item is no window of consecutive rows")
    copies, padding = Counter(window[0] for window in windows), trace.world_size - 1
    if len(windows) - len(copies) > padding:
        return violation("window twice", "a window comes twice", repeated=padding)
    starts = sorted(copies)
    # The last window may be moved back, so that it ends with the rows.
    strides = {later - earlier for earlier, later in pairwise(starts[:-1])}
    if len(strides) > 1:
        return violation("window gap", "the windows are unevenly spaced, so some are missing")
    if strides and isinstance(trace.expected, range):
        unread = starts[0] - trace.expected.start + trace.expected.stop - 1 - max(map(max, windows))
        # The ranks may drop a window each, and the stride may leave a remainder.
        if unread > (most := trace.world_size * max(*strides, *map(len, windows))):
            problem = f"no window reaches {unread:,} rows at the ends"
            return violation("window span", problem, span=len(trace.expected) - most)
    return None


windows = Judge(coverage.id, coverage.holds, coverage.why, coverage.fix, _windows)
