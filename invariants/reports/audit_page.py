"""Write an audit as one HTML page that needs no other file."""

from typing import Any

import numpy as np

from ..trace.model import Pass, Trace
from .audit_figures import as_delivered, n_rows, tokens_of
from .audit_words import described, largest_shares
from .html import render
from .results import SubjectReport

MOST_SHARES = 24
PLOTTED_POINTS = 3000  # The plot of row against position has at most so many points.
AuditedSubject = tuple[SubjectReport, Trace | None, int | None]  # with the batch size for single rows


def as_html(audits: list[AuditedSubject], settings: dict[str, str]) -> str:
    return render("audit.html", parts=list(map(_part, audits)), settings=settings)


def _part(audit: AuditedSubject) -> dict[str, Any]:
    subject, trace, batch_size = audit
    if not (trace and subject.figures):
        return {"subject": subject, "figures": None}
    ranks = as_delivered(trace, trace.epochs()[0], batch_size)
    tokens = [tokens_of(trace, one) for one in ranks if subject.figures["padding"] is not None]
    return {
        "subject": subject,
        "figures": described(subject.figures),
        "steps": [(one.steps, one.steps) for one in ranks],
        "tokens": [(own, float(padded.sum())) for own, padded in tokens],
        "shares": largest_shares(subject.figures, MOST_SHARES),
        "n_shares": len(subject.figures["shares"] or ()),
        "points": None if subject.figures["lost"] is None else _points(ranks),
        "n_rows": n_rows(trace),
        "n_positions": max(1, *(len(one.rows) for one in ranks)),
    }


def _points(ranks: list[Pass]) -> list[tuple[int, int, int]]:
    """Choose the points to plot at random, since a stride would line up with the batches."""
    rng, share = np.random.default_rng(0), PLOTTED_POINTS / max(1, sum(len(one.rows) for one in ranks))
    return [
        (at, int(one.rows[at]), one.rank)
        for one in ranks
        for at in np.flatnonzero(rng.random(len(one.rows)) < share).tolist()
    ]
