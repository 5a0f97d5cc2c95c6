"""Judge whether the order changes from one epoch to the next."""

import zlib
from itertools import combinations, product

import numpy as np

from ..contract.terms import Contract
from ..trace.model import Pass, Trace
from .verdicts import Answer, Skipped, Violation, judge
from .wording import steps_text

# Two epochs are alike in each of 12 runs with 10 orders with a chance of 3e-11, whatever the orders' odds.
RUNS, ORDERS = 12, 10
ROWS_FOR_AN_ORDER = 17  # that an unfinished pass must have, for its order to count
MOST_PAIRED = 9  # epochs that begin alike; more are compared with the first alone, which is linear


@judge(
    "epochs",
    why="the same order every epoch harms training, and an epoch that cannot be replayed cannot be resumed",
    fix="The epoch is not mixed into the seed, or state carries over. "
    "Derive each pass from (seed, epoch) alone.",
)
def epochs(trace: Trace, contract: Contract) -> Answer:
    """Shuffled epochs differ, and so do the laps of an endless shuffle; `set_epoch(e)` gives the same pass
    whatever came before; a wrapper that has `set_epoch` passes it on."""
    if contract.order.value == "fixed":
        return Skipped(contract.order.because)
    runs = [_by_epoch(run) for run in trace.runs()]
    if len(runs[0]) < 2:
        return Skipped("it ran for less than two epochs")
    alike = _alike(runs[0])
    alike = [pair for pair in alike if all(_are_alike(run, *pair) for run in runs[1:])]
    if not alike:
        return None
    first = alike[0][0]
    orders = {b"".join(rank.rows.tobytes() for rank in run[first]) for run in runs[:RUNS]} if runs[1:] else ()
    if contract.order.value != "shuffled" and len(orders) < ORDERS:
        return Skipped("it has too few orders to tell a repeated epoch from chance")
    same = [first, *(second for one, second in alike if one == first)]
    listed = f"{', '.join(map(str, same[:-1][:8]))} and {same[-1]}"
    whatever = ", whatever the seed" if runs[1:] else ""
    return Violation(
        f"epochs {listed} have one order{whatever}: {steps_text(trace, runs[0][first][0])}",
        (runs[0][first][0], runs[0][same[1]][0]),
        damage=f"{len(same)} of {len(runs[0])} epochs have one order",
    )


def equal_epochs(run: dict[int, list[Pass]]) -> list[int]:
    """Give the first epoch that has the order of a later one, and all those later ones."""
    alike = _alike(run)
    return [alike[0][0], *(second for first, second in alike if first == alike[0][0])] if alike else []


def _by_epoch(passes: list[Pass]) -> dict[int, list[Pass]]:
    found: dict[int, list[Pass]] = {}
    for one in sorted(passes, key=lambda one: (one.epoch, one.rank)):
        if not one.is_resumed and (one.is_finished or len(one.rows) >= ROWS_FOR_AN_ORDER):
            found.setdefault(one.epoch, []).append(one)
    return found


def _alike(run: dict[int, list[Pass]]) -> list[tuple[int, int]]:
    """List the pairs of epochs that have one order. Only those that begin alike are compared, for speed."""
    by_start: dict[int, list[int]] = {}
    for epoch, ranks in run.items():
        start = zlib.crc32(ranks[0].rows[:ROWS_FOR_AN_ORDER].astype(np.int64).tobytes())
        by_start.setdefault(start, []).append(epoch)
    pairs: list[tuple[int, int]] = []
    for group in by_start.values():
        pairs += combinations(group, 2) if len(group) <= MOST_PAIRED else product(group[:1], group[1:])
    return sorted(pair for pair in pairs if _are_alike(run, *pair))


def _are_alike(run: dict[int, list[Pass]], first: int, second: int) -> bool:
    if first not in run or second not in run:
        return False
    pairs = zip(run[first], run[second], strict=False)
    return all(one.first_difference(other) is None for one, other in pairs)
