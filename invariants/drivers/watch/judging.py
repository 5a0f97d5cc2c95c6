"""From a recorded run to a report: each feed goes to the judges that apply to its role."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import chain

from ...contract.terms import Contract
from ...judges import counts, coverage, draws, epochs, repeating, splits
from ...judges.verdicts import Answer, Judge, Skipped, Violation
from ...reports.results import Fault, Result, SubjectReport
from ...trace.model import Trace
from . import terms
from .coverage import evaluation_coverage, training_coverage
from .feeds import TRAINING, Feed, Fit, feeds_of, successions
from .figures import figures_of, typical_epoch
from .peers import data_parallel
from .reading import Progress
from .recordings import Run, Save
from .repeating import judge_repeat
from .resuming import checkpoints, judge_resume
from .rows import rows_of
from .splits import Comparison, compare
from .training import judge_draws, judge_epochs, judge_equal_steps

JUDGES = {
    each.id: each
    for each in (
        coverage.coverage,
        epochs.epochs,
        counts.equal_steps,
        draws.independent_draws,
        splits.disjoint_splits,
        repeating.resume,
        repeating.reproducible,
    )
}
Answers = dict[str, Callable[[], Iterable[Answer]]]


@dataclass
class Judging:
    run: Run
    resumes: Run | None = None
    same_as: Run | None = None
    only: Iterable[str] = tuple(JUDGES)
    known: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # by subject, and under "" for all

    def __post_init__(self) -> None:
        self.feeds = feeds_of(self.run)
        self.earlier = feeds_of(self.resumes) if self.resumes else []
        self.repeated = feeds_of(self.same_as) if self.same_as else []
        trainers = [fit for feed in self.feeds if feed.role == TRAINING for fit in feed.fits]
        self.comparisons = {
            feed: [each for fit in feed.fits for each in compare(fit, trainers, self.run)]
            for feed in self.feeds
            if feed.role != TRAINING
        }

    def subjects(self, progress: Progress = lambda *_: None) -> list[SubjectReport]:
        return [self._subject(feed, progress) for feed in self.feeds]

    def traces(self) -> list[Trace]:
        """One for each subject, to be drawn."""
        found = []
        for feed in self.feeds:
            passes = [ranks for fit in feed.fits for ranks in fit.epochs]
            found.append(rows_of([each for ranks in passes for each in ranks], self.run).of_epochs(passes))
        return found

    def _subject(self, feed: Feed, progress: Progress) -> SubjectReport:
        notes: list[str] = []
        answers = (
            self._of_training(feed, notes) if feed.role == TRAINING else self._of_evaluation(feed, notes)
        )
        if self.same_as:
            answers["reproducible"] = lambda: self._repeats(feed)
        wanted, results = [name for name in answers if name in self.only], []
        for at, name in enumerate(wanted):
            progress((self.feeds.index(feed) + at / len(wanted)) / len(self.feeds), f"judging {name}")
            results.append(_result(JUDGES[name], answers[name](), self._known(feed).get(name)))
        if not all(fit.is_all_there for fit in feed.fits):
            notes.append("the trace lacks some of the ranks; let every machine write into one --trace folder")
        return SubjectReport(
            feed.name,
            results,
            notes=list(dict.fromkeys(notes)),
            figures=figures_of(feed, self.run),
            source=feed.facts.line,
            contract=self._contract(feed).as_json(),
            role=feed.role,
        )

    def _of_training(self, feed: Feed, notes: list[str]) -> Answers:
        fits = []
        for fit in feed.fits:
            rows = rows_of(fit.passes, self.run, trusts_indices=True)
            replicas, why = data_parallel(fit, rows)
            fits.append((fit, replicas, rows))
            notes += why
        answers: Answers = {
            "coverage": lambda: self._unless_split_apart(
                chain.from_iterable(training_coverage(each, self.run, notes) for _, each, _ in fits)
            ),
            "epochs": lambda: (judge_epochs(each, rows) for _, each, rows in fits),
            "equal-steps": lambda: (judge_equal_steps(each, rows, True) for each, _, rows in fits),
            "independent-draws": lambda: (
                a for _, each, rows in fits for a in judge_draws(each, rows, notes)
            ),
        }
        return answers | ({"resume": lambda: self._resumes(feed, notes)} if self.resumes else {})

    def _of_evaluation(self, feed: Feed, notes: list[str]) -> Answers:
        def covers() -> Iterable[Answer]:
            if any(each.note.startswith("it scores") for each in self.comparisons[feed]):
                return [Skipped("it goes over the training set, and need not score every row")]
            each = (evaluation_coverage(fit, self.run, notes) for fit in feed.fits)
            return self._unless_split_apart(chain.from_iterable(each))

        return {
            "coverage": covers,
            "equal-steps": lambda: (
                judge_equal_steps(f, rows_of(f.passes, self.run), False) for f in feed.fits
            ),
            "disjoint-splits": lambda: self._leaks(feed, notes),
        }

    def _unless_split_apart(self, answers: Iterable[Answer]) -> Iterable[Answer]:
        """Where ranks split the data differently, their shares cannot but overlap. That is one fault."""
        leaks = (each.answer for found in self.comparisons.values() for each in found)
        if "disjoint-splits" in self.only and any(
            isinstance(a, Violation) and a.clause == "ranks" for a in leaks
        ):
            return [Skipped("each rank has split the data in its own way, as disjoint-splits shows")]
        return answers

    def _leaks(self, feed: Feed, notes: list[str]) -> Iterator[Answer]:
        has_held_out = any(
            _is_held_out(found) for other, found in self.comparisons.items() if other is not feed
        )
        for each in self.comparisons[feed]:
            notes += [each.note] if each.note else []
            if each.is_inside and (has_held_out or _is_held_out(self.comparisons[feed], any)):
                notes.append("all its rows are training rows; beside a held-out set, that is taken as meant")
                yield None
            else:
                yield each.answer

    def _resumes(self, feed: Feed, notes: list[str]) -> Iterator[Answer]:
        assert self.resumes
        feeds, earlier = successions(self.feeds), successions(self.earlier)
        joined = next((each for each in feeds if each.name == feed.name), None)
        if joined is None:
            yield Skipped("it takes over from another loader, and is judged with that one")
            return
        after, other = joined.fits[0], _counterpart(joined, feeds, earlier)
        if any(launch.get("batches") for launch in (*self.run.launches, *self.resumes.launches)):
            yield Skipped("a dry run takes too few steps to place a checkpoint; leave --batches out")
        elif other is None:
            yield Skipped("the earlier run has no such training feed")
        else:
            saves = checkpoints(self.resumes, after.job)
            began = [fit for fit in other.fits if any(_began_before(fit, *each) for each in saves)]
            yield judge_resume((began or other.fits)[-1], after, self.resumes, self.run, notes)

    def _repeats(self, feed: Feed) -> Iterator[Answer]:
        assert self.same_as
        yield Skipped("the other run has no such feed")
        other = _counterpart(feed, self.feeds, self.repeated)
        for first, second in zip(other.fits if other else (), feed.fits, strict=False):
            yield from judge_repeat(first, second, self.same_as, self.run)

    def _known(self, feed: Feed) -> dict[str, str]:
        """A line's number changes with every edit, so a feed may be named by its file alone."""
        facts = feed.facts
        file = facts.line.rpartition(":")[0]
        names = ("", file, facts.line, feed.name)
        return {key: reason for name in names for key, reason in self.known.get(name, {}).items()}

    def _contract(self, feed: Feed) -> Contract:
        epoch, fit = typical_epoch(feed), feed.fits[0]
        rows = rows_of(epoch, self.run)
        trace = rows.of_epochs([epoch])
        tail = terms.step_rows(trace.passes) - 1 if feed.role == TRAINING else 0
        return terms.with_slack(
            tail,
            terms.most_repeats(trace.passes, feed.facts, rows.are_indices),
            order=terms.order_of(fit, trace),
            equal_steps=terms.equal_steps_of(fit, feed.role == TRAINING),
        )


def _began_before(fit: Fit, recording: object, save: Save) -> bool:
    return any(each.process is recording and each.tick < save.at for each in fit.passes)


def _is_held_out(comparisons: list[Comparison], quantifier: Callable[[Iterable[bool]], bool] = all) -> bool:
    judged = [each for each in comparisons if not isinstance(each.answer, Skipped)]
    return bool(judged) and quantifier(not each.answer and "itself" not in each.note for each in judged)


def _counterpart(feed: Feed, feeds: list[Feed], others: list[Feed]) -> Feed | None:
    """By its name, or else by its place, since the script may have been edited between the runs."""
    own, theirs = ([each for each in group if each.role == feed.role] for group in (feeds, others))
    named = [each for each in theirs if each.name == feed.name]
    if named or len(theirs) <= own.index(feed):
        return next(iter(named), None)
    other = theirs[own.index(feed)]
    return other if other.facts.is_stream == feed.facts.is_stream else None


def _result(judge: Judge, answers: Iterable[Answer], known: str | None) -> Result:
    """The first violation. Otherwise it passes if anything was compared, and the last reason says why not."""
    n_compared, reason = 0, ""
    for answer in answers:
        if isinstance(answer, Violation):
            fault = Fault(
                answer.message,
                case={},
                case_text="",
                reproducer="",
                ordinary_case={},
                damage=answer.damage,
                cause=answer.cause or judge.fix,
                share=answer.share,
            )
            status = "known" if known else "failed"
            return Result(
                judge.id, status, 1, message=answer.message, faults=[fault], known=known, why=judge.why
            )
        n_compared += answer is None
        reason = answer.reason if isinstance(answer, Skipped) else reason
    if n_compared:
        return Result(judge.id, "passed", n_compared, known=known)
    return Result(judge.id, "skipped", message=reason, known=known)
