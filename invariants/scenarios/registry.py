"""Define the `@invariant` decorator, and the list that it fills."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar

from ..cases.case import Config
from ..cases.searches import OF_USERS, SCENARIO, Search
from ..errors import CannotCheck, spelled
from ..judges.verdicts import Judge
from ..probe.probe import Probe
from ..subjects.declaration import Subject, declared
from .needs import Need

Rule = TypeVar("Rule", bound=Callable[[Probe], None])


@dataclass(frozen=True)
class Invariant:
    id: str
    function: Callable[[Probe], None]
    holds: str
    why: str
    fix: str
    needs: tuple[Need, ...]
    search: Search
    presumes: Sequence[str] = ()  # a case on which one of these fails is their finding, not this one's
    permits: Sequence[dict[str, Any]] = ()  # declarations that may allow the behaviour, mildest first
    permitted_by: str = ""
    owns_crashes: bool = False  # a crash that only its calls cause is its finding, and not one of `completes`
    in_workers: bool = False  # it is also tried with DataLoader workers
    needs_two_passes: Callable[[Config], bool] = lambda _: False  # open at once, which no ordinary run has
    follows: Sequence[str] = ()  # where one of these fails on the same case, the two have one cause

    @property
    def is_builtin(self) -> bool:
        return self.function.__module__.startswith(f"{__package__}.")


INVARIANTS: dict[str, Invariant] = {}


def invariant(
    id: str, *, why: str = "", fix: str = "", needs: Need | Iterable[Need] = (), **private: Any
) -> Callable[[Rule], Rule]:
    """Register a function of a probe as an invariant. Its docstring says what holds.

    Each of `needs` is given the subject's facts, and returns the reason to skip it, or None.
    A built-in invariant sets the other fields of `Invariant` by their names after an underscore.
    """
    if not isinstance(id, str) or not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", id):
        raise CannotCheck(
            f'an invariant needs an id in lower case with dashes, as in @invariant("no-gaps"); got {id!r}'
        )

    if strange := [name for name in private if not name.startswith("_")]:
        raise TypeError(f"invariant() got an unexpected keyword argument {strange[0]!r}")

    def register(function: Rule) -> Rule:
        taken = INVARIANTS.get(id)
        if taken and (taken.is_builtin or taken.function.__name__ != function.__name__):
            raise CannotCheck(f"the invariant id {id!r} is taken by {taken.function.__name__}")
        is_builtin = function.__module__.startswith(f"{__package__}.")
        holds = " ".join((inspect.getdoc(function) or function.__name__.replace("_", " ")).split())
        fields: dict[str, Any] = {"holds": holds, "search": SCENARIO if is_builtin else OF_USERS}
        fields |= {name[1:]: value for name, value in private.items()}
        fields.setdefault("in_workers", not is_builtin or fields["search"].shared)
        all_needs = (needs,) if callable(needs) else tuple(needs)
        INVARIANTS[id] = Invariant(id, function, why=why, fix=fix, needs=all_needs, **fields)
        return function

    return register


def judged_by(judge: Judge, **options: Any) -> Callable[[Rule], Rule]:
    """Register the scenario that makes a judge's traces. The judge says what holds, and why."""
    return invariant(judge.id, why=judge.why, fix=judge.fix, _holds=judge.holds, **options)


def defines_invariants(module: ModuleType) -> bool:
    return any(registered.function.__module__ == module.__name__ for registered in INVARIANTS.values())


def out_of_scope(subject: Subject, others: Iterable[Subject]) -> set[str]:
    """Give the invariants that other subjects list under `invariants=`, and this one does not."""

    def listed(declaration: Subject) -> set[str]:
        by_function = {one.function: one.id for one in INVARIANTS.values()}
        given = declaration.promises.invariants
        names = (by_function.get(name, getattr(name, "__name__", name)) for name in given)
        return {spelled("invariant under invariants=", name, INVARIANTS) for name in names}

    # The verdict must not depend on which of a file's subjects were asked for.
    modules = {subject.declared_in}
    modules |= {one.function.__module__ for one in INVARIANTS.values() if not one.is_builtin}
    namespaces = (getattr(sys.modules.get(home or ""), "__dict__", {}) for home in modules)
    values = [value for namespace in namespaces for value in namespace.values()]
    scoped = set[str]().union(*map(listed, [*others, *filter(None, map(declared, values))]))
    return {name for name in scoped - listed(subject) if not INVARIANTS[name].is_builtin}


def selected(only: Iterable[str] | None) -> list[Invariant]:
    if only is None:
        return list(INVARIANTS.values())
    names = [name for text in ([only] if isinstance(only, str) else only) for name in str(text).split(",")]
    ids = {spelled("invariant", name, INVARIANTS) for name in names if name.strip()}
    if not ids:
        raise CannotCheck("only= names no invariant")
    return [registered for registered in INVARIANTS.values() if registered.id in ids]
