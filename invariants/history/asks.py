"""Work out what a loop does once a pass has ended: why it asks for more, and what it scores meanwhile."""

from collections import Counter

import numpy as np

from ..trace import layout
from ..trace.counting import distinct
from ..trace.model import Numbers
from ..trace.recordings import RecordedPass
from .timeline import Timeline

MOST_ENTRIES_A_STEP = 64  # a later backward pass is of another pass


class LateAsks:
    """This holds the asks of one process. Each method takes a pass, and the calls that belong to it."""

    def __init__(self, timeline: Timeline, backwards: Numbers) -> None:
        self.timeline, self.backwards = timeline, backwards
        self.asks = np.flatnonzero(timeline.kind == layout.ASKED_AGAIN)

    def _of(self, recorded: RecordedPass) -> Numbers:
        source = self.timeline.source
        asks: Numbers = self.asks[np.isin(source[self.asks], source[recorded.steps[:1]])]
        return asks

    def n_empty_passes(self, recorded: RecordedPass, calls: Numbers) -> int:
        """Count the asks that each stand for a pass: after all training, or where an evaluation was due."""
        if not len(asks := self._of(recorded)):
            return 0
        n_before = np.searchsorted(self.backwards, asks, "right")
        if len(calls) and not self.timeline.is_grad_call[calls].any():
            return len(distinct(n_before[n_before > np.searchsorted(self.backwards, calls[-1], "right")]))
        return int(np.count_nonzero(n_before == len(self.backwards)))

    def n_scored_idly(self, recorded: RecordedPass) -> int:
        """Count the asks after all training that each have an evaluation before them and after them."""
        asks, timeline = self._of(recorded), self.timeline
        if not len(asks := asks[asks > self.backwards.max(initial=0)]) or not len(self.backwards):
            return 0
        scoring = np.flatnonzero(timeline.is_call & ~timeline.is_grad_call)
        rounds = np.searchsorted(scoring, [self.backwards[-1], *asks, len(timeline.kind)])
        return max(0, int(np.count_nonzero(np.diff(rounds))) - 1)

    def n_scored_again(self, recorded: RecordedPass) -> int:
        """Count how often one line scores the same batches again, on the weights that this pass has left."""
        timeline = self.timeline
        if self.backwards.max(initial=0) > recorded.steps[-1] + MOST_ENTRIES_A_STEP:
            return 0
        calls = timeline.calls[timeline.calls > max(self.backwards.max(initial=0) - 1, recorded.steps[-1])]
        scoring = layout.WITHOUT_GRAD | layout.IN_EVAL  # with dropout, equal calls differ
        calls = calls[timeline.flags[calls] & (scoring | layout.DERIVED) == scoring]
        calls = calls[(timeline.source[calls] == timeline.source[calls[:1]]) & (timeline.first[calls] > 0)]
        if not len(calls) or np.ptp(timeline.value[calls]):
            return 0
        inputs = timeline.first[calls].astype(np.uint64) << np.uint64(32) | timeline.second[calls]
        # A loader may shuffle them, and then its passes count the rounds.
        loaders = Counter(
            other.loader
            for other in timeline.process.passes
            if other.facts.has_loader and len(other.steps) and recorded.steps[-1] < other.steps[0] < calls[-1]
        )
        return max(int(np.unique(inputs, return_counts=True)[1].min()), *loaders.values(), 1) - 1

    def n_steps_on_last_batch(self, recorded: RecordedPass, calls: Numbers, is_exact: bool) -> int:
        """Count the steps of training that ask, unless they are seen to go on without this feed."""
        timeline, steps = self.timeline, recorded.steps
        if len(asks := self._of(recorded)) < 2 or len(steps) < 2:
            return 0
        if is_exact:
            goes_without = not (timeline.matched[calls[calls > asks[0]]] == steps[-1]).any()
        else:
            goes_without = self._calls_for_each(asks) < self._calls_for_each(steps)
        return 0 if goes_without else len(distinct(np.searchsorted(self.backwards, asks, "right")))

    def _calls_for_each(self, entries: Numbers) -> float:
        """Give the usual number of calls with gradients from one of these entries to the next."""
        return float(np.median(np.diff(np.searchsorted(self.timeline.grad_calls, entries))))
