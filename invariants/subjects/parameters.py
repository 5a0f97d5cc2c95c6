"""Decide what fills each parameter of one factory: a role, listed values, guesses or its default."""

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
from ..runtime.inputs import Overridden
from .configs import Enclosing, flattened
from .declaration import Subject, factory_name
from .example_roles import AS_KEPT_SAMPLER, fillings, kept_form
from .examples import Example, example_of
from .guesses import PROBE_VALUES, guesses, may_be_rows
from .learned import Learned
from .naming import NAMES, REQUIRED, half_of_ranks, roles_of
from .opening import is_number
from .promises import Promises
from .signature import LookedUp, parameters_of


@dataclass(frozen=True)
class Bound:
    """This is one parameter of a factory, with what fills it."""

    name: str
    key: str | None  # names the value of a case that fills it; None leaves it at its default
    role: Role | None
    form: Form
    options: Any  # a list or strategy, where the values do not come from a role
    source: str  # where those options come from: "params", "call", "guessed", "both ways" or "unread"
    parameter: Parameter
    owners: Enclosing

    @property
    def default(self) -> Any:
        return self.parameter.default

    @property
    def path(self) -> str:
        """Give its name after those of the config objects around it, as in "config.seed"."""
        return ".".join([*(name for name, _ in self.owners), *[self.name] * (not self.is_holder)])

    @property
    def is_holder(self) -> bool:
        """Say whether it is a real call's object, of which each case gets a copy with other attributes."""
        return self.owners[-1:] == ((self.name, Overridden),)

    @property
    def is_unknown(self) -> bool:
        """Say whether nothing is known of it, so that it is given a number only to see what it does."""
        return self.options is PROBE_VALUES

    @property
    def is_kept(self) -> bool:
        """Say whether every case gives it a copy of the object that the real call did."""
        return isinstance(self.options, list) and isinstance(self.options[0], Kept)

    @property
    def is_kept_sampler(self) -> bool:
        """Say whether it gets the real call's own sampler to wrap."""
        return self.is_kept and (self.form is AS_KEPT_SAMPLER or self.name in INNER.names)

    def is_flipped(self, value: Any) -> bool:
        """Say whether it is a switch, and `value` is the opposite of its usual setting."""
        return isinstance(value, bool) and isinstance(self.options, list) and value != self.options[0]

    @cached_property
    def container(self) -> str | None:
        """Give the container, "array" or "tensor", if the annotation asks for it and rules out a list."""
        annotation = str(self.parameter.annotation).lower()
        if re.search(r"list|sequence|iterable|sized|collection|like", annotation):
            return None
        return "array" if "ndarray" in annotation else "tensor" if "torch.tensor" in annotation else None


def bound_parameters(subject: Subject, learned: Learned) -> tuple[Bound, ...]:
    """Bind each parameter of the factory. A config object is replaced by its fields."""
    if example := example_of(subject):
        return _from_example(subject, example, learned)
    parameters = parameters_of(subject.factory)
    unopened = {*NAMES, *subject.promises.params}
    while True:
        fields = list(flattened(subject.factory, parameters, lambda config: config.name not in unopened))
        promises = _with_params_by_name(subject, fields)
        roles = roles_of([field for _, field in fields], promises, learned)
        seeds = [field for _, field in fields if field.name in roles and roles[field.name][0] is SEED]
        hidden = [field for field in seeds if isinstance(field, LookedUp) and field.default is None]
        # Such a seed overrides the one in the signature, and would hide the faults of that.
        for field in hidden if len(hidden) < len(seeds) else ():
            if field.name not in promises.params:
                del roles[field.name]
                promises = replace(promises, params={**promises.params, field.name: [None]})
        bound = _with_possible_rows(
            tuple(_bound(field, owners, roles.get(field.name), promises, learned) for owners, field in fields)
        )
        # Closing a config frees its fields' roles, so the others are bound again.
        if not (idle := [config for config in parameters if _stays_at_default(config, bound)]):
            return bound
        unopened.add(idle[0].name)


def _stays_at_default(config: Parameter, bound: tuple[Bound, ...]) -> bool:
    """Say whether it is an optional config object that cannot be filled, or has no field to vary."""
    fields = [field for field in bound if field.owners and field.owners[0][0] == config.name]
    is_unfilled = any(field.key is None and field.default is REQUIRED for field in fields)
    is_idle = not any(field.role or field.source == "params" for field in fields)
    return bool(fields) and config.default is not REQUIRED and (is_unfilled or is_idle)


def _with_params_by_name(subject: Subject, fields: list[tuple[Enclosing, Parameter]]) -> Promises:
    """Check the names under `params`, and cut a path such as "config.seed" to its last part."""
    promises = subject.promises
    paths = {".".join([*(name for name, _ in owners), field.name]): field.name for owners, field in fields}
    for name, options in promises.params.items():
        if name not in {*paths, *paths.values()}:
            raise unknown(f"parameter of {factory_name(subject.factory)} in params", name, paths)
        if isinstance(options, list) and any(option is ... for option in options):
            raise CannotCheck(f"params[{name!r}] still holds `...`; put values to try in its place")
    by_name = {paths.get(path, path): values for path, values in promises.params.items()}
    return replace(promises, params=by_name)


def _from_example(subject: Subject, example: Example, learned: Learned) -> tuple[Bound, ...]:
    """Bind the parameters of a real call. Those that are not varied keep the call's values."""
    promises, bound = _with_params_by_name(subject, example.fields), []
    how = fillings(example, promises, learned)
    for owners, parameter in example.fields:
        filled, options = how[name := parameter.name]
        if name in learned.unread and name not in promises.params:
            options = [example.arguments[name] if is_number(example.arguments[name]) else Kept(name)]
            bound.append(Bound(name, None, None, AS_IS, options, "unread", parameter, owners))
            continue
        given = promises if options is None else replace(promises, params={parameter.name: options})
        field = _bound(parameter, owners, filled, given, learned)
        if options is not None:
            form = kept_form(example.arguments[field.name]) if field.is_kept else field.form
            field = replace(field, source="call", form=form)
        bound.append(field)
    return tuple(bound)


def _with_possible_rows(bound: tuple[Bound, ...]) -> tuple[Bound, ...]:
    """Mark the first parameter as a possible dataset, where no other gives the rows.

    The survey then finds out whether it is one.
    """
    if not bound or any(field.role and (field.role.gives_size or field.role is INNER) for field in bound):
        return bound
    first = bound[0]
    if first.key or first.default is not REQUIRED or not may_be_rows(first.name, first.parameter.annotation):
        return bound
    return replace(first, key=first.name, options=PROBE_VALUES, source="guessed"), *bound[1:]


def _bound(
    parameter: Parameter,
    owners: Enclosing,
    filled: tuple[Role, Form] | None,
    promises: Promises,
    learned: Learned,
) -> Bound:
    name, (role, form) = parameter.name, filled or (None, AS_IS)
    options, source = _listed_options(parameter, role, promises, learned)
    if role is SEED and learned.seed_form:
        form = SEED_FORMS[learned.seed_form]
    if role and options is None:
        form = _in_container(parameter, role, form, learned)
    key = role.key if role else None
    if role is BUDGET:
        key = name  # its values are the subject's own, in a unit that only that name tells
    elif options is not None and role is None:
        # Under a role's key, it would be read as that role. Sizes and shares are read only of a mixture.
        key = f"{name}_" if name in ROLES and ROLES[name] not in (SIZES, SHARES) else name
    return Bound(name, key, role, form, options, source if options is not None else "", parameter, owners)


def _listed_options(
    parameter: Parameter, role: Role | None, promises: Promises, learned: Learned
) -> tuple[Any, str]:
    """Return the values to try and their source. There are none where its role or its default fills it."""
    name, default = parameter.name, parameter.default
    if name in promises.params:
        return promises.params[name], "params"
    if name in learned.options:
        return learned.options[name], "guessed" if default is None or default is REQUIRED else "both ways"
    if role is BUDGET:
        return [default] if BUDGET.is_usable(default) else BUDGET.small, ""
    if role is None and isinstance(default, bool):
        return [default, not default], "both ways"
    if role is None and default is REQUIRED:
        if half := half_of_ranks(name):  # a rank or a world size without its partner
            return {AS_RANK: [0], AS_IS: [1, 2]}[half], "guessed"
        return guesses(name, parameter.annotation), "guessed"
    return None, ""


def _in_container(parameter: Parameter, role: Role, form: Form, learned: Learned) -> Form:
    """Adapt the form to the file format or the dict that the parameter takes."""
    annotation = str(parameter.annotation)
    if is_of_files(form):
        as_paths = "Path" in annotation and not re.search(r"\bstr\b", annotation)
        return in_files(form, learned.suffix or "txt", as_paths)
    if learned.takes_dicts or re.fullmatch(r"(<class '|[\w.]*\.)?(dict|Dict|Mapping)\b.*", annotation):
        return AS_GROUPS if role is LABELS else by_name(form) if role in (SIZES, SHARES) else form
    return form
