"""The report as lines of text, coloured on a terminal and plain elsewhere."""

import os
import shlex
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn
from rich.text import Text

from .results import STATUSES, Outcome, Result, SubjectReport
from .text import plural, visible

if TYPE_CHECKING:
    from ..engine.parent import gate
    from .reproducer import Scripts

_STYLES = {"passed": "green", "failed": "bold red", "known": "yellow", "skipped": "dim"}
SECONDS_BETWEEN_LINES = 30  # of progress, in a log


def show(report: Outcome, scripts: "Scripts") -> None:
    console = Console(soft_wrap=True, highlight=False)
    for line in _lines(report, scripts):
        console.print(line)


def as_text(report: Outcome, scripts: "Scripts | None" = None) -> str:
    return "\n".join(line.plain for line in _lines(report, scripts or {}))


def finding_text(subject: SubjectReport, result: Result, scripts: "Scripts | None" = None) -> str:
    return "\n".join(line.plain for line in _finding(subject, result, scripts or {}))


@contextmanager
def progress(seconds: float | None = None) -> Iterator[Callable[["gate.Progress"], None]]:
    """A bar on a terminal, and a line now and then in a log. No thread draws it, since the gate forks."""
    console, began = Console(stderr=True, soft_wrap=True, highlight=False), time.monotonic()
    columns = BarColumn(20), TextColumn("{task.description}")
    bar = Progress(
        *columns, console=console, auto_refresh=False, transient=True, disable=not console.is_interactive
    )
    task, due = bar.add_task("", total=1), 0.5 if console.is_interactive else 10.0

    def update(now: "gate.Progress") -> None:
        nonlocal due
        if (spent := time.monotonic() - began) < due:
            return
        rest = f"{max(0, seconds - spent):.0f} s left" if seconds else f"{now.done:.0%} done"
        pace = f"{plural(now.cases, 'case')}, {now.cases / spent:,.0f} a second"
        text = f"{pace}, {plural(now.findings, 'finding')}, {rest}"
        due = spent + (0.2 if console.is_interactive else SECONDS_BETWEEN_LINES)
        if console.is_interactive:
            bar.start()
            bar.update(task, completed=now.done, description=text, refresh=True)
        else:
            console.print(text)

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def _lines(report: Outcome, scripts: "Scripts") -> Iterator[Text]:
    for subject in report.subjects:
        for result in subject.results:
            yield from _finding(subject, result, scripts)
    for subject in report.subjects:
        if any(each.status != "skipped" for each in subject.results) or not subject.error:
            yield from _summary(subject)
    for subject in report.subjects:
        for result in filter(lambda each: each.stale, subject.results):
            advice = "is declared known, but no longer fails; remove it from known"
            yield Text.assemble(("STALE ", "yellow"), visible(f"{result.invariant}  {subject.name} {advice}"))
    yield from (Text(visible(f"note: {note}")) for note in report.notes)
    yield from (Text.assemble(("ERROR ", "bold red"), _hanging(error, 2)) for error in report.errors)
    counts = [Text(f"{report.counts[s]} {s}", _STYLES[s]) for s in STATUSES if report.counts[s]]
    subjects = plural(len(report.subjects), "subject")
    yield Text.assemble(
        Text(", ").join(counts), f" on {subjects} in {report.seconds:.1f} s, seed {report.seed}"
    )


def _finding(subject: SubjectReport, result: Result, scripts: "Scripts") -> Iterator[Text]:
    for at, fault in enumerate(result.faults):
        title = (f"{result.status.upper()} {result.invariant}", _STYLES[result.status])
        yield Text.assemble(title, "  ", visible(subject.name))
        yield Text("  " + _hanging(fault.message, 2))
        yield from (Text("  " + _hanging(frame, 2), "dim") for frame in fault.frames)
        path = scripts.get((subject.name, result.invariant, at))
        fields = {
            "smallest case": fault.case_text,
            "severity": f"{fault.severity}: {fault.damage} at {fault.ordinary_text}",
            "known because": result.known,
            "why it matters": not result.known and result.why,
            "usual cause": not result.known and fault.cause,
            "if intended": fault.if_intended and f"subject(..., {fault.if_intended})",
            "reproduce": path and f"python {shlex.quote(os.path.relpath(path))}",
        }
        yield from (_field(label, value) for label, value in fields.items() if value)
        yield Text()


def _summary(subject: SubjectReport) -> Iterator[Text]:
    yield Text.assemble(
        (visible(subject.name), "bold"), f"  ({subject.protocol})" if subject.protocol else ""
    )
    bound = [
        name if name.endswith(source) else f"{name} ({source})" for name, source in subject.bound.items()
    ]
    yield _field("bound", ", ".join(bound) or "nothing")
    yield _field("never varied", ", ".join(subject.never_varied) or "nothing")
    for status in ("passed", "failed", "known"):
        if ids := [each.invariant for each in subject.results if each.status == status]:
            yield _field(status, ", ".join(ids), _STYLES[status])
    reasons: dict[str, list[str]] = {}
    for each in subject.results:
        if each.status == "skipped":
            reasons.setdefault(each.message, []).append(each.invariant)
    for at, (reason, ids) in enumerate(reasons.items()):
        yield _field("" if at else "skipped", f"{', '.join(ids)}: {reason}")
    ran, refused, skipped = (
        sum(getattr(r, k) for r in subject.results) for k in ("cases", "refused", "skipped")
    )
    yield _field("cases", f"{ran:,} ran, {refused:,} refused, {skipped:,} skipped, over all invariants")
    yield from (_field("note", note) for note in [*subject.inferred, *subject.notes])
    yield Text()


def _field(label: str, value: object, style: str = "dim") -> Text:
    return Text.assemble((f"  {label:<15}", style), _hanging(value, 17))


def _hanging(text: object, indent: int) -> str:
    """Later lines are indented, so that none can pass for a line of the report."""
    return visible(text).replace("\n", "\n" + " " * indent)
