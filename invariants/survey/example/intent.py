"""Finds what a real call shows to be meant, where the same passes would be a finding without one."""

from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from ...roles.options import BUDGET
from ...runtime.passes import is_flat, rows_of
from ...subjects.binding import Binding
from ...subjects.examples import VARIED_ROLES
from ...subjects.observed import LeftOut
from ..behaviour import PRIME_SIZE
from ..columns import are_sizes, columns_of, pattern_of, sizes_under, unit_of
from ..effects import lengths_agree, totals_of
from ..surveyor import Surveyor
from .replay import Steps, cases_of_call, passes_of_call

# Each under another seed. They reach far, since a curriculum may take its last rows late.
EPOCHS_TO_REACH_A_ROW = [number**2 for number in range(24)]
FEWEST_UNDRAWN = 3  # of the longest rows or the shortest; draws may miss fewer by chance
MOST_BOUNDS = 32  # in a list of them; a longer list is data


def with_left_out(surveyor: Surveyor, passes: list[Steps]) -> Surveyor:
    """Find the rows of the call's own data that it never yields, and what sets them apart."""
    binding, called = surveyor.binding, next(cases_of_call(surveyor), None)
    if not called or binding.learned.reads_ids or binding.roles & {"indices", "weights"}:
        return surveyor
    (case, recipe), first = called, rows_of(passes[0])
    missing, traces = set(range(case.n)).difference(*map(rows_of, passes)), []
    # It deals out the same rows under every seed, and does not draw them.
    is_fixed = len(missing) == case.n - len(set(first)) and len(first) < 2 * len(set(first))
    for epoch in EPOCHS_TO_REACH_A_ROW:
        seeded = case.but(seed=epoch + 1) if "seed" in surveyor.space.free else case
        if not missing or not (trace := surveyor.trace(seeded, recipe, epoch)):
            return surveyor
        missing.difference_update(*(rank.rows.tolist() for rank in trace.passes))
        traces.append(trace)
    if not (1 if is_fixed else FEWEST_UNDRAWN) <= len(missing) < case.n:
        return surveyor
    # Draws may be by any weights, so only their missing the longest rows or the shortest tells.
    columns = columns_of(binding)
    columns = [*columns, np.arange(case.n)] if is_fixed else list(filter(are_sizes, columns))
    pattern = pattern_of(~np.isin(np.arange(case.n), list(missing)), columns, _plain_arguments(binding))
    is_a_tail = len(missing) < max([2, *(len(step) for step in passes[0] if type(step) is list)])
    if pattern == "scattered" and (is_a_tail or not is_fixed):
        return surveyor
    note = f"it leaves out just the {len(missing):,} rows that an argument of the call rules out"
    left_out = LeftOut(tuple(sorted(missing)), pattern, lengths_agree(traces, False))
    return surveyor.observing(note if pattern == "asked for" else "", left_out=left_out)


def _plain_arguments(binding: Binding) -> list[list[Any]]:
    """List the numbers and words in each argument or default that could choose rows."""
    most = min(MOST_BOUNDS, (binding.learned.n_rows or 0) - 1)
    values = (binding.called_with(one) for one in binding.parameters if one.role not in VARIED_ROLES)
    lists = (one if type(one) in (list, tuple, set) and len(one) <= most else [one] for one in values)
    return [[entry for entry in entries if type(entry) in (int, float, str)] for entries in lists]


def with_batch_contents(surveyor: Surveyor, passes: list[Steps]) -> Surveyor:
    """Find the sizes that a budget sums, or the classes that must divide the batch size."""
    binding, columns = surveyor.binding, columns_of(surveyor.binding)
    rows = rows_of(list(chain(*passes)))
    if not columns or not set(rows) <= set(range(len(columns[0]))):
        return surveyor
    batches = [step for step in chain(*passes) if type(step) is list]
    for budget in (binding.called_with(one) for one in binding.parameters if one.role is BUDGET):
        is_open = type(budget) in (int, float) and "lengths" not in binding.roles
        if is_open and (sizes := sizes_under(budget, batches, columns)) is not None:
            note = "its batches follow sizes that lie inside the call's objects, so its budget is judged"
            return surveyor.observing(note, row_sizes=tuple(sizes.tolist()))
    for parameter in (one for one in binding.own_parameters("batch_size") if one.source == "call"):
        size = parameter.options[0]
        if is_flat(passes[0]):
            batches = [steps[at : at + size] for steps in passes for at in range(0, len(steps), size)]
        if (unit := unit_of([batch for batch in batches if len(batch) == size], columns)) > 1:
            note = (
                f"each batch holds equally many rows of its classes, so {unit} must divide {parameter.path}"
            )
            multiples = [one for one in parameter.options if one % unit == 0]
            return surveyor.trying({parameter.name: multiples}, note)
    return surveyor


def with_batch_shapes(surveyor: Surveyor) -> Surveyor:
    """Allow a last batch that is filled up, or batches above the batch size, where len() agrees."""
    if not isinstance(sizes := surveyor.binding.fixed_options.get("batch_size"), list):
        return surveyor
    cases = surveyor.usual_cases(*({"n": PRIME_SIZE, "batch_size": size} for size in sizes))
    traces = {case.batch_size: trace for case, recipe in cases if (trace := surveyor.trace(case, recipe))}
    if not lengths_agree(list(traces.values()), False):
        return surveyor
    batched = {size: trace.passes[0].sizes for size, trace in traces.items()}
    seen = {size: Counter(own.tolist()) for size, own in batched.items() if own is not None and len(own)}
    # Batches that are a few rows too large under every batch size are off by one, and no design.
    is_ever_on_size = any(size > 1 and own.most_common(1)[0][0] % size == 0 for size, own in seen.items())
    if is_ever_on_size and any(max(own) > size for size, own in seen.items()):
        note = "some of its batches are larger than the batch size, and len() agrees, so that is allowed"
        return surveyor.observing(note, larger_batches=True)
    totals = {size: totals_of(traces[size]) for size, own in seen.items() if own.keys() == {size}}
    is_filled = any(n_lost == 0 < n_repeats < size for size, (n_lost, n_repeats) in totals.items())
    if is_filled and not surveyor.binding.observed.drawn and "drop_last" not in surveyor.binding.roles:
        note = 'it fills its last batch with repeats, and len() agrees, so coverage is taken as "padded"'
        return surveyor.observing(note, drawn="padded")
    return surveyor


def with_meaning_of_draws(varied: Surveyor, as_called: Surveyor) -> Surveyor:
    """Take `num_samples` for a cap, or for no count of rows at all, where the call and len() say so."""
    counts, passes = varied.binding.own_parameters("num_samples"), passes_of_call(as_called, 1)
    if not counts or not passes or "num_samples" not in varied.space.free:
        return varied
    count, n_rows = counts[0], len(rows_of(passes[0]))
    if n_rows >= 2 * (asked := varied.binding.called_with(count)):
        note = f"the call yields several times {count.path} rows, so that counts something else"
        return varied.learning(note, renamed={count.name: None})
    for case, recipe in varied.usual_cases({"n": PRIME_SIZE, "num_samples": 2 * PRIME_SIZE}):
        trace = varied.trace(case, recipe) if n_rows == asked else None
        if trace and totals_of(trace) == (0, 0) and lengths_agree([trace], False):
            note = f"it yields at most {count.path} rows, and len() agrees where there are fewer"
            return varied.observing(note, caps_draws=True)
    return varied
