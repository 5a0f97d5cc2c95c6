"""Begin the survey of a subject that has a real call, by finding out what it does with the call's data."""

import re
import sys
from collections.abc import Mapping
from typing import Any

from ...roles.options import is_bool
from ...runtime.passes import rows_of
from ...search.messages import HoldsData, Unsuitable
from ...search.worker.runner import Verdict
from ..inputs import runs_with_items
from ..surveyor import Surveyor, TrialRun
from .intent import with_batch_contents, with_left_out, with_meaning_of_draws
from .own_data import (
    N_PASSES,
    has_overlapping_windows,
    with_coverage,
    with_data_roles,
    with_rows,
    with_true_batch_size,
)
from .replay import Yielded, cases_of_call, passes_of_call, possible_sizes
from .shares import turns_sharding_on
from .stand_ins import with_stand_ins

_OF_A_COMPUTATION = re.compile("ValueError|ZeroDivisionError|NameError|UnboundLocalError")


def with_likely_size(surveyor: Surveyor) -> Surveyor:
    """Tell the first runs the size of the call's data, where a name gives it. Some samplers ask for it."""
    named, _ = possible_sizes(surveyor)
    return surveyor.learning(n_rows=named[0]) if named else surveyor


def with_example(surveyor: Surveyor, seen: list[TrialRun]) -> Surveyor:
    """Let the size vary where the data's content plays no part, and else leave the data as it is."""
    example, protocol = surveyor.example, seen[0].offers.protocol
    surveyor = _with_comparable_switches(surveyor)
    seen = runs_with_items(surveyor) or seen
    if protocol.is_told_size:
        passes = passes_of_call(surveyor, N_PASSES) if surveyor.binding.learned.n_rows else []
        return with_coverage(with_data_roles(surveyor, passes), passes) if passes else surveyor
    surveyor = surveyor.learning(n_rows=None)  # its passes will tell
    if protocol.no_rows:
        return surveyor
    if example.may_be_no_sampler and not (surveyor.binding.roles or protocol.reads_data):
        _expect_a_sampler(*with_rows(surveyor, seen))
    if varied := with_stand_ins(surveyor, protocol.reads_data):
        return with_meaning_of_draws(varied, surveyor)
    if protocol.reads_data:
        # Real data gets a few passes and no search, so each switch stays as the call set it.
        switches = {name: [value] for name, value in example.arguments.items() if is_bool(value)}
        free = (one.name for one in surveyor.binding.unexplained if one.name in switches)
        turned = [name for name in free if turns_sharding_on(surveyor, name)][:1]
        note = "".join(f"{name}=False gives every rank all rows, so it is not tried" for name in turned)
        learned = surveyor.trying(switches | {name: [True] for name in turned}, note).binding.learned
        raise HoldsData.of("a first pass over the call's own data fails", learned)
    surveyor, passes = with_rows(surveyor, seen)
    surveyor = with_batch_contents(with_data_roles(with_true_batch_size(surveyor, passes), passes), passes)
    if has_overlapping_windows(surveyor, passes[0]):
        note = "its items are windows that overlap, so no coverage is expected"
        return with_left_out(surveyor.observing(note, drawn="any"), passes)
    passes = _on_ranks_if_needed(surveyor, passes)
    return with_coverage(with_left_out(surveyor, passes), passes)


def _expect_a_sampler(surveyor: Surveyor, passes: list[Yielded]) -> None:
    """Leave out an iterable with no seed or rank, unless it yields distinct positions in its data."""
    rows = rows_of(passes[0])
    if surveyor.binding.learned.reads_ids or len(set(rows)) < len(rows):
        raise Unsuitable("it does not look like a sampler; to have it checked all the same, name it")


def _on_ranks_if_needed(surveyor: Surveyor, passes: list[Yielded]) -> list[Yielded]:
    """Give the passes of the call's own ranks, if they reach rows that one rank never does."""
    alone = {row for steps in passes for row in rows_of(steps)}
    if len(alone) == surveyor.binding.learned.n_rows or len(alone) > len(set(rows_of(passes[0]))):
        return passes
    together = passes_of_call(surveyor, N_PASSES, as_made=True)
    return together if {row for steps in together for row in rows_of(steps)} > alone else passes


def _with_comparable_switches(surveyor: Surveyor) -> Surveyor:
    """Hold each switch whose other value needs an argument that the call lacks, or gives other items."""
    for switch in surveyor.binding.unexplained:
        if switch.source not in ("call", "both ways") or not is_bool(usual := switch.options[0]):
            continue
        called = [recipe for _, recipe in cases_of_call(surveyor)]
        turned = [recipe | {str(switch.key): not usual} for recipe in called]
        before, failures = next(surveyor.trial_runs(called), None), list[Verdict]()
        after = next(surveyor.trial_runs(turned, failures), None)
        if before and not after and (on_ranks := _on_ranks(surveyor, switch.name, not usual)):
            surveyor = on_ranks
            continue
        if before and not after and _may_lack_an_input(surveyor, failures):
            reason = "does not run with the other arguments"
        elif before and after and before.items and after.items and _differ(before.items[0], after.items[0]):
            reason = "gives items of another form"
        else:
            continue
        note = f"{switch.path}={not usual} {reason}, so it is not tried"
        surveyor = surveyor.trying({switch.name: [usual]}, note)
    return surveyor


def _may_lack_an_input(surveyor: Surveyor, failures: list[Verdict]) -> bool:
    """Say whether an argument is left out, or the failure is a refusal or looks for what the data lacks."""
    values = [surveyor.example.arguments.get(one.name, one.default) for one in surveyor.binding.unexplained]
    crashes = [verdict.finding.message for verdict in failures if verdict.finding]
    return any(value is None for value in values) or not any(map(_OF_A_COMPUTATION.match, crashes))


def _on_ranks(surveyor: Surveyor, name: str, value: bool) -> Surveyor | None:
    """Turn a switch such as `distributed` for good, if it only lacks a process group."""
    if "torch" not in sys.modules or surveyor.binding.learned.group:
        return None
    note = f"{name}={value} makes it ask torch.distributed for its rank, so every case has that, in a group"
    grouped = surveyor.trying({name: [value]}, note).learning(group=True)
    return grouped if runs_with_items(grouped) else None


def _differ(item: Any, other: Any) -> bool:
    """Say whether only one of two items is a tuple or a dict. Batches are compared by their first entry."""
    if isinstance(item, list) and isinstance(other, list):
        return bool(item and other) and _differ(item[0], other[0])
    return any(isinstance(item, kind) != isinstance(other, kind) for kind in (tuple, Mapping))
