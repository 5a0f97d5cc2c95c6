"""What is wrong with a pass, in words, or None."""

from bisect import bisect
from collections import Counter
from collections.abc import Callable
from itertools import accumulate, chain, combinations, pairwise
from typing import Any

from .passes import batches_of, count_of, is_flat, rows_of, show


def stray_row(steps: list[Any], allowed: list[range] | None, any_ids: bool = False) -> str | None:
    """A row that is none, or lies outside `allowed`. With `any_ids`, only integers are rows."""
    rows = rows_of(steps)
    if dict in set(map(type, steps)):
        rows += chain.from_iterable(step["loaded"] for step in steps if type(step) is dict)
    if set(map(type, rows)) - {int}:
        strange = next(row for row in rows if type(row) is not int)
        return None if any_ids else f"a pass holds {strange} in place of a row"
    if allowed and type(allowed[0]) is range and rows and min(rows) in allowed[0] and max(rows) in allowed[0]:
        return None
    outside = set(rows).difference(*allowed) if allowed is not None else ()
    if outside or min(rows, default=0) < 0:
        bounds = ", ".join(f"{part[0]}..{part[-1]}" for part in (allowed or ())[:6]) or "0.."
        return f"row {min(outside or rows)} is outside rows {bounds}: {show(steps)}"
    return None


def batch_sizes(steps: list[Any]) -> set[int]:
    """Single rows are no batches."""
    if is_flat(steps):
        return set()
    return set(map(len, batches_of([step for step in steps if type(step) in (list, dict)])))


def misshapen_batch(steps: list[Any], batch_size: int | None, drop_last: bool, world_size: int) -> str | None:
    sizes = batch_sizes(steps)
    if 0 in sizes:
        return f"a batch is empty: {show(steps)}"
    if batch_size and sizes and max(sizes) > batch_size:
        return f"a batch has {max(sizes)} rows, above batch_size={batch_size}: {show(steps)}"
    # A rank may hold its share of a batch.
    if (
        batch_size
        and drop_last
        and (short := sizes - {batch_size, batch_size // world_size, -(-batch_size // world_size)})
    ):
        return f"a batch has {min(short)} rows, though batch_size={batch_size} and drop_last: {show(steps)}"
    return None


def wrong_draws(passes: list[list[Any]], num_samples: int, tail: int, step: int) -> str | None:
    """Each rank yields `num_samples` less a dropped tail, or all do together, to within one step."""
    counts = [len(rows_of(steps)) for steps in passes]
    if all(num_samples - tail <= count <= num_samples for count in counts):
        return None
    if len(passes) > 1 and abs(sum(counts) - num_samples) < step:
        return None
    if len(passes) > 1:
        return f"num_samples is {num_samples}, but the ranks yield {counts} rows"
    return f"num_samples is {num_samples}, but a pass yields {counts[0]} rows: {show(passes[0])}"


def uneven_steps(passes: list[list[Any]], unless_exact: Any = None) -> str | None:
    counts = [count_of(steps) for steps in passes]
    if len(set(counts)) == 1:
        return None
    rows = list(chain.from_iterable(map(rows_of, passes)))
    if unless_exact is not None and len(rows) == len(set(rows)) >= len(unless_exact):
        return None
    return f"the ranks take {counts} steps, so a collective would wait for ever"


def repeated_row(steps: list[Any]) -> str | None:
    row, count = Counter(rows_of(steps)).most_common(1)[0]
    return f"row {row} is drawn {count} times: {show(steps)}" if count > 1 else None


def alike_draws(shares: list[list[Any]], who: str) -> str | None:
    for (one, first), (other, second) in combinations(enumerate(map(rows_of, shares)), 2):
        common = min(len(first), len(second))
        if first[:common] == second[:common] and len(set(first[:common])) >= 8 and common >= 16:
            return f"{who} {one} and {other} both yield {show(first)}"
    return None


def sources_in_step(shares: list[list[Any]], sizes: list[int]) -> str | None:
    """Only the start counts, since the turns shift once a worker has ended."""
    edges = list(accumulate(sizes))
    first, second = ([bisect(edges, row) for row in rows_of(steps)[:60]] for steps in shares[:2])
    common = min(len(first), len(second)) * 3 // 4
    if first[:common] == second[:common] and sum(a != b for a, b in pairwise(first[:common])) >= 10:
        return f"workers 0 and 1 both pick the sources {show(first)}"
    return None


def over_budget(steps: list[Any], lengths: list[int], budget: float) -> str | None:
    for batch in batches_of(steps):
        if len(batch) > 1 and (total := sum(lengths[row] for row in batch)) > budget:
            return f"the lengths of batch {show(batch)} sum to {total}, above the budget of {budget}"
    return None


def mixed_batch(steps: list[Any], labels: list[Any], batch_size: int) -> str | None:
    for batch in regrouped(steps, batch_size):
        if len(classes := {labels[row] for row in batch}) > 1:
            return f"batch {show(batch)} mixes classes {show(sorted(classes))}"
    return None


def rejected_batch(
    steps: list[Any], accepts: Callable[[Any, Any], Any], case: Any, batch_size: int
) -> str | None:
    for batch in regrouped(steps, batch_size):
        if not accepts(batch, case):
            return f"batch {show(batch)} breaks the promise given as batches="
    return None


def regrouped(steps: list[Any], batch_size: int) -> list[list[Any]]:
    """The batches, cut as DataLoader would cut them where the sampler yields single rows."""
    if not is_flat(steps):
        return batches_of(steps)
    return [steps[at : at + batch_size] for at in range(0, len(steps), batch_size)]
