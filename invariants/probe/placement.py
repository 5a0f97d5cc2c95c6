"""Run passes in this process, on real ranks, or in other interpreters."""

from collections.abc import Callable
from dataclasses import dataclass
from pickle import PicklingError
from typing import Any

from ..roles.values import source
from ..roles.withheld import with_copies
from ..runtime import passes
from ..runtime.interpreters import OTHER_HASH_SEED, RANK, in_interpreters, start_interpreters
from ..subjects.masking import masked
from .handles import Sampler, Steps
from .namespace import namespace
from .probe import Probe
from .record import Crash
from .references import import_lines
from .value import Value

SECONDS_TO_START = 120  # for another interpreter, which may import a large library
ONE_EPOCH_ABOVE = 2000  # rows; a second epoch of more would cost much and show nothing new


@dataclass(frozen=True)
class Epoch:
    lengths: list[Value[Any]]
    passes: list[Steps]  # one for each rank


def observe(probe: Probe) -> list[Epoch]:
    """Run two epochs on every rank, once for a case. All the invariants of one pass read them."""
    memo, identity = probe.setup.memo, probe.case.config.identity
    if memo.get("observed case") != identity:
        memo["observed case"] = None
        on_real_ranks = probe.setup.real_ranks
        seen = _in_processes(probe) if on_real_ranks else list(map(_two_epochs, probe.build_ranks()))
        memo.update({"observed case": identity, "seen": seen, "record": probe.record})
    probe.record = record = memo["record"].copy()
    return [
        Epoch(
            [Value(rank[epoch][0], record) for rank in memo["seen"]],
            [Steps(rank[epoch][1], record) for rank in memo["seen"]],
        )
        for epoch in range(len(memo["seen"][0]))
    ]


def _two_epochs(sampler: Sampler) -> list[tuple[str, str]]:
    sampler.validate()
    epochs = [(str(sampler.length()), str(sampler.full_pass()))]
    # The second pass of an endless sampler follows an abandoned one, which has its own invariant.
    if sampler.case.binding.promises.length != "endless" and (sampler.case.n or 0) <= ONE_EPOCH_ABOVE:
        sampler.set_epoch(1)
        epochs.append((str(sampler.length()), str(sampler.full_pass())))
    return epochs


def in_others(probe: Probe, calls: Callable[[Probe], Any], count: int) -> Value[list[Any]]:
    """Give what the calls return in so many other interpreters, each with its own hash seed."""
    record, name = probe.record, probe.record.new_name("passes")
    record.run(function := probe.function_source(name, "", calls))
    _start(probe, OTHER_HASH_SEED, count, "it cannot be imported in another interpreter")
    record.patience = probe.setup.journal.timeout  # nothing there is cached or compiled yet
    code = _elsewhere(probe, f"{function}\nresult = {name}()")
    expression = f"[in_interpreter({name}, hash_seed) for hash_seed in range(1, {count + 1})]"
    with probe.building():
        return record.perform("results", expression, lambda: in_interpreters(OTHER_HASH_SEED, [code] * count))


def _in_processes(probe: Probe) -> list[list[tuple[str, str]]]:
    record, world_size, epochs = probe.record, probe.case.world_size, list[tuple[str, str]]()

    def on_each_rank(body: Probe) -> Value[Any]:
        body.rank = Value("rank", body.record)
        epochs.extend(_two_epochs(body.build()))
        return Value(f"[{', '.join(f'({length}, {steps})' for length, steps in epochs)}]", body.record)

    name = record.new_name("on_rank")
    record.run(function := probe.function_source(name, "rank", on_each_rank))
    _start(probe, RANK, world_size, "real ranks could not be started")
    code = _elsewhere(probe, f"{function}\nresult = {name}(rank)")
    expression = f"on_ranks({name}, {world_size})"
    results = record.perform("results", expression, lambda: in_interpreters(RANK, [code] * world_size))
    return [
        [(f"{results}[{rank}][{epoch}][0]", f"{results}[{rank}][{epoch}][1]") for epoch in range(len(epochs))]
        for rank in range(world_size)
    ]


def _start(probe: Probe, purpose: str, count: int, failure: str) -> None:
    imports, probe.record.patience = _importing(probe), SECONDS_TO_START
    try:
        with probe.setup.journal.limited():
            probe.record.look(probe.binding.reference, lambda: start_interpreters(purpose, count, imports))
    except Crash as crash:
        probe.skip(f"{failure}: {masked(str(crash.error), probe.binding)}")
    probe.record.patience = 0


def _importing(probe: Probe) -> str:
    """Write code that fails in another interpreter if the subject, or an argument, cannot go there."""
    if probe.binding.learned.constants:
        probe.skip("it reads its rank from constants, which are not set in another interpreter")
    kept = [source(parameter.options[0]) for parameter in probe.binding.written if parameter.is_kept]
    try:
        return _elsewhere(probe, ", ".join([probe.binding.reference, *kept]))
    except (TypeError, ValueError, RuntimeError, AttributeError, PicklingError):
        probe.skip("its arguments cannot be pickled for another interpreter")


def _elsewhere(probe: Probe, code: str) -> str:
    """Add the imports that another interpreter needs to run the code. They are never recorded."""
    head = [
        f"from {namespace.__module__} import namespace, passes",
        f"__builtins__, passes.MAX_ITEMS = namespace(), {passes.MAX_ITEMS}",
    ]
    return with_copies("\n".join([*head, *import_lines(probe.binding, code), code]))
