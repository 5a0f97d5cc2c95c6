"""These messages are all that a worker tells its parent."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any

from ..cases.case import Case, Config
from ..cases.space import Recipe, Space
from ..errors import CannotCheck
from ..judges.verdicts import RunAnswer, Undecided
from ..probe.journal import Journal
from ..probe.protocols import Offers
from ..probe.setup import Setup
from ..scripts.spelling import Items
from ..stored.pins import PinnedCase
from ..subjects.binding import Binding
from ..subjects.learned import Learned
from ..trace.model import KnownBy, Trace


@dataclass(frozen=True)
class Survey:
    """A survey holds what the first runs of a subject showed. Every search starts from it."""

    learned: Learned
    offers: Offers
    has_mask: bool
    is_torchs: bool
    sized: bool
    samples: dict[str, list[Any]]
    grid: list[Recipe]
    drawn: list[Recipe]
    imports: list[str]
    seconds_to_start: float = 0  # to build it and take its first items
    contract: dict[str, Any] = field(default_factory=dict)  # of an ordinary case, as JSON
    has_noise: bool = False  # its items hold more than their rows, which a transform may have drawn
    mostly_waits: bool = False  # it is slow, and leaves its core idle, as one that reads a disk does

    def space(self, binding: Binding, seed: int) -> Space:
        return Space(binding, seed, self.samples, self.sized)

    def setup(self, binding: Binding, journal: Journal, **options: Any) -> Setup:
        return Setup(binding, journal, self.offers, self.has_mask, self.is_torchs, **options)


@dataclass(frozen=True)
class Usability:
    """This says whether the subject ran at an ordinary size, and on several ranks."""

    problem: str = ""
    needs_real_ranks: bool = False


@dataclass(frozen=True)
class ReadProgress:
    """This says how far the passes over a real pipeline have come."""

    n_rows: int
    done: float  # from 0 to 1
    announcement: str = ""


@dataclass
class Examined:
    """This says what the passes of a loop of our own showed."""

    offers: Offers
    findings: dict[tuple[str, str], "Finding"] = field(default_factory=dict)  # the first of each fault
    counts: dict[str, int] = field(default_factory=dict)  # of the comparisons that each invariant made
    answers: dict[str, RunAnswer] = field(default_factory=dict)  # of each invariant, beside its findings
    pinned: list[PinnedCase] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    inferred: list[str] = field(default_factory=list)
    contract: dict[str, Any] = field(default_factory=dict)
    audited: tuple[Trace, KnownBy] | None = None
    learned: Learned | None = None
    quotes_rows: bool = True  # its findings name rows by their content, and not by their number


class HoldsData(CannotCheck):
    """The subject's items carry no row number, so its rows are to be known by their content."""

    learned: Learned

    @classmethod
    def of(cls, message: str, learned: Learned) -> "HoldsData":
        """Make the error. Its message is shown only if the rows cannot be known by their content either."""
        error = cls(message)
        error.learned = replace(
            learned, reader="", notes=tuple(n for n in learned.notes if "is read as" not in n)
        )
        return error


class Unsuitable(CannotCheck):
    """The call that was given as an example shows nothing to check."""


class Unfinished(CannotCheck):
    """The subject is a base class, whose passes are left to its subclasses."""


@dataclass(frozen=True)
class Stall:
    """A stall says why a worker did not reach its end, and what it was running."""

    kind: str  # "hang", "death", "runaway" or "memory"
    message: str
    trial: Any  # the invariant, the case and its recipe, as the worker last gave them to the journal
    lines: list[str]
    waits_for_ranks: bool = False  # it slept while it was built, as one of several simulated ranks

    @property
    def finding(self) -> "Finding":
        (found_by, config, _), kind = self.trial, self.kind
        intended = 'length="endless"' if kind == "runaway" else ""
        found = Finding("completes", found_by, self.message, config, self.lines, kind, kind)
        return replace(found, intended=intended, damage="a run that meets it never gets past it")


SEVERAL_RANKS = "several ranks"


def is_avoided(case: Case, avoided: set[Any]) -> bool:
    return bool(avoided) and (place(case) in avoided or (SEVERAL_RANKS in avoided and case.world_size > 1))


def place(case: Case) -> Any:
    """Give what to avoid after a stall on this case: its size, or else the case itself."""
    has_one_size = case.binding.example and not case.binding.learned.varies_size
    return case.config.identity if has_one_size or not case.n else case.n


@dataclass(frozen=True)
class Finding:
    invariant: str
    found_by: str  # the invariant whose calls show it
    message: str
    config: Config
    lines: list[str]
    kind: str = "violation"  # or "crash", or the kind of a stall
    signature: str = ""  # tells one crash from another
    frames: tuple[str, ...] = ()
    crash_place: tuple[str, str] | None = None  # the function and the line that raised
    items: Items | None = None  # what its lines read, once they have been trimmed
    picture: dict[str, Any] | None = None
    sometimes: bool = False
    varies: bool = False  # from run to run, so that one run of its script could miss it
    intended: str = ""
    cause: str = ""  # the likely one, where it is not the invariant's usual
    severity: str = "fault"  # until it has been measured
    ordinary: Config | None = None  # a case of a real run's size that shows it
    damage: str = ""  # in that case, in plain figures
    share: float = 0  # of the rows, that it harms
    is_minor: bool = False
    follows: tuple[str, ...] = ()  # invariants that fail on its case too, and whose cause is its cause
    learned: Learned | None = None  # where the survey itself ends in this finding

    @property
    def is_stall(self) -> bool:
        return self.signature == self.kind

    @property
    def key(self) -> tuple[str, str]:
        """Identify the fault: findings with one key are reported as one. A stall may change its invariant."""
        return "completes" if self.is_stall else self.invariant, self.signature


@dataclass
class Tally:
    cases: int = 0
    refused: Counter[str] = field(default_factory=Counter)  # by reason
    skipped: Counter[str] = field(default_factory=Counter)
    seconds: float = 0
    largest: tuple[int, ...] = (0, 0, 0)  # the most rows, ranks and workers of a case that counts

    def __add__(self, other: "Tally") -> "Tally":
        counts = self.cases + other.cases, self.refused + other.refused, self.skipped + other.skipped
        return Tally(*counts, self.seconds + other.seconds, tuple(map(max, self.largest, other.largest)))


@dataclass(frozen=True)
class Counts:
    """These are a job's figures so far."""

    tallies: dict[str, Tally] = field(default_factory=dict)
    notes: frozenset[str] = frozenset()
    cut_short: frozenset[str] = frozenset()  # the invariants that had fewer cases, for lack of time
    questions: dict[str, Undecided] = field(default_factory=dict)  # by invariant

    def __add__(self, other: "Counts") -> "Counts":
        own, its = self.tallies, other.tallies
        return Counts(
            {name: own.get(name, Tally()) + its.get(name, Tally()) for name in own | its},
            self.notes | other.notes,
            self.cut_short | other.cut_short,
            other.questions | self.questions,
        )
