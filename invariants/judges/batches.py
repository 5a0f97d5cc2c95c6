"""Judge what each step of a pass holds."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from ..contract.terms import Contract
from ..runtime.passes import show
from ..runtime.statistics import FALSE_ALARM
from ..trace.model import Numbers, Pass, Trace
from .coverage import as_positions
from .verdicts import Answer, Skipped, Violation, judge
from .wording import in_epoch, place, steps_text


@judge(
    "well-formed",
    why="a stray row reads another sample or crashes the loader, and an odd batch breaks fixed shapes",
    fix="An offset or a bound is off by one, or the tail is cut in the wrong place. "
    "Clip to the mask, and cut last.",
)
def well_formed(trace: Trace, contract: Contract) -> Answer:
    """Rows are in range and inside the mask or masks; splits point into their request; no batch is
    empty, above `batch_size`, or short under `drop_last`."""
    for one in trace.passes:
        if violation := _stray_row(trace, one) or _misshapen_batch(trace, one, contract):
            return violation
    return None


def _stray_row(trace: Trace, one: Pass) -> Violation | None:
    rows = one.rows if one.fetched is None else np.concatenate([one.rows, one.fetched])
    if not len(rows):
        return None
    expected, low, high = trace.expected, int(rows.min()), int(rows.max())
    if trace.names:
        strange = [name for name in map(trace.names.get, rows.tolist()) if isinstance(name, NoRow)]
        message = f"{place(trace, one)}a pass holds {strange[:1] and strange[0]} in place of a row"
        return Violation(message, (one,), "type") if strange else None
    if expected is None:
        outside, bounds = rows[rows < 0], "rows 0.."
    elif isinstance(expected, range):
        if low in expected and high in expected:
            return None
        outside = rows[(rows < expected.start) | (rows >= expected.stop)]
        bounds = f"rows {expected.start}..{expected.stop - 1}"
    else:
        outside, bounds = rows[~np.isin(rows, expected)], f"the rows {show(expected[:17].tolist())}"
    if not len(outside):
        return None
    message = f"{place(trace, one)}row {outside.min()} is outside {bounds}: {steps_text(trace, one)}"
    return Violation(message, (one,), "range", cause=as_positions(trace, [one]))


class NoRow(str):
    """This is the name of something that was yielded in place of a row."""


def _misshapen_batch(trace: Trace, one: Pass, contract: Contract) -> Violation | None:
    sizes, size = set() if one.sizes is None else set(one.sizes.tolist()), contract.batch_size.value
    sizes -= {0} if contract.empty_batches.value else set()
    if size and contract.larger_batches.value:
        sizes = {min(rows_in_batch, size) for rows_in_batch in sizes}
    allowed: Any = range(1, (size or max(sizes, default=0)) + 1)
    if size and contract.full_batches.value and not contract.budget.value:
        # A rank may hold its share of a batch.
        allowed = {size, size // trace.world_size or size, -(-size // trace.world_size)}
    if not (odd := {rows_in_batch for rows_in_batch in sizes if rows_in_batch not in allowed}):
        return None
    if 0 in odd:
        problem = "a batch is empty"
    elif size and max(odd) > size:
        problem = f"a batch has {max(odd)} rows, above batch_size={size}"
    else:
        problem = f"a batch has {min(odd)} rows, though batch_size={size} and drop_last"
    limits = {"sizes": allowed if size else None}
    return Violation(
        f"{place(trace, one)}{problem}: {steps_text(trace, one)}", (one,), "shape", limits=limits
    )


@judge(
    "batch-composition",
    why="a loss that assumes what a batch holds is silently wrong on any other batch",
    fix="Batches are cut across the boundary of a class or bucket. Cut each group into batches by itself.",
)
def batch_composition(trace: Trace, contract: Contract) -> Answer:
    """Every batch is as `batches` promises, and its lengths sum to no more than a budget such as
    `max_tokens`; a lone row may exceed the budget. A class's places in a batch are not always filled with
    one row, where the class has more."""
    clauses: list[Callable[[Trace, Pass, Contract], Answer]] = [_as_promised, _within_budget]
    if trace.labels is not None and contract.coverage.value == "any" and contract.repeats.value == 1:
        _, classes, sizes = np.unique(np.asarray(trace.labels), return_inverse=True, return_counts=True)
        clauses.append(partial(_several_rows_a_class, classes, sizes))
    answers = [
        clause(trace, one, contract) for one in trace.passes if _are_indices(trace, one) for clause in clauses
    ]
    skipped = Skipped("it has no budget, no batches of classes, and declares no batches=")
    return next(filter(None, answers), None if None in answers else skipped)


_NOTHING = Skipped("")


def _are_indices(trace: Trace, one: Pass) -> bool:
    """Say whether all rows index the labels and lengths. Others are a matter for `well-formed`."""
    known = [len(column) for column in (trace.labels, trace.lengths) if column is not None]
    if not known:
        return True
    return not trace.names and bool(len(one.rows)) and 0 <= one.rows.min() <= one.rows.max() < min(known)


def _batches(trace: Trace, one: Pass, contract: Contract) -> Iterator[list[Any]]:
    """List the batches of a pass. Single rows are cut into batches as a DataLoader would cut them."""
    size, sizes = contract.batch_size.value or 1, one.sizes
    stops = np.arange(size, len(one.rows) + size, size) if sizes is None else np.cumsum(sizes)
    start = 0
    for stop in stops.tolist():
        rows, start = one.rows[start:stop].tolist(), stop
        yield [trace.names.get(row, row) for row in rows] if trace.names else rows


def _as_promised(trace: Trace, one: Pass, contract: Contract) -> Answer:
    promise = contract.batches.value
    if not promise or (not callable(promise) and trace.labels is None):
        return _NOTHING
    for batch in _batches(trace, one, contract):
        if callable(promise) and not promise(batch):
            message = f"batch {show(batch)} breaks the promise given as batches="
            return Violation(in_epoch(one) + message, (one,), "promise")
        if not callable(promise) and len(classes := {trace.labels[row] for row in batch}) > 1:
            message = f"batch {show(batch)} mixes classes {show(sorted(classes))}"
            return Violation(in_epoch(one) + message, (one,), "one class")
    return None


def _within_budget(trace: Trace, one: Pass, contract: Contract) -> Answer:
    if not (budget := contract.budget.value) or trace.lengths is None or one.sizes is None:
        return _NOTHING
    totals = np.bincount(_step_of_rows(one.sizes), np.asarray(trace.lengths)[one.rows], len(one.sizes))
    for step in np.flatnonzero((totals > budget) & (one.sizes > 1))[:1].tolist():
        batch = show(one.part(step, step + 1).rows.tolist())
        return Violation(
            f"{in_epoch(one)}the lengths of batch {batch} sum to {totals[step]:.10g}, "
            f"above the budget of {budget}",
            (one,),
            "budget",
            cause="A row is added before the budget is tested. Test the batch that it would make.",
        )
    return None


def _step_of_rows(sizes: Numbers) -> Numbers:
    return np.repeat(np.arange(len(sizes)), sizes)


def _several_rows_a_class(
    classes: Numbers, class_sizes: Numbers, trace: Trace, one: Pass, contract: Contract
) -> Answer:
    rows, drawn = one.rows, classes[one.rows]
    if trace.world_size > 1:  # a rank's shard may hold just one row of a class
        class_sizes = np.bincount(classes[np.unique(rows)], minlength=len(class_sizes))
    # The places of one class: in a batch, or side by side where single rows are yielded.
    if one.sizes is not None:
        groups = _step_of_rows(one.sizes) * len(class_sizes) + drawn
    elif size := contract.batch_size.value:
        groups = np.arange(len(rows)) // size * len(class_sizes) + drawn
    else:
        groups = np.cumsum(np.append(0, drawn[1:] != drawn[:-1]))
    order = np.argsort(groups, kind="stable")
    rows, sizes, groups = rows[order], class_sizes[drawn[order]], groups[order]
    are_mates = (groups[1:] == groups[:-1]) & (sizes[1:] > 1)
    if not are_mates.any():
        return _NOTHING
    # Drawn with replacement, a row follows itself with a chance of one in the size of its class.
    surprise = np.log(sizes[1:][are_mates] / 2).sum()
    if (rows[1:] != rows[:-1])[are_mates].any() or surprise < -math.log(FALSE_ALARM):
        return None
    if trace.expected is not None and len(trace.expected) != len(classes):
        return None  # it may draw from a few rows of each class only
    return Violation(
        f"{in_epoch(one)}each class fills its places in a batch with one row, though it has more: "
        + steps_text(trace, one),
        (one,),
        "one row",
        cause="One row is drawn and then repeated. Draw the rows of a class without replacement.",
    )
