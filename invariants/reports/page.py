"""A check as one HTML page that needs no other file."""

from collections import Counter
from typing import Any

from .html import render
from .results import Outcome


def as_html(report: Outcome) -> str:
    invariants = dict.fromkeys(result.invariant for each in report.subjects for result in each.results)
    return render("check.html", report=report, invariants=invariants, drawn=_drawn)


def _drawn(picture: dict[str, Any]) -> list[dict[str, Any]]:
    """A column for each row: how often each rank drew it, and whether it was lost or repeated."""
    ranks = [Counter(each) for each in picture["ranks"]]
    columns = []
    for row in sorted(set(picture["rows"]).union(*ranks)):
        counts = [each[row] for each in ranks]
        columns.append(
            {"row": row, "counts": counts, "mark": {0: "lost", 1: "once"}.get(sum(counts), "repeated")}
        )
    return columns
