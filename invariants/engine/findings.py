"""What workers tell their parent."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..cases.case import Config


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
    picture: dict[str, Any] | None = None
    sometimes: bool = False
    varies: bool = False  # from run to run, so that one run of its script could miss it
    intended: str = ""

    @property
    def key(self) -> tuple[str, str]:
        """Findings with one key are one fault."""
        return self.invariant, self.signature


@dataclass
class Tally:
    cases: int = 0
    refused: int = 0
    skipped: Counter[str] = field(default_factory=Counter)  # by reason

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.cases + other.cases, self.refused + other.refused, self.skipped + other.skipped)


@dataclass(frozen=True)
class Counts:
    """A job's figures so far."""

    tallies: dict[str, Tally]
    notes: frozenset[str]
