"""Writing the call that builds a subject for one case."""

from dataclasses import dataclass, field
from typing import Any

from ..cases.case import Case
from ..cases.values import source
from ..subjects.binding import REQUIRED, Binding, Bound
from ..subjects.roles import DATA, INPUTS, PER_ROW, RANK
from .record import Record, Value


@dataclass(frozen=True)
class Options:
    """Departures from the case."""

    rank: int | str = 0
    seed: int | str | None = None
    plain_rng: bool = False  # give `rng` the seed itself, not a generator
    container: str = "list"  # for labels, weights, lengths and indices
    class_weights: str | None = None


@dataclass
class Call:
    source: str = ""
    inputs: dict[str, Value] = field(default_factory=dict)
    generator: Value | None = None
    inner: Value | None = None


def write_call(
    record: Record, level: Binding, case: Case, options: Options, inner: Value | None = None
) -> Call:
    """Runs the lines that make the arguments. Every call gets new ones, so none leaks into the next."""
    call, arguments = Call(inner=inner), []
    for each in level.parameters:
        is_given = each.key in case.config.given or (each.is_role and each.key == "inner")
        # A new seed also replaces a default one, but not None, which is a case of its own.
        is_given |= (
            each.is_role and each.key == "seed" and options.seed is not None and isinstance(each.default, int)
        )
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
        if level.own("inner")[0].name == "batch_sampler":
            parts.append(f"batch_size={case.batch_size or 1}, drop_last={case.drop_last}")
        call = Call(f"StandIn({', '.join(parts)})")
    call.inner = record.assign("inner", call.source, refusal(case, "may_refuse()"))
    return call


def refusal(case: Case, usual: str) -> str:
    """An input left at None is looked for elsewhere, such as in the environment, and any error says so."""
    left_out = (case.binding.roles & {*PER_ROW, "indices", "world_size"}) - case.config.given.keys()
    return usual.replace("ValueError", "Exception").replace("()", "(Exception)") if left_out else usual


def _argument(record: Record, level: Binding, bound: Bound, case: Case, options: Options, call: Call) -> str:
    name, value = bound.name, case.config.given.get(bound.key or "")
    if not bound.is_role:
        return source(value)
    if bound.key == "inner":
        if call.inner is None:
            made = write_inner(record, level, case, options)
            call.inner = made.inner
            call.inputs |= made.inputs
        return str(call.inner)
    if bound.key == "seed" and (value is not None or options.seed is not None):
        return _seed(record, name, value if options.seed is None else options.seed, options, call)
    if name in RANK:
        return str(options.rank)
    if name == "dist_info":
        return f"lambda: ({options.rank}, {value})"
    if name not in INPUTS or value is None:
        return source(value)
    call.inputs[name] = record.assign(name, _input(record, bound, value, options))
    return str(call.inputs[name])


def _seed(record: Record, name: str, seed: Any, options: Options, call: Call) -> str:
    if name == "generator":
        if "import torch" not in record.lines:
            record.run("import torch")
        call.generator = record.assign("generator", f"torch.Generator().manual_seed({seed})")
        return str(call.generator)
    return f"np.random.default_rng({seed})" if name == "rng" and not options.plain_rng else str(seed)


def _input(record: Record, bound: Bound, value: Any, options: Options) -> str:
    if bound.name in DATA:
        return f"list(range({value}))"
    if bound.name == "classes":
        return f"categorical({source(value)})"
    if bound.name == "class_weights" and options.class_weights:
        return options.class_weights
    if bound.name == "masks" or bound.options is not None:
        return source(value)
    container = bound.container or ("array" if bound.name == "class_weights" else options.container)
    if container == "tensor":
        record.run("import torch")
    return {"list": "{}", "array": "np.array({})", "tensor": "torch.tensor({})"}[container].format(
        source(value)
    )
