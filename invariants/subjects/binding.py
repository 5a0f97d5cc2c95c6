"""A binding says which value of a case fills each parameter of a subject."""

import keyword
import re
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from typing import Any

from ..errors import CannotCheck
from ..roles import ROLES
from ..roles.containers import is_of_files
from ..roles.options import AS_BATCH_SAMPLER, INNER
from ..roles.role import AS_IS, Form
from .advice import unfilled
from .declaration import Subject, as_subject, factory_name
from .examples import Example, example_of
from .learned import Learned
from .naming import NAMES_AN_EPOCH, REQUIRED, read_from_dataset, role_of_object
from .observed import Kind, Observed
from .parameters import Bound, bound_parameters
from .promises import Promises
from .signature import parameters_of


@dataclass(frozen=True, eq=False)
class Binding:
    """This is a subject with its parameters bound, and what the survey has learned of it so far."""

    subject: Subject
    parameters: tuple[Bound, ...]
    inner: "Binding | None"  # that of the sampler that it wraps
    promises: Promises
    depth: int  # how many wrappers are around it
    learned: Learned
    unread: tuple[Bound, ...] = ()  # the fields of a real call's configs that only building them needs

    @cached_property
    def reference(self) -> str:
        """Give the factory's name in a script. Lower-case names are left to the script's own variables."""
        name = re.sub(r"\W", "", factory_name(self.subject.factory), flags=re.ASCII)
        name = name if name[:1].isupper() and not keyword.iskeyword(name) else f"build_{name}"
        return "Inner" * self.depth + name

    @property
    def example(self) -> Example | None:
        return example_of(self.subject)

    @property
    def keeps_objects(self) -> bool:
        """Say whether its cases hold objects of a real call, whose content must stay private."""
        return any(parameter.is_kept for parameter in self.written)

    @cached_property
    def levels(self) -> tuple["Binding", ...]:
        """List this binding, and then those of the samplers that it wraps, from the outside in."""
        return (self, *(self.inner.levels if self.inner else ()))

    @property
    def bases(self) -> list[Any]:
        """Give the factory of every level, with the base classes of each."""
        factories = [level.subject.factory for level in self.levels]
        return [base for factory in factories for base in getattr(factory, "__mro__", [factory])]

    @cached_property
    def everywhere(self) -> list[Bound]:
        """Give the parameters of every level."""
        return [parameter for level in self.levels for parameter in level.parameters]

    @cached_property
    def written(self) -> list[Bound]:
        """Give all that a call of its factory spells out, in order."""
        if not (self.example and self.unread):
            return list(self.parameters)
        by_name = {parameter.name: parameter for parameter in (*self.parameters, *self.unread)}
        return [by_name[field.name] for _, field in self.example.fields]

    @cached_property
    def by_key(self) -> dict[str, list[Bound]]:
        """Give the parameters that each value of a case fills."""
        found: dict[str, list[Bound]] = {}
        for level in self.levels:
            for parameter in level.parameters:
                if parameter.key and not (parameter.key == "inner" and level.inner):
                    found.setdefault(parameter.key, []).append(parameter)
        return found

    @cached_property
    def keys(self) -> dict[str, str]:
        """Map a role's key, or the name of a parameter that takes a role's value, to its key on a case."""
        filled = [(one, one.key) for one in reversed(self.everywhere) if one.role and one.key]
        by_name = {parameter.name: key for parameter, key in filled if parameter.form.is_value}
        return by_name | {parameter.role.key: key for parameter, key in filled if parameter.role}

    @cached_property
    def roles(self) -> frozenset[str]:
        """Give the keys of the roles that its cases have, be it for a parameter or, say, for the dataset."""
        keys = {parameter.role.key for bound in self.by_key.values() for parameter in bound if parameter.role}
        keys |= self.learned.implied | read_from_dataset(self.learned)
        if "inner" in keys:
            keys |= {"n"} | ({"batch_size", "drop_last"} if self.takes(AS_BATCH_SAMPLER) else set())
        if self.promises.process_group or self.learned.group or self.learned.environment:
            keys.add("world_size")
        return frozenset(keys | ({"sizes"} if "shares" in keys else set()))

    @cached_property
    def has_size(self) -> bool:
        return bool(self.learned.n_rows) or any(ROLES[key].gives_size for key in self.roles)

    @cached_property
    def fixed_options(self) -> dict[str, Any]:
        """Give the list or strategy for each value of a case that no role supplies."""
        size = {"n": [self.learned.n_rows]} if self.learned.n_rows else {}
        listed = ((key, taker.options) for key, takers in self.by_key.items() for taker in takers[::-1])
        return size | {key: options for key, options in listed if options is not None}

    @cached_property
    def fixed(self) -> frozenset[str]:
        return frozenset(self.fixed_options)

    @cached_property
    def size_keys(self) -> list[str]:
        """Give the keys of the values that fix the number of rows, where a user or a real call gave them."""
        if self.example and not self.learned.varies_size:
            return ["n"] if self.learned.n_rows else []
        roles = {key: self.by_key[key][0].role or role_of_object(key) for key in sorted(self.fixed)}
        return [key for key, role in roles.items() if role and (role.per_row or role.key in ("n", "sizes"))]

    @cached_property
    def guessed(self) -> list[str]:
        return [key for key, bound in self.by_key.items() if bound[0].source == "guessed"]

    @cached_property
    def unexplained(self) -> list[Bound]:
        """Give the parameters that have no role."""
        return [parameter for parameter in self.everywhere if not parameter.role]

    @property
    def observed(self) -> Observed:
        return self.learned.observed

    def kind_of(self, parameter: Bound) -> Kind | None:
        """Return what the survey found the parameter to be, or None if it was not varied."""
        effect = self.observed.effects.get(parameter.name)
        return effect.kind if effect else None

    @cached_property
    def influential(self) -> list[Bound]:
        """Give the parameters with no role that were seen to change a pass, or whose effect is unknown."""
        chosen = ("params", "call", "guessed")
        acting = (one for one in self.unexplained if self.kind_of(one) is not Kind.INERT)
        return [one for one in acting if self.kind_of(one) or one.source in chosen]

    @property
    def epoch_parameter(self) -> Bound | None:
        """Give the parameter that tells the constructor the epoch, if one is named so."""
        return next((one for one in self.unexplained if NAMES_AN_EPOCH.fullmatch(one.name)), None)

    @property
    def offset(self) -> Bound | None:
        """Give the parameter that was seen to set where a pass starts, if there is one."""
        return next((one for one in self.influential if self.kind_of(one) is Kind.OFFSET), None)

    @property
    def file_parameters(self) -> list[Bound]:
        return [parameter for parameter in self.everywhere if is_of_files(parameter.form)]

    @property
    def has_cursor(self) -> bool:
        return self.promises.cursor or self.observed.has_cursor

    def called_with(self, parameter: Bound) -> Any:
        """Return the value that the real call has for a parameter, or its default if there is no call."""
        return (self.example.arguments if self.example else {}).get(parameter.name, parameter.default)

    @property
    def rank_counts(self) -> list[Bound]:
        """Give the factory's own parameters that take the number of ranks."""
        return [parameter for parameter in self.own_parameters("world_size") if parameter.form is AS_IS]

    @property
    def is_called_on_one_rank(self) -> bool:
        return bool(self.example) and list(map(self.called_with, self.rank_counts)) == [1]

    def has_parameter(self, *names: str) -> bool:
        """Say whether a parameter of one of these names, at any level, is filled by its role."""
        return any(parameter.role and parameter.name in names for parameter in self.everywhere)

    def takes(self, *forms: Form) -> bool:
        """Say whether any parameter is given its value in one of these forms."""
        return any(parameter.form is form for parameter in self.everywhere for form in forms)

    def own_parameters(self, key: str) -> list[Bound]:
        """Return the outermost factory's parameters in a role, without those of a wrapped sampler."""
        return [parameter for parameter in self.parameters if parameter.role and parameter.key == key]

    @cached_property
    def wraps(self) -> bool:
        return bool(self.own_parameters("inner"))

    @property
    def never_varied(self) -> list[str]:
        held = (one for one in self.everywhere if one.key is None or _is_single(one.options))
        held = (one for one in held if not one.is_holder)
        # The others have an effect that is reported.
        return [one.path for one in held if self.kind_of(one) in (None, Kind.INERT, Kind.OTHER)]

    def promising(self, **changes: Any) -> "Binding":
        return replace(self, promises=replace(self.promises, **changes))

    def learning(self, note: str = "", **changes: Any) -> "Binding":
        """Bind the subject again with something that the survey has learned. `note` is for the report."""
        notes = (*self.learned.notes, note) if note else self.learned.notes
        changes["renamed"] = {**self.learned.renamed, **changes.get("renamed", {})}
        return bind(self.subject, replace(self.learned, notes=notes, **changes))


def bind(subject: Subject, learned: Learned | None = None, depth: int = 0) -> Binding:
    """Bind a subject and those that it wraps. Raises CannotCheck if a required parameter stays unfilled."""
    promises, learned = subject.promises, learned or Learned()
    if depth and promises.example:
        raise CannotCheck("a subject under inner= takes no example=; give the wrapper one that builds both")
    bound = bound_parameters(subject, learned)
    unread = tuple(parameter for parameter in bound if parameter.source == "unread")
    bound = tuple(parameter for parameter in bound if parameter.source != "unread")
    if missing := [one for one in bound if one.key is None and one.default is REQUIRED]:
        raise unfilled(subject, [one for one in bound if one in missing or one.is_unknown])
    for parameter in bound:
        if parameter.form.needs and not find_spec(parameter.form.needs):
            raise CannotCheck(
                f"the parameter {parameter.name} needs {parameter.form.needs}, which is not installed"
            )
    if promises.process_group and not find_spec("torch"):
        raise CannotCheck("process_group=True needs torch, which is not installed")
    inner = bind(as_subject(promises.inner), learned, depth + 1) if promises.inner else None
    promises = _inherited(promises, inner)
    if learned.observed.is_endless and not promises.length:
        promises = replace(promises, length="endless")
    if learned.needs_epoch and not promises.next_epoch:
        promises = replace(promises, next_epoch=f"{learned.needs_epoch}(epoch)")
    return Binding(subject, bound, inner, promises, depth, learned, unread)


def _is_single(options: Any) -> bool:
    return isinstance(options, list) and len(options) == 1


def lacks_inner(subject: Subject) -> bool:
    """Say whether it takes a sampler to wrap, and none is declared."""
    wraps = any(parameter.name in INNER.names for parameter in parameters_of(subject.factory))
    return wraps and not subject.promises.inner


def _inherited(promises: Promises, inner: Binding | None) -> Promises:
    """Loosen a wrapper's promises to those of its inner sampler, since it yields what that does."""
    if inner is None:
        return promises
    names = ("length", "rows", "empty_batches", "larger_batches", "draws_go_on", "process_group", "order")
    loosened = {name: getattr(promises, name) or getattr(inner.promises, name) for name in names}
    loose = inner.promises.coverage if inner.promises.coverage in ("any", "subset") else None
    return replace(promises, coverage=promises.coverage or loose, **loosened)
