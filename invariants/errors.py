"""Define the one error that users see, and suggest what a mistyped name may mean."""

import re
import sysconfig
import traceback
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path

from .redaction import redacted

OWN_FOLDER = str(Path(__file__).parent)


class CannotCheck(ValueError):
    """The check could not be made. On the command line this is exit status 2."""


class Alarm(str):
    """This note must not go unseen. Among a report's notes, it reads as its label and then its text."""

    label = ""
    text: str

    def __new__(cls, text: object) -> "Alarm":
        note = super().__new__(cls, f"{cls.label}: {text}")
        note.text = str(text).strip()
        return note

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return type(self), (self.text,)


class ErrorNote(Alarm):
    """This makes the exit status 2, while the rest of the check goes on."""

    label = "ERROR"


class WarningNote(Alarm):
    """This puts a green result in doubt."""

    label = "WARNING"


def described(error: BaseException) -> str:
    text = next(each for each in traceback.format_exception_only(error) if each[0] != " ").strip()
    if "Original Traceback" in text:  # torch raises a worker's error again, with all its frames as text
        text = f"{text.splitlines()[-1]} (in a DataLoader worker)"
    if counted := re.match(
        r"[\w.]*ValidationError: \d+ validation errors? for .*\n((.*\n)?.*?) \[type=", text
    ):
        text = f"ValidationError: {' '.join(counted[1].split())}"  # the field, and its constraint
    text = re.sub(r" \(pid[^ ]* [\d, ]+\)", "", redacted(text))
    return text if len(text) <= 600 else text[:600] + "..."


def blamed(culprit: str, error: BaseException) -> str:
    """Name the last line on the way to the error that the user wrote, or else that a rule holds."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename[0] != "<"]
    theirs = [each for each in frames if not each.filename.startswith(OWN_FOLDER)]
    libraries = tuple(sysconfig.get_path(each) for each in ("stdlib", "purelib"))
    users = [each for each in theirs if not each.filename.startswith(libraries)]
    rules = [each for each in frames if each.filename.startswith(f"{OWN_FOLDER}/scenarios")]
    place = (users or rules or theirs[:1] or frames)[-1]
    return f"{culprit} raised {described(error)} ({place.filename}, line {place.lineno}: {place.line})"


def as_id(name: str) -> str:
    """Give a name as people type it, in the spelling of an invariant's id."""
    return name.strip().lower().replace("_", "-").replace(" ", "-")


def nearest(name: str, valid: Iterable[str]) -> str | None:
    by_fold = {as_id(each): each for each in valid}
    close = get_close_matches(as_id(name), by_fold, n=1, cutoff=0.4)
    return by_fold[close[0]] if close else None


def unknown(kind: str, name: object, valid: Iterable[str]) -> CannotCheck:
    valid = list(valid)
    guess = nearest(str(name), valid)
    advice = f"did you mean {guess!r}?" if guess else f"choose from: {', '.join(valid[:30]) or 'nothing'}"
    return CannotCheck(f"unknown {kind} {name!r}; {advice}")


def spelled(kind: str, name: object, valid: Iterable[str]) -> str:
    """Give the valid name that `name` means, whatever its case, dashes and underscores."""
    by_fold = {as_id(each): each for each in valid}
    if isinstance(name, str) and as_id(name) in by_fold:
        return by_fold[as_id(name)]
    raise unknown(kind, name, by_fold.values())
