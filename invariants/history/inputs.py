"""Compare what the ranks give their models with what their loaders gave them."""

from collections import defaultdict

import numpy as np

from ..trace import layout
from ..trace.feeds import FeedTrace
from ..trace.model import Numbers
from ..trace.recordings import Recording
from .feeds import Fit

COMPARED_CALLS, FIRST_ROWS = 64, 32
FEWEST_BATCHES = 8  # that those calls must be given. Other inputs may be noise, which one seed makes alike


def note_inputs(trace: FeedTrace, fit: Fit) -> None:
    """Note the ranks whose models get the same batches, and the share of a batch that reaches any."""
    readers = fit.passes[0]
    start = int(np.searchsorted(_fed_calls(readers[0].source.process), readers[0].at))
    by_inputs: dict[bytes, dict[int, set[int]]] = defaultdict(dict)
    last_calls: dict[Recording, int] = {}
    for process in fit.attempt.processes:
        calls = _fed_calls(process)[start:][:COMPARED_CALLS]
        last_calls[process] = calls.max(initial=0)
        by_inputs[process.entries["first"][calls].tobytes()][process.placement.rank] = _signatures(
            process, calls
        )
    passes = [stretch.source for stretch in readers]
    loaded = set().union(
        *(_signatures(recorded.process, recorded.steps[:COMPARED_CALLS]) for recorded in passes)
    )
    met = set().union(*(signatures for ranks in by_inputs.values() for signatures in ranks.values()))
    # A rank that reads nothing has only what it is sent, which may be any part of a batch.
    known = met if fit.receivers else loaded
    trace.same_inputs = [
        list(ranks)
        for ranks in by_inputs.values()
        if len(known.intersection(*ranks.values())) >= FEWEST_BATCHES
    ]
    if all(stretch.use.is_exact for stretch in readers):
        firsts = (
            recorded.process.entries["first"][recorded.steps[recorded.steps < last_calls[recorded.process]]]
            for recorded in passes
        )
        batches = set(np.concatenate(list(firsts)).tolist()) - {0}
        trace.batch_share = len(batches & met) / len(batches) if batches & met else 1
    # Ranks that load one batch, or are sent it, may each take another part.
    n_batches = len({feed_pass.rows[:FIRST_ROWS].tobytes() for feed_pass in trace.by_epoch()[0]})
    trace.row_share = max(stretch.use.intake.row_share for stretch in readers) * max(
        1, len(by_inputs) / n_batches
    )


def _fed_calls(process: Recording) -> Numbers:
    """Give the calls with gradients whose input is no model's output."""
    is_fed = process.entries["flags"] & (layout.WITHOUT_GRAD | layout.DERIVED) == 0
    return np.flatnonzero(is_fed & (process.entries["kind"] == layout.CALL))


def _signatures(process: Recording, entries: Numbers) -> set[int]:
    return {*process.entries["first"][entries].tolist(), *process.entries["second"][entries].tolist()} - {0}
