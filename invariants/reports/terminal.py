"""Write the report as lines of text, coloured on a terminal and plain elsewhere."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

from ..judges.wording import plural
from . import wording
from .results import Outcome, Result, SubjectReport
from .text import visible
from .wording import PARTIAL, VERDICTS, verdict

if TYPE_CHECKING:
    from ..search.parent import gate
    from .reproducer import Scripts

_STYLES = {
    "passed": "green",
    "failed": "bold red",
    "undecided": "bold yellow",
    "edge": "yellow",
    "known": "yellow",
    "skipped": "dim",
}
_OF_ONE_SUBJECT = ("refused", "never varied")  # with several subjects, these would bury the table
SECONDS_BETWEEN_LINES = 30  # of progress, in a log


def show(report: Outcome, scripts: "Scripts", verbose: bool = False) -> None:
    console = Console(soft_wrap=True, highlight=False)
    for line in _lines(report, scripts, verbose):
        console.print(line)


def as_text(report: Outcome, scripts: "Scripts | None" = None) -> str:
    return "\n".join(line.plain for line in _lines(report, scripts or {}))


def finding_text(
    report: Outcome, subject: SubjectReport, result: Result, scripts: "Scripts | None" = None
) -> str:
    found = (_finding(report, subject, result, at, scripts or {}) for at in range(len(result.faults)))
    return "\n".join(line.plain for lines in found for line in lines)


def question_text(subject: SubjectReport, result: Result) -> str:
    return "\n".join(line.plain for line in _question(subject, result))


def remarks_text(subject: SubjectReport) -> str:
    return "\n".join(_field(*remark).plain for remark in wording.remarks(subject))


@contextmanager
def _bar() -> Iterator[Callable[[Callable[[float], tuple[float, str]]], None]]:
    """Show a bar on a terminal, or a line now and then in a log. No thread draws it, since the gate forks."""
    console, began = Console(stderr=True, soft_wrap=True, highlight=False), time.monotonic()
    columns = BarColumn(20), TextColumn("{task.description}")
    is_hidden = not console.is_interactive
    bar = Progress(*columns, console=console, auto_refresh=False, transient=True, disable=is_hidden)
    task, due = bar.add_task("", total=1), 0.5 if console.is_interactive else 10.0

    def update(describe: Callable[[float], tuple[float, str]]) -> None:
        nonlocal due
        if (spent := time.monotonic() - began) < due:
            return
        done, text = describe(spent)
        due = spent + (0.2 if console.is_interactive else SECONDS_BETWEEN_LINES)
        if console.is_interactive:
            bar.start()
            bar.update(task, completed=done, description=text, refresh=True)
        else:
            console.print(text)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


@contextmanager
def progress(seconds: float | None = None) -> Iterator["gate.Watch"]:
    """Show the progress of a search."""

    def described(now: "gate.SearchProgress", spent: float) -> tuple[float, str]:
        rest = f"{max(0, seconds - spent):.0f} s left" if seconds else f"{now.done:.0%} done"
        pace = f"{plural(now.cases, now.unit)}, {now.cases / spent:,.0f} a second"
        return now.done, f"{pace}, {plural(now.findings, 'finding')}, {rest}"

    with _bar() as update:
        yield lambda measure: update(lambda spent: described(measure(), spent))


@contextmanager
def stages() -> Iterator[Callable[[float, str], None]]:
    """Show the progress of work in stages, each with the share of it that is done."""
    with _bar() as update:
        yield lambda done, stage: update(lambda _: (done, f"{stage}, {done:.0%} done"))


def _lines(report: Outcome, scripts: "Scripts", verbose: bool = False) -> Iterator[Text]:
    for found in wording.worst_first(report):
        yield from _finding(report, *found, scripts)
    for subject, result in wording.open_questions(report):
        yield from _question(subject, result)
    width = min(50, max((len(visible(subject.name)) for subject in report.subjects), default=0))
    for subject in report.subjects:
        yield _headline(report, subject, width)
        yield from _details(report, subject) if verbose else ()
    yield from () if verbose else _remarks(report)
    yield from (_field("note", note) for note in wording.plain_notes(report.notes))
    for subject in report.subjects:
        for result in filter(lambda result: result.stale, subject.results):
            advice = "is declared known, but no longer fails; remove it from known"
            yield _alert("STALE", f"{result.invariant}  {subject.name} {advice}", "yellow")
    yield from (_alert("WARNING", text, "bold yellow") for text in wording.alarms(report))
    yield from (_alert("ERROR", error, "bold red") for error in report.errors)
    yield from [_alert("PARTIAL", PARTIAL, "bold red")] if report.was_interrupted else []
    took = f"in {report.seconds:.1f} s"
    yield Text.assemble(
        _counts(report, [result for subject in report.subjects for result in subject.results])
        or "nothing ran",
        f" on {plural(len(report.subjects), 'subject')}",
        f", judged {took}" if report.watching else f" {took}, seed {report.seed}",
    )


def _finding(
    report: Outcome, subject: SubjectReport, result: Result, at: int, scripts: "Scripts"
) -> Iterator[Text]:
    fault = result.faults[at]
    shown = verdict(report, result, fault)
    yield from _heading(shown, subject, result, fault.message)
    yield from (Text("  " + _hanging(frame, 2), "dim") for frame in fault.frames)
    yield from (_field(label, text) for label, text in wording.facts(result, fault).items())
    if path := scripts.get(id(fault)):
        yield _field("reproduce", f"python {shlex.quote(os.path.relpath(path))}")
    yield Text()


def _question(subject: SubjectReport, result: Result) -> Iterator[Text]:
    yield from _heading(result.status, subject, result, result.message)
    yield from (_field(label, text) for label, text in wording.question_facts(result).items())
    yield Text()


def _heading(shown: str, subject: SubjectReport, result: Result, message: str) -> Iterator[Text]:
    head = f"{shown.upper()} {result.invariant}"
    yield Text.assemble((head, _STYLES[shown]), "  ", _hanging(subject.name, 2))
    yield Text("  " + _hanging(message, 2))


def _headline(report: Outcome, subject: SubjectReport, width: int) -> Text:
    name = _hanging(subject.name, 2).ljust(width)
    cases = plural(sum(result.cases for result in subject.results), "case")
    rest = Text("could not be checked", "bold red") if subject.error else Text(f"({cases})", "dim")
    counts = Text.assemble((name, "bold"), "  ", _counts(report, subject.results))
    return counts if report.watching else Text.assemble(counts, " ", rest)


def _counts(report: Outcome, results: list[Result]) -> Text:
    return Text(", ").join(Text(text, _STYLES[shown]) for text, shown in wording.tally(report, results))


def _remarks(report: Outcome) -> Iterator[Text]:
    """Give the remarks on all subjects. What holds for several of them is said once."""
    short = [one.name if report.watching else one.name.rpartition(":")[2] for one in report.subjects]
    whose: dict[tuple[str, str], list[str]] = {}
    for subject, name in zip(report.subjects, short, strict=True):
        for label, text in wording.remarks(subject):
            if len(short) == 1 or label not in _OF_ONE_SUBJECT:
                whose.setdefault((label, text), []).append(name if short.count(name) == 1 else subject.name)
    for (label, text), names in whose.items():
        yield _field(label, f"{', '.join(names)}: {text}" if len(short) > 1 else text)


def _details(report: Outcome, subject: SubjectReport) -> Iterator[Text]:
    if not report.watching:
        bound = [name if name.endswith(role) else f"{name} ({role})" for name, role in subject.bound.items()]
        yield _field("protocol", subject.protocol or "not known")
        yield _field("bound", ", ".join(bound) or "nothing")
    for shown in VERDICTS[:-1]:
        results = [result for result in subject.results if verdict(report, result) == shown]
        if shown == "passed" and any(result.message for result in results):
            listed = "\n".join(f"{result.invariant}: {result.message}" for result in results)
            yield _field(shown, listed, _STYLES[shown])
        elif results:
            yield _field(shown, ", ".join(result.invariant for result in results), _STYLES[shown])
    reasons: dict[str, list[str]] = {}
    for result in subject.results:
        if result.status == "skipped":
            reasons.setdefault(result.message, []).append(result.invariant)
    for at, (reason, ids) in enumerate(reasons.items()):
        yield _field("" if at else "skipped", f"{', '.join(ids)}: {reason}")
    if not report.watching:
        counts = ((result.cases, result.refused, result.skipped) for result in subject.results)
        ran, refused, skipped = map(sum, zip((0, 0, 0), *counts, strict=True))
        yield _field("cases", f"{ran:,} ran, {refused:,} refused, {skipped:,} skipped, over all invariants")
    yield from (_field(*remark) for remark in wording.remarks(subject, in_full=True))
    yield Text()


def _alert(label: str, text: str, style: str) -> Text:
    return Text.assemble((label, style), " ", _hanging(text, 2))


def _field(label: str, value: object, style: str = "dim") -> Text:
    return Text.assemble((f"  {label:<15}", style), _hanging(value, 17))


def _hanging(text: object, indent: int) -> str:
    """Indent a text's later lines, so that none can pass for a line of the report."""
    return visible(text).replace("\n", "\n" + " " * indent)
