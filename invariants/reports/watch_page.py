"""A watched run as one HTML page that needs no other file.

A row's colour says where it came in the first epoch. So that epoch is a smooth ramp, a fresh shuffle is
noise, and whatever repeats it shows the ramp again.
"""

from typing import Any

import numpy as np

from ..trace.counting import count_rows
from ..trace.model import Numbers, Pass, Trace
from . import watch_words
from .html import render
from .results import Outcome

MOST_EPOCHS, MOST_RANKS = 8, 8
MOST_STEPS, MOST_PLACES = 64, 8  # that are drawn of a pass, and of a batch
COLOURS, BINS = 32, 250


def as_html(report: Outcome, traces: list[Trace]) -> str:
    drawings = [_drawing(each) for each in traces]
    return render("watch.html", report=report, drawings=drawings, words=watch_words, colours=COLOURS)


def _drawing(trace: Trace) -> dict[str, Any]:
    epochs = trace.epochs()
    shown = epochs if len(epochs) <= MOST_EPOCHS else epochs[: MOST_EPOCHS - 2] + epochs[-2:]
    ranks = sorted({each.rank for each in trace.passes})
    # A sanity check may come before the first whole pass.
    first = max(epochs[:2], key=lambda passes: all(each.is_finished for each in passes))
    order = np.concatenate([each.rows for each in first if each.rank in ranks[:MOST_RANKS]])
    known, places = np.unique(order, return_index=True)
    shades = np.argsort(np.argsort(places)) * COLOURS // max(1, len(known))
    longest = max(1, *(each.steps for passes in shown for each in passes))
    steps = np.unique(np.linspace(0, longest - 1, MOST_STEPS).astype(int))
    seen: dict[bytes, Pass] = {}
    return {
        "ranks": ranks[:MOST_RANKS],
        "is_abridged": len(shown) < len(epochs) or len(ranks) > MOST_RANKS,
        "width": len(steps),
        "height": min(MOST_PLACES, max(each.rows_before(1) for each in first)) or 1,
        "epochs": [
            {
                "number": passes[0].epoch,
                "passes": {
                    each.rank: _panel(each, steps, known, shades, seen)
                    for each in passes
                    if each.rank in ranks[:MOST_RANKS]
                },
                "strip": _strip(trace, passes),
            }
            for passes in shown
        ],
    }


def _panel(
    one: Pass, steps: Numbers, known: Numbers, shades: Numbers, seen: dict[bytes, Pass]
) -> dict[str, Any]:
    sizes = np.ones(one.steps, int) if one.sizes is None else one.sizes
    starts = np.cumsum(sizes) - sizes
    paths: dict[int, str] = {}
    for x, step in enumerate(steps[steps < one.steps].tolist()):
        rows = one.rows[starts[step] :][: min(MOST_PLACES, sizes[step])]
        for y, (row, at) in enumerate(zip(rows, np.searchsorted(known, rows), strict=True)):
            shade = int(shades[at]) if at < len(known) and known[at] == row else -1
            paths[shade] = paths.get(shade, "") + f"M{x} {y}h1v1h-1z"
    twin = seen.setdefault(one.rows[:32].tobytes(), one)
    is_copy = twin is not one and len(one.rows) > 1 and twin.first_difference(one) is None
    return {"paths": paths, "steps": one.steps, "ending": one.ending, "twin": twin if is_copy else None}


def _strip(trace: Trace, passes: list[Pass]) -> dict[str, Any]:
    """The rows in order, in bins: for each, the shares that never came, came once and came more often."""
    counts = count_rows(passes, trace.expected)
    got = np.minimum(counts.got, 2)
    bins = [
        np.bincount(each, minlength=3) / len(each)
        for each in np.array_split(got, min(BINS, len(got)) or 1)
        if len(each)
    ]
    return {
        "width": len(bins) or 1,
        "lost": "".join(f"M{x} 1h1v-{_visible(each[0])}h-1z" for x, each in enumerate(bins) if each[0]),
        "repeated": "".join(f"M{x} 0h1v{_visible(each[2])}h-1z" for x, each in enumerate(bins) if each[2]),
        "totals": np.bincount(got, minlength=3).tolist(),
    }


def _visible(share: float) -> str:
    return f"{max(share, 0.15):.2f}"
