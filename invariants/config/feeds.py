"""Read the tables of `pyproject.toml` that name watched feeds: `known`, and `promises`."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from ..contract.runs import RunPromises
from ..errors import CannotCheck, as_id, spelled
from ..subjects.promises import COVERAGES
from ..trace.recordings import Facts

WATCHED = (
    "coverage",
    "epochs",
    "equal-steps",
    "independent-draws",
    "mixing",
    "disjoint-splits",
    "resume",
    "reproducible",
)
_NAME = re.compile(r"(?P<file>.*\.py)(:(?P<line>\d+)( +(?P<feed>.*))?)?")  # as train.py, or train.py:105
_CHOICES = {"coverage": COVERAGES, "order": ("fixed", "shuffled"), "role": ("training", "evaluation")}
_FORMS = {
    "repeats": "a whole number above 0",
    "equal_steps": "true or false",
    "shares": '"balanced", or a list with a number for each source or label',
    "rows": 'a function, as in "mylib:patient_ids"',
    "require": 'a list of invariants, as in ["disjoint-splits"]',
}
MatchesFeed = Callable[[Facts, str], bool]


class FeedName(NamedTuple):
    """This names a file, a line of it, or one feed of that line. With no file, it names every feed."""

    file: str = ""
    line: str = ""
    feed: str = ""  # its dataset's class, and its number if the line has several

    def fits(self, facts: Facts, name: str = "") -> bool:
        file, _, line = facts.line.rpartition(":")
        is_own = not self.feed or self.feed == (
            name.removeprefix(f"{facts.line} ") if name else facts.dataset
        )
        return self.file in ("", file) and self.line in ("", line) and is_own


def is_feed_name(text: str) -> bool:
    return bool(_NAME.fullmatch(text))


def feed_name(text: str, root: Path) -> FeedName:
    """Parse the name of a feed.

    A path counts from the root, however it is spelled. A file outside it goes by its name alone.
    """
    if not text:
        return FeedName()
    if not (found := _NAME.fullmatch(text.strip())):
        raise CannotCheck(
            f'{text!r} names no feed; give a file, as in "train.py", or a line, as in "train.py:21"'
        )
    path, root = Path(os.path.realpath(root / found["file"].replace("\\", "/"))), root.resolve()
    file = path.relative_to(root).as_posix() if path.is_relative_to(root) else path.name
    return FeedName(file, found["line"] or "", found["feed"] or "")


def checked_promises(table: Any) -> dict[str, dict[str, Any]]:
    if not isinstance(table, dict):
        raise CannotCheck('promises must be tables, each written as [tool.samplercheck.promises."train.py"]')
    found = {name: _checked(own) for name, own in table.items() if isinstance(own, dict)}
    return {"": _checked({key: value for key, value in table.items() if not isinstance(value, dict)})} | found


def _checked(table: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for written, value in table.items():
        if isinstance(value, dict):
            raise CannotCheck(
                'put the name of a file in quotes, as in [tool.samplercheck.promises."train.py"]'
            )
        name = spelled("promise of watch", written, [promise.name for promise in fields(RunPromises)])
        if name in found:
            raise CannotCheck(f"{name} is promised twice")
        found[name] = _value(name, value)
    return found


def _value(name: str, value: Any) -> Any:
    if name in _CHOICES:
        return spelled(f"value of {name}", value, _CHOICES[name])
    if name == "require" and isinstance(value, str | list):
        return tuple(
            spelled("invariant of watch", written, WATCHED)
            for written in ([value] if isinstance(value, str) else value)
        )
    if name == "shares" and isinstance(value, str):
        return spelled("value of shares", value, ["balanced"])
    is_right = {
        "repeats": type(value) is int and value > 0,
        "equal_steps": type(value) is bool,
        "shares": isinstance(value, list)
        and len(value) > 1
        and all(type(v) in (int, float) and v > 0 for v in value),
        "rows": isinstance(value, str) and bool(re.fullmatch(r"[\w.]+:\w+", value.strip())),
    }
    if not is_right.get(name):
        raise CannotCheck(f"{name} must be {_FORMS[name]}, got {value!r}")
    return value.strip() if isinstance(value, str) else value


@dataclass(frozen=True)
class FeedTables:
    """Each entry has the name as it was written, what that names, and its table.

    The most general come first.
    """

    known: list[tuple[str, FeedName, Mapping[str, str]]] = field(default_factory=list)
    promises: list[tuple[str, FeedName, Mapping[str, Any]]] = field(default_factory=list)

    @classmethod
    def of(cls, root: Path, known: Mapping[str, Any], promises: Mapping[str, Any]) -> "FeedTables":
        waivers = {
            name: {as_id(invariant): reason for invariant, reason in own.items()}
            for name, own in known.items()
            if not name or is_feed_name(name)  # the others are subjects of `check`
        }
        tables = (
            [(name, feed_name(name, root), own) for name, own in t.items() if own]
            for t in (waivers, promises)
        )
        return cls(*(sorted(table, key=lambda entry: sum(map(bool, entry[1]))) for table in tables))

    def known_of(self, facts: Facts, name: str) -> dict[str, str]:
        return {
            key: why for _, named, own in self.known if named.fits(facts, name) for key, why in own.items()
        }

    def promises_of(self, facts: Facts, name: str = "") -> RunPromises:
        promises = RunPromises()
        for _, named, own in self.promises:
            promises = replace(promises, **own) if named.fits(facts, name) else promises
        return promises

    def role_of(self, facts: Facts) -> str | None:
        return self.promises_of(facts).role

    def requests(self) -> Iterator[tuple[str, MatchesFeed, str]]:
        """Give each invariant whose verdict a promise asks for, with the feeds that it is asked of."""
        for _, named, own in self.promises:
            yield from ((invariant, named.fits, "require") for invariant in own.get("require", ()))
            asks = {
                "coverage": own.get("coverage", "any") not in ("any", "subset"),
                "epochs": own.get("order") == "shuffled",
                "equal-steps": own.get("equal_steps") is True,
                "mixing": "shares" in own,
            }
            yield from (
                (invariant, named.fits, "a promise") for invariant, is_asked in asks.items() if is_asked
            )

    def unmatched(self, feeds: list[tuple[Facts, str]]) -> Iterator[tuple[str, str, bool]]:
        """Give the table and the name of each entry that fits no feed, and whether it asks for a verdict."""
        for table, entries in (("known", self.known), ("promises", self.promises)):
            for written, named, own in entries:
                if written and not any(named.fits(*feed) for feed in feeds):
                    is_this_runs = any(named._replace(line="", feed="").fits(*feed) for feed in feeds)
                    yield table, written, is_this_runs and bool(own.get("require")) and table == "promises"

    def for_the_recorder(self) -> list[dict[str, Any]]:
        return [
            {"file": named.file, "line": named.line, "dataset": named.feed.partition(" ")[0], **wanted}
            for _, named, own in self.promises
            if (wanted := {name: own[name] for name in ("rows", "role") if name in own})
        ]
