"""Count the figures of a trace's first epoch. No array here takes more than four bytes a row."""

from dataclasses import replace
from typing import Any

import numpy as np

from ..trace.counting import BLOCK
from ..trace.model import Numbers, Pass, Trace


def figures_of(trace: Trace, batch_size: int | None) -> dict[str, Any]:
    """Compute an audit's figures. One that the run has no values for is None."""
    ranks, *later = (as_delivered(trace, epoch, batch_size) for epoch in trace.epochs()[:2])
    n_expected, yielded = len(_expected(trace)), sum(len(one.rows) for one in ranks)
    steps, draws = [one.steps for one in ranks], _draws(trace, ranks)
    n_seen = int(np.count_nonzero(draws))
    figures = {
        "rows": n_expected,
        "yielded": yielded,
        "lost": n_expected - n_seen,
        "repeated": yielded - n_seen,
        "min_steps": min(steps),
        "max_steps": max(steps),
        **_padding(trace, ranks, min(steps)),
        "shares": _shares(trace, draws) if yielded else None,
        "order_correlation": _order_correlation(ranks, np.cumsum(draws, out=draws)),
    }
    del draws
    is_batched = later and all(one.sizes is not None for one in (*ranks, *later[0]) if one.steps)
    again = _same_batch_again(trace, ranks, later[0], yielded > n_seen) if is_batched else None
    return figures | {"same_batch_again": again}


def _expected(trace: Trace) -> range | Numbers:
    assert trace.expected is not None
    return trace.expected if isinstance(trace.expected, range) else np.unique(trace.expected)


def n_rows(trace: Trace) -> int:
    return int(_expected(trace)[-1]) + 1


def as_delivered(trace: Trace, ranks: list[Pass], batch_size: int | None) -> list[Pass]:
    """Cut single rows into batches as a DataLoader would, and leave out rows that do not exist."""
    expected, passes = _expected(trace), []
    for one in ranks:
        rows, sizes = one.rows, one.sizes
        if sizes is None and batch_size:
            sizes = np.diff(np.append(np.arange(0, len(rows), batch_size), len(rows))).astype(np.int32)
        if isinstance(expected, range):
            is_known = (rows >= expected.start) & (rows < expected.stop)
        else:
            is_known = np.isin(rows, expected)
        if not is_known.all():
            sizes = None if sizes is None else np.bincount(_steps_of(sizes)[is_known], minlength=len(sizes))
            rows = rows[is_known]
        passes.append(replace(one, rows=rows, sizes=sizes))
    return passes


def _steps_of(sizes: Numbers) -> Numbers:
    return np.repeat(np.arange(len(sizes)), sizes)


def _draws(trace: Trace, ranks: list[Pass]) -> Any:
    draws = np.zeros(n_rows(trace), np.uint32)
    for one in ranks:
        np.add.at(draws, one.rows, np.uint32(1))
    return draws


def tokens_of(trace: Trace, one: Pass) -> tuple[float, Any]:
    """Give a pass's tokens, and those of each step when a batch is padded to its longest row."""
    lengths = trace.lengths[one.rows].astype(float)
    if one.sizes is None:
        return float(lengths.sum()), lengths
    padded, filled = np.zeros(one.steps), one.sizes > 0
    starts = (np.cumsum(one.sizes) - one.sizes)[filled]
    padded[filled] = np.maximum.reduceat(lengths, starts) * one.sizes[filled] if len(starts) else 0
    return float(lengths.sum()), padded


def _padding(trace: Trace, ranks: list[Pass], n_steps: int) -> dict[str, float | None]:
    """Give the share of padding, and the straggling over the steps that every rank takes."""
    tokens, padded, most, total = 0.0, 0.0, np.zeros(n_steps), np.zeros(n_steps)
    for one in ranks if trace.lengths is not None else ():
        own, by_step = tokens_of(trace, one)
        tokens, padded = tokens + own, padded + float(by_step.sum())
        np.maximum(most, by_step[:n_steps], out=most)
        total += by_step[:n_steps]
    straggling = float(np.mean(most[total > 0] / total[total > 0])) * len(ranks) if total.any() else None
    return {"padding": 1 - tokens / padded if padded else None, "straggling": straggling}


def _shares(trace: Trace, draws: Any) -> dict[str, dict[str, float]] | None:
    if trace.sources is None and trace.labels is None:
        return None
    expected, totals = _expected(trace), dict[Any, Any]()
    for at in range(0, len(expected), BLOCK):
        part = expected[at : at + BLOCK]
        rows = np.arange(part.start, part.stop) if isinstance(part, range) else part
        if trace.sources is None:
            groups = trace.labels[rows]
        else:
            groups = np.searchsorted(np.cumsum(trace.sources), rows, "right")
        names, codes = np.unique(groups, return_inverse=True)
        counts = np.column_stack([np.bincount(codes), np.bincount(codes, draws[rows])])
        for name, of_data_and_draws in zip(names.tolist(), counts, strict=True):
            totals[name] = totals.get(name, 0) + of_data_and_draws
    whole = sum(totals.values())
    return {
        str(name): dict(zip(("data", "draws"), (totals[name] / whole).tolist(), strict=True))
        for name in sorted(totals)
    }


def _order_correlation(ranks: list[Pass], up_to: Any) -> float | None:
    """Correlate a draw's position in its rank's pass with its row's place among all draws, ties averaged.

    `up_to` holds, for each row, the draws of that row and of all before it.
    """
    sizes = [len(one.rows) for one in ranks]
    if not (total := sum(sizes)):
        return None
    sum_of_positions = sum(size * (size - 1) // 2 for size in sizes)
    spread = sum((size - 1) * size * (2 * size - 1) // 6 for size in sizes) - sum_of_positions**2 / total
    together, spread_of_rows = 0.0, 0.0
    for one in ranks:
        for at in range(0, len(one.rows), BLOCK):
            rows = one.rows[at : at + BLOCK]
            centred = (up_to[rows].astype(float) + np.where(rows > 0, up_to[rows - 1], 0) - total) / 2
            together += float((centred * np.arange(at, at + len(rows))).sum())
            spread_of_rows += float((centred**2).sum())
    return together / float(spread * spread_of_rows) ** 0.5 if spread > 0 and spread_of_rows else None


def _same_batch_again(trace: Trace, first: list[Pass], second: list[Pass], has_repeats: bool) -> float | None:
    """Give the share of batch-mates that meet again. A row that is drawn twice counts in its last batch."""
    later, last = _last_batches(trace, second), _last_batches(trace, first) if has_repeats else None
    mates = again = 0
    for one in first:
        rows, numbers = one.rows, _batch_numbers(trace, one)
        if last is not None:
            rows, kept = np.unique(rows[last[rows] == numbers], return_index=True)
            numbers = numbers[last[one.rows] == numbers][kept]
        mates += _n_pairs(numbers)
        again += _n_pairs((numbers.astype(np.uint64) << np.uint64(32) | later[rows])[later[rows] > 0])
    return again / mates if mates else None


def _batch_numbers(trace: Trace, one: Pass) -> Numbers:
    """Give the number of each row's batch among those of all ranks, counted from 1."""
    steps = np.zeros(0, int) if one.sizes is None else _steps_of(one.sizes)
    return (steps * trace.world_size + one.rank + 1).astype(np.uint32)


def _last_batches(trace: Trace, ranks: list[Pass]) -> Any:
    batches = np.zeros(n_rows(trace), np.uint32)
    for one in ranks:
        np.maximum.at(batches, one.rows, _batch_numbers(trace, one))
    return batches


def _n_pairs(keys: Any) -> int:
    counts = np.unique(keys, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum())
