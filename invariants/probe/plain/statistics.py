"""Tests over many passes, each from a fresh sampler with its own seed.

A cheap look comes first, and can only clear a sampler. A finding always rests on an exact
binomial test of new, independent draws; docs/statistics.md works out the odds.
"""

import random
from collections import Counter
from collections.abc import Callable
from typing import Any

from .passes import rows_of, show

FALSE_ALARM = 1e-10
Trial = Callable[[int], list[Any]]


def unreached(trial: Trial, expected: Any, n_trials: int) -> str | None:
    missing, orders = set(expected), set[str]()
    for seed in range(1, n_trials + 1):
        rows = rows_of(trial(seed))
        missing -= set(rows)
        if len(orders) < 2:
            orders.add(repr(rows))
        if not missing or (seed == 48 and len(orders) == 1):  # one order is no shuffle
            return None
    return f"rows {show(sorted(missing))} are never drawn, in {n_trials} passes with as many seeds"


def weightless_row(steps: list[Any], weights: list[float]) -> str | None:
    for row in rows_of(steps):
        if type(row) is int and not weights[row]:
            return f"row {row} has weight zero, and is drawn: {show(steps)}"
    return None


def unlikely(count: int, n_draws: int, low: float, high: float, n_tests: int) -> bool:
    """Whether no chance between `low` and `high` explains the count."""
    from scipy.stats import binomtest

    side, chance = ("less", low) if count < low * n_draws else ("greater", min(high, 1.0))
    return bool(binomtest(count, n_draws, chance, alternative=side).pvalue < FALSE_ALARM / (2 * n_tests))


def wrong_share(
    trial: Trial, group_of: Any, shares: dict[int, float], noun: str, rounding: float
) -> str | None:
    """`shares` holds each group's due. It may be off by a tenth, plus `rounding` for whole quotas."""
    pooled = Counter[int]()
    for seed in range(1, 601):
        pooled.update(group_of[row] for row in rows_of(trial(seed)))
        if seed >= 60 and pooled.total() > 12_000:
            break
    total = pooled.total()
    if all(
        abs(pooled[group] - share * total) <= (0.12 * share + rounding) * total
        for group, share in shares.items()
    ):
        return None
    # Rows of one pass or chunk are not independent, so each pass gives one draw.
    chooser = random.Random(0)
    passes = (rows_of(trial(seed)) for seed in range(1000, 7000))
    draws = Counter(group_of[chooser.choice(rows)] for rows in passes if rows)
    for group, share in sorted(
        shares.items(), key=lambda due: -abs(draws[due[0]] / (draws.total() * due[1] + 1) - 1)
    ):
        low, high = max(0.0, 0.9 * share - rounding), 1.1 * share + rounding
        if unlikely(draws[group], draws.total(), low, high, len(shares)):
            return (
                f"{noun} {group} should get {share:.1%} of the draws, "
                f"and gets {draws[group] / draws.total():.1%} of {draws.total()}"
            )
    return None


def favoured_position(trial: Trial, rows: list[int]) -> str | None:
    def tally(seeds: range) -> tuple[Counter[tuple[int, int]], list[tuple[int, int]]]:
        passes = [rows_of(trial(seed)) for seed in seeds]
        places = range(min(*map(len, passes), 2 * len(rows)))
        counts = Counter((at, drawn[at]) for drawn in passes for at in places)
        return counts, [(at, row) for at in places for row in rows]

    chance = 1 / len(rows)
    counts, cells = tally(range(1, 1201))
    spread = sum((counts[cell] - 1200 * chance) ** 2 for cell in cells) / (1200 * chance)
    if spread <= len(cells) + 3 * (2 * len(cells)) ** 0.5:
        return None
    counts, cells = tally(range(2000, 14_000))
    at, row = max(cells, key=lambda cell: abs(counts[cell] - 12_000 * chance))
    if unlikely(counts[at, row], 12_000, chance, chance, len(cells)):
        share = counts[at, row] / 12_000
        return f"row {row} stands at position {at} in {share:.1%} of 12000 passes, not {chance:.1%}"
    return None
