"""Run statistical tests over many passes, each from a fresh sampler with its own seed.

At each look, a cheap rule may clear the sampler. A finding always rests on an exact
binomial test of independent draws; docs/odds.md works out the odds.
"""

import random
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from .passes import rows_of

FALSE_ALARM = 1e-10  # the chance that a test fails a sound sampler
FEWEST_LATER = 12  # draws after a source has run out, for their shares to be judged
DrawWithSeed = Callable[[int], list[Any]]
SEEDS_OF_ONE_ORDER = 48  # that all give one order, after which the sampler is taken not to shuffle
FEWEST_DRAWS = 1000  # over all trials, before their shares may clear a sampler
OFF, CLEARS = 0.1, 0.12  # of its due: a share must be off by the first to fail, and passes within the second
STEEP_RATIO = 8  # A row that is drawn so many times as often as the rarest shows weights that are unknown.


class Deviation(NamedTuple):
    """A deviation is a share of the draws that chance does not explain."""

    of: Any  # a group, or a position and a row
    share: float
    due: float
    n_draws: int
    n_trials: int


def unreached(trial: DrawWithSeed, expected: Any, n_trials: int, may_be_steep: bool) -> list[int]:
    drawn, orders = Counter[int](), set[str]()
    for seed in range(1, n_trials + 1):
        drawn.update(rows := rows_of(trial(seed)))
        if len(orders) < 2:
            orders.add(repr(rows))
        if not (missing := set(expected) - drawn.keys()) or (seed == SEEDS_OF_ONE_ORDER and len(orders) == 1):
            return []  # one order is no shuffle
    if may_be_steep and STEEP_RATIO * min(drawn.values(), default=0) <= max(drawn.values(), default=0):
        return []  # some rows are far rarer than was reckoned, so the missing ones may be rarer still
    return sorted(missing)


def unlikely(count: int, n_draws: int, low: float, high: float, n_tests: int) -> bool:
    """Say whether no chance between `low` and `high` explains the count."""
    from scipy.stats import binomtest

    side, chance = ("less", low) if count < low * n_draws else ("greater", min(high, 1.0))
    return bool(binomtest(count, n_draws, chance, alternative=side).pvalue < FALSE_ALARM / (2 * n_tests))


def wrong_share(
    trial: DrawWithSeed, group_of: Any, shares: dict[int, float], rounding: float, first: int | None = None
) -> Deviation | None:
    """Find a group whose share is off from its due by over a tenth, plus `rounding` for whole quotas."""
    looks = (125, 250, 500, 1000, 2000, 4000, 6000)
    pooled, draws, chooser = Counter[int](), Counter[int](), random.Random(0)
    for seed in range(1, looks[-1] + 1):
        if groups := [group_of[row] for row in rows_of(trial(seed))[:first]]:
            pooled.update(groups)
            draws[chooser.choice(groups)] += 1  # the rows of one pass or chunk are not independent
        if seed == looks[0] and not pooled:
            return None
        if seed not in looks or (total := pooled.total()) < FEWEST_DRAWS:
            continue
        excess = {group: abs(pooled[group] / total - due) - CLEARS * due for group, due in shares.items()}
        if max(excess.values()) <= rounding:
            return None
        for group in sorted(shares, key=excess.__getitem__, reverse=True):
            low, high = max(0.0, (1 - OFF) * shares[group] - rounding), (1 + OFF) * shares[group] + rounding
            if unlikely(draws[group], draws.total(), low, high, len(shares) * len(looks)):
                return Deviation(group, pooled[group] / total, shares[group], total, seed)
    return None


def after_source_ends(trial: DrawWithSeed, sizes: list[int], source: int) -> DrawWithSeed:
    """Cut a trial down to the draws after the last row of `source`, before another can run out."""
    source_of = [number for number, size in enumerate(sizes) for _ in range(size)]

    def later(seed: int) -> list[Any]:
        left, rows = dict(enumerate(sizes)), rows_of(trial(seed))
        for at, row in enumerate(rows, 1):
            left[source_of[row]] -= 1
            if not left[source_of[row]]:
                room = min(count for number, count in left.items() if number != source)
                return rows[at : at + room] if room >= FEWEST_LATER else []
        return []

    return later


def favoured_position(trial: DrawWithSeed, rows: list[int]) -> Deviation | None:
    looks, chance = (1200, 3000, 6000, 12_000), 1 / len(rows)
    counts, n_places = Counter[tuple[int, int]](), 2 * len(rows)
    for seed in range(1, looks[-1] + 1):
        counts.update(enumerate(drawn := rows_of(trial(seed))))
        n_places = min(n_places, len(drawn))
        if seed not in looks:
            continue
        gaps = {(at, row): abs(counts[at, row] - seed * chance) for at in range(n_places) for row in rows}
        if sum(gap**2 for gap in gaps.values()) / (seed * chance) <= len(gaps) + 3 * (2 * len(gaps)) ** 0.5:
            return None
        at, row = max(gaps, key=gaps.__getitem__)
        if unlikely(counts[at, row], seed, chance, chance, 2 * len(rows) ** 2 * len(looks)):
            return Deviation((at, row), counts[at, row] / seed, chance, seed, seed)
    return None
