"""Measure how much of a pass its model took in: the parts of its batches, and the gradients it kept."""

from dataclasses import dataclass, field
from math import prod

import numpy as np

from ..trace import layout
from ..trace.counting import distinct
from ..trace.model import Numbers
from ..trace.recordings import RecordedPass
from .asks import LateAsks
from .timeline import NEVER, Timeline

FIRST_STEPS = 8  # of a pass, whose inputs are compared between ranks. A shorter pass shows no steady loss
FEWEST_AGAIN = 4  # steps with one input, for it to be a buffer that is not filled


@dataclass(eq=False)
class Intake:
    # The entries at which its process cleared gradients with no update, and, if it ever did, its updates.
    discards: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    updates: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))
    cleared_share: float = 0  # of its steps, of which the same is true all through the pass
    freed_share: float = 0  # of its steps, whose graphs were all freed before any backward pass
    echo_share: float = 0  # of its calls, that accumulate the input of the call before them again
    passed_over_share: float = 0  # of its steps, in which the model got only old inputs from elsewhere
    n_reused: int = 0  # steps after its end that ask it for a batch, and may train on its last one
    n_kept: int = 0  # batches of other loaders that come while its only batch is trained on again and again
    n_spent: int = 0  # passes that are made over its iterator after its end, and so are empty
    n_idle: int = 0  # of those, the ones that stand between two evaluations
    n_rescored: int = 0  # evaluations that only repeat the first one after its last step
    inputs: Numbers = field(default_factory=lambda: np.zeros(0, np.int64))  # signatures, of the first steps
    input_share: float = 1  # of a batch, that the model got
    row_share: float = 1  # of a batch's rows, that it got

    def n_discarded(self, used_at: Numbers) -> int:
        """Count the last of these steps that no update followed before their gradients were cleared."""
        used_at = used_at[used_at >= 0]
        if not len(used_at) or (at := np.searchsorted(self.discards, used_at.max())) == len(self.discards):
            return 0
        updates = self.updates[: np.searchsorted(self.updates, self.discards[at])]
        n_left = int(np.count_nonzero(used_at > updates.max(initial=-1)))
        n_updates = np.count_nonzero(updates > used_at[0])
        # A whole window without an update is a step that was skipped, as for an overflow.
        return n_left if n_left * n_updates < len(used_at) - n_left else 0


def _discards(timeline: Timeline) -> Numbers:
    """Give the clearings of gradients that have not moved the weights, as those of L-BFGS or SAM have."""
    found, calls = np.flatnonzero(timeline.kind == layout.DISCARD), timeline.grad_calls
    if not len(found) or not len(calls):
        return found
    # A clearing is noted after the next call, so its gradients are of the calls before that one.
    nexts, updates = calls[np.searchsorted(calls, found) - 1], np.flatnonzero(timeline.is_update)
    starts = np.maximum(np.append(0, nexts[:-1]), np.append(0, updates)[np.searchsorted(updates, nexts)])
    n_changes = np.append(0, np.cumsum(timeline.is_followed_by_change))
    unused: Numbers = found[n_changes[nexts] == n_changes[starts]]
    return unused


class IntakeMeter:
    """This measures the passes of one process. `owner` has the batch that each entry belongs to.

    `backwards` are the entries that follow a backward pass, and `causes` the call that led to each.
    """

    def __init__(self, timeline: Timeline, owner: Numbers, backwards: Numbers, causes: Numbers) -> None:
        self.timeline, self.owner, self.backwards, self.causes = timeline, owner, backwards, causes
        self.discards = _discards(timeline)
        self.asks = LateAsks(timeline, backwards)
        self.freed = timeline.freed
        self.n_freed_causes = np.count_nonzero(np.isin(causes, self.freed))
        self.updates = np.flatnonzero(timeline.is_update)
        calls = np.flatnonzero(timeline.is_call)[::-1]
        self.first_calls = np.full(len(timeline.process.sites), NEVER)
        self.first_calls[timeline.source[calls]] = calls

    def of(
        self, recorded: RecordedPass, calls: Numbers, used_at: Numbers, is_exact: bool, lead: int
    ) -> Intake:
        """Measure one pass.

        `is_exact` says that its batches were recognised at the model, and `lead` is its read-ahead.
        """
        given, used_at = calls[self.timeline.flags[calls] & layout.DERIVED == 0], used_at[used_at >= 0]
        intake = Intake(self.discards, self.updates) if len(self.discards) else Intake()
        intake.inputs, intake.input_share = self._inputs(recorded, given)
        # A loop that reads ahead, or takes its batches in groups, asks so many more times.
        intake.n_reused = max(0, self.asks.n_steps_on_last_batch(recorded, given, is_exact) - lead)
        intake.n_spent = max(0, self.asks.n_empty_passes(recorded, calls) - lead)
        intake.n_kept = self._n_kept(recorded, given) if len(recorded.steps) == 1 else 0
        if self.timeline.is_grad_call[calls].any():
            intake.n_idle = self.asks.n_scored_idly(recorded)
            intake.n_rescored = self.asks.n_scored_again(recorded)
        if len(used_at) >= FIRST_STEPS:
            intake.echo_share = 0 if recorded.facts.has_loader else self._echo_share(given)
            intake.passed_over_share = self._n_passed_over(recorded, calls) / len(recorded.steps)
            intake.freed_share = self._n_freed(calls) / len(used_at)
            intake.cleared_share = self._cleared_share(
                used_at if is_exact else self._first_of_each_batch(given)
            )
            intake.row_share = min(
                self._row_share(recorded, given) if is_exact else 1, self._share_of_parts(given)
            )
        return intake

    def _first_of_each_batch(self, calls: Numbers) -> Numbers:
        """Give the first call with gradients of each batch."""
        calls = calls[self.timeline.is_grad_call[calls]]
        firsts: Numbers = calls[np.diff(self.owner[calls], prepend=-1) != 0]
        return firsts

    def _n_kept(self, recorded: RecordedPass, calls: Numbers) -> int:
        timeline = self.timeline
        calls = calls[timeline.is_grad_call[calls] & (timeline.matched[calls] == recorded.steps[0])]
        return len(distinct(np.searchsorted(timeline.loaded, calls)))

    def _echo_share(self, calls: Numbers) -> float:
        calls = calls[self.timeline.is_grad_call[calls]]  # a reference model may be called in between
        inputs, weights = self.timeline.first[calls], self.timeline.value[calls]
        n_backwards = np.searchsorted(self.backwards, calls, "right")
        is_echo = (np.diff(inputs) == 0) & (np.diff(weights) == 0) & (np.diff(n_backwards) > 0)
        is_known = len(distinct(inputs)) > FIRST_STEPS and inputs.all() and weights.all()
        # A warm-up, or a precision that is too low, may leave the weights as they were after an update.
        is_echo &= np.diff(np.searchsorted(self.updates, calls)) == 0
        return float(is_echo.mean()) if is_known and len(self.updates) else 0

    def _n_passed_over(self, recorded: RecordedPass, calls: Numbers) -> int:
        """Count the steps whose calls get only what has a batch's size, is no batch, and recurs."""
        timeline = self.timeline
        calls = calls[timeline.is_grad_call[calls]]
        is_other = (timeline.matched[calls] < 0) & (timeline.first[calls] > 0)
        for signatures in (timeline.first, timeline.second):  # the batches themselves may hold it
            is_other &= timeline.first[calls] != signatures[self.owner[calls]]
        if np.count_nonzero(is_other) < FEWEST_AGAIN or not timeline.is_signed[recorded.steps].all():
            return 0
        sizes = {(len(shape), *shape[:1]) for shape in recorded.shapes}
        # Only two inputs of a call are signed.
        fits = [
            (len(site.shape), *site.shape[:1]) in sizes and not site.others[1:]
            for site in recorded.process.sites
        ]
        inputs = timeline.first[calls].astype(np.uint64) << np.uint64(32) | timeline.second[calls]
        owners, (_, which) = self.owner[calls], np.unique(inputs, return_inverse=True)
        n_steps = np.bincount(distinct(which << 32 | owners) >> 32)  # that have each input
        is_old = is_other & np.array(fits)[timeline.source[calls]] & (n_steps[which] >= FEWEST_AGAIN)
        return len(distinct(owners)) - len(distinct(owners[~is_old]))

    def _n_freed(self, calls: Numbers) -> int:
        """Count the batches of which no call kept its graph until a backward pass."""
        if not len(self.freed):
            return 0
        calls = calls[self.timeline.is_grad_call[calls]]
        kept = calls[~np.isin(calls, self.freed)]
        if len(calls) and np.count_nonzero(np.isin(self.causes, calls)) < 2 * self.n_freed_causes:
            return 0  # no output is used at all, so the loss is of features from inside the model
        return len(distinct(self.owner[calls])) - len(distinct(self.owner[kept]))

    def _cleared_share(self, used_at: Numbers) -> float:
        """Give the share of steps whose gradients were cleared before any update."""
        if not len(self.discards) or len(used_at) < FIRST_STEPS:
            return 0
        # A clearing is noted at the next backward pass, which follows the next step's call.
        cleared_at = np.append(self.discards, NEVER)[np.searchsorted(self.discards, used_at[1:])]
        updated_at = np.append(self.updates, NEVER)[np.searchsorted(self.updates, used_at[:-1])]
        is_cleared = (cleared_at < updated_at) & ~self.timeline.is_followed_by_change[used_at[:-1]]
        # Overflows come mostly at the start, and a pass with no update only measures gradients.
        kept = np.append(used_at[:-1][~is_cleared], used_at[-1])
        learns = any(map(self._is_updated_next, kept[-FIRST_STEPS:].tolist()))
        is_throughout = learns and all(map(np.any, np.array_split(is_cleared, 2)))
        return np.count_nonzero(is_cleared) / len(used_at) if is_throughout else 0

    def _is_updated_next(self, call: int) -> bool:
        """Say whether an update comes before the call of any other batch."""
        if (at := np.searchsorted(self.updates, call, "right")) == len(self.updates):
            return False
        calls = self.timeline.grad_calls
        between = calls[slice(*np.searchsorted(calls, [call + 1, self.updates[at]]))]
        return bool((self.owner[between] == self.owner[call]).all())

    def _row_share(self, recorded: RecordedPass, given: Numbers) -> float:
        """Compare the rows of a batch with those in the model's inputs that have their shape."""
        timeline = self.timeline
        if not len(given) or not recorded.facts.has_loader:
            return 1
        n_calls = np.bincount(timeline.source[given], minlength=len(recorded.process.sites))
        n_steps = len(distinct(self.owner[given]))
        # A site's shapes are those of its first call, which stands only for one call of each batch.
        if (self.first_calls[n_calls > 0] < given[0]).any() or n_calls.max() > n_steps:
            return 1
        n_rows, shares = int(timeline.entries["value"][self.owner[given[0]]]), []
        for whole in (whole for whole in recorded.shapes if whole[0] == n_rows and whole[1:]):
            sites = zip(n_calls.tolist(), recorded.process.sites, strict=False)
            inputs = ((count, shape) for count, site in sites for shape in (site.shape, *site.others))
            n_given = sum(count * shape[0] for count, shape in inputs if shape[1:] == whole[1:])
            shares.append(n_given / n_rows / n_steps)
        return max(shares, default=0) or 1

    def _share_of_parts(self, given: Numbers) -> float:
        """Give the share of different inputs, where each batch is trained on in parts that add up to it."""
        timeline = self.timeline
        calls = given[timeline.is_grad_call[given] & (timeline.first[given] > 0)]
        calls = calls[timeline.source[calls] == timeline.source[calls[:1]]]
        batches, which = np.unique(self.owner[calls], return_inverse=True)
        n_rows = np.bincount(which, timeline.entries["worker"][calls]).astype(np.int64)
        add_up = ((n_rows - timeline.value[batches]) % layout.ROWS_MODULO == 0) & (np.bincount(which) > 1)
        n_inputs = len(distinct(timeline.first[calls].astype(np.int64) << 32 | timeline.second[calls]))
        # A mask or positions may be all that is signed, and be alike in every batch.
        is_known = len(calls) > n_inputs >= len(batches) >= FIRST_STEPS and 2 * add_up.sum() > len(batches)
        return n_inputs / len(calls) if is_known else 1

    def _inputs(self, recorded: RecordedPass, given: Numbers) -> tuple[Numbers, float]:
        """Give the signatures of the model's first inputs, and the share of a batch that one of them is."""
        timeline, process = self.timeline, recorded.process
        if not len(given):  # format 1 has only the sizes of the first activations
            size = int(recorded.sizes[:1].sum())
            parts = [part for part in process.leading_sizes if part < size]
            is_divided = bool(parts) and size not in process.leading_sizes
            return np.array([recorded.rank] * is_divided, np.int64), max(parts) / size if is_divided else 1.0
        site = timeline.source[given[0]]
        shape, of_site = process.sites[site].shape, given[timeline.source[given] == site]
        wholes = [
            whole
            for whole in recorded.shapes
            if len(whole) == len(shape) and np.less_equal(shape, whole).all()
        ]
        n_rows = int(recorded.sizes[:1].sum())
        by_rows = shape[0] / n_rows if shape and shape[0] and n_rows and not n_rows % shape[0] else 1.0
        share = max((prod(shape) / max(1, prod(whole)) for whole in wholes), default=by_rows)
        # A rank that calls the model for each part of a batch takes all of it, and one that skips some less.
        share *= len(of_site) / max(1, int(np.count_nonzero(recorded.flags & layout.NOT_LOADED == 0)))
        return timeline.entries["first"][of_site[:FIRST_STEPS]].astype(np.int64), float(share)
