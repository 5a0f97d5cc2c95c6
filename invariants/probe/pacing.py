"""A pass that is slow, but moving, is no hang."""

import time
from collections.abc import Callable, Iterator
from typing import Any

from ..runtime import passes
from .journal import Journal
from .record import OUT_OF_TIME, Skip

# Items. Most passes of a search fit into the first stretch, and so pay nothing for this.
FIRST_STRETCH, GROWTH, LONGEST_STRETCH = 32, 8, 2**16


def paced_take(journal: Journal) -> Callable[..., list[Any]]:
    """Make a `take` that reads in ever longer stretches, each with a deadline from those before it."""

    def take(items: Iterator[Any], count: int | None = None, **options: Any) -> list[Any]:
        if count is not None and count <= FIRST_STRETCH:
            return passes.take(items, count, **options)
        steps: list[Any] = []
        limit = passes.MAX_ITEMS + 1 if count is None else count
        began, stretch = time.monotonic(), FIRST_STRETCH
        while len(more := passes.take(items, min(stretch, limit - len(steps)), **options)) == stretch:
            steps += more
            options.pop("refusal", None)
            stretch = min(GROWTH * stretch, LONGEST_STRETCH)
            earned = 2 * GROWTH * (time.monotonic() - began)
            if len(steps) < journal.plausible_items and not journal.expect_progress(earned):
                raise Skip(OUT_OF_TIME)
        if len(steps) + len(more) > passes.MAX_ITEMS:
            raise passes.Runaway(f"a pass is still going after {passes.MAX_ITEMS:,} items")
        return steps + more if steps else more

    return take
