"""Passes as digests. Stored pins depend on them, so they may not change."""

import hashlib
from typing import Any

from .passes import batches_of, rows_of

PARTS = 8
FIRST_ROWS = 8


def fingerprint(steps: list[Any]) -> dict[str, Any]:
    """Digest a pass. Each eighth of it has six digits, so that a difference can be placed."""
    batches = batches_of(steps)
    parts = (batches[at * len(batches) // PARTS : (at + 1) * len(batches) // PARTS] for at in range(PARTS))
    digest = "".join(hashlib.sha256(ascii(part).encode()).hexdigest()[:6] for part in parts)
    first = [row if type(row) is int else str(row) for row in rows_of(steps)[:FIRST_ROWS]]
    return {"steps": len(batches), "first": first, "digest": digest}
