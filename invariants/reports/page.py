"""Write a check as one HTML page that needs no other file."""

from collections import Counter
from typing import Any

from .html import render
from .results import Outcome


def as_html(report: Outcome) -> str:
    invariants = dict.fromkeys(result.invariant for subject in report.subjects for result in subject.results)
    return render("check.html", report=report, invariants=invariants, drawn=_drawn)


def _drawn(picture: dict[str, Any]) -> list[dict[str, Any]]:
    """Give a column for each row: how often each rank drew it, and whether it was lost or repeated."""
    ranks = [Counter(rows) for rows in picture["ranks"]]
    columns = []
    for row in sorted(set(picture["rows"]).union(*ranks)):
        counts = [drawn[row] for drawn in ranks]
        mark = {0: "lost", 1: "once"}.get(sum(counts), "repeated")
        columns.append({"row": row, "counts": counts, "mark": mark})
    return columns
