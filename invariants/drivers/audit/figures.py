"""The figures of the first epoch."""

from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from .counting import Counts, blocks


def figures_of(counts: Counts) -> dict[str, Any]:
    """A figure that the run has no values for is None."""
    epoch, run = counts.epochs[0], counts.run
    steps = [each.steps for each in epoch.ranks]
    tokens, padded = (sum(getattr(each, name) for each in epoch.ranks) for name in ("tokens", "padded"))
    correlation = _order_correlation(counts)
    counts.positions = np.zeros(0)  # to make room
    return {
        "rows": int(np.count_nonzero(run.expected)),
        "yielded": epoch.yielded,
        "lost": epoch.lost(run.expected),
        "repeated": epoch.repeated,
        "min_steps": min(steps),
        "max_steps": max(steps),
        "padding": 1 - tokens / padded if padded else None,
        "straggling": _straggling(counts, min(steps)) if padded else None,
        "shares": _shares(counts) if epoch.yielded else None,
        "order_correlation": correlation,
        "same_batch_again": _same_batch_again(*counts.batches) if run.epochs > 1 else None,
    }


def _straggling(counts: Counts, n_steps: int) -> float | None:
    """Over the steps that every rank takes."""
    if counts.world_size == 1:
        return 1.0
    most, total = counts.most_tokens[:n_steps], counts.all_tokens[:n_steps]
    return float(np.mean(most[total > 0] / total[total > 0]) * counts.world_size) if total.any() else None


def _shares(counts: Counts) -> dict[str, dict[str, float]] | None:
    rows, draws = dict[Any, int](), dict[Any, int]()
    for group, n_rows, n_draws in _groups(counts):
        rows[group], draws[group] = rows.get(group, 0) + n_rows, draws.get(group, 0) + n_draws
    all_rows, all_draws = sum(rows.values()), sum(draws.values())
    shares = {
        str(each): {"data": rows[each] / all_rows, "draws": draws[each] / all_draws} for each in sorted(rows)
    }
    return shares or None


def _groups(counts: Counts) -> Iterator[tuple[Any, int, int]]:
    """Sources or labels with their rows and their draws, each perhaps in several parts."""
    sizes, labels, expected = counts.run.value("sizes"), counts.run.value("labels"), counts.run.expected
    if sizes is not None:
        for source, (start, stop) in enumerate(pairwise(accumulate(map(int, sizes), initial=0))):
            yield source, stop - start, int(counts.draws[start:stop].sum())
    elif labels is not None:
        for part in blocks(len(labels)):
            names, codes = np.unique(np.asarray(labels[part]), return_inverse=True)
            totals = (
                np.bincount(codes, each[part]).astype(int).tolist() for each in (expected, counts.draws)
            )
            yield from zip(names.tolist(), *totals, strict=True)


def _order_correlation(counts: Counts) -> float | None:
    """Of a draw's position in its rank's pass, and its row's rank among all draws, ties averaged."""
    sizes = [each.rows for each in counts.epochs[0].ranks]
    if not (total := sum(sizes)):
        return None
    sum_of_positions = sum(size * (size - 1) // 2 for size in sizes)
    spread = sum((size - 1) * size * (2 * size - 1) // 6 for size in sizes) - sum_of_positions**2 / total
    before, together, spread_of_rows = 0.0, 0.0, 0.0
    for part in blocks(len(counts.draws)):
        draws = counts.draws[part].astype(float)
        centred = before + np.cumsum(draws) - draws / 2 - total / 2
        together += float((centred * counts.positions[part]).sum())
        spread_of_rows += float((centred**2 * draws).sum())
        before += float(draws.sum())
    return together / float(spread * spread_of_rows) ** 0.5 if spread > 0 and spread_of_rows else None


def _same_batch_again(first: Any, second: Any) -> float | None:
    both = first.astype(np.uint64)
    both <<= 32
    both |= second
    both.sort()
    mates = again = 0
    for part in blocks(len(both)):
        keys, at = both[part], np.arange(part.start, part.stop)
        # Each row makes a pair with those before it that have its batch, or both of its batches.
        is_drawn = keys >> 32 > 0
        mates += int((at - np.searchsorted(both, keys >> 32 << 32))[is_drawn].sum())
        again += int((at - np.searchsorted(both, keys))[is_drawn & (keys << 32 > 0)].sum())
    return again / mates if mates else None
