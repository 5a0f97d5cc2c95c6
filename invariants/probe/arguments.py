"""Writing the call that builds a subject for one case."""

from dataclasses import dataclass, field
from typing import Any

from ..cases.case import Case
from ..roles import ROLES
from ..roles.options import AS_BATCH_SAMPLER, AS_GENERATOR, AS_RNG, INNER, SEED
from ..roles.role import AS_IS, CONTAINERS
from ..subjects.binding import REQUIRED, Binding, Bound
from ..values import source
from .record import Record
from .value import Value


@dataclass(frozen=True)
class Options:
    """Departures from the case."""

    rank: int | Value[int] = 0
    seed: int | Value[int] | None = None
    plain_rng: bool = False  # give `rng` the seed itself, not a generator
    container: str = "list"  # for labels, weights, lengths and indices
    class_weights: Value[Any] | None = None


@dataclass
class Call:
    source: str = ""
    inputs: dict[str, Value[Any]] = field(default_factory=dict)
    generator: Value[Any] | None = None
    inner: Value[Any] | None = None


def write_call(
    record: Record, level: Binding, case: Case, options: Options, inner: Value[Any] | None = None
) -> Call:
    """Runs the lines that make the arguments. Every call gets new ones, so none leaks into the next."""
    call, arguments = Call(inner=inner), []
    for each in level.parameters:
        is_given = each.key in case.config.given or each.role is INNER
        # A new seed also replaces a default one, but not None, which is a case of its own.
        is_given |= each.role is SEED and options.seed is not None and isinstance(each.default, int)
        if is_given:
            argument = _argument(record, level, each, case, options, call)
        elif each.positional and each.default is not REQUIRED:
            argument = source(each.default)
        else:
            continue
        arguments.append(argument if each.positional else f"{each.name}={argument}")
    call.source = f"{level.reference}({', '.join(arguments)})"
    return call


def write_inner(record: Record, level: Binding, case: Case, options: Options) -> Call:
    """The object that `level` wraps, built and held in `inner`."""
    if level.inner:
        call = write_call(record, level.inner, case, options)
    else:
        parts = [str(case.n)]
        if case.inner == "shuffled":
            parts.append(f"seed={(case.seed or 1) if options.seed is None else options.seed}")
        if level.own("inner")[0].form is AS_BATCH_SAMPLER:
            parts.append(f"batch_size={case.batch_size or 1}, drop_last={case.drop_last}")
        call = Call(f"StandIn({', '.join(parts)})")
    call.inner = record.assign("inner", call.source, refusal(case, "may_refuse()"))
    return call


def refusal(case: Case, usual: str) -> str:
    """An input left at None is looked for elsewhere, such as in the environment, and any error says so."""
    left_out = any(
        ROLES[key].containers[1:] or key == "world_size"
        for key in case.binding.roles - case.config.given.keys()
    )
    return usual.replace("ValueError", "Exception").replace("()", "(Exception)") if left_out else usual


def _argument(record: Record, level: Binding, bound: Bound, case: Case, options: Options, call: Call) -> str:
    role, form, value = bound.role, bound.form, case.config.given.get(bound.key or "")
    if role is INNER:
        if call.inner is None:
            made = write_inner(record, level, case, options)
            call.inner = made.inner
            call.inputs |= made.inputs
        return str(call.inner)
    if role is SEED and options.seed is not None:
        value = options.seed
    if role is None or value is None:
        return source(value)
    form = AS_IS if form is AS_RNG and options.plain_rng else form
    text = form.template.format(value=source(value), rank=options.rank)
    if role.containers and form.is_value and bound.options is None:
        container = options.container if options.container in role.containers else role.containers[0]
        text = CONTAINERS[bound.container or container].format(text)
    if role.key == "class_weights" and options.class_weights is not None:
        text = str(options.class_weights)
    if text.startswith("torch.") and "import torch" not in record.lines:
        record.run("import torch")
    if form is AS_GENERATOR:
        call.generator = record.assign("generator", text)
        return str(call.generator)
    if form.is_input:
        call.inputs[bound.name] = record.assign(bound.name, text)
        return str(call.inputs[bound.name])
    return text
