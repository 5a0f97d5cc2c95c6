"""Write the call that builds a subject for one case."""

import linecache
import re
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from inspect import Parameter
from itertools import groupby
from types import SimpleNamespace
from typing import Any, NamedTuple

from ..cases.case import Case
from ..roles import ROLES
from ..roles.data import AS_ROWS, LABEL_FORMS
from ..roles.datasets import ITEMS, offer
from ..roles.mixtures import AS_SOURCES
from ..roles.options import AS_BATCH_SAMPLER, AS_GENERATOR, AS_RNG, INNER, SEED
from ..roles.role import AS_IS, CONTAINERS
from ..roles.values import Choice, source
from ..runtime.inputs import Overridden
from ..runtime.passes import attempt
from ..subjects.binding import Binding
from ..subjects.defaults import default_source
from ..subjects.naming import REQUIRED, read_from_dataset
from ..subjects.parameters import Bound
from .record import Record
from .value import Value


class Options(NamedTuple):
    """These are the ways in which one build departs from its case."""

    rank: int | Value[int] = 0
    seed: int | Value[int] | None = None
    plain_rng: bool = False  # give `rng` the seed itself, not a generator
    container: str = ""  # for labels, weights, lengths and indices
    class_weights: Value[Any] | None = None
    first_row: int = 0  # of the stand-in that it wraps


@dataclass
class ConstructorCall:
    source: str = ""
    inputs: dict[str, Value[Any]] = field(default_factory=dict)
    generator: Value[Any] | None = None
    inner: Value[Any] | None = None


def write_call(
    record: Record, level: Binding, case: Case, options: Options, inner: Value[Any] | None = None
) -> ConstructorCall:
    """Run the lines that make the arguments. Every call gets new ones, so none leaks into the next."""
    call, (pieces, made_anew) = ConstructorCall(inner=inner), _outline(level, case, options.seed is not None)
    call.source = pieces[0]
    for bound, piece in zip(made_anew, pieces[1:], strict=True):
        call.source += _argument(record, level, bound, case, options, call) + piece
    return call


@lru_cache(maxsize=8)
def _outline(level: Binding, case: Case, has_new_seed: bool) -> tuple[list[str], list[Bound]]:
    """Give the text that all calls for this case share, cut at each argument that is made anew."""
    made_anew: list[Bound] = []

    def argument(bound: Bound) -> str | None:
        role, form = bound.role, bound.form
        if bound.source == "unread":
            return source(bound.options[0])
        # A new seed also replaces a default one, but not None, which is a case of its own.
        is_new_seed = role is SEED and has_new_seed and isinstance(bound.default, int)
        if not (bound.key in case.config.given or role is INNER or is_new_seed):
            return None
        is_literal = role is None or (form is AS_IS and role not in (SEED, INNER) and not role.containers)
        is_inline = not (form.is_input or bound.is_kept_sampler) if bound.is_kept else is_literal
        if is_inline:
            return _source_of(case, bound.key or "")
        made_anew.append(bound)
        return "\0"

    by_method: dict[str, list[Bound]] = {
        method: [] for method in (level.example.setup if level.example else ())
    }
    own: list[Bound] = []
    for parameter in level.written:
        by_method.get(parameter.owners[0][0] if parameter.owners else "", own).append(parameter)
    text = f"{level.reference}({_written(level, own, argument)})"
    if calls := [
        f"{name}=dict({_written(level, fields, argument, 1)})" for name, fields in by_method.items()
    ]:
        text = f"prepared({text}, {', '.join(calls)})"
    return text.split("\0"), made_anew


def _source_of(case: Case, key: str) -> str:
    """Write an argument. An object under `params` is copied for each call, or shared if it cannot be."""
    choice = case.config.given.get(key)
    if isinstance(choice, Choice) and not _can_be_copied(case.binding, choice):
        return choice.source
    return case.config.sources.get(key, "None")


@lru_cache(maxsize=64)
def _can_be_copied(binding: Binding, choice: Choice) -> bool:
    return not attempt(deepcopy, binding.fixed_options[choice.key][choice.index])


def _written(
    level: Binding, parameters: Iterable[Bound], argument: Callable[[Bound], str | None], depth: int = 0
) -> str:
    arguments = []
    for owner, group in groupby(parameters, lambda parameter: parameter.owners[depth : depth + 1]):
        fields = list(group)
        for name, kind in owner:
            inside = _written(level, fields, argument, depth + 1)
            arguments.append(f"{name}={config_reference(kind)}({inside})")
        for parameter in () if owner else fields:
            is_positional = parameter.parameter.kind is Parameter.POSITIONAL_ONLY
            text = argument(parameter)
            if not text and (is_positional or depth) and parameter.default is not REQUIRED:
                text = default_source(level, parameter.path, parameter.default)
            if text and parameter.parameter.kind is Parameter.VAR_POSITIONAL:
                arguments.append(f"*{text}")
            elif parameter.source == "unread" and parameter.owners[-1][1] in (
                dict,
                SimpleNamespace,
                Overridden,
            ):
                arguments.append(f"**unread({parameter.name}={text})")
            elif text:
                arguments.append(text if is_positional else f"{parameter.name}={text}")
    return ", ".join(arguments)


def config_reference(kind: type) -> str:
    return kind.__name__ if kind.__name__[0].isupper() else f"Config{kind.__name__}"


def write_inner(record: Record, level: Binding, case: Case, options: Options) -> ConstructorCall:
    """Build the object that `level` wraps, and hold it in `inner`."""
    if level.inner:
        call = write_call(record, level.inner, case, options)
    else:
        parts = [str(case.n), *[f"first={options.first_row}"] * bool(options.first_row)]
        if case.inner == "shuffled":
            parts.append(f"seed={(case.seed or 1) if options.seed is None else options.seed}")
        rows, batching = ", ".join(parts), f"batch_size={case.batch_size or 1}, drop_last={case.drop_last}"
        if level.own_parameters("inner")[0].form is not AS_BATCH_SAMPLER:
            call = ConstructorCall(f"StandIn({rows})")
        elif level.learned.needs_torch_batch_sampler:
            call = ConstructorCall(f"BatchSampler(StandIn({rows}), {batching})")
        else:
            call = ConstructorCall(f"StandIn({rows}, {batching})")
    call.inner = record.assign("inner", call.source, f"may_refuse({excused(case)})")
    return call


@lru_cache(maxsize=8)
def excused(case: Case) -> str:
    """Give the errors that are refusals wherever they are raised. The sampler's own always are."""
    roles, given = case.binding.roles, case.config.given
    # An input left at None is looked for elsewhere, such as in the environment, and any error says so.
    inputs = (key for key in roles if ROLES[key].containers[1:] or key == "world_size")
    left_out = any(case.binding.keys.get(key, key) not in given for key in inputs)
    # Beside some of the rows, it is not known whether labels are for those or for all.
    has_some_rows = case.indices is not None and len(case.indices) != case.n
    is_unclear = has_some_rows and any(ROLES[key].per_row for key in roles)
    return "Exception" if left_out or is_unclear else ""


def _argument(
    record: Record, level: Binding, bound: Bound, case: Case, options: Options, call: ConstructorCall
) -> str:
    role, form, text = bound.role, bound.form, _source_of(case, bound.key or "")
    if bound.is_kept_sampler and not form.is_input:
        call.inner = record.assign("inner", text)
        return str(call.inner)
    if bound.is_kept:
        call.inputs[bound.name] = record.assign(bound.name, text)
        return str(call.inputs[bound.name])
    if role is INNER:
        if call.inner is None:
            made = write_inner(record, level, case, options)
            call.inner = made.inner
            call.inputs |= made.inputs
        return str(call.inner)
    if role is SEED and options.seed is not None:
        text = source(options.seed)
    if role is None or text == "None":
        return text
    if role.key == "class_weights" and options.class_weights is not None:
        text = str(options.class_weights)
    elif form is AS_ROWS:
        text = _as_stream(_dataset(record, case, options, call), case)
    elif form is AS_SOURCES and case.binding.learned.streams:
        text = f"[{_as_stream('rows', case)} for rows in {form.template.format(value=text)}]"
    elif form.is_value and bound.options is None:
        text = _contained(role.key, case, bound.container or options.container, text)
    else:
        form = AS_IS if form is AS_RNG and options.plain_rng else form
        text = form.template.format(value=text, rank=options.rank)
    if form is AS_GENERATOR:
        call.generator = record.assign("generator", text)
        return str(call.generator)
    if form.is_input:
        call.inputs[bound.name] = record.assign(bound.name, text)
        return str(call.inputs[bound.name])
    return text


def _as_stream(rows: str, case: Case) -> str:
    calls = {"": "{}", "whole": "StandInStream({})", "split": "StandInStream({}, is_split=True)"}
    return calls[case.binding.learned.streams].format(rows)


def _contained(key: str, case: Case, container: str, text: str) -> str:
    if not (containers := ROLES[key].containers):
        return text
    if key == "labels" and case.label_form:
        text = LABEL_FORMS[case.label_form].format(text)
    container = container or case.binding.learned.container
    return CONTAINERS[container if container in containers else containers[0]].format(text)


def _dataset(record: Record, case: Case, options: Options, call: ConstructorCall) -> str:
    learned, held = case.binding.learned, {}
    for key in sorted(read_from_dataset(learned)):
        value = case.config.sources.get(case.binding.keys.get(key, key), "None")
        held[key] = call.inputs[key] = record.assign(key, _contained(key, case, options.container, value))
    rows = ITEMS[learned.items][1].format(**held) if learned.items else f"list(range({case.n}))"
    if learned.attributes is None:
        return rows
    offered = (f", {name}={found[1].format(**held)}" for name in learned.attributes if (found := offer(name)))
    return f"StandInRows({rows}{''.join(offered)})"


def case_source(case: Case, reader: object) -> str:
    """Write the case for a user's function, with the subject's values and any that its file names."""
    binding, given = case.binding, case.config.given
    names = {bound.name for level in binding.levels for bound in level.parameters if not bound.key}
    words = _words_in(getattr(getattr(reader, "__code__", None), "co_filename", ""))
    names |= given.keys() | {key for key in binding.keys if key in (words or ROLES) or key in binding.roles}
    parts = []
    for name in sorted(names):
        key = name if name in given else binding.keys.get(name, name)
        if text := source(given[key]) if key in given else default_source(binding, name, getattr(case, name)):
            parts.append(f"{name}={text}")
    if binding.has_parameter("classes") and "labels" in given:
        parts.append(f"classes=categorical({source(given['labels'])})")
    return f"SimpleNamespace({', '.join(parts)})"


@lru_cache(maxsize=8)
def _words_in(file: str) -> frozenset[str]:
    """Find the words that a source file uses as an attribute or as a string."""
    return frozenset(re.findall(r"""[.'"](\w+)""", "".join(linecache.getlines(file))))
