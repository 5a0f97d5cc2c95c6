"""Open the arguments of a real call that hold a seed, a rank or the like, so that cases can vary those."""

from collections.abc import Iterable, Sized
from dataclasses import dataclass, field
from inspect import Parameter
from keyword import iskeyword
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..roles.options import (
    AS_RANK,
    BATCH_SIZE,
    DROP_LAST,
    PERSISTENT,
    REPLACEMENT,
    SEED,
    SHUFFLE,
    WORKERS,
    WORLD_SIZE,
)
from ..roles.role import AS_IS
from ..runtime.inputs import Overridden
from .configs import Enclosing, has_fields
from .holders import SourceOf, can_override
from .naming import NAMES, NAMES_AN_EPOCH, REQUIRED, half_of_ranks
from .signature import signature_of

# The faults that a test misses lie in these, so they are varied whatever the call gave.
VARIED_ROLES = (SEED, WORLD_SIZE, WORKERS, PERSISTENT, SHUFFLE, DROP_LAST, REPLACEMENT, BATCH_SIZE)
MOST_LEVELS = 4  # of objects inside each other, which may form a circle


class Member(NamedTuple):
    owners: Enclosing
    parameter: Parameter
    value: Any


@dataclass
class Opener:
    source: SourceOf  # the factory
    taken: set[str]  # Cases know a value by its name alone, so no two members may have one name.
    notes: list[str] = field(default_factory=list)  # on what cannot be varied
    keeps_ranks: bool = False  # the factory reads a rank that is among those

    def members(self, name: str, value: Any, owners: Enclosing = ()) -> list[Member]:
        """Give what stands for an argument in each case, or nothing where it stays as it is."""
        if is_number(value) or len(owners) >= MOST_LEVELS:
            return []
        for opening in (self._of_config, self._of_holder):
            before = set(self.taken)
            members = opening(name, value, owners)
            if any(_is_varied(member.parameter.name, member.value) for member in members):
                return members
            self.taken = before
        return []

    def _of_config(self, name: str, config: Any, owners: Enclosing) -> list[Member]:
        """Give all the fields of a config, which each case builds anew."""
        kind, values = _fields(config)
        if not self.taken.isdisjoint(parameter.name for parameter, _ in values):
            return []
        self.taken |= {parameter.name for parameter, _ in values}
        inside = (*owners, (name, kind))
        return [
            member
            for parameter, value in values
            for member in self.members(parameter.name, value, inside) or [Member(inside, parameter, value)]
        ]

    def _of_holder(self, name: str, holder: Any, owners: Enclosing) -> list[Member]:
        """Give any other object, and the numbers that the factory reads from it. Each case gets a copy."""
        path = [*(owner for owner, _ in owners), name]
        uses, inside = self.source.uses(path, holder), (*owners, (name, Overridden))
        read = {key: plain(value) for key, value in uses.read.items() if key not in self.taken}
        if set(map(half_of_ranks, read)) - {None} == {AS_IS}:  # it counts the ranks, and forgets its own
            names = (key for key in NAMES if half_of_ranks(key) is AS_RANK and key not in self.taken)
            read |= {key: getattr(holder, key) for key in names if type(getattr(holder, key, None)) is int}
        ranks = list(filter(half_of_ranks, read))
        if ranks and uses.asks:  # a copy would answer as the only rank
            self.notes.append(
                f"its ranks are not tried, since {name}.{uses.asks[0]}() may ask the other ranks"
            )
            read, self.keeps_ranks = {key: value for key, value in read.items() if key not in ranks}, True
        if isinstance(holder, Iterable | Sized) and not hasattr(type(holder), "keys"):
            # The seed or the batch size of a dataset, or of a wrapped sampler, has had its effect already.
            read = {key: read[key] for key in ranks if key in read and ranks[1:]}
        self.taken |= read.keys()
        members = []
        for key, value in read.items():
            # Any other property is left to follow from the rest, as `is_main` does from the rank.
            is_stored = not isinstance(getattr(type(holder), key, None), property)
            if is_number(value) and (is_stored or _is_varied(key, value)):
                members.append(Member(inside, Parameter(key, Parameter.KEYWORD_ONLY), value))
            elif not is_number(value) and len(inside) < MOST_LEVELS:
                deeper = self.members(key, value, inside) or self._of_holder(key, value, inside)
                members += deeper if deeper[1:] or (deeper and deeper[0].value is not value) else []
        own = {member.parameter.name: member.value for member in members if member.owners == inside}
        if members and not can_override(holder, read.keys() & {*own, *_next_owners(members, inside)}):
            if varied := [one.parameter.name for one in members if _is_varied(one.parameter.name, one.value)]:
                self.notes.append(f"{name} cannot be changed, so it keeps the call's {' and '.join(varied)}")
            return []
        return [Member(inside, Parameter(name, Parameter.POSITIONAL_ONLY), holder), *members]


def _next_owners(members: list[Member], owners: Enclosing) -> list[str]:
    return [name for member in members for name, _ in member.owners[len(owners) : len(owners) + 1]]


def _is_varied(name: str, value: Any) -> bool:
    """Say whether a member is worth opening its object for. A column of that name is data."""
    is_named_so = NAMES.get(name.lower(), (None,))[0] in VARIED_ROLES or NAMES_AN_EPOCH.fullmatch(name)
    return bool(is_named_so) and not isinstance(value, Sized)


def _fields(config: Any) -> tuple[Any, list[tuple[Parameter, Any]]]:
    """Give the class that builds a config, and its fields with their values. Other objects have none."""
    kind: Any = type(config)
    if kind.__name__ in ("Namespace", "SimpleNamespace"):
        kind, config = SimpleNamespace, {key: one for key, one in vars(config).items() if _is_a_keyword(key)}
    if type(config) is dict and all(map(_is_a_keyword, config)):
        return kind, [(Parameter(name, Parameter.KEYWORD_ONLY), value) for name, value in config.items()]
    # A dataclass may as well be the dataset, or the sampler that is wrapped.
    fields = signature_of(kind) if has_fields(kind) and not hasattr(kind, "__len__") else []
    if not all(hasattr(config, one.name) for one in fields):
        return kind, []
    return kind, [(one.replace(default=REQUIRED), getattr(config, one.name)) for one in fields]


def _is_a_keyword(key: Any) -> bool:
    return type(key) is str and key.isidentifier() and not iskeyword(key)


def is_number(value: Any) -> bool:
    return value is None or type(value) in (bool, int, float)


def plain(value: Any) -> Any:
    """Turn a numpy scalar into a Python number, and leave any other value as it is."""
    is_scalar = type(value).__module__ == "numpy" and not hasattr(value, "__len__")
    return value.item() if is_scalar and hasattr(value, "item") else value
