"""Cut one process's passes into stretches, and say which fit each of them belongs to."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..trace import layout
from ..trace.feeds import EVALUATION, TRAINING
from ..trace.model import Numbers
from ..trace.recordings import RecordedPass, Recording
from .loaderless import MOST_READ_AHEAD
from .roles import Use
from .stretches import TRIAL_STEPS, Stretch
from .timeline import NEVER

CALLS_OF_A_STEP = 8  # entries, within which a batch reaches the last of the models that it passes through


class Sorter:
    """This cuts one process's passes into stretches, and gives each its fit.

    `leads` has each line's read-ahead. `reads_for_others` says that some ranks train with no loader.
    """

    def __init__(
        self, uses: dict[RecordedPass, Use], resets: Numbers, leads: dict[str, int], reads_for_others: bool
    ) -> None:
        self.uses, self.leads, self.reads_for_others = uses, leads, reads_for_others
        trained = [recorded for recorded, use in uses.items() if use.role == TRAINING]
        self.trainers = {recorded.loader for recorded in trained} - {None}
        self.keeps_scoring = bool(trained and passed_over_loader(trained[0].process))
        # Weights that are pruned or averaged in the middle of a loader's pass are still the same model's.
        spans = [(recorded.steps[0], recorded.steps[-1]) for recorded in trained if recorded.facts.has_loader]
        firsts = [
            uses[recorded].used_at[uses[recorded].used_at >= 0][:1] + CALLS_OF_A_STEP
            for recorded in trained
            if recorded.facts.has_loader
        ]
        is_inside = [
            any(first.size and first[0] < at < last for (_, last), first in zip(spans, firsts, strict=True))
            for at in resets.tolist()
        ]
        self.resets = resets[~np.array(is_inside, bool)]
        self.numbers: dict[Hashable, int] = {}
        self.last_scored: dict[int | None, Stretch] = {}  # by model

    def stretches(self) -> list[tuple[Stretch, int, int]]:
        """Give each stretch, with its lane among the zipped loaders of one line, and its fit's number."""
        found = [
            part
            for recorded, use in self.uses.items()
            if self._counts(recorded, use)
            for part in self._cut(recorded, use)
        ]
        found.sort(key=lambda stretch: stretch.at)
        trained = [stretch for stretch in found if stretch.use.role == TRAINING]
        fits = {
            stretch: self.numbers.setdefault(self._fit(stretch), len(self.numbers)) for stretch in trained
        }
        # One line may build a loader for each task.
        keys = {stretch: (stretch.facts.line, stretch.facts.size, fits[stretch]) for stretch in trained}
        longest: dict[Hashable, int] = {}
        for stretch, key in keys.items():
            longest[key] = max(longest.get(key, 0), len(stretch.steps))
        result, lanes = [], _Lanes(trained)
        for stretch in found:
            if stretch not in fits:
                result.append((stretch, lanes.of(stretch), self._scored_fit(stretch, fits)))
                self.last_scored[stretch.use.model] = stretch
            elif not _is_a_look(stretch, longest[keys[stretch]], stretch is trained[-1]):
                result.append((stretch, lanes.of(stretch), fits[stretch]))
        return result

    def _counts(self, recorded: RecordedPass, use: Use) -> bool:
        """Leave out the other passes of a loader that trains, unless they may score it in another's place."""
        if use.role == TRAINING or recorded.loader not in self.trainers:
            return bool(len(recorded.steps))
        return self.keeps_scoring and use.role == EVALUATION and len(recorded.steps) > 0

    def _cut(self, recorded: RecordedPass, use: Use) -> list[Stretch]:
        whole = Stretch.of(recorded, use)
        if recorded.facts.has_loader:
            return [
                self._trained_on(whole) if use.role == TRAINING else replace(whole, used_at=recorded.steps)
            ]
        # With no iterator, a round of evaluation ends where training goes on, and training at a fresh start.
        is_training = use.role == TRAINING
        # A reset is noted at a call, whose batch is the entry before it.
        marks = self.resets - 1 if is_training else np.flatnonzero(recorded.process.entries["backwards"])
        cuts = np.unique([0, *np.searchsorted(recorded.steps, marks), len(recorded.steps)])
        ending = "left" if is_training else "finished"
        return [whole.part(slice(start, stop), ending=ending) for start, stop in pairwise(cuts.tolist())]

    def _trained_on(self, whole: Stretch) -> Stretch:
        """Give the steps that reached the model: as it was seen, or by the rhythm of the backward passes."""
        use, recorded = whole.use, whole.source
        if use.is_exact and self.reads_for_others:  # the batches that its own model never met went to theirs
            met = np.flatnonzero(use.used_at >= 0)
            stop = met[-1] + (met[-1] - met[0]) // max(1, len(met) - 1) + (len(met) == 1)
            stop = len(recorded.steps) if whole.ending == "finished" else stop
            return replace(whole, used_at=np.maximum.accumulate(use.used_at)).part(slice(met[0], stop))
        if use.is_exact:
            return whole if (is_met := use.used_at >= 0).all() else whole.part(np.flatnonzero(is_met))
        lead = self.leads.get(recorded.facts.line, use.lead)
        ahead = max(0, lead + 1 - (use.gap or 1)) if lead <= MOST_READ_AHEAD else 0
        after = recorded.ended_at - 1 if recorded.ended_at is not None else NEVER
        used_at = np.append(recorded.steps, np.full(ahead, max(after, recorded.steps[-1])))[ahead:]
        # A longer lead than usual is of batches that were skipped, but for accumulation or a thread.
        extra = use.lead - lead
        skipped = 0 if recorded.in_thread or extra < (use.gap if use.gap > 1 else 0) else extra
        return replace(whole, used_at=used_at).part(slice(min(skipped, len(used_at) - 1), None))

    def _n_resets_before(self, stretch: Stretch) -> int:
        first_call = max([stretch.at, *stretch.used_at[:1].tolist()])
        last_call = first_call + (CALLS_OF_A_STEP if stretch.use.role == TRAINING else 0)
        return int(np.searchsorted(self.resets, last_call + 1, "right"))

    def _fit(self, stretch: Stretch) -> Hashable:
        recorded = stretch.source
        return (
            recorded.fit if recorded.fit is not None else (stretch.use.model, self._n_resets_before(stretch))
        )

    def _scored_fit(self, stretch: Stretch, fits: dict[Stretch, int]) -> int:
        """Give the fit whose model is scored, or -1. A copy of a model is known by its weights."""
        use, entries = stretch.use, stretch.source.process.entries
        if stretch.source.fit is not None or any(use.model == other.use.model is not None for other in fits):
            return self.numbers.get(self._fit(stretch), -1)
        earlier = [other for other in fits if other.at < stretch.at]
        if len(self.numbers) == 1 or use.model is None:
            return fits[earlier[-1]] if earlier else -1
        had_them = np.flatnonzero(entries["value"][: stretch.at] == (use.weights or -1))[:1]
        owners = [other for other in earlier if len(had_them) and other.at <= had_them[0]]
        if owners:
            return fits[owners[-1]]
        # An average of the weights is seen in no training. It follows that, if it moves between evaluations.
        last = self.last_scored.get(use.model)
        has_moved = last and last.use.weights != use.weights and earlier and earlier[-1].at > last.at
        return fits[earlier[-1]] if has_moved else -1


def passed_over_loader(process: Recording) -> str:
    """Give the line of a loader that a whole run never read, if it trained on one other and scored that."""
    line, is_whole = process.passes[-1].unread_loader, process.ending == "exited" and not process.had_enough
    if not line or not is_whole or len({recorded.loader for recorded in process.passes}) > 1:
        return ""
    calls = process.entries["flags"][process.entries["kind"] == layout.CALL]
    return line if process.entries["backwards"].any() and (calls & layout.IN_EVAL).any() else ""


def _is_a_look(stretch: Stretch, longest: int, is_last: bool) -> bool:
    """Say whether this is a trial of a batch or two. The rest of a broken epoch may be as short."""
    is_short = stretch.ending == "left" and len(stretch.source.steps) <= TRIAL_STEPS < longest
    return is_short and not is_last


class _Lanes:
    """Loaders of one line are different feeds if their passes are under way together, or train by turns."""

    def __init__(self, trained: list[Stretch]) -> None:
        self.last_starts = {stretch.source.loader: stretch.at for stretch in trained}
        self.last_starts.pop(None, None)
        self.busy: dict[Hashable, list[Stretch]] = defaultdict(list)

    def of(self, stretch: Stretch) -> int:
        facts = stretch.facts
        lanes = self.busy[facts.line, facts.callers, facts.dataset, stretch.use.role]
        by_claim = sorted(enumerate(lanes), key=lambda pair: pair[1].source.loader != stretch.source.loader)
        for lane, other in by_claim:
            loader = other.source.loader
            is_free = loader == stretch.source.loader or self.last_starts.get(loader, 0) < stretch.at
            if other.source is stretch.source or (is_free and other.source.steps[-1] < stretch.at):
                lanes[lane] = stretch
                return lane
        lanes.append(stretch)
        return len(lanes) - 1
