"""Turn a subject and the values of `--set` into the one case that an audit runs."""

from collections.abc import Sized
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ...cases.case import Case, Config
from ...errors import CannotCheck, unknown
from ...probe.probe import Probe
from ...probe.record import Record
from ...probe.setup import Setup
from ...roles import ROLES
from ...roles.data import AS_ROWS
from ...roles.options import AS_RANK, INNER
from ...roles.role import AS_IS, Role
from ...roles.values import Choice, Loaded, is_long, is_plain
from ...subjects.binding import Binding
from ...subjects.declaration import Subject, as_subject, factory_name
from ...subjects.learned import Learned
from ...subjects.naming import REQUIRED
from ...subjects.parameters import Bound, bound_parameters
from .inputs import value_of
from .limits import refuse_above_limit, refuse_long_run

# These shape the figures also where the sampler does not take them.
FOR_FIGURES = ("n", "lengths", "labels", "batch_size")
# These may turn out to be roles that no parameter takes.
_IMPLIED = ("world_size", "num_workers", "weights", "sizes", "drop_last")
_UNLESS_SET = {"seed": 0, "world_size": 1, "num_workers": 0, "persistent_workers": False}


def unwrapped(value: Any) -> Any:
    return value.value if isinstance(value, Loaded) else value


def values_for(subject: Subject, texts: dict[str, str]) -> dict[str, Any]:
    """Read each value of `--set`, and give them by the names that it used."""
    parameters, values = _parameters(subject), {}
    for name, text in texts.items():
        bound = next((parameter for parameter in parameters if _means(name, parameter)), None)
        if not bound and name not in (*FOR_FIGURES, *_IMPLIED):
            names = [parameter.path for parameter in parameters if parameter.form is not AS_RANK]
            raise unknown(f"parameter of {factory_name(subject.factory)}", name, [*names, *FOR_FIGURES])
        if bound and bound.form is AS_RANK and name != "world_size":
            raise CannotCheck(f"every rank is run, so {name} cannot be set; set world_size")
        role = name if name in ROLES and (not bound or bound.role) else ""
        role = role or (bound.role.key if bound and bound.role and bound.form.is_value else "")
        values[name] = value_of(name, text, role)
        refuse_above_limit(name, role or (bound.role.key if bound and bound.role else ""), values[name])
    return values


def for_survey(subject: Subject, values: dict[str, Any]) -> tuple[Subject, bool]:
    """Give the subject that is tried on small cases first, and whether all its fixed values are small."""
    parameters = _parameters(subject)
    roles = {parameter.name for parameter in parameters if parameter.role}
    params = {k: v for k, v in subject.promises.params.items() if k not in roles or not _is_large(v)}
    for parameter in bound_parameters(subject, Learned()):
        for name in (name for name in values if not parameter.role and _means(name, parameter)):
            params[parameter.name] = [unwrapped(values[name])]
    is_small = not any(map(_is_large, params.values()))
    return subject.promising({"params": params}), is_small


def _is_large(options: Any) -> bool:
    return isinstance(options, list) and any(map(is_long, options))


def _parameters(subject: Subject) -> list[Bound]:
    inner = subject.promises.inner
    return [*bound_parameters(subject, Learned()), *(_parameters(as_subject(inner)) if inner else ())]


def _means(name: str, bound: Bound) -> bool:
    return name in (bound.name, bound.path) or bool(bound.role and name == bound.role.key)


@dataclass(frozen=True)
class AuditRun:
    case: Case
    epochs: int
    extras: dict[str, Any]  # for the figures alone
    notes: list[str]

    def value(self, role: str) -> Any:
        given = self.case.config.given.get(self.case.binding.keys.get(role, role))
        return unwrapped(self.extras.get(role)) if given is None else getattr(self.case, role)

    @cached_property
    def batch_size(self) -> int | None:
        """Give the size of the batches into which single rows are cut, as a DataLoader would cut them."""
        size: int | None = self.case.batch_size if self.case.has("batch_size") else self.value("batch_size")
        return size

    def probe(self, setup: Setup, is_sketch: bool = False) -> Probe:
        """Make a probe whose recorded lines begin by loading the values, which this process holds already."""
        probe = Probe(setup, self.case, Record(None, setup.journal) if is_sketch else None)
        for value in self.case.config.given.values():
            if isinstance(value, Loaded):
                probe.record.keep(f"{value} = {value.source}")
                if probe.record.names is not None:
                    probe.record.names[repr(value)] = value.value
        return probe

    def with_lists(self) -> "AuditRun | None":
        """Give this run with lists in place of arrays and ranges, or None where it has neither."""
        lists = {}
        for key, held in self.case.config.given.items():
            if isinstance(held, Loaded) and isinstance(held.value, np.ndarray | range):
                text, values = f"np.asarray({held.source}).tolist()", np.asarray(held.value).tolist()
                lists[key] = replace(held, source=text, value=values)
        return replace(self, case=self.case.but(**lists)) if lists else None


def run_of(binding: Binding, declared: Subject, values: dict[str, Any], epochs: int) -> AuditRun:
    given, notes, unused = dict[str, Any](), list[str](), dict(values)
    for name, options in declared.promises.params.items():
        own = (parameter for parameter in binding.parameters if parameter.name == name)
        is_set = any(_means(key, parameter) for parameter in own for key in values)
        if name not in binding.promises.params and not is_set:
            fetch = f"object_named('{declared.declared_in}:{declared.variable}').promises.params[{name!r}][0]"
            values = values | {name: Loaded(name, "params", fetch, options[0])}

    def filled(bound: Bound) -> Bound:
        names = [name for name in values if _means(name, bound)]
        if len(names) > 1:
            raise CannotCheck(f"--set gives {bound.path} twice, as {' and '.join(names)}")
        for name in names:
            unused.pop(name, None)
            is_for_role = bound.role and (
                bound.form.is_value or not _is_object(values[name]) or name != bound.name
            )
            if bound.form is AS_ROWS and name != "n" and not _is_object(values[name]):
                raise CannotCheck(f"{name} takes a dataset, such as @mydata:train_set; for its size, set n")
            bound = bound if is_for_role else _as_given(bound)
            given[str(bound.key)] = values[name]
        return bound

    roles = {parameter.name: parameter.role for parameter in binding.everywhere}
    binding = _rebound(binding, filled)
    for role in unused.keys() & binding.roles:
        given[role] = unused.pop(role)
    if strangers := unused.keys() - {*FOR_FIGURES}:
        raise CannotCheck(f"{factory_name(declared.factory)} takes no {min(strangers)}")
    given["n"] = _size(binding, given | unused, roles)
    notes += [
        f"it takes no {name}, which counts only for the figures" for name in sorted(unused.keys() - {"n"})
    ]
    notes += _fill_the_rest(binding, given)

    def lean(bound: Bound) -> Bound:
        """Give a dataset of row numbers as a range, since a list of a million would cost each rank 40 MB."""
        if bound.form is not AS_ROWS or binding.learned.attributes is not None or binding.learned.items:
            return bound
        bound, rows = _as_given(bound), range(given["n"])
        given[str(bound.key)] = Loaded(bound.name, f"range({len(rows)})", f"range({len(rows)})", rows)
        return bound

    case = Case(Config(given, is_real=True), _rebound(binding, lean))
    refuse_long_run(max(case.n, case.num_samples or 0), case.world_size, epochs)
    return AuditRun(case, epochs, unused, notes)


def _is_object(value: Any) -> bool:
    return not isinstance(value, int | float | None)


def _as_given(bound: Bound) -> Bound:
    """Take a parameter's role away, so that its value is passed just as it was set."""
    key = f"{bound.name}_" if bound.name in ROLES else bound.name
    return replace(bound, key=key, role=None, form=AS_IS, options=None, source="--set")


def _rebound(binding: Binding, change: Any) -> Binding:
    parameters = tuple(map(change, binding.parameters))
    return replace(binding, parameters=parameters, inner=binding.inner and _rebound(binding.inner, change))


def _size(binding: Binding, given: dict[str, Any], roles: dict[str, Role | None]) -> int:
    """Work out the number of rows. `roles` has each parameter's role from before `--set` replaced any."""
    sizes = dict[str, int]()
    for key, held in given.items():
        role, value = roles.get(key) or ROLES.get(key), unwrapped(held)
        if role and role.key == "n" and isinstance(value, int | Sized):
            sizes[key] = value if isinstance(value, int) else len(value)
        elif role and role.key == "sizes":
            sizes[key] = sum(len(source) if isinstance(source, Sized) else int(source) for source in value)
        elif role and role.per_row and value is not None:
            sizes[key] = len(value)
    if len(set(sizes.values())) > 1:
        counts = ", ".join(f"{key} gives {size:,}" for key, size in sizes.items())
        raise CannotCheck(f"the values disagree on the number of rows: {counts}")
    indices = unwrapped(given.get(binding.keys.get("indices", "")))
    reach = 0 if indices is None else int(np.max(indices)) + 1
    if not (size := max(sizes.values(), default=reach)):
        values = {key: unwrapped(held) for key, held in given.items() if isinstance(held, Loaded)}
        hints = (f"; {key} has {len(value):,}" for key, value in values.items() if isinstance(value, Sized))
        raise CannotCheck(f"nothing says how many rows there are; add --set n=ROWS{''.join(hints)}")
    if reach > size:
        raise CannotCheck(f"indices holds row {reach - 1:,}, but there are {size:,} rows")
    return size


def _fill_the_rest(binding: Binding, given: dict[str, Any]) -> list[str]:
    """Fill the parameters that have a safe value, and give notes on them. Refuse to guess the others."""
    notes, missing = [], []
    for bound in binding.everywhere:
        role, key = bound.role.key if bound.role else "", bound.key
        if key is None or key in given or bound.form is AS_RANK:
            continue
        if bound.source == "params" and isinstance(bound.options, list):
            first = bound.options[0]
            given[key] = first if is_plain(first) else Choice(key, 0)
            notes += [f"{bound.path} has the first of its params"] if len(bound.options) > 1 else []
        elif role == "world_size" and ROLES[role].is_usable(bound.default):
            given[key] = bound.default
        elif role in _UNLESS_SET and (bound.default is REQUIRED or role == "world_size"):
            given[key] = _UNLESS_SET[role]
            notes.append(f"{bound.path} is not set, so it is {given[key]}")
        elif bound.default is REQUIRED and not (bound.role is INNER and binding.inner):
            missing.append(bound.path)
    need_no_value = {*binding.by_key, *binding.keys, *given, *_UNLESS_SET, "label_form", "drop_last"}
    missing += sorted(binding.roles - need_no_value)
    if missing:
        raise CannotCheck(f"it needs {', '.join(missing)}; add --set {missing[0]}=VALUE")
    return notes
