"""Turn passes into digests. Stored pins depend on them, so they may not change."""

import hashlib
from collections.abc import Callable
from itertools import pairwise
from typing import Any

from .passes import batches_of, rows_of

PARTS, DIGITS = 8, 6  # each eighth of a pass has its own digits, so that a difference can be placed
FIRST_ROWS = 8


def digest_of(n_steps: int, bytes_of_steps: Callable[[int, int], bytes]) -> str:
    """Give the digest of a pass. `bytes_of_steps` is given the start and the stop of each part."""
    parts = pairwise(part * n_steps // PARTS for part in range(PARTS + 1))
    return "".join(hashlib.sha256(bytes_of_steps(*part)).hexdigest()[:DIGITS] for part in parts)


def fingerprint(steps: list[Any]) -> dict[str, Any]:
    """Give what a pin holds of a pass of row numbers."""
    batches = batches_of(steps)
    digest = digest_of(len(batches), lambda start, stop: ascii(batches[start:stop]).encode())
    first = [row if type(row) is int else str(row) for row in rows_of(steps)[:FIRST_ROWS]]
    return {"steps": len(batches), "first": first, "digest": digest}
