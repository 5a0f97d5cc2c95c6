"""Which parameter of a subject is filled from which value of a case."""

import keyword
import re
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.util import find_spec
from inspect import Parameter
from typing import Any

from ..errors import CannotCheck, unknown
from ..roles import ROLES
from ..roles.data import AS_ROWS
from ..roles.options import AS_BATCH_SAMPLER, AS_PLACE, AS_RANK, AS_SAMPLER, INNER, WORLD_SIZE, is_bool
from ..roles.role import AS_IS, Form, Role
from .declaration import Subject, as_subject, factory_name
from .promises import Promises
from .signature import parameters_of

REQUIRED = Parameter.empty
NAMES = {name: (role, form) for role in ROLES.values() for name, form in role.names.items()}
_ALIASES = {name: (role, form) for role in ROLES.values() for name, form in role.aliases.items()}


@dataclass(frozen=True)
class Bound:
    name: str
    key: str | None  # the value of the case that fills it; None leaves it at its default
    role: Role | None
    form: Form
    default: Any
    options: Any  # a list or strategy, where the values do not come from a role
    positional: bool
    container: str | None  # "array" or "tensor", where the annotation rules out a list


@dataclass(frozen=True)
class Binding:
    subject: Subject
    parameters: tuple[Bound, ...]
    inner: "Binding | None"
    promises: Promises
    depth: int

    @cached_property
    def reference(self) -> str:
        """The factory's name in a script. Lower-case names are left to the script's own variables."""
        name = re.sub(r"\W", "", factory_name(self.subject.factory), flags=re.ASCII)
        name = name if name[:1].isupper() and not keyword.iskeyword(name) else f"build_{name}"
        return "Inner" * self.depth + name

    @cached_property
    def levels(self) -> tuple["Binding", ...]:
        return (self, *(self.inner.levels if self.inner else ()))

    @cached_property
    def by_key(self) -> dict[str, list[Bound]]:
        found: dict[str, list[Bound]] = {}
        for level in self.levels:
            for each in level.parameters:
                if each.key and not (each.key == "inner" and level.inner):
                    found.setdefault(each.key, []).append(each)
        return found

    @cached_property
    def roles(self) -> frozenset[str]:
        keys = {key for key, bound in self.by_key.items() if any(each.role for each in bound)}
        if "inner" in keys:
            keys |= {"n"} | ({"batch_size", "drop_last"} if self.takes(AS_BATCH_SAMPLER) else set())
        return frozenset(keys | ({"world_size"} if self.promises.process_group else set()))

    @cached_property
    def fixed_options(self) -> dict[str, Any]:
        """The list or strategy of each value that does not come from a role."""
        return {
            k: p.options for k, bound in self.by_key.items() for p in bound[::-1] if p.options is not None
        }

    @cached_property
    def fixed(self) -> frozenset[str]:
        return frozenset(self.fixed_options)

    @cached_property
    def fixing_the_size(self) -> list[str]:
        """What `params` gives that decides the number of rows."""
        named = ((key, NAMES[key][0]) for key in sorted(self.fixed) if key in NAMES)
        return [key for key, role in named if role.per_row or role.key == "n"]

    def names(self, *names: str) -> bool:
        """Whether a parameter of one of these names, at any level, is filled by its role."""
        return any(each.role and each.name in names for level in self.levels for each in level.parameters)

    def takes(self, *forms: Form) -> bool:
        return any(each.form in forms for level in self.levels for each in level.parameters)

    def own(self, key: str) -> list[Bound]:
        """The outermost factory's parameters in a role."""
        return [each for each in self.parameters if each.role and each.key == key]

    @property
    def wraps(self) -> bool:
        return bool(self.own("inner"))

    @property
    def never_varied(self) -> list[str]:
        return [
            each.name
            for level in self.levels
            for each in level.parameters
            if each.key is None or (isinstance(each.options, list) and len(each.options) == 1)
        ]

    def promising(self, **changes: Any) -> "Binding":
        return replace(self, promises=replace(self.promises, **changes))


def bind(subject: Subject, depth: int = 0) -> Binding:
    promises, parameters = subject.promises, parameters_of(subject.factory)
    names = [each.name for each in parameters]
    for name in promises.params:
        if name not in names:
            raise unknown(f"parameter of {factory_name(subject.factory)} in params", name, names)
        if isinstance(options := promises.params[name], list) and any(each is ... for each in options):
            raise CannotCheck(f"params[{name!r}] still holds `...`; put values to try in its place")
    roles = roles_of(parameters, promises)
    bound = tuple(_bound(each, roles.get(each.name), promises) for each in parameters)
    if missing := [each.name for each in bound if each.key is None and each.default is REQUIRED]:
        line = ", ".join(f'"{name}": [...]' for name in missing)
        raise CannotCheck(
            f"no role fills {', '.join(missing)}; give values to try: "
            f"subject({factory_name(subject.factory)}, params={{{line}}})"
        )
    for each in bound:
        if each.form.needs and not find_spec(each.form.needs):
            raise CannotCheck(f"the parameter {each.name} needs {each.form.needs}, which is not installed")
    if promises.process_group and not find_spec("torch"):
        raise CannotCheck("process_group=True needs torch, which is not installed")
    inner = bind(as_subject(promises.inner), depth + 1) if promises.inner else None
    return Binding(subject, bound, inner, _inherited(promises, inner), depth)


def lacks_inner(subject: Subject) -> bool:
    wraps = any(each.name in INNER.names for each in parameters_of(subject.factory))
    return wraps and not subject.promises.inner


def roles_of(parameters: list[Parameter], promises: Promises) -> dict[str, tuple[Role, Form]]:
    roles = {}
    for each in parameters:
        is_chosen = each.name in promises.params
        role, form = (
            NAMES.get(each.name) or (not is_chosen and _ALIASES.get(each.name.lower())) or (None, AS_IS)
        )
        if role and (form.is_value or not is_chosen) and (role.suits is is_bool or not is_bool(each.default)):
            roles[each.name] = role, form
    ranked = {name: form for name, (role, form) in roles.items() if role is WORLD_SIZE}
    if promises.process_group:
        ranked = {p.name: AS_IS for p in parameters if p.name in ranked and p.default is not REQUIRED}
    elif AS_PLACE in ranked.values() or {AS_RANK, AS_IS} <= set(ranked.values()):
        ranked = {}
    # What is left is a rank without a world, a world without a rank, or is read from the group.
    roles = {name: each for name, each in roles.items() if name not in ranked}
    if promises.inner and all(role is not INNER for role, _ in roles.values()):
        free = [each.name for each in parameters if each.name not in promises.params]
        takers = [name for name in free if name in roles and roles[name][1] is AS_ROWS]
        takers += [name for name in free[:1] if name not in roles]
        if not takers:
            raise CannotCheck("inner= is given, but no parameter is named sampler, batch_sampler or inner")
        roles[takers[0]] = INNER, AS_SAMPLER
    return roles


def _bound(parameter: Parameter, filled: tuple[Role, Form] | None, promises: Promises) -> Bound:
    options, (role, form) = promises.params.get(parameter.name), filled or (None, AS_IS)
    if options is None and role is None and isinstance(parameter.default, bool):
        options = [parameter.default, not parameter.default]
    key = role.key if role else None
    if role is None and options is not None:
        # Under a role's own key, it would be read as that role.
        key = f"{parameter.name}_" if parameter.name in ROLES else parameter.name
    annotation = str(parameter.annotation).lower()
    container = None
    if not re.search(r"list|sequence|iterable|sized|collection|like", annotation):
        container = "array" if "ndarray" in annotation else "tensor" if "torch.tensor" in annotation else None
    positional = parameter.kind is Parameter.POSITIONAL_ONLY
    return Bound(parameter.name, key, role, form, parameter.default, options, positional, container)


def _inherited(promises: Promises, inner: Binding | None) -> Promises:
    """A wrapper yields what its inner sampler does, so it cannot be held to more."""
    if inner is None:
        return promises
    loose = inner.promises.coverage if inner.promises.coverage in ("any", "subset") else None
    return replace(
        promises,
        coverage=promises.coverage or loose,
        length=promises.length or inner.promises.length,
        rows=promises.rows or inner.promises.rows,
        process_group=promises.process_group or inner.promises.process_group,
    )
