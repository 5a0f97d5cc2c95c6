"""Find what a real call shows to be meant, where the same passes would be a finding without one."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from ...cases.case import Case
from ...cases.space import Recipe
from ...roles.options import BUDGET, is_bool
from ...runtime.passes import batch_sizes, is_flat, rows_of, show
from ...subjects.observed import LeftOut, Pattern
from ...trace.model import Trace
from ..behaviour import PRIME_SIZE
from ..columns import are_sizes, columns_of, sizes_under, unit_of
from ..effects import lengths_agree, totals_of
from ..surveyor import Surveyor
from .replay import Yielded, cases_of_call, passes_of_call
from .ruled_out import are_extreme, ruled_out

# Each under another seed. They reach far, since a curriculum may take its last rows late.
EPOCHS_TO_REACH_A_ROW = [number**2 for number in range(24)]
ROWS_OF_AN_END = 12  # Falling weights leave a ragged end, and not so many last rows with none before them.
FEWEST_UNDRAWN = 3  # of the longest rows or the shortest; draws may miss fewer by chance
SHARE_OF_A_FILTER = 0.05  # of the rows. To leave out so many at one end may be meant, by a bound out of sight
LEAST_DRAWS = 6  # If the rarest row comes so often, one as likely is missed once in some 100,000 surveys.


def with_left_out(surveyor: Surveyor, passes: list[Yielded]) -> Surveyor:
    """Find the rows of the call's own data that it never yields, and what sets them apart."""
    binding, called = surveyor.binding, next(cases_of_call(surveyor), None)
    if not called or binding.learned.reads_ids or binding.roles & {"indices", "weights"}:
        return surveyor
    (case, recipe), first = called, rows_of(passes[0])
    counts, traces = Counter(chain(*map(rows_of, passes))), []
    missing = set(range(case.n)) - counts.keys()
    # It deals out the same rows under every seed, and does not draw them.
    is_fixed = len(missing) == case.n - len(set(first)) and len(first) < 2 * len(set(first))
    is_fixed &= not binding.observed.drawn  # windows need not reach the ends
    for trace in _later_epochs(surveyor, case, recipe) if missing else ():
        if not trace:
            return surveyor
        counts.update(chain(*(rank.rows.tolist() for rank in trace.passes)))
        if not (missing := missing - counts.keys()):
            return _with_growing_epochs(surveyor, trace) if is_fixed else surveyor
        traces.append(trace)
    if not 0 < len(missing) < case.n:
        return surveyor
    is_missing = np.isin(np.arange(case.n), list(missing))
    columns = columns_of(binding)
    is_due = ~ruled_out(is_missing, columns, binding)
    batch = max([2, case.batch_size, *(len(step) for step in passes[0] if type(step) is list)])
    if is_fixed:
        pattern = _pattern_of_dealt(columns, is_missing, is_due, batch)
    else:
        pattern = _pattern_of_drawn(surveyor, columns, is_missing, is_due, min(counts.values()))
    if pattern == "extreme" and (is_missing & is_due).sum() >= max(batch, SHARE_OF_A_FILTER * case.n):
        pattern = "scattered" if is_fixed else "undrawn"
    excused = tuple(np.flatnonzero(~is_due).tolist())
    if not pattern and not excused:
        return surveyor
    rows = tuple(sorted(missing)) if pattern else excused
    note = f"it leaves out the {len(excused):,} rows that an argument or a mark in the call's data rules out"
    note += f": {show(list(excused))}"
    left_out = LeftOut(rows, excused, pattern, lengths_agree(traces, True))
    return surveyor.observing(note if excused else "", left_out=left_out)


def _pattern_of_dealt(
    columns: list[np.ndarray], is_missing: np.ndarray, is_due: np.ndarray, batch: int
) -> Pattern:
    """Say what sets apart the due rows that it never deals out. A tail is left to `coverage`."""
    is_lost, columns = is_missing[is_due], [*columns, np.arange(len(is_due))]
    if is_lost.any() and any(are_extreme(column[is_due], is_lost) for column in columns):
        return "extreme"
    return "scattered" if is_lost.sum() >= batch else ""


def _pattern_of_drawn(
    surveyor: Surveyor, columns: list[np.ndarray], is_missing: np.ndarray, is_due: np.ndarray, fewest: int
) -> Pattern:
    """Say what sets apart the due rows that it never draws. The rarest row came `fewest` times."""
    is_lost, columns = is_missing[is_due], [column[is_due] for column in columns]
    # Draws may be by any weights, so only their missing the longest rows or the shortest is a fault.
    if is_lost.sum() >= FEWEST_UNDRAWN and any(
        are_sizes(one) and are_extreme(one, is_lost) for one in columns
    ):
        return "extreme"
    is_an_end = is_lost.sum() >= ROWS_OF_AN_END and are_extreme(np.arange(len(is_lost)), is_lost)
    if not is_lost.any() or (fewest < LEAST_DRAWS and not is_an_end):
        return ""
    return "" if _is_a_margin(surveyor, set(np.flatnonzero(is_missing & is_due).tolist())) else "undrawn"


def _later_epochs(surveyor: Surveyor, case: Case, recipe: Recipe) -> Iterator[Trace | None]:
    for epoch in EPOCHS_TO_REACH_A_ROW:
        seeded = case.but(seed=epoch + 1) if "seed" in surveyor.space.free else case
        yield surveyor.trace(seeded, recipe, epoch)


def _with_growing_epochs(surveyor: Surveyor, later: Trace) -> Surveyor:
    """Take it for a curriculum if a later epoch has each row once, and len() agrees."""
    if totals_of(later) != (0, 0) or not lengths_agree([later], False):
        return surveyor
    note = 'its epochs grow until one has every row, and len() agrees, so coverage is taken as "subset"'
    return surveyor.observing(note, drawn="subset")


def _is_a_margin(surveyor: Surveyor, missing: set[int]) -> bool:
    """Say whether some of these rows come once a number is lowered, as the width of a window."""
    for parameter in surveyor.binding.unexplained:
        value = surveyor.binding.called_with(parameter)
        for lower in [lower for lower in (1, 0) if type(value) in (int, float) and lower < value]:
            if _draws_any(surveyor.trying({parameter.name: [type(value)(lower)]}), missing):
                return True
    return False


def _draws_any(surveyor: Surveyor, rows: set[int]) -> bool:
    called = next(cases_of_call(surveyor), None)
    for trace in _later_epochs(surveyor, *called) if called else ():
        if not trace:
            return False
        if any(rows.intersection(rank.rows.tolist()) for rank in trace.passes):
            return True
    return False


def with_batch_contents(surveyor: Surveyor, passes: list[Yielded]) -> Surveyor:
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
    if note := _other_batch_size(surveyor, sizes):
        return surveyor.observing(note, larger_batches=True)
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


def _other_batch_size(surveyor: Surveyor, sizes: list[int]) -> str:
    """Name a number of the call that sizes the batches under some switch, as one for evaluation does."""
    others = [one for one in surveyor.binding.unexplained if one.source in ("call", "both ways")]
    counts = {
        one.options[0]: one for one in others if type(one.options[0]) is int and one.options[0] > min(sizes)
    }
    for switch in (one for one in others if counts and is_bool(one.options[0])):
        for value in switch.options:
            cases = surveyor.usual_cases(
                *({"batch_size": size, str(switch.key): value} for size in sizes[:2])
            )
            seen = {max(batch_sizes(surveyor.steps(*pair) or []), default=0) for pair in cases}
            if len(seen) == 1 and (count := counts.get(seen.pop())):
                return f"with {switch.path}={value} {count.path} sizes its batches, so they may be larger"
    return ""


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
