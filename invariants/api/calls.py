"""The functions `run` and `check` check subjects from Python."""

import warnings
from pathlib import Path
from typing import Any

from ..config import pyproject
from ..config.settings import OPTIONS, Settings
from ..errors import CannotCheck, spelled
from ..reports.assembly import report_of
from ..reports.model import Report
from ..reports.reproducer import write_scripts
from ..reports.terminal import as_text, finding_text
from ..reports.text import visible
from ..reports.wording import alarms
from ..search.parent.gate import Gate
from ..subjects.declaration import as_subject
from ..subjects.promises import PROMISES
from ..subjects.targets import Target, load


def run(*targets: Any, **keywords: Any) -> Report:
    """Check classes, factories, subjects or names such as "mylib:Sampler", and return the report.

    The keywords are the promises of `subject`, and the options `only`, `seed`, `jobs`, `timeout`,
    `max_items`, `max_memory`, `processes` and `fail_on`. With no target, those of pyproject.toml are checked.
    Raises CannotCheck where a subject cannot be checked. An open question is a result, and is returned.
    """
    return _ran(*prepared(targets, keywords))


def check(*targets: Any, **keywords: Any) -> None:
    """Check as `run` does. Raise AssertionError for findings, or CannotCheck for open questions."""
    __tracebackhide__ = True
    found, settings = prepared(targets, keywords)
    report = _ran(found, settings)
    if report.exit_status:
        error = CannotCheck if report.exit_status == 2 else AssertionError
        raise error(as_text(report, write_scripts(report, settings.folder)))
    warn_of_stale(report)
    warn_of_alarms(report)
    for subject in report.subjects:
        for result in filter(lambda result: result.status == "failed", subject.results):
            warnings.warn(finding_text(report, subject, result), stacklevel=2)  # an edge that is let through


def prepared(targets: tuple[Any, ...], keywords: dict[str, Any]) -> tuple[list[Target], Settings]:
    named = {spelled("promise or option", k, (*PROMISES, *OPTIONS)): v for k, v in keywords.items()}
    project = pyproject.find(Path.cwd())
    settings = project.settings({key: named.pop(key) for key in OPTIONS if key in named})
    found = [found for target in targets for found in _targets(target)] if targets else project.targets()
    return list(map(project.with_known, pyproject.promising(found, named))), settings


def warn_of_stale(report: Report, invariant: str | None = None) -> None:
    for subject in report.subjects:
        for result in subject.results:
            if result.stale and invariant in (None, result.invariant):
                message = f"{result.invariant} is declared known for {subject.name}, but no longer fails"
                warnings.warn(message, stacklevel=3)


def warn_of_alarms(report: Report) -> None:
    """Repeat the report's warnings as Python warnings, since a passing test shows no report."""
    for text in alarms(report):
        warnings.warn(visible(text), stacklevel=3)


def _ran(targets: list[Target], settings: Settings) -> Report:
    report = report_of(Gate(targets, settings).run())
    if report.exit_status == 2 and report.errors:
        raise CannotCheck("\n".join(report.errors))
    return report


def _targets(target: Any) -> list[Target]:
    if isinstance(target, str | Path):
        return load(str(target), Path.cwd())
    return [Target(as_subject(target).name, as_subject(target))]
