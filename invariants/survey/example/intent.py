"""Finds what a real call shows to be meant, where the same passes would be a finding without one."""

from collections import Counter
from itertools import chain
from typing import Any

import numpy as np

from ...runtime.passes import rows_of
from ...subjects.examples import VARIED_ROLES
from ...subjects.observed import LeftOut
from ..behaviour import PRIME_SIZE
from ..effects import lengths_agree, totals_of
from ..surveyor import Surveyor
from .columns import are_sizes, columns_of, pattern_of, sizes_under
from .replay import Steps, cases_of_call, passes_of_call

# Each under another seed. They reach far, since a curriculum may take its last rows late.
EPOCHS_TO_REACH_A_ROW = [number**2 for number in range(24)]
MOST_BOUNDS = 32  # in a list of them; a longer list is data


def with_left_out(surveyor: Surveyor, passes: list[Steps]) -> Surveyor:
    """Find the rows of the call's own data that it never yields, and what sets them apart."""
    binding, called = surveyor.binding, next(cases_of_call(surveyor), None)
    if not called or binding.learned.reads_ids or binding.roles & {"indices", "weights"}:
        return surveyor
    (case, recipe), drawn = called, [rows_of(steps) for steps in passes]
    missing, traces = set(range(case.n)).difference(*drawn), []
    # It deals out the same rows under every seed, and does not draw them.
    is_fixed = len(missing) == case.n - len(set(drawn[0])) and len(drawn[0]) < 2 * len(set(drawn[0]))
    for epoch in EPOCHS_TO_REACH_A_ROW:
        seeded = case.but(seed=epoch + 1) if "seed" in surveyor.space.free else case
        if not missing or not (trace := surveyor.trace(seeded, recipe, epoch)):
            return surveyor
        missing.difference_update(*(rank.rows.tolist() for rank in trace.passes))
        traces.append(trace)
    if not 0 < len(missing) < case.n:
        return surveyor
    columns, is_kept = columns_of(binding, case.n), ~np.isin(np.arange(case.n), list(missing))
    # Draws may miss a rare row by chance, so only a run of the longest or the shortest rows tells.
    columns = [*columns, np.arange(case.n)] if is_fixed else list(filter(are_sizes, columns))
    pattern = pattern_of(is_kept, columns, _numbers_of_the_call(surveyor))
    is_a_tail = len(missing) < max([2, *(len(step) for step in passes[0] if type(step) is list)])
    if (pattern == "scattered" and is_a_tail) or (
        not is_fixed and (pattern == "scattered" or len(missing) < 3)
    ):
        return surveyor
    note = f"it leaves out the {len(missing):,} rows that lie outside bounds which the call gives"
    left_out = LeftOut(tuple(sorted(missing)), pattern, lengths_agree(traces, False))
    return surveyor.observing(note if pattern == "bounded" else "", left_out=left_out)


def _numbers_of_the_call(surveyor: Surveyor) -> list[float]:
    """List the numbers that could be bounds: arguments and defaults, alone or in short lists."""
    binding = surveyor.binding
    values = [binding.called_with(one) for one in binding.parameters if one.role not in VARIED_ROLES]
    most = min(MOST_BOUNDS, (binding.learned.n_rows or 0) - 1)
    listed = (value for value in values if type(value) in (list, tuple) and len(value) <= most)
    return [value for value in chain(values, *listed) if type(value) in (int, float) and value > 1]


def with_row_sizes(surveyor: Surveyor, passes: list[Steps]) -> Surveyor:
    """Find the sizes that a budget sums, where they lie inside the call's objects."""
    binding = surveyor.binding
    budgets: list[Any] = [
        binding.called_with(one) for one in binding.parameters if one.role and one.role.key == "budget"
    ]
    n_rows = binding.learned.n_rows or 0
    if (
        not budgets
        or type(budgets[0]) not in (int, float)
        or "lengths" in binding.roles
        or binding.learned.reads_ids
    ):
        return surveyor
    batches = [step for step in chain(*passes) if type(step) is list and set(step) <= set(range(n_rows))]
    if (sizes := sizes_under(budgets[0], batches, columns_of(binding, n_rows))) is None:
        return surveyor
    note = "its batches follow sizes that lie inside the call's objects, so those are held to its budget"
    return surveyor.observing(note, row_sizes=tuple(sizes.tolist()))


def with_larger_batches(surveyor: Surveyor) -> Surveyor:
    """Allow batches above the batch size if len() agrees, unless they are just a few rows off every time."""
    sizes = surveyor.binding.fixed_options.get("batch_size")
    changes = ({"n": PRIME_SIZE, "batch_size": size} for size in (sizes if isinstance(sizes, list) else ()))
    is_larger = is_ever_a_multiple = False
    for case, recipe in surveyor.usual_cases(*changes) if sizes else ():
        if (
            (trace := surveyor.trace(case, recipe))
            and (seen := trace.passes[0].sizes) is not None
            and len(seen)
        ):
            if not lengths_agree([trace], False):
                return surveyor
            is_larger |= bool(seen.max() > case.batch_size)
            usual = Counter(seen.tolist()).most_common(1)[0][0]
            is_ever_a_multiple |= case.batch_size > 1 and usual % case.batch_size == 0
    if not (is_larger and is_ever_a_multiple):
        return surveyor
    note = "some of its batches are larger than the batch size, and len() agrees, so they are taken as meant"
    return surveyor.observing(note, larger_batches=True)


def with_capped_draws(surveyor: Surveyor, as_called: Surveyor) -> Surveyor:
    """Take `num_samples` for a cap if the call gets all that it asks for, and len() tells of the cap."""
    counts = surveyor.binding.own_parameters("num_samples")
    if not counts or "num_samples" not in surveyor.space.free:
        return surveyor
    if [len(rows_of(steps)) for steps in passes_of_call(as_called, 1)] != [
        surveyor.binding.called_with(counts[0])
    ]:
        return surveyor
    for case, recipe in surveyor.usual_cases({"n": PRIME_SIZE, "num_samples": 2 * PRIME_SIZE}):
        if (
            (trace := surveyor.trace(case, recipe))
            and totals_of(trace) == (0, 0)
            and lengths_agree([trace], False)
        ):
            note = f"it yields at most {counts[0].path} rows, and len() agrees where there are fewer"
            return surveyor.observing(note, caps_draws=True)
    return surveyor
