"""Read `[tool.samplercheck]` in pyproject.toml, for the command line and for pytest."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ..errors import CannotCheck, as_id, spelled, unknown
from ..scenarios.registry import defines_invariants
from ..subjects.binding import lacks_inner
from ..subjects.identity import is_typed_for
from ..subjects.promises import checked_known
from ..subjects.targets import Target, load, load_one
from .feeds import FeedTables, checked_promises, is_feed_name
from .settings import OPTIONS, Settings

FORMAT = 1
REPORTS = ("json", "junit", "html")
_MISSPELT = 0.87  # a table whose name is more alike than this is a typo of ours; "samplecheck" has 0.96
_ONLY_WATCHED = ("disjoint-splits",)
_KEYS = ("format", "targets", "inner", "known", "promises", *REPORTS, *(as_id(name) for name in OPTIONS))


@dataclass(frozen=True)
class Project:
    """This holds the project's root folder, and what its pyproject.toml says."""

    root: Path
    options: dict[str, Any] = field(default_factory=dict)
    target_names: tuple[str, ...] = ()
    inner: str | None = None
    reports: dict[str, Path] = field(default_factory=dict)
    known: dict[str, dict[str, str]] = field(default_factory=dict)  # by subject, and under "" for all
    promises: dict[str, dict[str, Any]] = field(default_factory=dict)  # by watched feed, likewise

    def feed_tables(self) -> FeedTables:
        return FeedTables.of(self.root, self.known, self.promises)

    def settings(self, given: Mapping[str, Any], **defaults: Any) -> Settings:
        return Settings(folder=self.root / ".samplercheck", **defaults).updated(self.options).updated(given)

    def targets(self) -> list[Target]:
        targets = [one for name in self.target_names for one in load(name, self.root, defines_invariants)]
        if not targets:
            raise CannotCheck(
                "no target: name one, such as mylib:MySampler, or list targets under [tool.samplercheck] "
                "in pyproject.toml"
            )
        for name in (key for key in self.known if key and not is_feed_name(key)):
            if not any(is_typed_for(name, target.subject, target.name) for target in targets):
                raise unknown("subject under known", name, (target.name for target in targets))
        if not self.inner:
            return targets
        return promising(targets, {"inner": load_one(self.inner, self.root)}, only_wrappers=True)

    def with_known(self, target: Target) -> Target:
        """Add the known findings that apply to the target. Its own declaration wins."""
        known = {
            invariant: reason
            for name, waivers in self.known.items()
            if not name or is_typed_for(name, target.subject, target.name)
            for invariant, reason in waivers.items()
            if as_id(invariant) not in _ONLY_WATCHED
        }
        if not known:
            return target
        return promising([target], {"known": known | dict(target.subject.promises.known)})[0]


def promising(
    targets: list[Target], promises: Mapping[str, Any], only_wrappers: bool = False
) -> list[Target]:
    """Add promises to the targets.

    With `only_wrappers` and several targets, only the wrappers that lack an inner sampler get them.
    """
    return [
        target
        if not promises or (only_wrappers and len(targets) > 1 and not lacks_inner(target.subject))
        else replace(target, subject=target.subject.promising(promises))
        for target in targets
    ]


def find(start: Path) -> Project:
    """Read the nearest pyproject.toml at or above `start`."""
    path = _nearest(start)
    try:
        tables = _tables(path)
        if len(tables) > 1:
            raise CannotCheck(f"there is both a [tool.{tables[0][0]}] and a [tool.{tables[1][0]}]")
        if not path:
            return Project(start)
        return _read(tables[0][1], path.parent) if tables else Project(path.parent)
    except (OSError, ValueError, AttributeError) as error:
        raise CannotCheck(f"{path}: {error}") from None


def reports_named(start: Path) -> dict[str, Path]:
    """Return the reports that pyproject.toml asks for, even where the rest of its table is wrong."""
    path = _nearest(start)
    try:
        values = {key.strip().lower(): value for _, table in _tables(path) for key, value in table.items()}
    except (OSError, ValueError, AttributeError):
        return {}
    return {key: path.parent / name for key in REPORTS if path and isinstance(name := values.get(key), str)}


def _nearest(start: Path) -> Path | None:
    return next(filter(Path.is_file, (folder / "pyproject.toml" for folder in (start, *start.parents))), None)


def _tables(path: Path | None) -> list[tuple[str, Any]]:
    tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}) if path else {}
    return [(name, table) for name, table in tools.items() if _is_ours(name)]


def _is_ours(table: str) -> bool:
    letters = re.sub(r"[\W_]", "", table.lower())
    if letters != "samplercheck" and SequenceMatcher(None, letters, "samplercheck").ratio() > _MISSPELT:
        raise CannotCheck(f"unknown table [tool.{table}]; did you mean [tool.samplercheck]?")
    return letters == "samplercheck"


def _read(table: Any, root: Path) -> Project:
    if not isinstance(table, dict):
        raise CannotCheck("tool.samplercheck must be one table, written [tool.samplercheck]")
    values: dict[str, Any] = {}
    for written, value in table.items():
        key = spelled("key of [tool.samplercheck]", written, _KEYS).replace("-", "_")
        if key in values:
            raise CannotCheck(f"{key} is given twice")
        values[key] = value
    if values.get("format", FORMAT) != FORMAT:
        raise CannotCheck(f"it has format {values['format']!r}, and this release reads format {FORMAT}")
    targets = values.get("targets", [])
    targets = [targets] if isinstance(targets, str) else targets
    if not isinstance(targets, list) or not all(isinstance(target, str) for target in targets):
        raise CannotCheck(f'targets must be a list of texts, such as ["mylib:MySampler"], got {targets!r}')
    for key in values.keys() & {"inner", *REPORTS}:
        if not isinstance(values[key], str) or not values[key].strip():
            raise CannotCheck(f"{key} must be a name in quotes, got {values[key]!r}")
    options = {key: values[key] for key in OPTIONS if key in values}
    Settings().updated(options)
    reports = {key: root / values[key] for key in REPORTS if key in values}
    known, promises = _known(values.get("known", {})), checked_promises(values.get("promises", {}))
    project = Project(root, options, tuple(targets), values.get("inner"), reports, known, promises)
    project.feed_tables()  # a name that is no feed's is refused at once
    return project


def _known(table: Any) -> dict[str, dict[str, str]]:
    if not isinstance(table, dict):
        raise CannotCheck(
            f'known must be a table, such as known = {{ resume = "not written yet" }}, got {table!r}'
        )
    by_subject = {
        name.strip(): checked_known(value) for name, value in table.items() if isinstance(value, dict)
    }
    return {"": checked_known({k: v for k, v in table.items() if not isinstance(v, dict)})} | by_subject
