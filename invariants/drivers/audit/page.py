"""An audit as one HTML page that needs no other file."""

from random import Random
from typing import Any

from ...reports.html import render
from .auditing import Audit
from .counting import POINTS, Counts
from .words import described, largest_shares

MOST_SHARES = 24


def as_html(audits: list[Audit], settings: dict[str, str]) -> str:
    return render("audit.html", parts=list(map(_part, audits)), settings=settings)


def _part(audit: Audit) -> dict[str, Any]:
    subject = audit.report.subjects[0]
    if not (audit.counts and subject.figures):
        return {"subject": subject, "figures": None}
    ranks = audit.counts.epochs[0].ranks
    return {
        "subject": subject,
        "figures": described(subject.figures),
        "steps": [(each.steps, each.steps) for each in ranks],
        "tokens": [(each.tokens, each.padded) for each in ranks if subject.figures["padding"] is not None],
        "shares": largest_shares(subject.figures, MOST_SHARES),
        "n_shares": len(subject.figures["shares"] or ()),
        "points": _points(audit.counts),
        "n_rows": audit.counts.run.case.n,
        "n_positions": max(each.rows for each in ranks),
    }


def _points(counts: Counts) -> list[tuple[int, int, int]]:
    points = sorted(counts.points)
    return Random(0).sample(points, min(len(points), POINTS))
