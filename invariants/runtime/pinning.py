"""Passes as digests. Stored pins depend on them, so they may not change."""

import hashlib
from typing import Any

from .passes import batches_of, rows_of, show

PARTS = 8
FIRST_ROWS = 8


def fingerprint(steps: list[Any]) -> dict[str, Any]:
    """Each eighth of the pass has six digits of the digest, so that a difference can be placed."""
    batches = batches_of(steps)
    parts = (batches[at * len(batches) // PARTS : (at + 1) * len(batches) // PARTS] for at in range(PARTS))
    digest = "".join(hashlib.sha256(ascii(part).encode()).hexdigest()[:6] for part in parts)
    first = [row if type(row) is int else str(row) for row in rows_of(steps)[:FIRST_ROWS]]
    return {"steps": len(batches), "first": first, "digest": digest}


def unlike_pinned(steps: list[Any], pinned: dict[str, Any]) -> str | None:
    now, size = fingerprint(steps), pinned["steps"]
    if now["first"] != pinned["first"]:
        return f"the first rows are {show(now['first'])}, but {show(pinned['first'])} were pinned"
    if now["steps"] != size:
        return f"there are {now['steps']} steps, but {size} were pinned"
    for at in range(PARTS):
        if now["digest"][6 * at : 6 * at + 6] != pinned["digest"][6 * at : 6 * at + 6]:
            start, stop = at * size // PARTS, (at + 1) * size // PARTS
            where = f"step {start}" if stop == start + 1 else f"steps {start} to {stop - 1}"
            return f"the first difference from the pin is in {where} of {size}, now {show(steps[start:stop])}"
    return None
