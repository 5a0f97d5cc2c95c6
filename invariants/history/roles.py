"""Say whether each pass's batches were trained on or scored, when, and by which model."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from ..trace import layout
from ..trace.feeds import EVALUATION, TRAINING, UNKNOWN
from ..trace.model import Numbers
from ..trace.recordings import RecordedPass
from . import loaderless
from .intake import Intake, IntakeMeter
from .timeline import NEVER, Mask, Timeline

MOST_STEPS = 0.9  # A role needs this share of the steps, since a loop may skip a few.
MOST_ZIPPED = 4  # calls, of other feeds' batches, that one backward pass may be of
FEWEST_STEPS = 3  # that must show a thing running, for it to be no accident
FIRST_STEPS = 8  # of a pass, whose rhythm is measured
MOST_WARMING = 32  # steps on made-up batches, as for a compiler
FIRST_CALLS = 64  # of a pass, which say which model it feeds


def _none() -> Numbers:
    return np.zeros(0, np.int64)


@dataclass(eq=False)
class Use:
    """This says what became of one pass."""

    role: str
    used_at: Numbers  # for each step, the entry at which it reached the model, or -1 if it never did
    is_exact: bool = False  # its batches were recognised at the model. If not, `used_at` is their delivery
    lead: int = 0  # the batches after the first that were delivered before any training
    gap: int = 0  # the batches that are usually delivered from one backward pass to the next
    n_learnt: int = 0  # steps after which something was learnt before the next was asked for
    model: int | None = None  # the one that it was given to most often
    weights: int = 0  # a fingerprint of that model's weights at its first call
    order: Numbers = field(default_factory=_none)  # the steps as the model met them, again if it did so again
    is_stale: bool = False  # the model got one batch of its loader in every step, in place of its own
    intake: Intake = field(default_factory=Intake)


def uses_of(
    timeline: Timeline, lines_of_other_ranks: loaderless.Lines, measures_intake: bool
) -> dict[RecordedPass, Use]:
    """Give the passes of one process that are feeds, each with its use."""
    own = loaderless.loaderless_feeds(timeline, lines_of_other_ranks)
    passes = [
        recorded for recorded in timeline.process.passes if recorded.facts.has_loader or recorded in own
    ]
    evidence = _Evidence(timeline, passes, measures_intake)
    uses = {recorded: evidence.use_of(recorded) for recorded in passes}
    if any(use.role == TRAINING and recorded.facts.has_loader for recorded, use in uses.items()):
        for recorded in own:
            if uses[recorded].role != EVALUATION and len(recorded.steps) < loaderless.FEWEST_STEPS:
                del uses[recorded]
    return {recorded: use for recorded, use in uses.items() if not _is_undone(recorded, uses)}


def _is_undone(recorded: RecordedPass, uses: dict[RecordedPass, Use]) -> bool:
    """Say whether a few steps only warmed the model up, which then trained from its first weights again."""
    use = uses[recorded]
    if (
        recorded.facts.has_loader
        or len(recorded.steps) > MOST_WARMING
        or use.role != TRAINING
        or not use.weights
    ):
        return False
    return any(
        (later.role, later.model, later.weights) == (TRAINING, use.model, use.weights)
        and other.at > recorded.steps[-1]
        and len(other.steps) > len(recorded.steps)
        for other, later in uses.items()
    )


class _Evidence:
    """This says which batch each call, backward pass and update was of. Each mask is by entry of a batch."""

    def __init__(self, timeline: Timeline, passes: list[RecordedPass], measures_intake: bool) -> None:
        self.timeline = timeline
        self.owner = timeline.owners(timeline.batches_of(passes))
        calls, grad_calls = timeline.calls, timeline.grad_calls
        self.backwards, causes = timeline.causes(timeline.follows_backward)
        self.meter = IntakeMeter(timeline, self.owner, self.backwards, causes) if measures_intake else None
        self.has_gradients = self._owning(self._credited(grad_calls)) | self._owning(causes)
        self.is_updated = self._owning(timeline.causes(timeline.is_update)[1])
        is_learnt = timeline.is_followed_by_change[grad_calls] & ~np.isin(grad_calls, timeline.freed)
        self.is_updated |= self._owning(grad_calls[is_learnt])
        self.is_changed = self._owning(calls[timeline.is_followed_by_change[calls]])
        self.is_called = self._owning(calls)
        self.is_called_to_train = self._owning(grad_calls[timeline.flags[grad_calls] & layout.IN_EVAL == 0])
        self.learning = np.flatnonzero(timeline.follows_backward | timeline.is_update)
        self.fed_calls = calls[timeline.flags[calls] & layout.DERIVED == 0]
        # The calls that have a batch, grouped by the pass of that batch.
        calls = calls[self.owner[calls] >= 0]
        self.calls = calls[np.argsort(timeline.source[self.owner[calls]], kind="stable")]
        self.passes_of_calls = timeline.source[self.owner[self.calls]]

    def _owning(self, entries: Numbers) -> Mask:
        """Mark the batches that these entries belong to."""
        mask = np.zeros(len(self.owner) + 1, bool)  # the last place takes those that have no batch
        mask[self.owner[entries[entries >= 0]]] = True
        return mask[:-1]

    def _credited(self, calls: Numbers) -> Numbers:
        """Give the calls that a backward pass is of: those of the latest pass, and of zipped ones."""
        calls = calls.compress((self.owner[calls] >= 0) & (calls < self.backwards.max(initial=0)))
        passes = self.timeline.source[self.owner[calls]]
        if (passes == passes[:1]).all():
            return calls
        following = self.backwards[np.searchsorted(self.backwards, calls, side="right")]
        last = np.searchsorted(calls, following) - 1
        ends = [
            NEVER if recorded.ended_at is None else recorded.ended_at
            for recorded in self.timeline.process.passes
        ]
        is_zipped = (last - np.arange(len(calls)) < MOST_ZIPPED) & (
            np.array(ends, np.int64)[passes] >= following
        )
        is_zipped &= ~np.isin(calls, self.timeline.freed)  # as those of an evaluation without no_grad are
        return calls.compress((passes == passes[last]) | is_zipped)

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
        use.n_learnt = int(np.count_nonzero(followed < len(loaded)))
        if len(calls):
            use.model, use.weights = self._model(calls)
        # It is zipped with a loader that owns the calls, and so trains the same model.
        is_zipped = use.role == TRAINING and not timeline.is_grad_call[calls].any()
        if is_zipped and len(beside := self._grad_calls_during(loaded)):
            use.model, use.weights = self._model(beside)
        if len(loaded) > 1 and self._is_stale(recorded, loaded):
            learns = np.ptp(np.searchsorted(self.learning, loaded[[0, -1]])) >= len(loaded) / 2
            use.role, use.is_stale = TRAINING if learns else EVALUATION, True
        else:
            self._note_arrivals(use, recorded, calls)
        if self.meter:
            use.intake = self.meter.of(recorded, calls, use.used_at, use.is_exact, use.lead)
        return use

    def _model(self, calls: Numbers) -> tuple[int, int]:
        """Give the model that most of these calls train or else call, and its weights at the first."""
        timeline, weights = self.timeline, self.timeline.value
        training = calls[timeline.is_grad_call[calls] & (weights[calls] > 0)]
        calls = training if len(training) else calls
        counts = Counter(timeline.model[calls[:FIRST_CALLS]].tolist())
        model = max(sorted(counts), key=counts.__getitem__)
        return model, int(weights[calls[timeline.model[calls] == model][0]])

    def _grad_calls_during(self, loaded: Numbers) -> Numbers:
        calls = self.timeline.grad_calls
        return calls[slice(*np.searchsorted(calls, loaded[[0, -1]]))] if len(loaded) else calls[:0]

    def _n_spare_calls(self, loaded: Numbers) -> int:
        """Count the calls with gradients, during these steps, whose input no other batch accounts for."""
        timeline, calls = self.timeline, self._grad_calls_during(loaded)
        calls = calls[(timeline.flags[calls] & layout.DERIVED == 0) & (self.owner[calls] >= 0)]
        is_matched, owners = timeline.matched[calls] >= 0, self.owner[calls]
        n_rows = np.array([[*site.shape, 0][0] for site in timeline.process.sites], np.int64)
        is_larger = n_rows[timeline.source[calls]] > timeline.value[owners]
        return int(np.count_nonzero(~is_matched & (np.isin(owners, owners[is_matched]) | is_larger)))

    def _asks(self, recorded: RecordedPass, loaded: Numbers) -> Numbers:
        """Give the entries at which the loop asked for a batch, the time that there was none included."""
        ends = [] if recorded.ended_at is None else [recorded.ended_at - 1]
        is_last_learnt = len(loaded) and (self.has_gradients[loaded[-1]] or self.is_updated[loaded[-1]])
        return np.concatenate([loaded, ends, [len(self.owner)] * bool(is_last_learnt)]).astype(np.int64)

    def _role(self, recorded: RecordedPass, loaded: Numbers, n_followed: int) -> str:
        """Find a pass's role.

        Weights that change show training. Failing that, `eval()` or a lack of gradients shows evaluation, and
        then any gradient shows training.
        """
        n_steps, n_changed = len(loaded), np.count_nonzero(self.is_changed[loaded])
        has_learnt = self.has_gradients[loaded] | self.is_updated[loaded]
        is_called, is_called_to_train = self.is_called[loaded], self.is_called_to_train[loaded]
        n_learnt, n_idle = np.count_nonzero(has_learnt), np.count_nonzero(is_called & ~has_learnt)
        is_throughout = max(n_learnt, n_changed) >= max(FEWEST_STEPS, n_steps / 2)
        lacks_grad = 2 * np.count_nonzero(self.timeline.flags[loaded] & layout.WITHOUT_GRAD) > n_steps
        is_learning = n_learnt > 0 and n_learnt >= n_idle and (is_throughout or not lacks_grad)
        if (is_learning and self.is_updated[loaded].any()) or (is_throughout and n_changed > 1):
            return TRAINING
        # Only a teacher may be seen to get its batches, where the student gets them changed or joined.
        is_in_steps = not lacks_grad and n_followed >= max(FEWEST_STEPS, MOST_STEPS * (n_steps - 1))
        if is_in_steps and self._n_spare_calls(loaded) >= MOST_STEPS * (n_steps - 1):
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
        """Say whether the model got one batch, of this loader or one like it, all through the pass."""
        timeline = self.timeline
        calls = self.fed_calls[slice(*np.searchsorted(self.fed_calls, loaded[[0, -1]]))]
        if (
            not recorded.facts.has_loader
            or len(calls) < len(loaded) - 1
            or timeline.first[calls[0]] != timeline.first[calls[-1]]
            or timeline.is_signed[loaded].mean() < MOST_STEPS
        ):
            return False
        inputs, batch = timeline.entries[["first", "second"]][calls], timeline.matched[calls[0]]
        if batch < 0 or (inputs != inputs[0]).any():
            return False
        source = timeline.process.passes[timeline.source[batch]]
        if len(loaded) < FIRST_STEPS:  # a loop that reads ahead may not have come to this pass's batches yet
            ends = [loaded[0], recorded.ended_at if recorded.ending == "finished" else loaded[0]]
            calls = self.fed_calls[slice(*np.searchsorted(self.fed_calls, np.array(ends, np.int64)))]
            is_throughout = len(calls) >= len(loaded) and (timeline.matched[calls] == batch).all()
            if not is_throughout or source.steps[-1] > loaded[0] or np.isin(timeline.matched, loaded).any():
                return False
        # A loader of one batch may give a whole graph, of which this one gives the nodes.
        is_alike = len(source.steps) > 1 and [shape[1:] for shape in source.shapes] == [
            shape[1:] for shape in recorded.shapes
        ]
        return is_alike or source.facts.line == recorded.facts.line

    def _note_arrivals(self, use: Use, recorded: RecordedPass, calls: Numbers) -> None:
        """Note when each batch reached the model, where the batches are recognised there."""
        timeline, used_at = self.timeline, use.used_at
        if not len(matched := calls[timeline.matched[calls] >= 0]):
            return
        steps = np.searchsorted(recorded.steps, timeline.matched[matched])
        is_in_order = (steps[1:] > steps[:-1]).all()
        met, firsts = (steps, slice(None)) if is_in_order else np.unique(steps, return_index=True)
        fed = calls[timeline.is_grad_call[calls] & (timeline.flags[calls] & layout.DERIVED == 0)]
        are_all_known = len(fed) > 0 and np.mean(timeline.matched[fed] >= 0) >= MOST_STEPS
        # A few labels may equal those of some batch by chance, but not those of several batches running.
        fewest = max(MOST_STEPS * (met[-1] - met[0] + 1), min(FEWEST_STEPS, len(recorded.steps)))
        if len(met) < min(FEWEST_STEPS, len(used_at)):
            are_all_known &= (timeline.first[matched] == timeline.first[timeline.matched[matched]]).any()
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
