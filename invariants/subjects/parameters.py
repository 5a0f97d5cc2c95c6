"""Decides what fills each parameter of one factory: a role, listed values, guesses or its default."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from inspect import Parameter
from typing import Any

from ..errors import CannotCheck, unknown
from ..roles import ROLES
from ..roles.containers import AS_GROUPS, by_name, in_files, is_of_files
from ..roles.data import LABELS
from ..roles.mixtures import SHARES, SIZES
from ..roles.options import AS_RANK, BUDGET, INNER, SEED, SEED_FORMS
from ..roles.role import AS_IS, Form, Role
from ..roles.values import Kept
from .configs import Owners, flattened
from .declaration import Subject, factory_name
from .example_roles import fillings, kept_form
from .examples import Example, example_of
from .guesses import PROBE_VALUES, guesses, may_be_rows
from .learned import Learned
from .naming import NAMES, REQUIRED, half_of_ranks, roles_of
from .promises import Promises
from .signature import parameters_of


@dataclass(frozen=True)
class Bound:
    name: str
    key: str | None  # the value of the case that fills it; None leaves it at its default
    role: Role | None
    form: Form
    options: Any  # a list or strategy, where the values do not come from a role
    source: str  # of those options: "params", "call", "guessed" or "both ways"
    parameter: Parameter
    owners: Owners

    @property
    def default(self) -> Any:
        return self.parameter.default

    @property
    def path(self) -> str:
        return ".".join([*(name for name, _ in self.owners), self.name])

    @property
    def is_unknown(self) -> bool:
        """Whether nothing is known of it, so that it is given a number only to see what it does."""
        return self.options is PROBE_VALUES

    @property
    def is_kept(self) -> bool:
        """Whether every case gives it the object that the example did."""
        return isinstance(self.options, list) and isinstance(self.options[0], Kept)

    def is_flipped(self, value: Any) -> bool:
        """Whether it is a switch, and this is not its usual value."""
        return isinstance(value, bool) and isinstance(self.options, list) and value != self.options[0]

    @cached_property
    def container(self) -> str | None:
        """ "array" or "tensor", where the annotation rules out a list."""
        annotation = str(self.parameter.annotation).lower()
        if re.search(r"list|sequence|iterable|sized|collection|like", annotation):
            return None
        return "array" if "ndarray" in annotation else "tensor" if "torch.tensor" in annotation else None


def bound_parameters(subject: Subject, learned: Learned) -> tuple[Bound, ...]:
    if example := example_of(subject):
        return _from_example(subject, example, learned)
    promises, own, closed = subject.promises, parameters_of(subject.factory), set[str]()
    while True:
        fields = list(
            flattened(subject.factory, own, lambda p: p.name not in {*NAMES, *promises.params, *closed})
        )
        named = _with_params_by_name(subject, fields)
        roles = roles_of([each for _, each in fields], named, learned)
        bound = tuple(_bound(each, owners, roles.get(each.name), named, learned) for owners, each in fields)
        bound = _with_possible_rows(bound)
        # An optional config is left at its default, unless it holds a role and can be filled.
        for each in own:
            inside = [field for field in bound if field.owners and field.owners[0][0] == each.name]
            is_unfilled = any(field.key is None and field.default is REQUIRED for field in inside)
            is_idle = not any(field.role or field.source == "params" for field in inside)
            if inside and each.default is not REQUIRED and (is_unfilled or is_idle):
                closed.add(each.name)
                break
        else:
            return bound


def _with_params_by_name(subject: Subject, fields: list[tuple[Owners, Parameter]]) -> Promises:
    """The subject's promises, with a path such as "config.seed" under `params` cut to its last name."""
    promises = subject.promises
    paths = {".".join([*(name for name, _ in owners), field.name]): field.name for owners, field in fields}
    for name, options in promises.params.items():
        if name not in {*paths, *paths.values()}:
            raise unknown(f"parameter of {factory_name(subject.factory)} in params", name, paths)
        if isinstance(options, list) and any(option is ... for option in options):
            raise CannotCheck(f"params[{name!r}] still holds `...`; put values to try in its place")
    return replace(promises, params={paths.get(k, k): v for k, v in promises.params.items()})


def _from_example(subject: Subject, example: Example, learned: Learned) -> tuple[Bound, ...]:
    promises, bound = _with_params_by_name(subject, example.fields), []
    how = fillings(example, promises, learned)
    for owners, parameter in example.fields:
        filled, options = how[parameter.name]
        given = promises if options is None else replace(promises, params={parameter.name: options})
        one = _bound(parameter, owners, filled, given, learned)
        if options is not None:
            form = kept_form(example.arguments[one.name]) if one.is_kept else one.form
            one = replace(one, source="call", form=form)
        bound.append(one)
    return tuple(bound)


def _with_possible_rows(bound: tuple[Bound, ...]) -> tuple[Bound, ...]:
    """Where nothing else gives the rows, the first parameter may. The survey finds out whether it does."""
    if not bound or any(each.role and (each.role.gives_size or each.role is INNER) for each in bound):
        return bound
    first = bound[0]
    if first.key or first.default is not REQUIRED or not may_be_rows(first.name, first.parameter.annotation):
        return bound
    return replace(first, key=first.name, options=PROBE_VALUES, source="guessed"), *bound[1:]


def _bound(
    parameter: Parameter,
    owners: Owners,
    filled: tuple[Role, Form] | None,
    promises: Promises,
    learned: Learned,
) -> Bound:
    name, default, (role, form) = parameter.name, parameter.default, filled or (None, AS_IS)
    options, source = promises.params.get(name), "params"
    if options is None and name in learned.options:
        options, source = (
            learned.options[name],
            "guessed" if default is None or default is REQUIRED else "both ways",
        )
    elif options is None and role is BUDGET:
        options, source = [default] if BUDGET.is_usable(default) else BUDGET.small, ""
    elif options is None and role is None and isinstance(default, bool):
        options, source = [default, not default], "both ways"
    elif options is None and role is None and default is REQUIRED:
        lone = {AS_RANK: [0], AS_IS: [1, 2]}[half] if (half := half_of_ranks(name)) else None
        options, source = lone or guesses(name, parameter.annotation), "guessed"
    if role is SEED and learned.seed_form:
        form = SEED_FORMS[learned.seed_form]
    form = _contained(parameter, role, form, learned) if role and options is None else form
    key = role.key if role else None
    if role is BUDGET:
        key = name  # its values are the subject's own, in a unit that only that name tells
    elif options is not None and role is None:
        # Under a role's own key it would be read as that role. Those of a mixture are read only of one.
        key = f"{name}_" if name in ROLES and ROLES[name] not in (SIZES, SHARES) else name
    return Bound(name, key, role, form, options, source if options is not None else "", parameter, owners)


def _contained(parameter: Parameter, role: Role, form: Form, learned: Learned) -> Form:
    annotation = str(parameter.annotation)
    if is_of_files(form):
        return in_files(
            form, learned.suffix or "txt", "Path" in annotation and not re.search(r"\bstr\b", annotation)
        )
    if learned.takes_dicts or re.fullmatch(r"(<class '|[\w.]*\.)?(dict|Dict|Mapping)\b.*", annotation):
        return AS_GROUPS if role is LABELS else by_name(form) if role in (SIZES, SHARES) else form
    return form
