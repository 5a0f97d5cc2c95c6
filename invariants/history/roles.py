"""What became of each pass's batches: whether they were trained on or scored, when, and by which model."""

from collections import Counter
from dataclasses import dataclass, field
from math import prod

import numpy as np

from ..trace import layout
from ..trace.feeds import EVALUATION, TRAINING, UNKNOWN
from ..trace.model import Numbers
from ..trace.recordings import RecordedPass
from . import loaderless
from .timeline import Mask, Timeline

MOSTLY = 0.9
MOST_ZIPPED = 4  # calls, of other feeds' batches, that one backward pass may be of
FEWEST_STEPS = 3  # that must show a thing running, for it to be no accident
FIRST_STEPS = 8  # of a pass, whose inputs are compared between ranks, and whose rhythm is measured
FIRST_CALLS = 64  # of a pass, which say which model it feeds
NEVER = 2**62  # an entry after all others


def _none() -> Numbers:
    return np.zeros(0, np.int64)


@dataclass(eq=False)
class Use:
    """What became of one pass."""

    role: str
    used_at: Numbers  # for each step, the entry at which it reached the model, or -1 if it never did
    is_exact: bool = False  # its batches were recognised at the model. If not, `used_at` is their delivery
    lead: int = 0  # the batches after the first that were delivered before any training
    gap: int = 0  # the batches that are usually delivered from one backward pass to the next
    model: int | None = None  # the one that it was given to most often
    weights: int = 0  # a fingerprint of that model's weights at its first call
    n_discarded: int = 0  # steps at its end whose gradients were cleared before any update
    cleared_share: float = 0  # of its steps, of which the same is true all through the pass
    order: Numbers = field(default_factory=_none)  # the steps as the model met them, again if it did so again
    inputs: Numbers = field(default_factory=_none)  # signatures of what the model got in the first steps
    input_share: float = 1  # of a batch, that the model got
    row_share: float = 1  # of a batch's rows, that it got
    is_stale: bool = False  # the model got one batch of its loader in every step, in place of its own


def uses_of(timeline: Timeline, lines_of_other_ranks: loaderless.Lines) -> dict[RecordedPass, Use]:
    """Gives the passes of one process that are feeds, each with its use."""
    own = loaderless.loaderless_feeds(timeline, lines_of_other_ranks)
    passes = [
        recorded for recorded in timeline.process.passes if recorded.facts.has_loader or recorded in own
    ]
    evidence = _Evidence(timeline, passes)
    uses = {recorded: evidence.use_of(recorded) for recorded in passes}
    if any(use.role == TRAINING and recorded.facts.has_loader for recorded, use in uses.items()):
        for recorded in own:
            if uses[recorded].role != EVALUATION and len(recorded.steps) < loaderless.FEWEST_STEPS:
                del uses[recorded]
    return uses


class _Evidence:
    """This says which batch each call, backward pass and update was of. Each mask is by entry of a batch."""

    def __init__(self, timeline: Timeline, passes: list[RecordedPass]) -> None:
        self.timeline = timeline
        self.owner = timeline.owners(timeline.batches_of(passes))
        calls, grad_calls = np.flatnonzero(timeline.is_call), np.flatnonzero(timeline.is_grad_call)
        self.backwards, causes = timeline.causes(timeline.follows_backward)
        self.has_gradients = self._owning(self._credited(grad_calls)) | self._owning(causes)
        self.is_updated = self._owning(timeline.causes(timeline.is_update)[1])
        self.is_updated |= self._owning(grad_calls[timeline.is_followed_by_change[grad_calls]])
        self.is_changed = self._owning(calls[timeline.is_followed_by_change[calls]])
        self.is_called = self._owning(calls)
        self.is_called_to_train = self._owning(grad_calls[timeline.flags[grad_calls] & layout.IN_EVAL == 0])
        self.learning = np.flatnonzero(timeline.follows_backward | timeline.is_update)
        self.discards = np.flatnonzero(timeline.kind == layout.DISCARD)
        self.updates = np.flatnonzero(timeline.is_update)
        self.fed_calls = grad_calls[timeline.flags[grad_calls] & layout.DERIVED == 0]
        self.first_calls = np.full(len(timeline.process.sites), NEVER)
        self.first_calls[timeline.source[calls[::-1]]] = calls[::-1]
        # The calls that have a batch, grouped by the pass of that batch.
        calls = calls[self.owner[calls] >= 0]
        self.calls = calls[np.argsort(timeline.source[self.owner[calls]], kind="stable")]
        self.passes_of_calls = timeline.source[self.owner[self.calls]]

    def _owning(self, entries: Numbers) -> Mask:
        """Marks the batches that these entries belong to."""
        owners, mask = self.owner[entries[entries >= 0]], np.zeros(len(self.owner), bool)
        mask[owners[owners >= 0]] = True
        return mask

    def _credited(self, calls: Numbers) -> Numbers:
        """Gives the calls that a backward pass is of: those of the latest pass, and of zipped ones."""
        calls = calls[(self.owner[calls] >= 0) & (calls < self.backwards.max(initial=0))]
        following = self.backwards[np.searchsorted(self.backwards, calls, side="right")]
        last = np.searchsorted(calls, following) - 1
        passes = self.timeline.source[self.owner[calls]]
        ends = [
            NEVER if recorded.ended_at is None else recorded.ended_at
            for recorded in self.timeline.process.passes
        ]
        is_zipped = (last - np.arange(len(calls)) < MOST_ZIPPED) & (
            np.array(ends, np.int64)[passes] >= following
        )
        credited: Numbers = calls[(passes == passes[last]) | is_zipped]
        return credited

    def use_of(self, recorded: RecordedPass) -> Use:
        timeline, loaded = self.timeline, recorded.steps[recorded.flags & layout.NOT_LOADED == 0]
        number = timeline.source[recorded.steps[0]] if len(recorded.steps) else -1
        calls = self.calls[slice(*np.searchsorted(self.passes_of_calls, [number, number + 1]))]
        # The steps after which something was learnt before the next batch was asked for.
        followed = np.flatnonzero(
            np.diff(np.searchsorted(self.learning, self._asks(recorded, loaded), "right"))
        )
        use = Use(
            self._role(recorded, loaded, len(followed)), recorded.steps.copy(), not recorded.facts.has_loader
        )
        gaps = Counter(np.diff(followed[: FIRST_STEPS + 1]).tolist()).most_common(1)
        use.lead, use.gap = int(followed[0]) if len(followed) else 0, gaps[0][0] if gaps else 0
        if len(calls):
            use.model, use.weights = self._model(calls)
        if self._is_stale(recorded, loaded):
            use.role, use.is_stale = TRAINING, True
        else:
            self._note_arrivals(use, recorded, calls)
        use.n_discarded = self._n_discarded(use.used_at[use.used_at >= 0])
        use.cleared_share = self._cleared_share(use.used_at[use.used_at >= 0]) if use.is_exact else 0
        use.inputs, use.input_share = self._inputs(recorded, calls)
        use.row_share = self._row_share(recorded, calls) if use.is_exact else 1
        return use

    def _model(self, calls: Numbers) -> tuple[int, int]:
        """Gives the model that most of these calls train or else call, and its weights at the first."""
        timeline, weights = self.timeline, self.timeline.entries["value"]
        training = calls[timeline.is_grad_call[calls] & (weights[calls] > 0)]
        calls = training if len(training) else calls
        counts = Counter(timeline.model[calls[:FIRST_CALLS]].tolist())
        model = max(sorted(counts), key=counts.__getitem__)
        return model, int(weights[calls[timeline.model[calls] == model][0]])

    def _asks(self, recorded: RecordedPass, loaded: Numbers) -> Numbers:
        """Gives the entries at which the loop asked for a batch, the time that there was none included."""
        ends = [] if recorded.ended_at is None else [recorded.ended_at - 1]
        is_last_learnt = len(loaded) and (self.has_gradients[loaded[-1]] or self.is_updated[loaded[-1]])
        return np.concatenate([loaded, ends, [len(self.owner)] * bool(is_last_learnt)]).astype(np.int64)

    def _role(self, recorded: RecordedPass, loaded: Numbers, n_followed: int) -> str:
        """Weights that change show training; then `eval()` or no gradients evaluation; then any gradient."""
        n_steps, n_changed = len(loaded), np.count_nonzero(self.is_changed[loaded])
        has_learnt = self.has_gradients[loaded] | self.is_updated[loaded]
        is_called, is_called_to_train = self.is_called[loaded], self.is_called_to_train[loaded]
        n_learnt, n_idle = np.count_nonzero(has_learnt), np.count_nonzero(is_called & ~has_learnt)
        is_throughout = max(n_learnt, n_changed) >= max(FEWEST_STEPS, n_steps / 2)
        lacks_grad = 2 * np.count_nonzero(self.timeline.flags[loaded] & layout.WITHOUT_GRAD) > n_steps
        is_learning = n_learnt > 0 and n_learnt >= n_idle and (is_throughout or not lacks_grad)
        if (is_learning and self.is_updated[loaded].any()) or (is_throughout and n_changed > 1):
            return TRAINING
        if (is_called.any() and not is_called_to_train.any()) or (lacks_grad and not is_learning):
            return EVALUATION
        # Where two loaders are zipped, all that follows belongs to the second one's batch.
        if is_learning or (not is_called.any() and n_followed >= max(2, n_steps / 2)):
            return TRAINING
        is_mostly_scored = 2 * is_called_to_train.sum() < is_called.sum()
        # Format 1 saw no model, and took a pass that no backward pass followed for evaluation.
        return (
            EVALUATION
            if is_mostly_scored or (recorded.process.format == 1 and len(self.backwards))
            else UNKNOWN
        )

    def _is_stale(self, recorded: RecordedPass, loaded: Numbers) -> bool:
        """Says whether the model was trained on one batch of this loader, all through the pass."""
        if len(loaded) < FIRST_STEPS or not recorded.facts.has_loader:
            return False
        timeline, span = self.timeline, [loaded[0], loaded[-1]]
        calls = self.fed_calls[slice(*np.searchsorted(self.fed_calls, span))]
        n_learnt = np.ptp(np.searchsorted(self.learning, span))
        if (
            len(calls) < len(loaded) - 1
            or n_learnt < len(loaded) / 2
            or timeline.is_signed[loaded].mean() < MOSTLY
        ):
            return False
        inputs, batch = timeline.entries[["first", "second"]][calls], timeline.matched[calls[0]]
        if batch < 0 or (inputs != inputs[0]).any():
            return False
        return bool(timeline.process.passes[timeline.source[batch]].facts.line == recorded.facts.line)

    def _note_arrivals(self, use: Use, recorded: RecordedPass, calls: Numbers) -> None:
        """Notes when each batch reached the model, where the batches are recognised there."""
        timeline, used_at = self.timeline, use.used_at
        if not len(matched := calls[timeline.matched[calls] >= 0]):
            return
        steps = np.searchsorted(recorded.steps, timeline.matched[matched])
        met, firsts = np.unique(steps, return_index=True)
        fed = calls[timeline.is_grad_call[calls] & (timeline.flags[calls] & layout.DERIVED == 0)]
        are_all_known = len(fed) > 0 and np.mean(timeline.matched[fed] >= 0) >= MOSTLY
        # A few labels may equal those of some batch by chance, but not those of several batches running.
        fewest = max(MOSTLY * (met[-1] - met[0] + 1), min(FEWEST_STEPS, len(recorded.steps)))
        use.is_exact = bool(are_all_known or len(met) >= fewest)
        if not use.is_exact:
            return
        is_unmet = timeline.is_signed[recorded.steps] & (recorded.flags & layout.NOT_LOADED == 0)
        if not are_all_known:
            is_unmet[met[0] : met[-1]] = False
            is_unmet[met[-1] :] &= ~self.is_called[recorded.steps[met[-1] :]]
        used_at[is_unmet] = -1
        used_at[met] = matched[firsts]
        if are_all_known:
            # A call whose input was not recognised, as when a last batch is padded, is of the next batch.
            others = fed[(timeline.matched[fed] < 0) & (fed > matched[0])]
            nexts = np.minimum(steps[np.searchsorted(matched, others) - 1] + 1, len(used_at) - 1)
            is_next = (used_at[nexts] < 0) & (recorded.steps[nexts] < others)
            used_at[nexts[is_next]] = others[is_next]
        trained = steps[timeline.is_grad_call[matched]]
        use.order = trained[np.diff(trained, prepend=-1) != 0]

    def _n_discarded(self, used_at: Numbers) -> int:
        """Counts the last steps of a pass that no update followed before their gradients were cleared."""
        if not len(used_at) or (at := np.searchsorted(self.discards, used_at.max())) == len(self.discards):
            return 0
        updates = self.updates[: np.searchsorted(self.updates, self.discards[at])]
        n_left = int(np.count_nonzero(used_at > updates.max(initial=-1)))
        n_updates = np.count_nonzero(updates > used_at[0])
        # A whole window without an update is a step that was skipped, as for an overflow.
        return n_left if n_left * n_updates < len(used_at) - n_left else 0

    def _cleared_share(self, used_at: Numbers) -> float:
        """Gives the share of steps whose gradients were cleared before any update."""
        if len(used_at) < FIRST_STEPS or not len(self.discards):
            return 0
        # A clearing is noted at the next backward pass, which follows the next step's call.
        cleared_at = np.append(self.discards, NEVER)[np.searchsorted(self.discards, used_at[1:])]
        updated_at = np.append(self.updates, NEVER)[np.searchsorted(self.updates, used_at[:-1])]
        is_cleared = (cleared_at < updated_at) & ~self.timeline.is_followed_by_change[used_at[:-1]]
        # Overflows come mostly at the start, and a pass with no update only measures gradients.
        is_throughout = not is_cleared.all() and all(map(np.any, np.array_split(is_cleared, 2)))
        return np.count_nonzero(is_cleared) / len(used_at) if is_throughout else 0

    def _row_share(self, recorded: RecordedPass, calls: Numbers) -> float:
        """Compares the rows of a batch with those in the model's inputs that have their shape."""
        timeline = self.timeline
        given = calls[timeline.flags[calls] & layout.DERIVED == 0]
        if len(recorded.steps) < FIRST_STEPS or not len(given) or not recorded.facts.has_loader:
            return 1
        n_calls = np.bincount(timeline.source[given], minlength=len(recorded.process.sites))
        n_steps = len(np.unique(self.owner[given]))
        # A site's shapes are those of its first call, which stands only for one call of each batch.
        if (self.first_calls[n_calls > 0] < given[0]).any() or n_calls.max() > n_steps:
            return 1
        n_rows, shares = int(timeline.entries["value"][self.owner[given[0]]]), []
        for whole in (whole for whole in recorded.shapes if whole[0] == n_rows and whole[1:]):
            sites = zip(n_calls.tolist(), recorded.process.sites, strict=False)
            inputs = ((count, shape) for count, site in sites for shape in (site.shape, *site.other_shapes))
            n_given = sum(count * shape[0] for count, shape in inputs if shape[1:] == whole[1:])
            shares.append(n_given / n_rows / n_steps)
        return max(shares, default=0) or 1

    def _inputs(self, recorded: RecordedPass, calls: Numbers) -> tuple[Numbers, float]:
        """Gives the signatures of the model's first inputs, and the share of a batch that one of them is."""
        timeline, process = self.timeline, recorded.process
        given = calls[timeline.flags[calls] & layout.DERIVED == 0]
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
        share = max((prod(shape) / max(1, prod(whole)) for whole in wholes), default=1.0)
        # A rank that calls the model for each part of a batch takes all of it, and one that skips some less.
        share *= len(of_site) / max(1, int(np.count_nonzero(recorded.flags & layout.NOT_LOADED == 0)))
        return timeline.entries["first"][of_site[:FIRST_STEPS]].astype(np.int64), float(share)
