"""What a judge answers, and the decorator that names its rule."""

import inspect
from collections.abc import Callable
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


@dataclass(frozen=True)
class Skipped:
    """The trace holds nothing for the rule to compare. It is false, as None is."""

    reason: str

    def __bool__(self) -> bool:
        return False


Answer = Violation | Skipped | None  # None where the rule was tried, and holds


@dataclass(frozen=True)
class Judge:
    id: str
    holds: str
    why: str
    fix: str
    function: Callable[[Trace, Contract], Answer]

    def __call__(self, trace: Trace, contract: Contract) -> Answer:
        return self.function(trace, contract)


def judge(id: str, *, why: str, fix: str) -> Callable[[Callable[[Trace, Contract], Answer]], Judge]:
    """The function's docstring says what holds."""
    return lambda function: Judge(id, " ".join(str(inspect.getdoc(function)).split()), why, fix, function)
