"""Turn a recorded run into results: each feed's traces and contract go to the judges of its role."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..config.feeds import FeedTables
from ..contract.runs import RunContract, RunPromises, contract_of
from ..history.feeds import Feed, Fit, History
from ..history.recent import Judged, recent_feeds
from ..history.restarts import restarts_of, successions
from ..history.sorting import passed_over_loader
from ..history.splits import splits_of
from ..history.traces import trace_of, trace_of_runs
from ..judges import counts, coverage, draws, epochs, mixing, repeating, splits
from ..judges.runs import coverage as run_coverage
from ..judges.runs import draws as run_draws
from ..judges.runs import epochs as run_epochs
from ..judges.runs import reproducible, resume, steps
from ..judges.runs.matches import SCORES_MORE, SCORES_TRAINING
from ..judges.verdicts import Judge, RunAnswer, Skipped, Violation, strongest
from ..reports.answers import asked_for, result_of
from ..reports.results import Result, SubjectReport
from ..trace.feeds import EVALUATION, TRAINING, FeedTrace
from ..trace.reading import ShowProgress
from ..trace.recordings import Run
from .figures import figures_of, notes_of

Clauses = Callable[[FeedTrace, RunContract], RunAnswer]
# Each invariant, with its clauses for a recorded run.
CLAUSES: dict[Judge, Clauses] = {
    coverage.coverage: run_coverage.coverage,
    epochs.epochs: run_epochs.epochs,
    counts.equal_steps: steps.equal_steps,
    draws.independent_draws: run_draws.independent_draws,
    mixing.mixing: mixing.mixing.function,
    splits.disjoint_splits: splits.disjoint_splits.function,
    repeating.resume: resume.resume,
    repeating.reproducible: reproducible.reproducible,
}
JUDGES = {judge.id: judge for judge in CLAUSES}
OF_ROLE = {
    TRAINING: ["coverage", "epochs", "equal-steps", "independent-draws", "mixing"],
    EVALUATION: ["coverage", "equal-steps", "disjoint-splits"],
}
NO_ROLE = Skipped(
    "no update, gradient, eval() or no_grad() shows what it is for; promise its role", is_blind=True
)


@dataclass
class Judging:
    run: Run
    resumes: Run | None = None
    same_as: Run | None = None
    only: list[str] | None = None
    tables: FeedTables = field(default_factory=FeedTables)
    is_running: bool = False
    since: Judged | None = None  # only later steps are judged, which gives suspicions and no findings

    def __post_init__(self) -> None:
        self.earlier = History(self.resumes, self.tables.role_of) if self.resumes else None
        lead = min(self.earlier.leads.values(), default=None) if self.earlier else None
        self.history = History(self.run, self.tables.role_of, lead)
        self.repeated = History(self.same_as, self.tables.role_of) if self.same_as else None
        self.feeds = self.history.feeds
        if self.since is not None:
            self.feeds = recent_feeds(self.feeds, self.since)
        self.traces = {feed: [trace_of(fit, self.is_running) for fit in feed.fits] for feed in self.feeds}
        for feed, traces in self.traces.items():
            for fit, trace in zip(feed.fits, traces, strict=True):
                trace.is_resumed = bool(self.resumes) or fit.attempt is not feed.fits[0].attempt
        is_alone = all(feed.role != TRAINING for feed in self.feeds) and not self.is_running
        self.contracts = {
            feed: contract_of(self.traces[feed], feed.role, self._promises(feed), is_alone)
            for feed in self.feeds
        }

    def _promises(self, feed: Feed) -> RunPromises:
        return self.tables.promises_of(feed.facts, feed.name)

    def subjects(self, progress: ShowProgress = lambda *_: None) -> list[SubjectReport]:
        results: dict[Feed, list[Result]] = {}
        for at, feed in enumerate(self.feeds):
            results[feed], known = [], self.tables.known_of(feed.facts, feed.name)
            for name in (name for name in self._invariants(feed) if name in (self.only or JUDGES)):
                progress(at / len(self.feeds), f"judging {name}")
                answer = strongest(self._answers(name, feed))
                results[feed].append(result_of(JUDGES[name], answer, known.get(name), self._entry_of(feed)))
        for name, feeds, why in self._requests():
            asked = asked_for(JUDGES[name], [results[feed] for feed in feeds], why, self._known(name, feeds))
            results |= dict(zip(feeds, asked, strict=True))
        return [self._subject(feed, results[feed]) for feed in self.feeds]

    def _entry_of(self, feed: Feed) -> str:
        """Give the name for a table of `pyproject.toml` that holds for this feed alone."""
        is_alone = sum(other.facts.line == feed.facts.line for other in self.feeds) == 1
        return feed.facts.line if is_alone else feed.name

    def _known(self, name: str, feeds: list[Feed]) -> list[str | None]:
        return [self.tables.known_of(feed.facts, feed.name).get(name) for feed in feeds]

    def _subject(self, feed: Feed, results: list[Result]) -> SubjectReport:
        if self.is_running:
            return SubjectReport(feed.name, results, role=feed.role)
        return SubjectReport(
            feed.name,
            results,
            notes=notes_of(feed, self.traces[feed], self.contracts[feed]),
            figures=figures_of(feed, self.traces[feed]),
            source=feed.facts.line,
            contract=self.contracts[feed].as_json(),
            role=feed.role,
        )

    def _invariants(self, feed: Feed) -> list[str]:
        role = self.contracts[feed].role.value
        names = list(OF_ROLE.get(role, ["coverage"]))
        if self.since is not None:
            return names
        # A loader of just the rest of a broken epoch is judged with the one that takes over.
        if self._restarts.get(feed) or (self.resumes and feed in self._restarts):
            names.append("resume")
        return [*names, "reproducible"] if self.same_as else names

    def _requests(self) -> Iterator[tuple[str, list[Feed], str]]:
        """Give each verdict that the user asked for: the invariant, the feeds that may give it, and how."""
        if self.is_running or not self.feeds:
            return
        flags = [(name, "--only") for name in self.only or ()]
        flags += [("resume", "--resumes")] * bool(self.resumes) + [("reproducible", "--same-as")] * bool(
            self.same_as
        )
        requests = [(name, self.feeds, flag) for name, flag in flags]
        for name, fits, why in self.tables.requests():
            requests.append((name, [feed for feed in self.feeds if fits(feed.facts, feed.name)], why))
        yield from (request for request in requests if request[1] and request[0] in (self.only or JUDGES))

    def _answers(self, name: str, feed: Feed) -> Iterator[RunAnswer]:
        clauses, contract = CLAUSES[JUDGES[name]], self.contracts[feed]
        if name == "disjoint-splits":
            yield from self._leaks[feed]
        elif name == "resume":
            yield from self._resumed(feed)
        elif name == "reproducible":
            yield from self._repeated(feed)
        elif contract.role.value not in OF_ROLE:
            yield NO_ROLE
        elif name == "coverage" and (reason := self._why_coverage_waits(feed)):
            yield Skipped(reason)
        else:
            yield from (clauses(trace, contract) for trace in self.traces[feed])

    @cached_property
    def _leaks(self) -> dict[Feed, list[RunAnswer]]:
        found: dict[Feed, list[RunAnswer]] = {}
        trainers = [*(self.earlier.feeds if self.earlier else ()), *self.feeds]
        for feed in (feed for feed in self.feeds if feed.role == EVALUATION):
            traces = splits_of(feed, trainers, self.is_running)
            found[feed] = [splits.disjoint_splits(trace, self.contracts[feed]) for trace in traces]
            found[feed] = found[feed] or [
                Skipped("the weights that it scores were not seen to come from any training", is_blind=True)
            ]
        return found

    def _why_coverage_waits(self, feed: Feed) -> str:
        """Give the reason not to judge `coverage`, if there is one.

        It presumes that all ranks have one split, and that an evaluation is of held-out rows.
        """
        answers = [answer for found in self._leaks.values() for answer in found]
        is_split_apart = any(isinstance(answer, Violation) and answer.clause == "ranks" for answer in answers)
        if is_split_apart and "disjoint-splits" in (self.only or JUDGES):
            return "each rank has split the data in its own way, as disjoint-splits shows"
        is_training_set = any(
            answer in (SCORES_TRAINING, SCORES_MORE) for answer in self._leaks.get(feed, ())
        )
        if is_training_set or (
            feed.role == EVALUATION and passed_over_loader(feed.fits[0].passes[0][0].source.process)
        ):
            return "it goes over the training set, and need not score every row"
        return ""

    @cached_property
    def _restarts(self) -> dict[Feed, FeedTrace | None]:
        own = {feed: fits for feed, fits in successions(self.feeds).items() if fits}
        theirs = (
            {feed: fits for feed, fits in successions(self.earlier.feeds).items() if fits}
            if self.earlier
            else {}
        )
        found = {}
        for feed, fits in own.items():
            other = _counterpart(feed, list(own), list(theirs))
            earlier: list[Fit] = theirs[other] if other else []
            found[feed] = (
                restarts_of(earlier, fits) if earlier or fits[0].attempt is not fits[-1].attempt else None
            )
        return found

    def _resumed(self, feed: Feed) -> Iterator[RunAnswer]:
        launches = [*self.run.launches.values(), *(self.resumes.launches.values() if self.resumes else ())]
        if any(launch.batches for launch in launches):
            yield Skipped(
                "a dry run takes too few steps to place a checkpoint; leave --batches out", is_blind=True
            )
        elif trace := self._restarts.get(feed):
            yield resume.resume(replace(trace, is_running=self.is_running), self.contracts[feed])
        else:
            yield Skipped("the earlier run has no such training feed", is_blind=True)

    def _repeated(self, feed: Feed) -> Iterator[RunAnswer]:
        assert self.repeated
        yield Skipped("the other run has no such feed")
        other = _counterpart(feed, self.feeds, self.repeated.feeds)
        for first, second in zip(other.fits if other else (), feed.fits, strict=False):
            yield reproducible.reproducible(
                trace_of_runs([first.epochs, second.epochs]), self.contracts[feed]
            )


def _counterpart(feed: Feed, feeds: list[Feed], others: list[Feed]) -> Any:
    """Give the feed of that name, or else the one in its place, since the script may have been edited."""
    own, theirs = ([other for other in group if other.role == feed.role] for group in (feeds, others))
    named = [other for other in others if other.name == feed.name]
    if named or len(theirs) <= own.index(feed):
        return next(iter(named), None)
    other = theirs[own.index(feed)]
    return other if other.facts.is_stream == feed.facts.is_stream else None
