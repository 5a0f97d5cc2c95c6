"""The one error that users see, and help with their typing."""

from collections.abc import Iterable
from difflib import get_close_matches


class CannotCheck(ValueError):
    """The check could not be made. On the command line this is exit status 2."""


def _folded(name: str) -> str:
    return name.strip().lower().replace("_", "-").replace(" ", "-")


def nearest(name: str, valid: Iterable[str]) -> str | None:
    by_fold = {_folded(each): each for each in valid}
    close = get_close_matches(_folded(name), by_fold, n=1, cutoff=0.4)
    return by_fold[close[0]] if close else None


def unknown(kind: str, name: object, valid: Iterable[str]) -> CannotCheck:
    valid = list(valid)
    guess = nearest(str(name), valid)
    advice = f"did you mean {guess!r}?" if guess else f"choose from: {', '.join(valid[:30]) or 'nothing'}"
    return CannotCheck(f"unknown {kind} {name!r}; {advice}")


def spelled(kind: str, name: object, valid: Iterable[str]) -> str:
    """The valid name that `name` means, whatever its case, dashes and underscores."""
    by_fold = {_folded(each): each for each in valid}
    if isinstance(name, str) and _folded(name) in by_fold:
        return by_fold[_folded(name)]
    raise unknown(kind, name, by_fold.values())
