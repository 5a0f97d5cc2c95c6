"""Turn the steps that a probe took into a trace."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..cases.case import Case
from ..contract.settling import lengths_of
from ..judges.batches import NoRow
from ..runtime.passes import batches_of, is_flat
from ..trace.model import Numbers, Pass, Trace

Recorded = tuple[list[Any], dict[str, Any]]  # the steps of a pass, and the other fields of its `Pass`


def trace_of(case: Case, recorded: Sequence[Recorded], has_rows: bool = True) -> Trace:
    """Make a trace of the passes. Items that are no indices are numbered in the order that they came."""
    facts: dict[str, Any] = {"n_workers": case.n_workers} | (
        {"ending": "cut"} if case.binding.promises.length == "endless" else {}
    )
    expected, names = expected_rows(case), dict[int, Any]()
    passes = [_of_indices(steps, facts | more) for steps, more in recorded if has_rows]
    if not has_rows or None in passes:
        numbers: dict[Any, int] = {}
        passes = [_numbered(steps, facts | more, numbers, has_rows) for steps, more in recorded]
        are_ids = case.binding.promises.rows or case.binding.learned.reads_ids or not has_rows
        names = {at: row if are_ids or type(row) is int else NoRow(row) for row, at in numbers.items()}
        expected = None if expected is None else range(len(expected))
    labels_fit_rows = (
        "indices" not in case.binding.roles or case.indices is None or len(case.indices) == case.n
    )
    return Trace(
        [traced for traced in passes if traced],
        expected,
        case.world_size,
        names,
        labels=case.labels if case.has("labels") and labels_fit_rows else None,
        lengths=None if names else lengths_of(case),
        sources=case.sizes if case.has("sizes") else None,
    )


def expected_rows(case: Case) -> range | Numbers | None:
    if case.indices is not None:
        return np.asarray(case.indices)
    if case.ranges is None:
        return None
    return case.ranges[0] if len(case.ranges) == 1 else np.array(case.allowed_rows, np.int64)


def _of_indices(steps: list[Any], facts: dict[str, Any]) -> Pass | None:
    """Make a pass whose rows are all plain ints that fit in int64, or else give None."""
    kinds = set(map(type, steps))
    if kinds <= {int}:
        rows, sizes, fetched = steps, None, None
    else:
        batches = steps if kinds == {list} else batches_of(steps)
        rows, sizes = list(chain.from_iterable(batches)), np.array(list(map(len, batches)), np.int64)
        fetched = _fetched(steps) if dict in kinds else None
        if not set(map(type, chain(rows, fetched or ()))) <= {int}:
            return None
    try:
        return Pass(np.array(rows, np.int64), sizes, fetched=np.array(fetched) if fetched else None, **facts)
    except OverflowError:
        return None


def _fetched(steps: list[Any]) -> list[Any]:
    """Give the rows that the load requests read, whether or not they were yielded."""
    return [row for step in steps if type(step) is dict for row in step["loaded"]]


def _numbered(steps: list[Any], facts: dict[str, Any], numbers: dict[Any, int], has_rows: bool) -> Pass:
    def numbered(rows: list[Any]) -> list[int]:
        return [numbers.setdefault(row, len(numbers)) for row in rows]

    if not has_rows:
        return Pass.of(numbered(list(map(repr, steps))), **facts)
    one = Pass.of(numbered(steps) if is_flat(steps) else list(map(numbered, batches_of(steps))), **facts)
    one.fetched = np.array(numbered(_fetched(steps)), np.int64)
    return one
