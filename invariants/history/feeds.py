"""Group the passes of many processes into feeds, and each feed's passes by model and by epoch."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ..trace.feeds import EVALUATION, TRAINING, UNKNOWN
from ..trace.model import Numbers
from ..trace.recordings import Facts, RecordedPass, Recording, Run
from .attempts import Attempt, attempts_of
from .laps import laps_of, replays_of
from .loaderless import loader_lines
from .roles import Use, uses_of
from .sorting import Sorter
from .stretches import EpochStretches, Stretch
from .timeline import Timeline

RoleOf = Callable[[Facts], str | None]  # the role that is promised, if any


@dataclass(eq=False)
class Fit:
    """This says what one feed gave one model in one attempt. A sweep or a cross-validation has several."""

    attempt: Attempt
    number: int  # of the model and its fresh start, among those of the attempt
    passes: list[EpochStretches]  # by iterator, each with one stretch for each rank
    role: str
    empty: list[RecordedPass] = field(default_factory=list)  # passes of the same loaders that gave nothing
    receivers: list[Recording] = field(default_factory=list)  # ranks that train, and read no batch themselves

    @cached_property
    def epochs(self) -> list[EpochStretches]:
        if self.role == EVALUATION:
            return self.passes
        if len(self.passes) == 1 and (replays := replays_of(self.passes[0])):
            return replays
        return [lap for ranks in self.passes for lap in laps_of(ranks)]

    @property
    def facts(self) -> Facts:
        return self.passes[0][0].facts

    def n_empty_after(self, stretch: Stretch) -> int:
        """Count the passes over this stretch's feed that ended with no batch, if no other came after it."""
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

    def is_all_in(self, epoch: EpochStretches) -> bool:
        """Say whether the ranks that have no pass in this epoch went on without one, or may yet make it."""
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
    Only the judges need `measures_intake`.
    """

    def __init__(
        self,
        run: Run,
        role_of: RoleOf = lambda _: None,
        lead: int | None = None,
        measures_intake: bool = True,
    ) -> None:
        self.measures_intake = measures_intake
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
        """Give for each process its passes' uses, and where its models began afresh."""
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
            uses = uses_of(timeline, lines, self.measures_intake)
            for recorded, use in uses.items():
                use.role = self.role_of(recorded.facts) or use.role if len(recorded.steps) else UNKNOWN
            found.append((uses, timeline.resets()))
        return found

    def _fits(
        self, attempt: Attempt, found: list[tuple[dict[RecordedPass, Use], Numbers]]
    ) -> Iterator[tuple[_FeedKey, Fit]]:
        rounds: dict[tuple[_FeedKey, int, int], EpochStretches] = defaultdict(list)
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
            for stretch, lane, numbers[stretch] in Sorter(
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
