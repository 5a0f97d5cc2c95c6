"""Define what a judge answers, and the decorator that names its rule."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from ..contract.terms import Contract
from ..trace.model import Pass, Trace


@dataclass(frozen=True)
class Violation:
    message: str
    passes: tuple[Pass, ...] = ()  # those that show it
    clause: str = ""  # where the rule has several
    damage: str = ""  # in plain figures
    share: float = 0  # of the rows, that it harms
    cause: str = ""  # the likely one, where the trace shows more than the rule's usual advice
    limits: dict[str, Any] = field(default_factory=dict)  # what was allowed, for a script to assert
    promise: str = ""  # the one that would allow it, where it may be meant


@dataclass(frozen=True)
class Undecided:
    """Something looks wrong, and the evidence cannot settle it."""

    message: str
    promise: str = ""  # the one that settles it, as a line of TOML
    otherwise: str = ""  # the one that makes it a finding
    cause: str = ""  # the likely one, if it is a fault


@dataclass(frozen=True)
class Passed:
    """The rule was tried, and holds. It is false, as None is."""

    evidence: str  # what was compared

    def __bool__(self) -> bool:
        return False


@dataclass(frozen=True)
class Skipped:
    """The trace holds nothing for the rule to compare. It is false, as None is."""

    reason: str
    is_blind: bool = False  # the rule applies, but what it needs could not be seen

    def __bool__(self) -> bool:
        return False


Answer = Violation | Skipped | None  # None where the rule was tried, and holds
RunAnswer = Answer | Undecided | Passed  # of a recorded run, whose intent may not be known


def strongest(answers: Iterable[RunAnswer]) -> RunAnswer:
    """Pick a finding over an open question, and that over a pass. Of equals, the first counts."""
    best: RunAnswer = Skipped("it had no rows")
    rank = -1
    for answer in answers:
        if isinstance(answer, Violation):
            return answer
        own = answer.is_blind if isinstance(answer, Skipped) else 3 if isinstance(answer, Undecided) else 2
        if own > rank:
            best, rank = answer, own
    return best


@dataclass(frozen=True)
class Judge:
    id: str
    holds: str
    why: str
    fix: str
    function: Callable[[Any, Any], Any]

    def __call__(self, trace: Trace, contract: Contract) -> Answer:
        answer: Answer = self.function(trace, contract)
        return answer


def judge(id: str, *, why: str, fix: str) -> Callable[[Callable[[Any, Any], RunAnswer]], Judge]:
    """Make a judge of a function, whose docstring says what holds."""
    return lambda function: Judge(id, " ".join(str(inspect.getdoc(function)).split()), why, fix, function)
