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
from ..roles.containers import AS_FILES, AS_GROUPS, by_name, in_files, is_of_files
from ..roles.data import LABELS
from ..roles.mixtures import SHARES, SIZES
from ..roles.options import AS_BATCH_SAMPLER, AS_RANK, BUDGET, INNER, SEED, SEED_FORMS
from ..roles.role import AS_IS, Form, Role
from ..roles.values import Kept
from .configs import Owners, flattened
from .declaration import Subject, as_subject, factory_name, public_module
from .example_roles import fillings, kept_form
from .examples import Example, example_of
from .guesses import BLIND, guesses, may_be_rows
from .learned import Learned
from .naming import NAMES, REQUIRED, half_of_ranks, read_from_dataset, resembled, role_of_object, roles_of
from .observed import Kind, Observed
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
    def is_blind(self) -> bool:
        """Whether nothing is known of it, so that it is given a number only to see what it does."""
        return self.options is BLIND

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


@dataclass(frozen=True, eq=False)
class Binding:
    subject: Subject
    parameters: tuple[Bound, ...]
    inner: "Binding | None"
    promises: Promises
    depth: int
    learned: Learned

    @cached_property
    def reference(self) -> str:
        """The factory's name in a script. Lower-case names are left to the script's own variables."""
        name = re.sub(r"\W", "", factory_name(self.subject.factory), flags=re.ASCII)
        name = name if name[:1].isupper() and not keyword.iskeyword(name) else f"build_{name}"
        return "Inner" * self.depth + name

    @property
    def example(self) -> Example | None:
        return example_of(self.subject)

    @property
    def keeps_objects(self) -> bool:
        return any(parameter.is_kept for parameter in self.parameters)

    @cached_property
    def levels(self) -> tuple["Binding", ...]:
        return (self, *(self.inner.levels if self.inner else ()))

    @cached_property
    def everywhere(self) -> list[Bound]:
        return [each for level in self.levels for each in level.parameters]

    @cached_property
    def by_key(self) -> dict[str, list[Bound]]:
        found: dict[str, list[Bound]] = {}
        for level in self.levels:
            for each in level.parameters:
                if each.key and not (each.key == "inner" and level.inner):
                    found.setdefault(each.key, []).append(each)
        return found

    @cached_property
    def keys(self) -> dict[str, str]:
        """The key that a role, or a parameter which is given its value, is found under."""
        filled = [(each, each.key) for each in reversed(self.everywhere) if each.role and each.key]
        by_name = {each.name: key for each, key in filled if each.form.is_value}
        return by_name | {each.role.key: key for each, key in filled if each.role}

    @cached_property
    def roles(self) -> frozenset[str]:
        keys = {each.role.key for bound in self.by_key.values() for each in bound if each.role}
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
        """The list or strategy of each value that does not come from a role."""
        size = {"n": [self.learned.n_rows]} if self.learned.n_rows else {}
        listed = ((key, one.options) for key, takers in self.by_key.items() for one in takers[::-1])
        return size | {key: options for key, options in listed if options is not None}

    @cached_property
    def fixed(self) -> frozenset[str]:
        return frozenset(self.fixed_options)

    @cached_property
    def fixing_the_size(self) -> list[str]:
        """The keys of the values that decide the number of rows, where a user or an example gave them."""
        if self.example and not self.learned.varies_size:
            return ["n"] if self.learned.n_rows else []
        roles = {key: self.by_key[key][0].role or role_of_object(key) for key in sorted(self.fixed)}
        return [key for key, role in roles.items() if role and (role.per_row or role.key in ("n", "sizes"))]

    @cached_property
    def guessed(self) -> list[str]:
        return [key for key, bound in self.by_key.items() if bound[0].source == "guessed"]

    @cached_property
    def unexplained(self) -> list[Bound]:
        """The parameters whose meaning the gate does not know."""
        return [each for each in self.everywhere if not each.role]

    @property
    def observed(self) -> Observed:
        return self.learned.observed

    def kind_of(self, parameter: Bound) -> Kind | None:
        """What the parameter turned out to be, or None where it was not varied."""
        effect = self.observed.effects.get(parameter.name)
        return effect.kind if effect else None

    @cached_property
    def influential(self) -> list[Bound]:
        """The parameters with no role that were seen to change a pass, or hold data that cannot be varied."""
        return [
            each
            for each in self.unexplained
            if self.kind_of(each) is not Kind.INERT
            and (self.kind_of(each) or each.source in ("params", "call", "guessed"))
        ]

    @property
    def epoch_parameter(self) -> Bound | None:
        """The one by which it is built for an epoch."""
        name = r"((start|starting|initial|first|current|cur|resume)_)?epoch(_?(id|idx|index|number))?"
        return next((each for each in self.unexplained if re.fullmatch(name, each.name)), None)

    @property
    def of_files(self) -> list[Bound]:
        return [each for each in self.everywhere if is_of_files(each.form)]

    @property
    def has_cursor(self) -> bool:
        return self.promises.cursor or self.observed.has_cursor

    def names(self, *names: str) -> bool:
        """Whether a parameter of one of these names, at any level, is filled by its role."""
        return any(each.role and each.name in names for each in self.everywhere)

    def takes(self, *forms: Form) -> bool:
        return any(each.form is form for each in self.everywhere for form in forms)

    def own(self, key: str) -> list[Bound]:
        """The outermost factory's parameters in a role."""
        return [each for each in self.parameters if each.role and each.key == key]

    @cached_property
    def wraps(self) -> bool:
        return bool(self.own("inner"))

    @property
    def never_varied(self) -> list[str]:
        return [
            each.path
            for each in self.everywhere
            if each.key is None or (isinstance(each.options, list) and len(each.options) == 1)
            if self.kind_of(each) in (None, Kind.INERT, Kind.OTHER)  # or its effect is reported
        ]

    def promising(self, **changes: Any) -> "Binding":
        return replace(self, promises=replace(self.promises, **changes))

    def learning(self, note: str = "", **changes: Any) -> "Binding":
        notes = (*self.learned.notes, note) if note else self.learned.notes
        changes["renamed"] = {**self.learned.renamed, **changes.get("renamed", {})}
        return bind(self.subject, replace(self.learned, notes=notes, **changes))


def bind(subject: Subject, learned: Learned | None = None, depth: int = 0) -> Binding:
    promises, learned = subject.promises, learned or Learned()
    if depth and promises.example:
        raise CannotCheck("a subject under inner= takes no example=; give the wrapper one that builds both")
    bound = bound_parameters(subject, learned)
    if missing := [each for each in bound if each.key is None and each.default is REQUIRED]:
        raise unfilled(subject, [each for each in bound if each in missing or each.is_blind])
    for each in bound:
        if each.form.needs and not find_spec(each.form.needs):
            raise CannotCheck(f"the parameter {each.name} needs {each.form.needs}, which is not installed")
    if promises.process_group and not find_spec("torch"):
        raise CannotCheck("process_group=True needs torch, which is not installed")
    inner = bind(as_subject(promises.inner), learned, depth + 1) if promises.inner else None
    promises = _inherited(promises, inner)
    if learned.observed.is_endless and not promises.length:
        promises = replace(promises, length="endless")
    return Binding(subject, bound, inner, promises, depth, learned)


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
    return replace(first, key=first.name, options=BLIND, source="guessed"), *bound[1:]


def unfilled(subject: Subject, blanks: list[Bound]) -> CannotCheck:
    return CannotCheck(
        f"no role fills {', '.join(each.path for each in blanks)}. {to_paste(subject, blanks)}"
    )


def from_a_command(subject: Subject) -> str:
    """The advice that comes first wherever the checker cannot make up the arguments."""
    return (
        "Have the arguments taken from a real call, by naming a test or script that builds it:\n"
        f"  samplercheck check {subject.name} -- pytest tests/test_sampler.py\n"
        f"In Python that is subject(..., example=lambda: {factory_name(subject.factory)}(...)).\n"
    )


def to_paste(subject: Subject, blanks: list[Bound]) -> str:
    return from_a_command(subject) + _by_declaring(subject, blanks)


def _by_declaring(subject: Subject, blanks: list[Bound]) -> str:
    name, module = factory_name(subject.factory), public_module(subject.factory)
    params = ", ".join(f'"{each.path}": [...]' for each in blanks)
    if any(map(_is_of_data, blanks)):
        return _with_own_data(subject, blanks)
    if subject.declared_in:
        return f"Or add values to try to its subject: params={{{params}}}"
    return (
        "Or put this in a file, list the values to try in place of each `...`, and check that file:\n\n"
        f"from {module} import {name}\nfrom samplercheck.invariants import subject\n\n"
        f"checked = subject({name}, params={{{params}}})"
    )


def _is_of_data(bound: Bound) -> bool:
    """Files or a dict, of which a user has one, and not several values to try."""
    like = resembled(bound.name)
    return bool(like and is_of_files(like[1])) or bool(
        re.search("(?i)dict|mapping|path", f"{bound.name} {bound.parameter.annotation}")
    )


def _with_own_data(subject: Subject, blanks: list[Bound]) -> str:
    name, module = factory_name(subject.factory), public_module(subject.factory)
    values = {each.path: _example(each) for each in blanks}
    others = [
        each
        for each in bound_parameters(subject, Learned())
        if each.name not in values and each.role and not each.owners
    ]
    passed = [
        each.name
        for each in others
        if each.role and each.role.key in ("world_size", "num_workers", "seed", "batch_size")
    ]
    arguments = ", ".join(
        [*(f"{key}={value}" for key, value in values.items()), *(f"{each}={each}" for each in passed)]
    )
    sets = " ".join(f'--set "{key}={value}"' for key, value in values.items())
    return (
        "Or put this in a file, with your own data in place of the example, and check its make_loader:\n\n"
        f"from {module} import {name}\n\n"
        f"def make_loader({', '.join(passed)}):\n    return {name}({arguments})\n\n"
        f"Or audit one run: samplercheck audit {subject.name} {sets}"
    )


def _example(bound: Bound) -> str:
    form = (resembled(bound.name) or (None, None))[1]
    if re.search("(?i)dict|mapping", f"{bound.name} {bound.parameter.annotation}"):
        return "{'a': ..., 'b': ...}"
    return "['data/a', 'data/b']" if form is AS_FILES else "'data/train'" if _is_of_data(bound) else "..."


def lacks_inner(subject: Subject) -> bool:
    wraps = any(each.name in INNER.names for each in parameters_of(subject.factory))
    return wraps and not subject.promises.inner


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
        empty_batches=promises.empty_batches or inner.promises.empty_batches,
        draws_go_on=promises.draws_go_on or inner.promises.draws_go_on,
        process_group=promises.process_group or inner.promises.process_group,
    )
