"""Write a comparison as text for a terminal, and as Markdown for a pull request."""

import re
from collections import Counter
from collections.abc import Callable

from ..judges.wording import plural
from ..reports.text import visible
from .comparing import Change, Comparison

MOST_ROWS = 20  # in a longer table, figures that are ok are only counted
UNSEEN = "Workloads count the memory of Python, numpy and dense CPU tensors, and not of other native code."
_KINDS = {"bytes": "memory", "seconds": "time"}

Quote = Callable[[str], str]  # keeps a user's text from being taken for anything else


def as_text(comparison: Comparison) -> str:
    rows = _rows(comparison, _one_line)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = [
        "  ".join(f"{cell:{side}{width}}" for cell, side, width in zip(row, "<<<>>>", widths, strict=True))
        for row in rows
    ]
    cause = ["", *visible(comparison.cause).splitlines()] if comparison.cause else []
    lines = [*map(str.rstrip, table), *cause, ""] if rows[1:] else []
    return "\n".join([*lines, _summary(comparison, _one_line)])


def as_markdown(comparison: Comparison) -> str:
    header, *rows = _rows(comparison, lambda text: _code(text).replace("|", r"\|"))
    table = [f"| {' | '.join(row)} |" for row in (header, ["---"] * 3 + ["---:"] * 3, *rows)]
    cause = [f"- {_code(line)}" for line in comparison.cause.splitlines() if line.strip()]
    parts = [_summary(comparison, _code)], table if rows else [], cause
    return "\n\n".join("\n".join(part) for part in parts if part) + "\n"


def _rows(comparison: Comparison, quote: Quote) -> list[list[str]]:
    changes = sorted(comparison.changes, key=lambda change: (not change.fails, change.figure.benchmark))
    shown = [change for change in changes if change.verdict != "ok" or len(changes) <= MOST_ROWS]
    names = quote(comparison.base.name), quote(comparison.head.name)
    header = ["verdict", "benchmark", "workload", *names, "factor"]
    return [header, *(_row(change, quote) for change in shown)]


def _row(change: Change, quote: Quote) -> list[str]:
    figure, before, after = change.figure, change.before, change.after
    factor = "" if before is None or after is None else f"{after / before:,.2f}x" if before else "from 0"
    amounts = _amount(before, figure.unit), _amount(after, figure.unit)
    names = quote(figure.benchmark), quote(figure.workload)
    return [change.verdict, *names, *amounts, quote(change.note) or factor]


def _amount(value: float | None, unit: str) -> str:
    if value is None:
        return "-"
    return {"bytes": f"{value:,.0f} B", "seconds": f"{value * 1000:,.1f} ms"}.get(unit, f"{value:g}")


def _summary(comparison: Comparison, quote: Quote) -> str:
    counts = Counter(change.verdict for change in comparison.changes)
    verdicts = ", ".join(f"{count:,} {verdict.lower()}" for verdict, count in sorted(counts.items()))
    limits = " and ".join(f"{_KINDS[unit]} by {share * 100:g}%" for unit, share in comparison.limits.items())
    base, head = quote(comparison.base.name), quote(comparison.head.name)
    outcome = "Failed" if any(change.fails for change in comparison.changes) else "Passed"
    lent = f"\n{base} has no suite, and was measured with the newer one." if comparison.base.borrowed else ""
    figures = plural(len(comparison.changes), "figure")
    summary = f"{outcome}: {head} against {base}. Of {figures}, {verdicts}. Allowed to grow: {limits}.{lent}"
    return f"{summary}\n{UNSEEN}" if outcome == "Passed" else summary


def _one_line(text: str) -> str:
    return visible(text).replace("\n", r"\n")


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if len(fence) > 1 else ""
    return f"{fence}{space}{_one_line(text)}{space}{fence}" if text else ""
