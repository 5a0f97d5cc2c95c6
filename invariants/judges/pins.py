"""Compare a pass with what a pin holds of it, whether its rows are numbers or real data."""

from typing import Any

from ..runtime.passes import show
from ..runtime.pinning import DIGITS, PARTS
from .verdicts import Violation

_UPGRADED = "A library has changed. Keep its old release for runs under way, or run `samplercheck pin` again."


def matches_pin(
    now: dict[str, Any] | str, pinned: dict[str, Any], where: str, upgraded: str
) -> Violation | None:
    """Compare today's entry for a pass with the pinned one. In its place, `now` may say why there is none.

    `upgraded` names the libraries whose versions differ from the pin's.
    """
    if not (difference := _first_difference(now, pinned)):
        return None
    clause, words, limits = difference
    context, cause = (f"with {upgraded}: ", _UPGRADED) if upgraded else ("", "")
    return Violation(f"{context}{where}, {words}", clause=clause, cause=cause, limits=limits)


def _first_difference(
    now: dict[str, Any] | str, pinned: dict[str, Any]
) -> tuple[str, str, dict[str, Any]] | None:
    """Give the clause that fails, the difference in words, and what a script needs to show it."""
    if isinstance(now, str):
        return "missing", now, {}
    if now["first"] != pinned["first"]:
        return (
            "first",
            f"the first rows are {show(now['first'])}, but {show(pinned['first'])} were pinned",
            {},
        )
    if now["steps"] != (n_steps := pinned["steps"]):
        return "steps", f"there are {now['steps']:,} steps, but {n_steps:,} were pinned", {}
    for part in range(PARTS):
        digits = slice(DIGITS * part, DIGITS * (part + 1))
        if now["digest"][digits] != pinned["digest"][digits]:
            start, stop = part * n_steps // PARTS, (part + 1) * n_steps // PARTS
            steps = f"steps {start:,} to {stop - 1:,}" if stop > start + 1 else f"step {start:,}"
            limits = {"start": start, "stop": stop, "digest": pinned["digest"][digits]}
            return "digest", f"the first difference from the pin is in {steps} of {n_steps:,}", limits
    return None
