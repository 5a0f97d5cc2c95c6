"""What is wrong with a pass, in words, or None."""

from collections import Counter
from typing import Any

from .passes import batches_of, is_flat, rows_of, show


def repeated_row(steps: list[Any]) -> str | None:
    row, count = Counter(rows_of(steps)).most_common(1)[0]
    return f"row {row} is drawn {count} times: {show(steps)}" if count > 1 else None


def batch_sizes(steps: list[Any]) -> set[int]:
    """Single rows are no batches."""
    if is_flat(steps):
        return set()
    return set(map(len, batches_of([step for step in steps if type(step) in (list, dict)])))
