"""Define the outcome of a run. Its attributes are the fields of the JSON report."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..errors import Alarm, ErrorNote


@dataclass(frozen=True)
class Fault:
    message: str
    case: dict[str, Any]
    case_text: str
    reproducer: str
    frames: tuple[str, ...] = ()
    if_intended: str = ""
    picture: dict[str, Any] | None = None  # the rows, and what each rank drew
    severity: str = "fault"  # or "edge", where no case of an ordinary size shows it
    ordinary_case: dict[str, Any] | None = None
    ordinary_text: str = ""
    damage: str = ""  # in the ordinary case, in plain figures
    cause: str = ""  # the likely one in this case
    share: float = 0  # of the rows, that it harms there
    caused_by: str | None = None  # the invariant whose finding has the same cause, and leads
    also: tuple[str, ...] = ()  # what the findings that this one leads say
    promise: str = ""  # for a watched feed, the lines of pyproject.toml that would allow it


@dataclass(frozen=True)
class Result:
    invariant: str
    status: str  # "passed", "failed", "undecided", "known" or "skipped"
    cases: int = 0
    refused: int = 0
    skipped: int = 0
    message: str = ""  # the finding, the open question, what was compared, or the reason for skipping
    faults: list[Fault] = field(default_factory=list)  # one for each cause, the worst first
    known: str | None = None
    why: str = ""
    seconds: float = field(default=0, compare=False)
    question: dict[str, str] = field(default_factory=dict)  # what settles an undecided one, by label
    is_blind: bool = False  # it is skipped since what it needs could not be seen, though it applies

    @property
    def case(self) -> dict[str, Any] | None:
        return self.faults[0].case if self.faults else None

    @property
    def reproducer(self) -> str | None:
        return self.faults[0].reproducer if self.faults else None

    @property
    def severity(self) -> str | None:
        return self.faults[0].severity if self.faults else None

    @property
    def ordinary_case(self) -> dict[str, Any] | None:
        return self.faults[0].ordinary_case if self.faults else None

    @property
    def stale(self) -> bool:
        """Say whether it is declared known, though it no longer fails."""
        return self.known is not None and self.status == "passed"


@dataclass(frozen=True)
class SubjectReport:
    name: str
    results: list[Result]
    protocol: str | None = None
    bound: dict[str, str] = field(default_factory=dict)
    never_varied: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: str | None = None  # why it could not be checked
    inferred: list[str] = field(default_factory=list)  # all that the gate was not told, in words
    refusals: dict[str, int] = field(default_factory=dict)  # each reason, with the number of cases
    figures: dict[str, Any] | None = None  # of an audit, or of a watched feed
    contract: dict[str, dict[str, Any]] = field(default_factory=dict)  # each term's value, source and reason
    source: str | None = None  # `file:line`, where it has a finding
    role: str | None = None  # of a watched feed: "training", "evaluation" or "unknown"


@dataclass(frozen=True)
class Outcome:
    subjects: list[SubjectReport]
    seed: int = 0
    seconds: float = 0
    notes: list[str] = field(default_factory=list)
    fail_on: str = "edge"
    partial: bool = False  # it was interrupted, or a watched run's trace is not whole
    fuzzing: bool = False
    watching: bool = False
    error: str | None = None  # of the whole run

    @property
    def was_interrupted(self) -> bool:
        return self.partial and not self.watching

    def lets_through(self, severity: str | None) -> bool:
        return self.fail_on == "fault" and severity == "edge"

    def fails(self, result: Result) -> bool:
        return result.status == "failed" and not self.lets_through(result.severity)

    @property
    def counts(self) -> Counter[str]:
        return Counter(result.status for subject in self.subjects for result in subject.results)

    def alarms(self, kind: type[Alarm]) -> list[str]:
        """Give the text of each note of this kind, after the name of its subject."""
        notes = [("", note) for note in self.notes]
        notes += [(f"{subject.name}: ", note) for subject in self.subjects for note in subject.notes]
        return [whose + note.text for whose, note in notes if isinstance(note, kind)]

    @property
    def errors(self) -> list[str]:
        errors = [self.error] if self.error else []
        errors += [f"{subject.name}: {subject.error}" for subject in self.subjects if subject.error]
        errors += self.alarms(ErrorNote)
        if errors or self.partial or self.counts.total() > self.counts["skipped"]:
            return errors
        reasons = dict.fromkeys(
            f"{r.invariant}: {r.message}" for subject in self.subjects for r in subject.results
        )
        return [f"nothing applied, so nothing was checked ({'; '.join([*reasons, *self.notes][:4])})"]

    @property
    def exit_status(self) -> int:
        has_failed = any(self.fails(result) for subject in self.subjects for result in subject.results)
        if self.was_interrupted and not (self.fuzzing and has_failed):  # Ctrl-C is a usual end of fuzzing
            return 130
        return 1 if has_failed else 2 if self.errors or self.counts["undecided"] else 0
