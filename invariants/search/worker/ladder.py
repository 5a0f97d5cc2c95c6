"""The ladder tries sizes at and beside powers of two, where integer types overflow."""

from random import Random

from ...cases import sized
from ...probe.placement import ONE_EPOCH_ABOVE
from ...scenarios.registry import Invariant
from .trials import Trials

SECONDS = 8  # for all the rungs
MEASURING_RUNGS = (257, 1025, 4097)  # they give the cost of a row, so they are the last to be left out
SHARE_OF_LOW_RUNGS = 0.4  # of the time, since the high rungs tell more
LARGEST_TRIED_TWICE = 65_537  # rows
# Four times the rows take 4 times as long in a linear sampler, and 16 times in a quadratic one.
QUADRATIC_GROWTH, LEAST_MEASURABLE_SECONDS = 9, 0.1
TIMEOUT_MARGIN = 20  # times the expected cost, since being slower on more rows is no hang


def climb(trials: Trials, group: list[Invariant], rng: Random) -> None:
    """Try each rung that the time allows, and report any that is left out."""
    setup, seconds = trials.setup, SECONDS * min(1, 3 * trials.pace)
    timeout, costs, left_out = setup.journal.timeout, {1: 0.0}, list[int]()
    with setup.journal.limited(seconds, overrun=2 * seconds) as limit:
        for n in (*sized.LOW_RUNGS, *sized.HIGH_RUNGS):
            if trials.is_over(group):
                return
            expected = _expected_cost(costs, n)
            is_optional = n in sized.LOW_RUNGS and n not in MEASURING_RUNGS
            if limit.is_past(limit.allowed - expected - is_optional * (1 - SHARE_OF_LOW_RUNGS) * seconds):
                left_out.append(n)
                setup.cut_short.update(invariant.id for invariant in group)
                continue
            setup.journal.timeout = timeout + TIMEOUT_MARGIN * expected
            try:
                costs |= _try_rung(trials, group, rng, n)
            except MemoryError:
                if n < ONE_EPOCH_ABOVE:
                    raise
                setup.notes.add(f"the largest case had {max(costs):,} rows, for lack of memory")
                return
    if max(left_out, default=0) > max(costs):
        setup.notes.add(f"the largest case had {max(costs):,} rows, since the sampler is slow")


def _expected_cost(costs: dict[int, float], n: int) -> float:
    reached, (_, middle, top) = max(costs), MEASURING_RUNGS
    if_quadratic = max(LEAST_MEASURABLE_SECONDS, QUADRATIC_GROWTH * costs.get(middle, 1))
    is_quadratic = reached == top and costs[top] > if_quadratic
    return float(costs[reached] * (n / reached) ** (2 if is_quadratic else 1))


def _try_rung(trials: Trials, group: list[Invariant], rng: Random, n: int) -> dict[int, float]:
    """Try one or two cases of `n` rows. If any is accepted, give the least cost of an epoch under `n`."""
    recipes, wanted, costs = list(sized.rung(trials.space, rng, n)), 2, list[float]()
    if n > LARGEST_TRIED_TWICE:
        recipes, wanted = sorted(recipes, key=lambda recipe: str(recipe.get("world_size"))), 1
    for recipe in recipes:
        if len(costs) < wanted and not trials.is_over(group) and trials.visit(group, recipe):
            costs.append(trials.last_seconds / (2 if n <= ONE_EPOCH_ABOVE else 1))
    return {n: min(costs)} if costs else {}
