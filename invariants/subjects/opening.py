"""Open the arguments of a real call that hold a seed, a rank or the like, so that cases can vary those."""

from collections.abc import Iterable, Sized
from contextlib import suppress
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
from .naming import NAMES, NAMES_A_NODE, NAMES_AN_EPOCH, REQUIRED, half_of_ranks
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
    is_one_of_several: bool = False  # among those is a number of ranks above 1

    def members(self, name: str, value: Any, owners: Enclosing = ()) -> list[Member]:
        """Give what stands for an argument in each case, or nothing where it stays as it is."""
        if is_number(value) or len(owners) >= MOST_LEVELS:
            return []
        for opening in (self._of_config, self._of_holder):
            before = set(self.taken)
            members = opening(name, value, owners)
            if _varied_among(member for member in members if member.value is not value):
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
        members = []
        for parameter, value in values:
            is_named = parameter.name in self.source.words  # another section may have a rank of another kind
            deeper = self.members(parameter.name, value, inside) if is_named else []
            members += deeper or [Member(inside, parameter, value)]
        return members

    def _of_holder(self, name: str, holder: Any, owners: Enclosing) -> list[Member]:
        """Give any other object, and the numbers that the factory reads from it. Each case gets a copy."""
        inside = (*owners, (name, Overridden))
        read = self._read_from([owner for owner, _ in inside], holder)
        self.taken |= read.keys()
        by_key = {key: self._of_attribute(holder, key, value, inside) for key, value in read.items()}
        members = [member for own in by_key.values() for member in own]
        if members and can_override(holder, (key for key, own in by_key.items() if own)):
            return [Member(inside, Parameter(name, Parameter.POSITIONAL_ONLY), holder), *members]
        if varied := _varied_among(members):
            self.notes.append(f"{name} cannot be changed, so it keeps the call's {' and '.join(varied)}")
        return []

    def _read_from(self, path: list[str], holder: Any) -> dict[str, Any]:
        """Give the attributes that the factory reads, and that a copy may have other values for."""
        uses = self.source.uses(path, holder)
        read = {key: plain(value) for key, value in uses.read.items() if key not in self.taken}
        if set(map(half_of_ranks, read)) - {None} == {AS_IS} and not any(map(NAMES_A_NODE.fullmatch, read)):
            # It counts the ranks, and forgets its own.
            names = [own for key in NAMES if half_of_ranks(key) is AS_RANK for own in (key, key.upper())]
            for key in (key for key in names if key not in self.taken):
                with suppress(Exception):
                    read |= {key: rank} if type(rank := getattr(holder, key)) is int else {}
        ranks = {key: value for key, value in read.items() if half_of_ranks(key)}
        if ranks and uses.asks:  # a copy would answer as the only rank
            self.notes.append(
                f"its ranks are not tried, since {path[-1]}.{uses.asks[0]}() may ask the other ranks"
            )
            self.is_one_of_several |= any(type(value) is int and value > 1 for value in ranks.values())
            read, ranks = {key: value for key, value in read.items() if key not in ranks}, {}
        if isinstance(holder, Iterable | Sized) and not hasattr(type(holder), "keys"):
            # The seed or the batch size of a dataset, or of a wrapped sampler, has had its effect already.
            return ranks if len(ranks) > 1 else {}
        return read

    def _of_attribute(self, holder: Any, name: str, value: Any, owners: Enclosing) -> list[Member]:
        if not is_number(value):
            deeper = self.members(name, value, owners)
            return deeper or (self._of_holder(name, value, owners) if len(owners) < MOST_LEVELS else [])
        # Any other property is left to follow from the rest, as `is_main` does from the rank.
        is_kept = _is_varied(name, value) or not isinstance(getattr(type(holder), name, None), property)
        return [Member(owners, Parameter(name, Parameter.KEYWORD_ONLY), value)] if is_kept else []


def _varied_among(members: Iterable[Member]) -> list[str]:
    return [one.parameter.name for one in members if _is_varied(one.parameter.name, one.value)]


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
