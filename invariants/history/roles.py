"""What became of each pass's batches: whether they were trained on or scored, when, and by which model."""

from collections import Counter
from dataclasses import dataclass
from math import prod

import numpy as np

from ..trace import layout
from ..trace.feeds import EVALUATION, TRAINING, UNKNOWN
from ..trace.model import Numbers
from ..trace.recordings import RecordedPass, Recording
from .timeline import Mask, Timeline

MOSTLY = 0.9
MOST_READ_AHEAD = 32  # batches, that a loop or a thread is taken to fetch before it trains on them
MOST_ZIPPED = 4  # calls, of other feeds' batches, that one backward pass may be of
FEWEST_STEPS = 3  # that must each be followed by an update, to show training that has no gradients
FEWEST_ROWS = 16  # of a feed with no loader. Fewer are a dummy input, as for a summary or an export
FEWEST_OWN_STEPS = 8  # of such a feed beside a loader that trains. Fewer are a warm-up
COMPARED_STEPS = 8  # whose inputs are compared between ranks


@dataclass(eq=False)
class Use:
    role: str
    used_at: Numbers  # for each step, the entry at which it reached the model, or -1 if it never did
    is_exact: (
        bool  # its batches were recognised at the model. Otherwise `used_at` is when they were delivered
    )
    lead: int  # the batches after the first that were delivered before any training
    gap: int  # the batches that are usually delivered from one backward pass to the next
    model: int | None  # the one that it was given to most often
    weights: int  # a fingerprint of that model's weights at its first call
    n_discarded: int  # steps at its end whose gradients were cleared before any update
    order: Numbers  # the steps in the order in which the model met them, again if it met them again
    inputs: Numbers
    input_share: float


def loader_lines(timeline: Timeline) -> set[tuple[str, bool]]:
    """Gives the lines that give a model the batches of a loader, each with whether it has gradients."""
    process, calls = timeline.process, timeline.source[timeline.is_call]
    n_calls = np.bincount(calls, minlength=len(process.sites))
    n_matched = np.bincount(calls, timeline.matched[timeline.is_call] >= 0, len(process.sites))
    has_grad = np.bincount(calls, timeline.is_grad_call[timeline.is_call], len(process.sites)) > 0
    n_own = {one.facts.site: len(one.steps) for one in process.passes}
    # A loop that reads ahead calls the model a few more times after each pass has ended.
    n_after_ends = MOST_READ_AHEAD * sum(one.facts.site is None for one in process.passes)
    lines = set()
    for number, site in enumerate(process.sites):
        n_without = n_own.get(number, 0)  # calls while no loader was under way
        is_behind = (
            n_without < n_calls[number] and n_without <= n_after_ends and not _is_derived(timeline, number)
        )
        if is_behind or 2 * n_matched[number] > n_calls[number]:
            lines.add((site.line, bool(has_grad[number])))
    return lines


def _is_derived(timeline: Timeline, site: int) -> bool:
    return bool((timeline.flags[timeline.is_call & (timeline.source == site)] & layout.DERIVED).any())


def uses_of(timeline: Timeline, lines_of_other_ranks: set[tuple[str, bool]]) -> dict[RecordedPass, Use]:
    """Gives the passes that are feeds. A rank with no loader gets its batches from one that has it."""
    process = timeline.process
    own = [one for one in process.passes if one.facts.site is not None and len(one.steps)]
    lines = loader_lines(timeline) | lines_of_other_ranks if own else set()
    own = [one for one in own if _is_a_feed(timeline, one, lines)]
    passes = [one for one in process.passes if one.facts.site is None or one in own]
    evidence = _Evidence(timeline, passes)
    uses = {one: evidence.use_of(one) for one in passes}
    if any(use.role == TRAINING and one.facts.site is None for one, use in uses.items()):
        warm_ups = [one for one in own if uses[one].role != EVALUATION and len(one.steps) < FEWEST_OWN_STEPS]
        return {one: use for one, use in uses.items() if one not in warm_ups}
    return uses


def _is_a_feed(timeline: Timeline, one: RecordedPass, lines: set[tuple[str, bool]]) -> bool:
    process, has_grad = timeline.process, not one.flags[0] & layout.WITHOUT_GRAD
    assert one.facts.site is not None
    site = process.sites[one.facts.site]
    twins = [number for number, other in enumerate(process.sites) if other[:2] == site[:2]]
    if (site.line, has_grad) in lines or one.sizes.sum() < FEWEST_ROWS:
        return False
    if any(_is_derived(timeline, number) for number in twins):
        return False
    # A teacher or a target network is called without gradients in every step, and is a part of that step.
    backwards = np.cumsum(timeline.follows_backward)
    is_in_steps = 2 * len(np.unique(backwards[one.steps])) > max(FEWEST_OWN_STEPS, backwards[-1])
    return has_grad or not is_in_steps or len(np.unique(timeline.entries["first"][one.steps])) == 1


class _Evidence:
    """Each mask says something of the batch at that entry."""

    def __init__(self, timeline: Timeline, passes: list[RecordedPass]) -> None:
        self.timeline, process = timeline, timeline.process
        self.owner = timeline.owners(timeline.batches_of(passes))
        calls, grad_calls = np.flatnonzero(timeline.is_call), np.flatnonzero(timeline.is_grad_call)
        backwards, causes = timeline.causes(timeline.follows_backward)
        credited = self._credited(process, grad_calls, backwards)
        self.has_gradients = self._owning(credited) | self._owning(causes)
        self.is_updated = self._owning(timeline.causes(timeline.is_update)[1])
        self.is_updated |= self._owning(grad_calls[timeline.is_followed_by_change[grad_calls]])
        self.is_changed = self._owning(calls[timeline.is_followed_by_change[calls]])
        self.is_called = self._owning(calls)
        self.is_called_to_train = self._owning(grad_calls[timeline.flags[grad_calls] & layout.IN_EVAL == 0])
        self.learning = np.flatnonzero(timeline.follows_backward | timeline.is_update)
        self.discards = np.flatnonzero(timeline.kind == layout.DISCARD)
        self.updates = np.flatnonzero(timeline.is_update)
        self.backwards = backwards
        # The calls that have a batch, grouped by the pass of that batch.
        calls = calls[self.owner[calls] >= 0]
        self.calls = calls[np.argsort(timeline.source[self.owner[calls]], kind="stable")]
        self.sources = timeline.source[self.owner[self.calls]]

    def _owning(self, entries: Numbers) -> Mask:
        owners, mask = self.owner[entries[entries >= 0]], np.zeros(len(self.owner), bool)
        mask[owners[owners >= 0]] = True
        return mask

    def _credited(self, process: Recording, calls: Numbers, backwards: Numbers) -> Numbers:
        """Gives the calls that a backward pass is of: those of the pass
        just before it, and of zipped ones."""
        calls = calls[(self.owner[calls] >= 0) & (calls < (backwards[-1] if len(backwards) else 0))]
        following = backwards[np.searchsorted(backwards, calls, side="right")]
        last = np.searchsorted(calls, following) - 1
        passes = self.timeline.source[self.owner[calls]]
        ends = np.array([2**62 if one.ended_at is None else one.ended_at for one in process.passes], np.int64)
        is_zipped = (last - np.arange(len(calls)) < MOST_ZIPPED) & (ends[passes] >= following)
        credited: Numbers = calls[(passes == passes[last]) | is_zipped]
        return credited

    def use_of(self, one: RecordedPass) -> Use:
        timeline, loaded = self.timeline, one.steps[one.flags & layout.NOT_LOADED == 0]
        number = timeline.source[one.steps[0]] if len(one.steps) else -1
        calls = self.calls[np.searchsorted(self.sources, number) : np.searchsorted(self.sources, number + 1)]
        followed = np.flatnonzero(np.diff(np.searchsorted(self.learning, self._asks(one, loaded), "right")))
        role = self._role(one, loaded, len(followed))
        trains = calls[timeline.is_grad_call[calls] & (timeline.entries["value"][calls] > 0)]
        main = trains if len(trains) else calls
        models = Counter(timeline.model[main[:64]].tolist())
        model = max(sorted(models), key=models.__getitem__) if models else None
        weights = int(timeline.entries["value"][main[timeline.model[main] == model][0]]) if models else 0
        used_at, is_exact, order = self._when_used(one, calls)
        gaps = Counter(np.diff(followed[:9]).tolist()).most_common(1)
        lead, gap = int(followed[0]) if len(followed) else 0, gaps[0][0] if gaps else 0
        n_discarded = self._n_discarded(used_at[used_at >= 0])
        return Use(
            role, used_at, is_exact, lead, gap, model, weights, n_discarded, order, *self._inputs(one, calls)
        )

    def _asks(self, one: RecordedPass, loaded: Numbers) -> Numbers:
        """Gives the entries at which the loop asked for a batch, the time that there was none included."""
        ends = [] if one.ended_at is None else [one.ended_at - 1]
        last = [len(self.owner)] if len(loaded) and (self.has_gradients | self.is_updated)[loaded[-1]] else []
        return np.concatenate([loaded, ends, last]).astype(np.int64)

    def _role(self, one: RecordedPass, loaded: Numbers, n_followed: int) -> str:
        n_steps = len(loaded)
        has_learnt = self.has_gradients[loaded] | self.is_updated[loaded]
        is_called, is_called_to_train = self.is_called[loaded], self.is_called_to_train[loaded]
        n_learnt, n_idle = np.count_nonzero(has_learnt), np.count_nonzero(is_called & ~has_learnt)
        is_throughout = max(n_learnt, np.count_nonzero(self.is_changed[loaded])) >= max(
            FEWEST_STEPS, n_steps / 2
        )
        lacks_grad = 2 * np.count_nonzero(self.timeline.flags[loaded] & layout.WITHOUT_GRAD) > n_steps
        is_scored = bool(is_called.any() and not is_called_to_train.any())
        is_learning = n_learnt > 0 and n_learnt >= n_idle and (is_throughout or not lacks_grad)
        if (is_learning and self.is_updated[loaded].any()) or (
            is_throughout and self.is_changed[loaded].sum() > 1
        ):
            return TRAINING
        if is_scored or (lacks_grad and not is_learning):
            return EVALUATION
        # Where two loaders are zipped, all that follows belongs to the second one's batch.
        if is_learning or (not is_called.any() and n_followed >= max(2, n_steps / 2)):
            return TRAINING
        is_scored = bool(2 * is_called_to_train.sum() < is_called.sum())
        # Format 1 saw no model, and took a pass that no backward pass followed for evaluation.
        return EVALUATION if is_scored or (one.process.format == 1 and len(self.backwards)) else UNKNOWN

    def _when_used(self, one: RecordedPass, calls: Numbers) -> tuple[Numbers, bool, Numbers]:
        timeline, used_at = self.timeline, one.steps.copy()
        matched = calls[timeline.matched[calls] >= 0]
        if not len(matched):
            return used_at, one.facts.site is not None, np.zeros(0, np.int64)
        steps = np.searchsorted(one.steps, timeline.matched[matched])
        met, firsts = np.unique(steps, return_index=True)
        inputs = calls[timeline.is_grad_call[calls] & (timeline.flags[calls] & layout.DERIVED == 0)]
        are_all_known = len(inputs) > 0 and np.mean(timeline.matched[inputs] >= 0) >= MOSTLY
        # A few labels may equal those of some batch by chance, but not those of several batches running.
        fewest = max(MOSTLY * (met[-1] - met[0] + 1), min(FEWEST_STEPS, len(one.steps)))
        if not are_all_known and len(met) < fewest:
            return used_at, False, np.zeros(0, np.int64)
        is_unmet = timeline.is_signed[one.steps] & (one.flags & layout.NOT_LOADED == 0)
        if not are_all_known:
            is_unmet[met[0] : met[-1]] = False
            is_unmet[met[-1] :] &= ~self.is_called[one.steps[met[-1] :]]
        used_at[is_unmet] = -1
        used_at[met] = matched[firsts]
        # A call whose input was not recognised, as when a last batch is padded, is of the next batch.
        others = (
            inputs[(timeline.matched[inputs] < 0) & (inputs > matched[0])] if are_all_known else inputs[:0]
        )
        nexts = np.minimum(steps[np.searchsorted(matched, others) - 1] + 1, len(used_at) - 1)
        is_next = (used_at[nexts] < 0) & (one.steps[nexts] < others)
        used_at[nexts[is_next]] = others[is_next]
        trained = steps[timeline.is_grad_call[matched]]
        return used_at, True, trained[np.diff(trained, prepend=-1) != 0]

    def _n_discarded(self, used_at: Numbers) -> int:
        """Counts the last steps of a pass that no update followed before their gradients were cleared."""
        if not len(used_at) or (at := np.searchsorted(self.discards, used_at.max())) == len(self.discards):
            return 0
        updates = self.updates[: np.searchsorted(self.updates, self.discards[at])]
        return int(np.count_nonzero(used_at > (updates[-1] if len(updates) else -1)))

    def _inputs(self, one: RecordedPass, calls: Numbers) -> tuple[Numbers, float]:
        """Gives the signatures of the model's first inputs, and the share of a batch that one of them is."""
        timeline, process = self.timeline, one.process
        given = calls[timeline.flags[calls] & layout.DERIVED == 0]
        if not len(given):
            size = int(one.sizes[:1].sum())
            parts = [part for part in process.leading_sizes if part < size]
            is_divided = bool(parts) and size not in process.leading_sizes
            return np.array([one.rank] * is_divided, np.int64), max(parts) / size if is_divided else 1.0
        site = timeline.source[given[0]]
        shape, own = process.sites[site].shape, given[timeline.source[given] == site]
        alike = [
            whole for whole in one.shapes if len(whole) == len(shape) and np.less_equal(shape, whole).all()
        ]
        share = max((prod(shape) / max(1, prod(whole)) for whole in alike), default=1.0)
        # A rank that calls the model for each part of a batch takes all of it, and one that skips some less.
        share *= len(own) / max(1, int(np.count_nonzero(one.flags & layout.NOT_LOADED == 0)))
        return timeline.entries["first"][own[:COMPARED_STEPS]].astype(np.int64), float(share)
