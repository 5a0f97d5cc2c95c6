"""A case is one configuration of a subject."""

import pickle
import zlib
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..roles import ROLES, SORTED_BY
from ..roles.formulas import Formula, formula
from ..roles.options import AS_RANK
from ..roles.values import Choice, Kept, Loaded, Pickled, source
from ..runtime.inputs import categorical
from ..subjects.binding import Binding
from ..subjects.naming import REQUIRED
from ..subjects.parameters import Bound

Operation = tuple[str, int]


@dataclass(frozen=True, eq=False)
class Config:
    """A config is a case as plain data, which can be saved or sent to another process."""

    given: dict[str, Any]  # a parameter whose key is absent is left at its default
    operations: tuple[Operation, ...] = ()
    repeated: bool = False  # whether it is worth thousands of passes
    is_real: bool = False  # it holds the user's own sizes, and not the search's

    @cached_property
    def sources(self) -> dict[str, str]:
        return {key: source(value) for key, value in self.given.items()}

    @cached_property
    def identity(self) -> str:
        return repr((sorted(self.sources.items()), self.operations, self.repeated))

    def __getstate__(self) -> dict[str, Any]:
        return {column.name: getattr(self, column.name) for column in fields(self)}


@dataclass(frozen=True, eq=False)
class Case:
    """A case has an attribute for every role and every varied parameter."""

    config: Config
    binding: Binding = field(repr=False)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        value = vars(self)[name] = self._look_up(name)
        return value

    def _look_up(self, name: str) -> Any:
        key = name if name in self.config.given else self.binding.keys.get(name, name)
        if key in self.config.given:
            return self._resolved(self.config.given[key])
        if name == "classes" and self.labels is not None:
            return categorical(self.labels)
        role = ROLES.get(key)
        for parameter in (parameter for level in self.binding.levels for parameter in level.parameters):
            has_default = parameter.form is not AS_RANK and parameter.default is not REQUIRED
            if has_default and (parameter.key == key or parameter.name == name):
                return role.plain if role and not role.is_usable(parameter.default) else parameter.default
        if role or name == "classes":
            return role.plain if role else None
        raise AttributeError(f"the case has no value named {name!r}")

    def _resolved(self, value: Any) -> Any:
        match value:
            case Formula() | Loaded():
                return value.value
            case Pickled():
                return pickle.loads(value.data)
            case Choice():
                return self.binding.fixed_options[value.key][value.index]
            case Kept():
                return _of_example(self.binding, value.name)
        return value

    def but(self, **changes: Any) -> "Case":
        return Case(replace(self.config, given=self.config.given | changes), self.binding)

    def scaled(self, n: int, k: int) -> "Case":
        """Give the same configuration, with `n` rows in `k` categories."""
        changes: dict[str, object] = {}
        for key in self.config.given.keys() - self.binding.fixed:
            value, role = self.config.given[key], ROLES[key]
            if role.scaled:
                changes[key] = role.scaled(n, k)
            elif isinstance(value, Formula):
                changes[key] = formula(value.name, n, k if key == "labels" else value.k)
            elif role.per_row:
                changes[key] = [value[row * len(value) // n] for row in range(n)]
        return self.but(**changes)

    def has(self, key: str) -> bool:
        """Say whether the subject takes this role, and has a value for it in this case."""
        if key not in self.binding.roles:
            return False
        if (found := self.binding.keys.get(key, key)) in self.config.given:
            return self.config.given[found] is not None
        return any(ROLES[key].is_usable(parameter.default) for parameter in self.binding.by_key.get(key, ()))

    def setting(self, key: str) -> Any:
        """Give a role's value, or what the subject is set to where it does not take the role."""
        return getattr(self, key) if key in self.binding.roles else self.binding.learned.settings.get(key)

    @cached_property
    def n_workers(self) -> int:
        return self.setting("num_workers") or 0

    def value_of(self, parameter: Bound) -> Any:
        return getattr(self, parameter.key) if parameter.key in self.config.given else parameter.default

    @cached_property
    def derived(self) -> dict[str, Any]:
        """Hold what other modules work out from the case, so that they do it once."""
        return {}

    @cached_property
    def groups(self) -> list[Any] | None:
        """Give each row's source, or else its class."""
        if self.has("sizes"):
            return [source for source, size in enumerate(self.sizes) for _ in range(size)]
        return list(self.labels) if self.has("labels") else None

    @cached_property
    def bucketed_by(self) -> list[Any] | None:
        """Give the number of each row that a sampler may sort it or bucket it by."""
        return next((getattr(self, key) for key in sorted(SORTED_BY) if self.has(key)), None)

    @cached_property
    def checksum(self) -> int:
        """Give a small number that differs from case to case, and never from run to run."""
        return zlib.crc32(repr(sorted(self.config.sources.items())).encode()) % 900

    @cached_property
    def seeding(self) -> str:
        """Give what fixes the passes: "own" seeds, the "global" ones as well, or "none" at all."""
        per_level = [level.own_parameters("seed") for level in self.binding.levels]
        given = self.config.given
        seeds = [given.get("seed", parameter.default) for level in per_level for parameter in level]
        if not all(isinstance(seed, int) for seed in seeds):
            return "none"
        # A worker's own seed comes from the global generator, and it is usual to draw from that.
        return "own" if all(per_level) and not self.n_workers else "global"

    @cached_property
    def ranges(self) -> list[range] | None:
        """Give the rows inside the mask and the masks, where the size is known."""
        if self.n is None:
            return None
        start, stop, _ = (self.mask or slice(None)).indices(self.n)
        parts = (range(*mask.indices(self.n)) for mask in self.masks or [slice(None)])
        return [kept for part in parts if (kept := range(max(part.start, start), min(part.stop, stop)))]

    @cached_property
    def n_allowed(self) -> int:
        return len(self.indices) if self.indices is not None else sum(map(len, self.ranges or ()))

    @cached_property
    def allowed_rows(self) -> list[int] | None:
        if self.indices is not None:
            return list(self.indices)
        return None if self.ranges is None else [row for part in self.ranges for row in part]


@lru_cache(maxsize=32)
def _of_example(binding: Binding, name: str) -> Any:
    """Give an argument of the example. One with a role becomes a list, and labels are numbered."""
    assert binding.example
    value = binding.example.arguments[name]
    if not (role := next(one.role for one in binding.parameters if one.name == name)):
        return value
    array = np.array(np.asarray(value).tolist())
    return (np.unique(array, return_inverse=True)[1] if role.key == "labels" else array).tolist()
