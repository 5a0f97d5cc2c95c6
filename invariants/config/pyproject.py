"""`[tool.samplercheck]` in pyproject.toml, which the command line and pytest both read."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from ..drivers.scenarios.registry import defines_invariants
from ..errors import CannotCheck, as_id, spelled, unknown
from ..subjects.binding import lacks_inner
from ..subjects.identity import is_typed_for
from ..subjects.promises import checked_known
from ..subjects.targets import Target, load, load_one
from .feeds import FeedTables, checked_promises, is_feed_name
from .settings import OPTIONS, Settings

FORMAT = 1
REPORTS = ("json", "junit", "html")
_ONLY_WATCHED = ("disjoint-splits", "mixing")
_KEYS = (
    "format",
    "targets",
    "inner",
    "known",
    "promises",
    *REPORTS,
    *(each.replace("_", "-") for each in OPTIONS),
)


@dataclass(frozen=True)
class Project:
    root: Path
    options: dict[str, Any] = field(default_factory=dict)
    target_names: tuple[str, ...] = ()
    inner: str | None = None
    reports: dict[str, Path] = field(default_factory=dict)
    known: dict[str, dict[str, str]] = field(default_factory=dict)  # by subject, and under "" for all
    promises: dict[str, dict[str, Any]] = field(default_factory=dict)  # by watched feed, likewise

    def feed_tables(self) -> FeedTables:
        return FeedTables.of(self.root, self.known, self.promises)

    def settings(self, given: Mapping[str, Any], jobs: int = 1) -> Settings:
        return Settings(jobs=jobs, folder=self.root / ".samplercheck").updated(self.options).updated(given)

    def targets(self) -> list[Target]:
        targets = [one for each in self.target_names for one in load(each, self.root, defines_invariants)]
        if not targets:
            raise CannotCheck(
                "no target: name one, such as mylib:MySampler, or list targets under [tool.samplercheck] "
                "in pyproject.toml"
            )
        for name in (each for each in self.known if each and not is_feed_name(each)):
            if not any(is_typed_for(name, each.subject, each.name) for each in targets):
                raise unknown("subject under known", name, (each.name for each in targets))
        return (
            promising(targets, {"inner": load_one(self.inner, self.root)}, only_wrappers=True)
            if self.inner
            else targets
        )

    def with_known(self, target: Target) -> Target:
        known = {
            k: v
            for name, each in self.known.items()
            if not name or is_typed_for(name, target.subject, target.name)
            for k, v in each.items()
            if as_id(k) not in _ONLY_WATCHED
        }
        return (
            promising([target], {"known": known | dict(target.subject.promises.known)})[0]
            if known
            else target
        )


def promising(
    targets: list[Target], promises: Mapping[str, Any], only_wrappers: bool = False
) -> list[Target]:
    """With `only_wrappers` and several targets, only wrappers that lack an inner sampler change."""
    return [
        each
        if not promises or (only_wrappers and len(targets) > 1 and not lacks_inner(each.subject))
        else replace(each, subject=each.subject.promising(promises))
        for each in targets
    ]


def find(start: Path) -> Project:
    """From the nearest pyproject.toml."""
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
    """The reports that pyproject.toml asks for, even where the rest of its table is wrong."""
    path = _nearest(start)
    try:
        values = {key.strip().lower(): value for _, table in _tables(path) for key, value in table.items()}
    except (OSError, ValueError, AttributeError):
        return {}
    return {key: path.parent / name for key in REPORTS if path and isinstance(name := values.get(key), str)}


def _nearest(start: Path) -> Path | None:
    return next((p for each in (start, *start.parents) if (p := each / "pyproject.toml").is_file()), None)


def _tables(path: Path | None) -> list[tuple[str, Any]]:
    tools = tomllib.loads(path.read_text("utf-8-sig")).get("tool", {}) if path else {}
    return [(name, table) for name, table in tools.items() if _is_ours(name)]


def _is_ours(table: str) -> bool:
    letters = re.sub(r"[\W_]", "", table.lower())
    if letters != "samplercheck" and SequenceMatcher(None, letters, "samplercheck").ratio() > 0.87:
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
    if not isinstance(targets, list) or not all(isinstance(each, str) for each in targets):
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
    by_subject = {name.strip(): checked_known(each) for name, each in table.items() if isinstance(each, dict)}
    return {"": checked_known({k: v for k, v in table.items() if not isinstance(v, dict)})} | by_subject
