"""From the passes of many processes to feeds: which belong together, to one model, and to one epoch."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..trace.feeds import EVALUATION, TRAINING, UNKNOWN
from ..trace.model import Ending, Numbers
from ..trace.recordings import Facts, RecordedPass, Recording, Run
from .attempts import Attempt, attempts_of
from .laps import laps_of
from .loaderless import MOST_READ_AHEAD, loader_lines
from .roles import Use, uses_of
from .stretches import Epoch, Stretch
from .timeline import Timeline

TRIAL_STEPS = 2  # a pass that is left after so few, beside longer ones, is a look at a batch
CALLS_OF_A_STEP = 8  # entries, within which a batch reaches the last of the models that it passes through
RoleOf = Callable[[Facts], str | None]  # the role that is promised, if any


@dataclass(eq=False)
class Fit:
    """What one feed gave one model in one attempt. A sweep or a cross-validation has several."""

    attempt: Attempt
    number: int  # of the model and its fresh start, among those of the attempt
    passes: list[Epoch]  # by iterator, each with one stretch for each rank
    role: str
    empty: list[RecordedPass] = field(default_factory=list)  # passes of the same loaders that gave nothing
    receivers: list[Recording] = field(default_factory=list)  # ranks that train, and read no batch themselves

    @cached_property
    def epochs(self) -> list[Epoch]:
        if self.role == EVALUATION:
            return self.passes
        if len(self.passes) == 1 and (replays := _replays(self.passes[0])):
            return replays
        return [lap for ranks in self.passes for lap in laps_of(ranks)]

    @property
    def facts(self) -> Facts:
        return self.passes[0][0].facts

    def n_empty_after(self, stretch: Stretch) -> int:
        """Counts the passes over this stretch's feed that ended with no batch, if no other came after it."""
        last = stretch.source
        if not any(recorded.process is last.process for recorded in self.empty) or not last.facts.is_stream:
            return 0
        later = [
            recorded for recorded in last.process.passes if recorded.at >= last.at and recorded is not last
        ]
        later = [recorded for recorded in later if recorded.loader == last.loader is not None]
        return (
            0
            if any(len(recorded.steps) for recorded in later)
            else sum(bool(recorded.ending) for recorded in later)
        )

    def is_all_in(self, epoch: Epoch) -> bool:
        """Says whether the ranks that have no pass in this epoch went on without one, or may yet make it."""
        present = {stretch.source.process for stretch in epoch}
        absent = [process for process in self.attempt.processes if process not in present]
        if not absent or self.attempt.missing_ranks:
            return not self.attempt.missing_ranks
        last = epoch[0].source.process.entries["backwards"][: epoch[0].source.steps[-1]].sum()
        return all(
            process.ending == "exited" or process.entries["backwards"].sum() > last + 1 for process in absent
        )


@dataclass(eq=False)
class Feed:
    name: str
    role: str
    fits: list[Fit]

    @property
    def facts(self) -> Facts:
        return self.fits[0].facts


class _FeedKey(NamedTuple):
    line: str
    callers: int
    dataset: str
    lane: int
    role: str


class History:
    """This finds the attempts and the feeds of a run.

    `lead` is how far an earlier run of the script read ahead, which a resumed one cannot show alone.
    """

    def __init__(self, run: Run, role_of: RoleOf = lambda _: None, lead: int | None = None) -> None:
        self.run, self.role_of, self.attempts = run, role_of, attempts_of(run)
        uses = {attempt: self._uses(attempt) for attempt in self.attempts}
        self.leads: dict[str, int] = {}
        for recorded, use in (pair for found in uses.values() for own, _ in found for pair in own.items()):
            if use.role == TRAINING:
                known = self.leads.get(recorded.facts.line, use.lead if lead is None else lead)
                self.leads[recorded.facts.line] = min(known, use.lead)
        found: dict[_FeedKey, list[Fit]] = defaultdict(list)
        for attempt in self.attempts:
            for key, fit in self._fits(attempt, uses[attempt]):
                found[key].append(fit)
        self.feeds, names = [], Counter[str]()
        for fits in sorted(
            found.values(), key=lambda fits: [TRAINING, EVALUATION, UNKNOWN].index(fits[0].role)
        ):
            names[name := f"{fits[0].facts.line} {fits[0].facts.dataset}"] += 1
            self.feeds.append(
                Feed(name if names[name] == 1 else f"{name} #{names[name]}", fits[0].role, fits)
            )

    def _uses(self, attempt: Attempt) -> list[tuple[dict[RecordedPass, Use], Numbers]]:
        """Gives for each process its passes' uses, and where its models began afresh."""
        has_loaders = [
            any(recorded.facts.has_loader for recorded in process.passes) for process in attempt.processes
        ]
        has_own = any(
            not recorded.facts.has_loader for process in attempt.processes for recorded in process.passes
        )
        lines = set()
        if has_own and any(has_loaders):
            lines = loader_lines(Timeline(attempt.processes[has_loaders.index(True)]))
        found = []
        for process in attempt.processes:
            timeline = Timeline(process)
            uses = uses_of(timeline, lines)
            for recorded, use in uses.items():
                use.role = self.role_of(recorded.facts) or use.role if len(recorded.steps) else UNKNOWN
            found.append((uses, timeline.resets()))
        return found

    def _fits(
        self, attempt: Attempt, found: list[tuple[dict[RecordedPass, Use], Numbers]]
    ) -> Iterator[tuple[_FeedKey, Fit]]:
        rounds: dict[tuple[_FeedKey, int, int], Epoch] = defaultdict(list)
        numbers: dict[Stretch, int] = {}
        all_train = all(any(use.role == TRAINING for use in uses.values()) for uses, _ in found if uses)
        receivers = [
            process
            for process, (uses, _) in zip(attempt.processes, found, strict=True)
            if process.entries["backwards"].any() and all(use.role != TRAINING for use in uses.values())
        ]
        for uses, resets in found:
            counts, n_steps, n_trained = Counter[tuple[_FeedKey, int]](), Counter[_FeedKey](), 0
            firsts: dict[RecordedPass, int] = {}
            for stretch, lane, numbers[stretch] in _Sorter(
                uses, resets, self.leads, bool(receivers)
            ).stretches():
                facts, role = stretch.facts, stretch.use.role
                feed = _FeedKey(facts.line, facts.callers, facts.dataset, lane, role)
                # Rank 0 may evaluate more often than the others, so rounds are told by the training before.
                time = n_trained if role != TRAINING and all_train else 0
                rounds[feed, time, counts[feed, time]].append(stretch)
                counts[feed, time] += 1
                n_trained += role == TRAINING
                if stretch.source not in firsts:
                    firsts[stretch.source] = n_steps[feed]
                    n_steps[feed] += len(stretch.source.steps)
                stretch.first_step = firsts[stretch.source]
        fits: dict[tuple[_FeedKey, int], Fit] = {}
        empty = [recorded for uses, _ in found for recorded in uses if not len(recorded.steps)]
        for (feed, _, _), ranks in sorted(rounds.items(), key=lambda item: item[0][1:]):
            number = max(numbers[stretch] for stretch in ranks)  # a rank with no loader has no fit of its own
            if (feed, number) not in fits:
                own = [recorded for recorded in empty if recorded.facts.line == feed.line]
                fits[feed, number] = Fit(
                    attempt, number, [], feed.role, own, receivers * (feed.role == TRAINING)
                )
            fits[feed, number].passes.append(ranks)
        yield from (
            (feed, fit) for (feed, _), fit in sorted(fits.items(), key=lambda item: item[1].passes[0][0].at)
        )


class _Sorter:
    """This cuts one process's passes into stretches, and says which model each of them fed."""

    def __init__(
        self, uses: dict[RecordedPass, Use], resets: Numbers, leads: dict[str, int], reads_for_others: bool
    ) -> None:
        self.uses, self.leads, self.reads_for_others = uses, leads, reads_for_others
        trained = [recorded for recorded, use in uses.items() if use.role == TRAINING]
        self.trainers = {recorded.loader for recorded in trained} - {None}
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

    def stretches(self) -> list[tuple[Stretch, int, int]]:
        """Gives each stretch, with its lane among the zipped loaders of one line, and its fit's number."""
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
        longest: dict[Hashable, int] = {}
        for stretch in trained:
            key = stretch.facts.line, fits[stretch]
            longest[key] = max(longest.get(key, 0), len(stretch.steps))
        result, lanes = [], _Lanes()
        for stretch in found:
            if stretch not in fits:
                result.append((stretch, lanes.of(stretch), self._scored_fit(stretch, fits)))
            elif not _is_a_look(stretch, longest[stretch.facts.line, fits[stretch]], stretch is trained[-1]):
                result.append((stretch, lanes.of(stretch), fits[stretch]))
        return result

    def _counts(self, recorded: RecordedPass, use: Use) -> bool:
        """Leaves out the other passes of a loader that trains, which look at a batch or score it."""
        return bool(len(recorded.steps)) and (use.role == TRAINING or recorded.loader not in self.trainers)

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
        """Gives the steps that reached the model: as it was seen, or by the rhythm of the backward passes."""
        use, recorded = whole.use, whole.source
        if use.is_exact and self.reads_for_others:  # the batches that its own model never met went to theirs
            met = np.flatnonzero(use.used_at >= 0)
            stop = met[-1] + (met[-1] - met[0]) // max(1, len(met) - 1) + (len(met) == 1)
            stop = len(recorded.steps) if whole.ending == "finished" else stop
            return replace(whole, used_at=np.maximum.accumulate(use.used_at)).part(slice(met[0], stop))
        if use.is_exact:
            return whole.part(np.flatnonzero(use.used_at >= 0))
        lead = self.leads.get(recorded.facts.line, use.lead)
        ahead = max(0, lead + 1 - (use.gap or 1)) if lead <= MOST_READ_AHEAD else 0
        after = recorded.ended_at - 1 if recorded.ended_at is not None else 2**31 - 1
        used_at = np.append(recorded.steps, np.full(ahead, max(after, recorded.steps[-1])))[ahead:]
        skipped = (
            0 if recorded.in_thread or use.lead - lead < max(1, use.gap) * (use.gap > 1) else use.lead - lead
        )
        return replace(whole, used_at=used_at).part(slice(min(skipped, len(used_at) - 1), None))

    def _start(self, stretch: Stretch) -> int:
        used = stretch.used_at[:1].tolist() or [stretch.at]
        return int(
            np.searchsorted(
                self.resets,
                max(used[0], stretch.at) + CALLS_OF_A_STEP * (stretch.use.role == TRAINING) + 1,
                "right",
            )
        )

    def _fit(self, stretch: Stretch) -> Hashable:
        recorded = stretch.source
        return recorded.fit if recorded.fit is not None else (stretch.use.model, self._start(stretch))

    def _scored_fit(self, stretch: Stretch, fits: dict[Stretch, int]) -> int:
        """Gives the fit whose model is scored, or -1. A copy of a model is known by its weights."""
        use, entries = stretch.use, stretch.source.process.entries
        if stretch.source.fit is not None or any(use.model == other.use.model is not None for other in fits):
            return self.numbers.get(self._fit(stretch), -1)
        earlier = [other for other in fits if other.at < stretch.at]
        if len(self.numbers) == 1 or use.model is None:
            return fits[earlier[-1]] if earlier else -1
        had_them = np.flatnonzero(entries["value"][: stretch.at] == (use.weights or -1))[:1]
        owners = [other for other in earlier if len(had_them) and other.at <= had_them[0]]
        return fits[owners[-1]] if owners else -1


def _is_a_look(stretch: Stretch, longest: int, is_last: bool) -> bool:
    """Says whether this is a trial of a batch or two. The rest of a broken epoch may be as short."""
    is_short = stretch.ending == "left" and len(stretch.source.steps) <= TRIAL_STEPS < longest
    return is_short and not is_last


class _Lanes:
    """Loaders of one line whose passes are under way together are different feeds."""

    def __init__(self) -> None:
        self.busy: dict[Hashable, list[Stretch]] = defaultdict(list)

    def of(self, stretch: Stretch) -> int:
        facts = stretch.facts
        lanes = self.busy[facts.line, facts.callers, facts.dataset, stretch.use.role]
        for lane, other in enumerate(lanes):
            if other.source is stretch.source or other.source.steps[-1] < stretch.at:
                lanes[lane] = stretch
                return lane
        lanes.append(stretch)
        return len(lanes) - 1


def _replays(ranks: Epoch) -> list[Epoch]:
    """Gives the rounds in which the model met the kept batches of a feed's only pass again."""
    n_steps = len(ranks[0].source.steps)
    orders = [_order_met(stretch) for stretch in ranks]
    if ranks[0].ending != "finished" or n_steps <= TRIAL_STEPS or len(orders[0]) < 1.5 * n_steps:
        return []
    if len(np.unique(orders[0][:n_steps])) < n_steps:  # two views of each batch, or several steps on each
        return []
    rounds: list[Epoch] = []
    for start in range(0, len(orders[0]), n_steps):
        rounds.append([])
        for one, order in zip(ranks, orders, strict=True):
            if len(steps := order[start : start + n_steps]):
                ending: Ending = "finished" if len(steps) == n_steps else "left"
                used_at = one.use.used_at[steps]
                rounds[-1].append(
                    replace(one, steps=steps, used_at=used_at, is_replay=start > 0, ending=ending)
                )
    return rounds


def _order_met(stretch: Stretch) -> Numbers:
    """Gives the steps as the model met them. Format 1 noted only `itertools.cycle` and backward passes."""
    recorded = stretch.source
    if not recorded.is_cycled or recorded.ended_at is None:
        return stretch.use.order
    backwards = recorded.process.entries["backwards"].astype(np.int64)
    during = max(1, backwards[recorded.at : recorded.ended_at].sum())
    return np.arange(len(recorded.steps) * backwards[recorded.at :].sum() // during) % len(recorded.steps)
