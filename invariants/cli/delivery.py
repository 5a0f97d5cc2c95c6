"""Hand a report over: its scripts, its files and the terminal. No exit leaves an earlier run's file."""

import os
import secrets
import tempfile
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..config import pyproject
from ..config.settings import Settings
from ..errors import CannotCheck
from ..reports import terminal
from ..reports.annotations import annotations
from ..reports.junit import as_junit
from ..reports.model import Report
from ..reports.reproducer import Scripts, write_scripts
from ..reports.text import complain
from ..stored import saved
from ..stored.files import write_atomically

Page = Callable[[Report], str]


def _files_asked_for(configured: Mapping[str, Path], flags: Mapping[str, Any]) -> dict[str, Path]:
    given = {kind: Path(flags[kind]) for kind in pyproject.REPORTS if flags.get(kind) is not None}
    return {**configured, **given}


def report_files(configured: Mapping[str, Path], arguments: Namespace) -> dict[str, Path]:
    """Give the file of each report that is asked for, once it is sure that it can be written."""
    files = _files_asked_for(configured, vars(arguments))
    for kind, path in files.items():
        if reason := obstacle(path):
            raise CannotCheck(f"the {kind} report cannot be written to {path}: {reason}")
    return files


def obstacle(path: Path) -> str | None:
    """Say why no report may be written to this path, or give None."""
    if path.is_dir() or any(parent.is_file() for parent in path.parents):
        return "give the name of a file in a folder"
    # Whoever takes --json for a switch puts a target after it.
    if path.suffix == ".py" or (path.is_file() and saved.is_case(path)):
        return "that is a target's name; give the report a file of its own"
    try:  # the permissions do not say all, as on a disk that is mounted read-only
        if not path.exists() or path.is_file():
            nearest = next(parent for parent in path.resolve().parents if parent.exists())
            tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return error.strerror
    return None


def retire(files: dict[str, Path]) -> None:
    """Mark the last run's reports as partial, since a run that is killed cannot replace them."""
    old = {kind: path for kind, path in files.items() if path.is_file() and path.stat().st_size}
    _written(Report([], partial=True), old)


def deliver(
    report: Report,
    settings: Settings,
    files: dict[str, Path],
    verbose: bool = False,
    page: Page | None = None,
    is_shown: bool = True,
) -> int:
    """Write and show a report, and give its exit status. `page` makes an HTML report of another kind."""

    def write() -> tuple[Scripts, list[str]]:
        scripts = {} if report.watching else write_scripts(report, settings.folder)
        return scripts, _written(report, files, page)

    try:
        scripts, problems = write()
    except KeyboardInterrupt:  # the verdict is in, and is moments from being safe
        scripts, problems = write()
    try:
        if is_shown:
            _show(report, scripts, verbose)
    except KeyboardInterrupt:
        return 130
    complain(*problems)
    return 2 if problems else report.exit_status


def deliver_failure(error: str | None, flags: Mapping[str, Any], is_gate: bool) -> None:
    """Write the reports of a run that ended without one. With no error, it was interrupted."""
    report = Report([], error=error, partial=error is None)
    files = _files_asked_for(pyproject.reports_named(Path.cwd()) if is_gate else {}, flags)
    with suppress(OSError):  # a path that cannot be looked at holds no report to replace
        complain(*_written(report, {k: path for k, path in files.items() if not obstacle(path)}))
    if is_gate or files:
        print(end="".join(_annotations(report)))


def _show(report: Report, scripts: Scripts, verbose: bool) -> None:
    if not (lines := _annotations(report)):
        terminal.show(report, scripts, verbose)
        return
    # The runner would take a line of a sampler's message for a command too.
    print(f"::stop-commands::{(token := secrets.token_hex(16))}")
    terminal.show(report, scripts, verbose)
    print(f"::{token}::", "".join(lines), sep="\n", end="")


def _annotations(report: Report) -> list[str]:
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return []
    workspace = Path(os.environ.get("GITHUB_WORKSPACE", ".")).resolve()
    return [f"{line}\n" for line in annotations(report, workspace)]


def _written(report: Report, files: dict[str, Path], page: Page | None = None) -> list[str]:
    """Write the reports, and give a message for each that could not be written."""
    problems = []
    for kind, path in files.items():
        try:
            write_atomically(path, page(report) if page and kind == "html" else _rendered(report, kind))
        except OSError as error:
            problems.append(f"the {kind} report cannot be written to {path}: {error.strerror}")
    return problems


def _rendered(report: Report, kind: str) -> str:
    if kind == "html":
        from ..reports.page import as_html  # only this report needs jinja2

        return as_html(report)
    return as_junit(report) if kind == "junit" else report.to_json()
